"""Turns new messages into rows: cleaned, promoted as the options say, and free of deleted text."""

import time
from collections.abc import Sequence
from datetime import datetime

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage

from langgraph_memory.conversations import message_codec, promotion, shown, tombstones
from langgraph_memory.conversations.options import Options
from langgraph_memory.conversations.shown import Changes, Seen
from langgraph_memory.conversations.telltales import Telltales
from langgraph_memory.conversations.threads import Thread
from langgraph_memory.conversations.transcripts import Entry
from langgraph_memory.ledger.database import Database


def entries(
    thread: Thread,
    options: Options,
    messages: Sequence[BaseMessage],
    *,
    at: datetime,
    model: str | None,
    question: str = "",
) -> list[Entry]:
    """Lay messages out. `question` is the user's text that any leading replies answer."""
    common = {"at": at.timestamp(), "expires": options.expiry(), "model": model, "shown": None}
    common |= {**thread.values, "thread": thread.name, "deleted": False}
    promoted_with, found = options.promotion(at), []
    wait = options.wait(question) if question else None
    for message in messages:
        role, body = message_codec.role_of(message), message_codec.encode(message, options.redact)
        if role == "user":
            question = body["text"]
            wait = options.wait(question)
        promotable = bool(question) and promotion.is_promotable(role or "", body)
        row = common | {
            "digest": thread.digest(body["id"]),
            "role": role,
            "mark": thread.mark(role or "", body["text"]),
            "unpromoted": promotable and wait != 0,
            "due": time.time() + wait if promotable and wait else None,
        }
        if row["unpromoted"]:
            body["promotion"] = promoted_with
        at_once = promotable and wait == 0
        drafts = promotion.drafts(row, body, promoted_with) if at_once else []
        found.append(Entry(row, body, drafts))
    return found


def withhold_deleted_turns(db: Database, session: str, new: Sequence[Entry]) -> None:
    """Keep out the turns that were deleted before, and mask their words in the turns after."""
    resent = tombstones.resent(db, session, [(each.row["role"], each.body) for each in new])
    telltales, withholding = Telltales(), False
    for place in range(min(resent, default=len(new)), len(new)):
        entry = new[place]
        if entry.row["role"] == "user":
            withholding = place in resent
        if place in resent:
            telltales.add(entry.body["text"])
        if withholding:
            entry.withhold()
        elif entry.row["role"] != "user":
            entry.cover_up(telltales, mask=True)


def note_shown(
    given: Sequence[BaseMessage],
    new: Sequence[tuple[BaseMessage, Entry]],
    recalled: Sequence[Seen],
) -> list[Seen]:
    """Give each new reply the ids of what its turn was shown, and return all of those memories.

    `recalled` was in the last turn's prompt. Memory tools give theirs as artifacts.
    """
    entry_of = {id(message): entry for message, entry in new}
    last_turn, first_new = message_codec.turn_start(given), len(given) - len(new)
    in_turn: list[Seen] = []
    found: dict[Seen, None] = {}
    for place in range(min(last_turn, max(first_new, 0)), len(given)):
        message = given[place]
        if isinstance(message, HumanMessage) or place == last_turn:
            in_turn = list(recalled) if place >= last_turn else []
        if isinstance(message, ToolMessage) and isinstance(message.artifact, list):
            in_turn += shown.seen(message.artifact)
        entry = entry_of.get(id(message))
        if entry and in_turn and entry.row["role"] != "user" and not entry.row["deleted"]:
            entry.row["shown"] = " ".join(dict.fromkeys(each.id for each in in_turn))
            found |= dict.fromkeys(in_turn)
    return list(found)


def cover_up(new: Sequence[Entry], changes: Changes) -> None:
    """Deal with replies to memories that were deleted or replaced while the model wrote."""
    for texts, mask in ((changes.forgotten, True), (changes.replaced, False)):
        telltales = Telltales(texts)
        for entry in new if texts else ():
            if entry.row["role"] != "user":
                entry.cover_up(telltales, mask=mask)
