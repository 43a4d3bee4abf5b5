"""Finding the memories that a model saw or wrote during a turn."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage
from sqlalchemy import func

from langgraph_memory.conversations import message_codec
from langgraph_memory.conversations.echoes import Source
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import SHARED
from langgraph_memory.memories import rows
from langgraph_memory.memories.reading import LIVE
from langgraph_memory.memories.tables import memories

TOOLS = ("add_tool", "search_tool", "update_tool", "forget_tool")


def sources(
    db: Database,
    keys: Sequence[str],
    messages: Iterable[BaseMessage],
    recalled: Iterable[Any],
    redact: message_codec.Redact | None,
) -> Iterator[Source]:
    """The hits that were recalled, and what a memory tool found or wrote.

    `keys` are those of the session, and then of the others that it reads.
    """
    hits = list(recalled)
    for message in messages:
        if isinstance(message, ToolMessage) and isinstance(message.artifact, list):
            hits += message.artifact
        for call in message_codec.calls_of(message):
            yield from _written(db, keys[0], call["name"], call["args"], redact)
    for hit in hits:  # A checkpointer may have turned a hit into a dict.
        found = hit if isinstance(hit, Mapping) else getattr(hit, "__dict__", {})
        if {"id", "version", "text", "own", "shared"} <= found.keys():
            others = [SHARED.key] if found["shared"] else keys[1:]
            owners = keys[:1] if found["own"] else others
            yield Source(found["id"], found["version"], found["text"], owners)


def _written(
    db: Database,
    key: str,
    tool: str,
    arguments: Mapping[str, Any],
    redact: message_codec.Redact | None,
) -> Iterator[Source]:
    data, now = arguments.get("data"), time.time()
    if tool not in ("add_tool", "update_tool") or not isinstance(data, str):
        return
    texts = {message_codec.clean(data, None), message_codec.clean(data, redact)}
    if tool == "add_tool":
        plain = dict.fromkeys(("key", "source", "thread", "author", "metadata"))
        days = (now, now - 86_400)  # The turn may have begun before midnight.
        which = memories.c.fingerprint.in_(
            [rows.fingerprint({**plain, "text": text, "at": at}) for text in texts for at in days]
        )
    else:
        prefix = (
            message_codec.clean(str(arguments.get("id")), None).strip().removeprefix("id").strip()
        )
        which = func.substr(memories.c.id, 1, rows.SHORT_ID) == prefix[: rows.SHORT_ID].replace(
            "\0", ""
        )
    for row in db.rows(LIVE.where(which), {"session": key, "now": now}):
        yield Source(row.id, row.version, row.text, [key], saved=True)
