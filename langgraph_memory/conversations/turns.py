"""What passes between transcripts and memories: promotion one way, and forgetting both ways."""

import json
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Double, Row, bindparam, delete, insert, select, update

from langgraph_memory import checks
from langgraph_memory.conversations import echoes
from langgraph_memory.conversations.tables import message_links, messages
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change, Scope, changing, lock, sooner
from langgraph_memory.ledger.tables import sessions
from langgraph_memory.memories import forgetting, rows, writing
from langgraph_memory.memories.rows import Values

T = TypeVar("T")

REACH = 100
"""How many later messages are checked for the words of a deleted one."""
REMOVED = {"body": None, "thread": None, "due": None, "unpromoted": False}
INSERT_LINKS = Prepared(insert(message_links))
_DUE = (
    select(messages.c.session, messages.c.thread_key)
    .where(messages.c.due <= bindparam("now", type_=Double))
    .limit(1_000)
)


def pages(values: Iterable[T]) -> Iterator[list[T]]:
    """Lists that are short enough for SQL's IN."""
    remaining = iter(values)
    while page := list(islice(remaining, 1_000)):
        yield page


def drafts(message: Mapping[Any, Any]) -> list[Values]:
    """The memory that a user's message becomes, or several if it is over a memory's limit."""
    body = json.loads(message["body"])
    text = body["text"]
    size = len(text) if len(text.encode()) <= checks.MEMORY_BYTES else checks.MEMORY_BYTES // 4
    pieces = dict.fromkeys(text[start : start + size] for start in range(0, len(text), size))
    author = body.get("name", "").strip()[: checks.ID_CHARACTERS] or None
    columns = {"at": message["at"], "origin": "turn"}
    return [
        rows.draft(piece, author=author, thread_id=message["thread"]) | columns
        for piece in pieces
        if piece.strip()
    ]


def store_drafts(change: Change, found: Sequence[tuple[str, Values]], model: str | None) -> None:
    """Store drafts, each with its message's digest. `change` took a tick for each."""
    stored = writing.add(change, [draft for _, draft in found], model)
    key = change.session
    links = [
        echoes.link(key, digest, row["id"], row["version"], key, promoted=True)
        for (digest, _), row in zip(found, stored, strict=True)
    ]
    INSERT_LINKS(change.connection, links)


def promote(db: Database, change: Change, which: ColumnElement[bool]) -> int:
    """Promote those of these messages that were not promoted yet, and count them."""
    waiting = (messages.c.session == change.session) & messages.c.unpromoted & which
    found = change.connection.execute(
        select(messages).where(waiting).order_by(messages.c.position)
    ).all()
    for model in {row.model for row in found}:
        new = [(r.digest, each) for r in found if r.model == model for each in drafts(r._mapping)]
        store_drafts(lock(db, change.connection, Scope(change.session), len(new)), new, model)
    if found:
        change.connection.execute(
            update(messages).where(waiting).values(unpromoted=False, due=None)
        )
        change.set(due=sooner(sessions.c.due, change.now))
    return len(found)


def promote_due(db: Database) -> None:
    """Promote the turns whose time has come, and with them the rest that wait in their threads."""
    for session, thread in {tuple(row) for row in db.rows(_DUE, {"now": time.time()})}:
        with changing(db, Scope(session)) as change:
            promote(db, change, (messages.c.thread_key == thread) & messages.c.due.is_not(None))


def forget(change: Change, memory_ids: Collection[str]) -> None:
    """Take the text of deleted memories out of the transcripts, other sessions' too."""
    mine = (message_links.c.owner == change.session) | (
        message_links.c.owner.is_(None) & (message_links.c.session == change.session)
    )
    for page in pages(memory_ids):
        _unlink(change, mine & message_links.c.memory.in_(page))


def erase(change: Change) -> None:
    """Take an erased session's memories out of the transcripts of those that read it."""
    _unlink(change, message_links.c.owner == change.session)


def _unlink(change: Change, which: ColumnElement[bool]) -> None:
    gone = (
        delete(message_links)
        .where(which)
        .returning(message_links.c.session, message_links.c.digest)
    )
    holders: dict[str, set[str]] = {}
    for session, digest in change.connection.execute(gone).all():
        holders.setdefault(session, set()).add(digest)
    for session, digests in sorted(holders.items()):
        _delete(change, session, digests, whole_turns=True)


def _delete(
    change: Change, session: str, digests: Collection[str], whole_turns: bool = False
) -> None:
    """Delete messages, and the replies that repeat what the user said in them."""
    doomed = set(digests)
    for page in pages(digests):
        said = select(messages).where(
            messages.c.session == session, messages.c.digest.in_(page), messages.c.role == "user"
        )
        for row in change.connection.execute(said.where(messages.c.body.is_not(None))).all():
            doomed.update(_repeating(change, row, whole_turns))
    for page in pages(doomed):
        chosen = update(messages).where(messages.c.session == session, messages.c.digest.in_(page))
        change.connection.execute(chosen.values(**REMOVED, deleted=True))


def _repeating(change: Change, said: Row[Any], whole_turn: bool) -> Iterator[str]:
    source, asked = echoes.wording(json.loads(said.body)), set[str]()
    later = select(messages.c.digest, messages.c.role, messages.c.body).where(
        messages.c.session == said.session,
        messages.c.thread_key == said.thread_key,
        messages.c.position > said.position,
        messages.c.body.is_not(None),
    )
    for row in change.connection.execute(later.order_by(messages.c.position).limit(REACH)).all():
        found = echoes.wording(json.loads(row.body))
        if row.role == "user":
            asked, whole_turn = found.words, False
        elif (whole_turn and row.role != "system") or found.repeats(source, asked):
            yield row.digest


def take_back(change: Change, digests: Collection[str], delay: float) -> None:
    """Delete messages, and the memories that no other message was promoted to."""
    _delete(change, change.session, digests)
    for page in pages(digests):
        _drop_links(change, message_links.c.digest.in_(page), delay)
    forgetting.purge(change, delay)


def clear(change: Change, thread_key: str, delay: float) -> None:
    """Delete a thread's messages, and the memories that only it was promoted to."""
    inside = (messages.c.session == change.session) & (messages.c.thread_key == thread_key)
    change.connection.execute(update(messages).where(inside).values(**REMOVED, deleted=True))
    _drop_links(change, message_links.c.digest.in_(select(messages.c.digest).where(inside)), delay)
    forgetting.purge(change, delay)


def _drop_links(change: Change, which: ColumnElement[bool], delay: float) -> None:
    mine = message_links.c.session == change.session
    gone = (
        delete(message_links)
        .where(mine, which)
        .returning(message_links.c.memory, message_links.c.promoted)
    )
    for page in pages({row.memory for row in change.connection.execute(gone) if row.promoted}):
        others = select(message_links.c.memory, message_links.c.session).where(
            message_links.c.memory.in_(page), message_links.c.promoted
        )
        held = {r.memory for r in change.connection.execute(others) if r.session == change.session}
        forget(change, forgetting.forget(change, set(page) - held, delay))


def threads(db: Database, session: str) -> list[str]:
    """The ids of a session's threads."""
    named = (
        select(messages.c.thread)
        .where(messages.c.session == session, messages.c.thread.is_not(None))
        .distinct()
    )
    return sorted(row.thread for row in db.rows(named))
