"""The debounce queue as the app sees it: the rows that are not yet in the graph."""

import time
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, func, literal_column, or_, select, true, update

from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import Scope, changing, sooner
from langgraph_memory.ledger.tables import sessions, store
from langgraph_memory.memories.tables import memories
from langgraph_memory.types import Status
from langgraph_memory.worker import workers

PARKED = 5
"""After this many failures a row is parked: it is tried only now and then, and nobody waits."""

URGENT = 0.0
"""The `due` of a session for which a question waits."""

QUEUED = memories.c.queued.is_not(None)
FAILING = memories.c.attempts > literal_column(
    "0"
)  # A bound value would not match the partial index.
Keys = Collection[str] | None


def backoff(attempts: int) -> float:
    """The seconds until the next try."""
    if attempts < PARKED:
        return 0.25 * 2.0**attempts
    return 300 * 2.0 ** min(attempts - PARKED, 8)


def _among(column: ColumnElement[Any], keys: Keys) -> ColumnElement[bool]:
    return true() if keys is None else column.in_(keys)


def needs_worker(db: Database) -> bool:
    """Whether any work waits that is not parked."""
    soon = or_(
        sessions.c.due < time.time() + 60,
        sessions.c.deadline.is_not(None),
        sessions.c.error.is_(None),
    )
    return (
        db.value(select(sessions.c.key).where(sessions.c.due.is_not(None), soon).limit(1))
        is not None
    )


def needs_scrub(db: Database) -> bool:
    return (
        db.value(select(sessions.c.scrub).where(sessions.c.scrub.is_not(None)).limit(1)) is not None
    )


def mark(db: Database, keys: Keys) -> int:
    """A tick that no write so far is later than."""
    return int(
        db.value(select(func.max(sessions.c.clock)).where(_among(sessions.c.key, keys))) or 0
    )


def hurry(db: Database, keys: Keys, mark: int, *, refresh: bool = False) -> None:
    """End the debounce. With `refresh`, stale datasets are built again too, and go first.

    A dataset that was dropped after `mark` is left to finish, whatever has changed since.
    """
    now, undropped = time.time(), sessions.c.rebuilt <= mark
    turn = URGENT if refresh else now
    if refresh:
        stale = (
            _among(sessions.c.key, keys)
            & (sessions.c.stale > sessions.c.rebuilt)
            & sessions.c.purge.is_(None)
            & undropped
        )
        for row in db.rows(select(sessions.c.key).where(stale)):
            db.change(
                update(sessions).where(sessions.c.key == row.key, stale).values(purge=now, due=now)
            )
    due = update(sessions).values(
        due=sooner(sessions.c.due, turn), deadline=sooner(sessions.c.deadline, now)
    )
    put_off = (sessions.c.purge > now) & undropped
    purge = update(sessions).where(put_off, sessions.c.failures == 0).values(purge=now)
    later = (sessions.c.due > turn) | (sessions.c.due.is_not(None) & put_off)
    # A session that only waits out a backoff is left to it.
    waiting = _among(sessions.c.key, keys) & later & (sessions.c.failures == 0)
    waiting &= (
        sessions.c.error.is_(None)
        | sessions.c.deadline.is_not(None)
        | sessions.c.purge.is_not(None)
        | (sessions.c.due <= now)
    )
    if found := db.rows(select(sessions.c.key).where(waiting).order_by(sessions.c.key)):
        with db.write() as connection:
            for row in found:  # In one order, so that two callers cannot deadlock.
                connection.execute(due.where(sessions.c.key == row.key, waiting))
                connection.execute(purge.where(sessions.c.key == row.key))


class Backlog(NamedTuple):
    """What is left of the work from before a mark."""

    waiting: bool
    parked: int


