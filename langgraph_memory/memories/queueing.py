"""Putting memories in the queue for the graph. `worker/queue.py` describes the job states."""

from collections.abc import Collection
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Double, Table, bindparam, case, delete, update

from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change, sooner
from langgraph_memory.ledger.tables import metadata, sessions
from langgraph_memory.memories.rows import pages
from langgraph_memory.memories.tables import memories

EXTRACT, BUILD = "extract", "build"
"""The values of `memories.job`."""

UPLOADING, CURRENT, OUTDATED = "uploading", "current", "outdated"
"""The values of `sessions.dataset`."""

BUILT_BY_QUEUE = "built_by_queue"
"""In a table's `info`, marks rows that must go when their memory is queued again."""

LATEST_PURGE = 900
"""The most seconds that deleted text may wait on a cognee server."""

_session = update(sessions).where(sessions.c.key == bindparam("session"))
_at = bindparam("at", type_=Double)
_SCHEDULE = Prepared(
    # With a deadline, a debounce is running, and these rows go with it.
    _session.values(
        due=case(
            (sessions.c.deadline.is_not(None), sessions.c.due), else_=sooner(sessions.c.due, _at)
        )
    )
)
_OUTDATE = Prepared(_session.where(sessions.c.dataset.is_not(None)).values(dataset=OUTDATED))
_PURGE = Prepared(
    _session.where(sessions.c.dataset == OUTDATED).values(
        purge_due=sooner(sessions.c.purge_due, _at), build_due=sooner(sessions.c.build_due, _at)
    )
)


def _chosen(table: Table) -> ColumnElement[bool]:
    at = table.c.position.in_(bindparam("positions", expanding=True))
    return (table.c.session == bindparam("of_session")) & at


_SET = Prepared(update(memories).where(_chosen(memories)))


@cache
def _deleting(table: Table) -> Prepared:
    return Prepared(delete(table).where(_chosen(table)))


def job_columns(change: Change, graph: bool = True) -> dict[str, Any]:
    """The queue's columns for a new row. With `graph` off, the row stays out of the queue."""
    job, queued = (EXTRACT, change.now) if graph else (None, None)
    return {"job": job, "queued": queued, "attempts": 0, "retry_at": None}


def requeue(change: Change, positions: Collection[int], graph: bool = True) -> None:
    """Take these memories out of the graph, because their text, facts or day have changed.

    They are queued again, unless `graph` is off. Those with no facts are extracted first.
    """
    built = [table for table in metadata.tables.values() if BUILT_BY_QUEUE in table.info]
    for page in pages(positions):
        chosen = {"of_session": change.session, "positions": page}
        for table in built:
            _deleting(table)(change.connection, chosen)
        _SET(change.connection, chosen | job_columns(change, graph))
    outdate(change)
    if graph:
        schedule(change)


def schedule(change: Change) -> None:
    """Have the worker come for rows that were queued with no debounce."""
    _SCHEDULE(change.connection, {"session": change.session, "at": change.now})


def outdate(change: Change) -> None:
    """Note that a memory has gone or changed. A cognee server would still hold its old text."""
    _OUTDATE(change.connection, {"session": change.session})


def purge(change: Change, delay: float) -> None:
    """Have a cognee server drop the outdated text within `delay` seconds."""
    at = change.now + min(delay, LATEST_PURGE)
    _PURGE(change.connection, {"session": change.session, "at": at})
