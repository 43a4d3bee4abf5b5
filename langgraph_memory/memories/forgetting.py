"""Removing memories, and then every trace of them."""

import time
from collections.abc import Collection
from itertools import groupby

from filelock import FileLock
from sqlalchemy import ColumnElement, bindparam, delete, exists, func, select, update

from langgraph_memory.errors import StoreError
from langgraph_memory.files.tables import files
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change, Scope, changing
from langgraph_memory.ledger.tables import metadata, sessions
from langgraph_memory.memories import rows
from langgraph_memory.memories.tables import history, memories

LATEST_PURGE = 900
_PAGE = 1_000
_STATE = Prepared(select(sessions).where(sessions.c.key == bindparam("session")))


def remove(change: Change, which: ColumnElement[bool]) -> list[str]:
    """Take memories and their history out of the ledger, and return every id that went.

    The dataset is only marked stale, and is built again when something reads it.
    """
    gone = change.connection.execute(
        delete(memories)
        .where(memories.c.session == change.session, which)
        .returning(
            memories.c.id, func.length(memories.c.facts)
        )  # SQLite 3.40 gets IS NULL wrong here.
    ).all()
    if not gone:
        return []
    ids = [row[0] for row in gone]
    for start in range(0, len(gone), _PAGE):
        lineage = (history.c.session == change.session) & history.c.successor.in_(
            ids[start : start + _PAGE]
        )
        ids += change.connection.scalars(
            delete(history).where(lineage).returning(history.c.id)
        ).all()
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
        which = memories.c.position.in_(
            [rows.position_of(each) for each in page]
        ) & memories.c.id.in_(page)
        sources = (
            select(memories.c.source).where(memories.c.session == change.session, which).distinct()
        )
        paths = [path for path in change.connection.scalars(sources) if path]
        gone += remove(change, which)
        if paths:  # While a file has passages left, loading it unchanged brings none back.
            left = exists().where(
                memories.c.session == change.session, memories.c.source == files.c.path
            )
            emptied = (files.c.session == change.session) & files.c.path.in_(paths) & ~left
            change.connection.execute(delete(files).where(emptied))
        superseded = (history.c.session == change.session) & history.c.id.in_(page)
        gone += change.connection.scalars(
            delete(history).where(superseded).returning(history.c.id)
        ).all()
    purge(change, delay)
    return list(dict.fromkeys(gone))


def erase(change: Change, delay: float) -> None:
    """Delete all that a session holds, in every table that has a `session` column."""
    for table in reversed(metadata.sorted_tables):
        if "session" in table.c:
            change.connection.execute(delete(table).where(table.c.session == change.session))
    built = change.connection.scalar(
        select(sessions.c.owner).where(sessions.c.key == change.session)
    )
    change.set(name=None, error=None, epoch=change.clock, removed=change.clock)
    if built:
        change.outdate()
    purge(change, delay)


def expire(db: Database, keys: Collection[str] | None = None) -> None:
    """Remove the memories whose time is up. Readers skip them before that, too."""
    over = memories.c.expires <= time.time()
    found = sorted(db.rows(select(memories.c.session, memories.c.position).where(over)))
    for key, group in groupby(found, lambda row: row.session):
        if keys is None or key in keys:
            positions = [row.position for row in group]
            for start in range(0, len(positions), _PAGE):
                with changing(db, Scope(key)) as change:
                    remove(change, memories.c.position.in_(positions[start : start + _PAGE]) & over)


def scrub(db: Database, key: str | None = None) -> None:
    """Clear deleted text out of the ledger's files, if this session, or any, has left some."""
    marked = select(sessions.c.key, sessions.c.scrub).where(sessions.c.scrub.is_not(None))
    mine = marked if key is None else marked.where(sessions.c.key == key)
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
            db.change(
                update(sessions)
                .where(sessions.c.key == session, sessions.c.scrub == mark)
                .values(scrub=None)
            )
