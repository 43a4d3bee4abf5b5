"""The one operation that forgets: a memory goes with its versions, its guesses and its message."""

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import (
    BindParameter,
    ColumnElement,
    Double,
    bindparam,
    delete,
    func,
    null,
    select,
    update,
)

from langgraph_memory.ledger import scrubbing
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change, Scope, changing
from langgraph_memory.ledger.tables import metadata
from langgraph_memory.memories import columns, queueing, rows
from langgraph_memory.memories.tables import citations, history, memories

_EXPIRED = Prepared(
    select(memories.c.session, memories.c.id).where(
        memories.c.expires <= bindparam("now", type_=Double)
    )
)
_ids: BindParameter[str] = bindparam("ids", expanding=True)
_positions: BindParameter[int] = bindparam("positions", expanding=True)
_session: BindParameter[str] = bindparam("of_session")
_DESCRIBED = Prepared(
    select(
        *(memories.c[name] for name in ("id", "position", "origin", "source", "text", "note"))
    ).where(memories.c.session == _session, memories.c.position.in_(_positions))
)
_versions = (history.c.session == _session) & history.c.id.in_(_ids)
_EARLIER_TEXTS = Prepared(select(history.c.id, history.c.text).where(_versions))
_DELETE_VERSIONS = Prepared(delete(history).where(_versions))
_UNLINK = Prepared(
    update(memories)
    .where(memories.c.session == _session, memories.c.superseded_by.in_(_ids))
    .values(superseded_by=null())
)
_DELETE_CITATIONS = Prepared(
    delete(citations)
    .where(citations.c.session == _session, citations.c.source.in_(_positions))
    .returning(citations.c.position)
)


class Forgotten(NamedTuple):
    """A memory that is about to go, or whose text is."""

    id: str
    position: int
    origin: str
    source: str | None
    texts: list[str]
    """Its text, a model's note on it, and its earlier versions."""


class Listener(NamedTuple):
    """How a feature that keeps copies of memories' text takes part in forgetting them."""

    forgetting: Callable[[Change, Sequence[Forgotten]], None]
    replacing: Callable[[Change, Sequence[Forgotten]], None] = lambda change, old: None
    erasing: Callable[[Change], None] = lambda change: None
    expiring: Callable[[Database], None] = lambda db: None


listeners: list[Listener] = []
"""They are called just before the rows go. `schema.py` fills this list."""


def forget(change: Change, ids: Collection[str], delay: float) -> list[str]:
    """Forget memories for good, and return the ids of those that were there."""
    gone: list[str] = []
    for page in rows.pages(each for each in ids if rows.position_of(each) is not None):
        if doomed := describe(change, page):
            for listener in listeners:
                listener.forgetting(change, doomed)
            remove(change, memories.c.position.in_([each.position for each in doomed]))
            gone += [each.id for each in doomed]
    if gone:
        purge(change, delay)
    return gone


def retire(change: Change, positions: Collection[int], delay: float) -> None:
    """Remove a page of passages that their document has lost. Transcripts stay as they are."""
    which = memories.c.position.in_(positions)
    own = select(memories.c.id).where(memories.c.session == change.session, which)
    announce_replacement(change, change.connection.scalars(own).all())
    remove(change, which)
    purge(change, delay)


def announce_replacement(change: Change, ids: Sequence[str]) -> None:
    """Tell the listeners that the texts of a page of memories are about to be outdated."""
    old = describe(change, ids)
    for listener in listeners:
        listener.replacing(change, old)


def _named(change: Change, ids: Sequence[str]) -> rows.Values:
    """The values by which a statement finds these memories."""
    positions = [rows.position_of(each) for each in ids]
    return {"of_session": change.session, "ids": list(ids), "positions": positions}


def describe(change: Change, ids: Sequence[str]) -> list[Forgotten]:
    """Those of a page of memories that are there, with every text that they have had."""
    named, wanted = _named(change, ids), set(ids)
    found = {
        row.id: Forgotten(row.id, row.position, row.origin, row.source, [*filter(None, row[4:])])
        for row in _DESCRIBED(change.connection, named)
        if row.id in wanted
    }
    for memory_id, text in _EARLIER_TEXTS(change.connection, named | {"ids": list(found)}):
        found[memory_id].texts.append(text)
    return list(found.values())


def remove(change: Change, which: ColumnElement[bool]) -> list[str]:
    """Take rows out of the ledger with their versions and guesses, and return their ids."""
    gone = change.connection.execute(
        delete(memories)
        .where(memories.c.session == change.session, which)
        .returning(memories.c.id, func.length(memories.c.facts))
    ).all()
    if not gone:
        return []
    ids = [row[0] for row in gone]
    for page in rows.pages(ids):
        _DELETE_VERSIONS(change.connection, _named(change, page))
    withdraw_guesses(change, ids)
    if any(in_graph for _, in_graph in gone):
        queueing.outdate(change)
    change.set(removed=change.clock)
    return ids


def withdraw_guesses(change: Change, ids: Iterable[str]) -> None:
    """Drop the guesses about other rows that draw on these memories, which changed or went."""
    run, own = change.connection.execute, memories.c.session == change.session
    for page in rows.pages(ids):
        _UNLINK(
            change.connection, {"of_session": change.session, "ids": page, "changed": change.clock}
        )
        citing = {
            row.position for row in _DELETE_CITATIONS(change.connection, _named(change, page))
        }
        for dependents in rows.pages(citing):
            among = memories.c.position.in_(dependents)
            remove(change, among & (memories.c.kind == "reply"))
            again = update(memories).where(own, among)
            run(again.values(**columns.unread(), changed=change.clock))
            queueing.requeue(change, dependents)


def purge(change: Change, delay: float) -> None:
    """Have the bytes of what was removed leave the files, and a cognee server within `delay`."""
    scrubbing.mark(change)
    queueing.purge(change, delay)


def erase(change: Change, delay: float) -> None:
    """Delete all that a session holds, in every table that has a `session` column."""
    for listener in listeners:
        listener.erasing(change)
    for table in reversed(metadata.sorted_tables):
        if "session" in table.c:
            change.connection.execute(delete(table).where(table.c.session == change.session))
    change.set(name=None, error=None, epoch=change.clock, removed=change.clock)
    queueing.outdate(change)
    purge(change, delay)


def expire(db: Database, keys: Collection[str] | None = None) -> None:
    """Forget the memories whose time is up, in these sessions or in all."""
    for listener in listeners:
        listener.expiring(db)
    found = sorted(db.rows(_EXPIRED, {"now": time.time()}))
    for key, expired in groupby(found, lambda row: row.session):
        if keys is not None and key not in keys:
            continue
        for page in rows.pages(rows.position_of(row.id) for row in expired):
            with changing(db, Scope(key)) as change:
                still_expired = select(memories.c.id).where(
                    memories.c.session == key,
                    memories.c.position.in_(page),
                    memories.c.expires <= change.now,
                )
                forget(change, change.connection.scalars(still_expired).all(), 0)
