"""Putting memories in the queue for the graph. `worker/queue.py` describes the job states."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import select, update

from langgraph_memory.ledger.sessions import Change, sooner
from langgraph_memory.ledger.tables import sessions
from langgraph_memory.memories.tables import memories

LATEST_PURGE = 900
"""The most seconds that deleted text may wait on a cognee server."""


def job_columns(change: Change, graph: bool = True) -> dict[str, Any]:
    """The queue's columns for a new row. With `graph` off, the row stays out of the queue."""
    return {"queued": change.now if graph else None, "attempts": 0, "split": None}


def requeue(change: Change, positions: Collection[int], graph: bool = True) -> None:
    """Take these memories out of the graph, because their text, facts or day have changed.

    They are queued again, unless `graph` is off. Those with no facts are extracted first.
    """
    chosen = (memories.c.session == change.session) & memories.c.position.in_(positions)
    change.connection.execute(update(memories).where(chosen).values(job_columns(change, graph)))
    outdate(change)
    schedule(change)


def schedule(change: Change) -> None:
    """Have the worker come for rows that were queued with no debounce."""
    change.set(due=sooner(sessions.c.due, change.now))


def outdate(change: Change) -> None:
    """Note that a memory has gone or changed. A cognee server would still hold its old text."""
    change.outdate()


def purge(change: Change, delay: float) -> None:
    """Have a cognee server drop the outdated text within `delay` seconds."""
    mine = select(sessions).where(sessions.c.key == change.session)
    state = change.connection.execute(mine).one()
    at = change.now + min(delay, LATEST_PURGE)
    change.set(due=min(state.due or at, at))
    if state.stale > state.rebuilt or state.torn:
        change.set(purge=min(state.purge or at, at))
    change.void_requests()
