"""Promotion: a user's message becomes a memory, and the answer to it becomes searchable."""

import json
import time
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Double, bindparam, insert, select, update

from langgraph_memory import checks
from langgraph_memory.conversations.tables import messages, promotions
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change, Scope, changing
from langgraph_memory.memories import columns, queueing, rows, writing
from langgraph_memory.memories.rows import Values

_PIECE_CHARACTERS = checks.MEMORY_BYTES // 4
_INSERT = Prepared(insert(promotions))
_DUE = Prepared(
    select(messages.c.session, messages.c.thread_key)
    .where(messages.c.due <= bindparam("now", type_=Double))
    .limit(1_000)
)


def is_promotable(role: str, body: Values) -> bool:
    """Whether a message is the user's words or an answer, rather than a step of a tool loop."""
    return role in ("user", "assistant") and "calls" not in body and bool(body["text"].strip())


def drafts(message: Mapping[Any, Any], body: Values, options: Values) -> list[Values]:
    """The row that a message becomes, or several if it is over a memory's limit.

    `options` holds the columns that the conversation gives to all that it promotes.
    """
    text, from_user = body["text"], message["role"] == "user"
    size = len(text) if len(text.encode()) <= checks.MEMORY_BYTES else _PIECE_CHARACTERS
    pieces = dict.fromkeys(text[start : start + size] for start in range(0, len(text), size))
    author = body.get("name", "").strip()[: checks.ID_CHARACTERS] if from_user else None
    given = {"at": message["at"], **options}
    if not from_user and message["expires"] is not None:  # It is found as long as it is kept.
        given["expires"] = min(message["expires"], options.get("expires") or message["expires"])
    return [
        rows.draft(
            piece,
            author=author or None,
            thread_id=message["thread"],
            origin="turn" if from_user else "reply",
        )
        | given
        for piece in pieces
        if piece.strip()
    ]


def store(change: Change, found: Sequence[tuple[str, Values]], model: str | None) -> None:
    """Store drafts, each with its message's digest. `change` took a tick for each."""
    stored = writing.add(change, [draft for _, draft in found], model)
    links = [
        {"session": change.session, "digest": digest, "position": row["position"]}
        for (digest, _), row in zip(found, stored, strict=True)
    ]
    _INSERT(change.connection, links)


def promote(change: Change, which: ColumnElement[bool]) -> int:
    """Promote those of these messages that wait, and count the user's among them."""
    waiting = (messages.c.session == change.session) & messages.c.unpromoted & which
    query = select(messages).where(waiting).order_by(messages.c.position)
    found = change.connection.execute(query).all()
    by_model: dict[str | None, list[tuple[str, Values]]] = {}
    for row in found:
        body = json.loads(row.body)
        for draft in drafts(row._asdict(), body, body.get("promotion", {})):
            by_model.setdefault(row.model, []).append((row.digest, draft))
    for model, new in by_model.items():
        store(columns.tick(change, change.session, len(new)), new, model)
    if found:
        done = update(messages).where(waiting).values(unpromoted=False, due=None)
        change.connection.execute(done)
        queueing.schedule(change)
    return sum(row.role == "user" for row in found)


def promote_due(db: Database) -> None:
    """Promote the turns whose time has come, and with them the rest that wait in their threads."""
    for session, thread in {tuple(row) for row in db.rows(_DUE, {"now": time.time()})}:
        with changing(db, Scope(session)) as change:
            promote(change, (messages.c.thread_key == thread) & messages.c.due.is_not(None))
