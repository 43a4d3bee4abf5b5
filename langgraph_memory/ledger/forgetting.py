"""Removing memories, and then every trace of them."""

import time
from collections.abc import Collection
from itertools import groupby

from filelock import FileLock
from sqlalchemy import ColumnElement, bindparam, delete, exists, func, select, update

from langgraph_memory.errors import StoreError
from langgraph_memory.ledger import rows
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.reading import h, m
from langgraph_memory.ledger.schema import files, history, memories, metadata, sessions
from langgraph_memory.ledger.sessions import Change, Scope, changing, s

LATEST_PURGE = 900
_PAGE = 1_000
_STATE = Prepared(select(sessions).where(s.key == bindparam("session")))


def remove(change: Change, which: ColumnElement[bool]) -> list[str]:
    """Take memories and their history out of the ledger, and return every id that went.

    The dataset is only marked stale, and is built again when something reads it.
    """
    gone = change.connection.execute(
        delete(memories)
        .where(m.session == change.session, which)
        .returning(m.id, func.length(m.facts))  # SQLite 3.40 gets IS NULL wrong here.
    ).all()
    if not gone:
        return []
    ids = [row[0] for row in gone]
    for start in range(0, len(gone), _PAGE):
        lineage = (h.session == change.session) & h.successor.in_(ids[start : start + _PAGE])
        ids += change.connection.scalars(delete(history).where(lineage).returning(h.id)).all()
    if any(in_graph for _, in_graph in gone):
        change.outdate(removed=change.clock)
    else:
        change.set(removed=change.clock)
    return list(dict.fromkeys(ids))


def purge(change: Change, delay: float) -> None:
    """Have what was removed leave the files too. Removals within `delay` share one rebuild."""
    [state] = _STATE(change.connection, {"session": change.session})
    at = min(max(change.now + delay, state.calm or 0), change.now + LATEST_PURGE)
    values = {"scrub": change.clock, "due": at if state.due is None else min(state.due, at)}
    if state.stale > state.rebuilt or state.torn:
        values["purge"] = min(state.purge or at, at)
    change.set(**values)
    change.void_requests()


def forget(change: Change, ids: Collection[str], delay: float) -> list[str]:
    """Delete memories for good, and return every id that went, superseded ones included."""
    wanted = [each for each in ids if rows.position_of(each) is not None]
    gone: list[str] = []
    for start in range(0, len(wanted), _PAGE):
        page = wanted[start : start + _PAGE]
        which = m.position.in_([rows.position_of(each) for each in page]) & m.id.in_(page)
        sources = select(m.source).where(m.session == change.session, which).distinct()
        paths = [path for path in change.connection.scalars(sources) if path]
        gone += remove(change, which)
        if paths:  # While a file has passages left, loading it unchanged brings none back.
            left = exists().where(m.session == change.session, m.source == files.c.path)
            emptied = (files.c.session == change.session) & files.c.path.in_(paths) & ~left
            change.connection.execute(delete(files).where(emptied))
        superseded = (h.session == change.session) & h.id.in_(page)
        gone += change.connection.scalars(delete(history).where(superseded).returning(h.id)).all()
    purge(change, delay)
    return list(dict.fromkeys(gone))


def erase(change: Change, delay: float) -> None:
    """Delete all that a session holds, in every table that has a `session` column."""
    for table in reversed(metadata.sorted_tables):
        if "session" in table.c:
            change.connection.execute(delete(table).where(table.c.session == change.session))
    built = change.connection.scalar(select(s.owner).where(s.key == change.session))
    change.set(name=None, error=None, epoch=change.clock, removed=change.clock)
    if built:
        change.outdate()
    purge(change, delay)


def expire(db: Database, keys: Collection[str] | None = None) -> None:
    """Remove the memories whose time is up. Readers skip them before that, too."""
    over = m.expires <= time.time()
    found = sorted(db.rows(select(m.session, m.position).where(over)))
    for key, group in groupby(found, lambda row: row.session):
        if keys is None or key in keys:
            positions = [row.position for row in group]
            for start in range(0, len(positions), _PAGE):
                with changing(db, Scope(key)) as change:
                    remove(change, m.position.in_(positions[start : start + _PAGE]) & over)


def scrub(db: Database, key: str | None = None) -> None:
    """Clear deleted text out of the ledger's files, if this session, or any, has left some."""
    marked = select(s.key, s.scrub).where(s.scrub.is_not(None))
    mine = marked if key is None else marked.where(s.key == key)
    if not db.rows(mine):
        return
    with FileLock(db.dialect.folder / "scrub.lock"):
        if not db.rows(mine):  # Whoever had the lock has done it.
            return
        marks = db.rows(marked)
        for pause in (0.1, 0.5, 2, None):  # A checkpoint of another writer may be in the way.
            with db.connect() as connection:
                if db.dialect.scrub(connection):
                    break
            if pause is None:
                raise StoreError("another program keeps the ledger open for reading; close it")
            time.sleep(pause)
        for session, mark in marks:
            db.change(update(sessions).where(s.key == session, s.scrub == mark).values(scrub=None))