def backlog(db: Database, keys: Keys, mark: int, *, patience: int = PARKED) -> Backlog:
    """Rows that have failed `patience` times count as parked."""
    # A purge queues its rows in the step that ends it, so purges are looked at first.
    purging = (
        _among(sessions.c.key, keys)
        & sessions.c.due.is_not(None)
        & sessions.c.purge.is_not(None)
        & (sessions.c.rebuilt <= mark)
    )
    failures = [row.failures for row in db.rows(select(sessions.c.failures).where(purging))]
    earlier = _among(memories.c.session, keys) & (memories.c.stamp <= mark)
    waiting = any(count < patience for count in failures) or db.rows(
        select(memories.c.session).where(QUEUED, earlier, memories.c.attempts < patience).limit(1)
    )
    parked = db.value(select(func.count()).where(FAILING, earlier, memories.c.attempts >= patience))
    return Backlog(bool(waiting), parked + sum(count >= patience for count in failures))


def unpurged(db: Database, keys: Keys) -> set[str]:
    """The sessions whose dataset holds outdated text because its purge fails."""
    return {
        row.key
        for row in db.rows(
            select(sessions.c.key).where(_among(sessions.c.key, keys), sessions.c.failures > 0)
        )
    }


def outdated(db: Database, keys: Keys) -> Sequence[Any]:
    """The sessions whose dataset holds outdated text. `purge` is set if some was deleted."""
    return db.rows(
        select(sessions.c.key, sessions.c.purge).where(
            _among(sessions.c.key, keys), sessions.c.stale > sessions.c.rebuilt
        )
    )


def retry(db: Database, *, forgive: bool) -> int:
    """Try failing work again now, and count the rows that were parked.

    Without `forgive` that is one more try, after which they are parked again.
    """
    parked, now = 0, time.time()
    troubled = select(sessions.c.key).where(
        sessions.c.due.is_not(None), sessions.c.error.is_not(None)
    )
    for row in db.rows(troubled):
        with changing(db, Scope(row.key)) as change:
            failing = (memories.c.session == row.key) & FAILING
            parked += change.connection.execute(
                select(func.count()).where(failing, memories.c.attempts >= PARKED)
            ).scalar_one()
            attempts = 0 if forgive else sooner(memories.c.attempts, PARKED - 1)
            change.connection.execute(
                update(memories).where(failing).values(queued=now, attempts=attempts, split=None)
            )
            change.set(
                due=now, failures=0, purge=sessions.c.purge - sessions.c.purge + now
            )  # NULL stays NULL.
    return parked


def rebuild(db: Database) -> None:
    """Have every dataset dropped and built again from the ledger, by whichever engine comes."""
    db.change(update(store).values(engine=None))
    for row in db.rows(select(sessions.c.key).where(sessions.c.owner.is_not(None))):
        with changing(db, Scope(row.key)) as change:
            change.outdate(purge=change.now, due=change.now, failures=0)


def batches(db: Database) -> int:
    return int(db.value(select(store.c.batches)))


def last_error(db: Database, keys: Keys = None) -> str | None:
    troubled = (
        sessions.c.due.is_not(None) & sessions.c.error.is_not(None) & _among(sessions.c.key, keys)
    )
    error: str | None = db.value(select(store.c.error))
    return error or db.value(
        select(sessions.c.error).where(troubled).order_by(sessions.c.clock.desc()).limit(1)
    )


def status(db: Database, problem: str | None) -> Status:
    """`problem` is what this process knows to be wrong."""
    queued, oldest = db.rows(select(func.count(), func.min(memories.c.queued)).where(QUEUED))[0]
    failing = select(
        func.count().filter(memories.c.attempts >= PARKED), func.min(memories.c.stamp)
    ).where(FAILING)
    parked, stamp = db.rows(failing)[0]
    now = time.time()
    # A failing row's `queued` is its next try, but its stamp is about when it was written.
    since = min(now, oldest or now, stamp / 1e6 if stamp else now)
    purging = sessions.c.scrub.is_not(None) | (
        sessions.c.due.is_not(None) & sessions.c.purge.is_not(None)
    )
    batches, model_calls = db.rows(select(store.c.batches, store.c.model_calls))[0]
    errors = [error for error in (problem, last_error(db)) if error]
    return Status(
        pending=max(queued - parked, 0),
        failed=parked,
        oldest_pending_seconds=now - since if queued > parked else 0.0,
        purges=db.value(select(func.count()).where(purging)),
        last_error="; ".join(errors) or None,
        workers=workers.live(db),
        batches=batches,
        model_calls=model_calls,
    )
