"""The debounce queue as the app sees it: the rows that are not yet in the graph."""

import time
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, func, literal_column, or_, select, true, update

from langgraph_memory.ledger import workers
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.reading import m
from langgraph_memory.ledger.schema import memories, sessions, store
from langgraph_memory.ledger.sessions import Scope, changing, s, sooner
from langgraph_memory.types import Status

PARKED = 5
"""After this many failures a row is parked: it is tried only now and then, and nobody waits."""

URGENT = 0.0
"""The `due` of a session for which a question waits."""

QUEUED = m.queued.is_not(None)
FAILING = m.attempts > literal_column("0")  # A bound value would not match the partial index.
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
    soon = or_(s.due < time.time() + 60, s.deadline.is_not(None), s.error.is_(None))
    return db.value(select(s.key).where(s.due.is_not(None), soon).limit(1)) is not None


def needs_scrub(db: Database) -> bool:
    return db.value(select(s.scrub).where(s.scrub.is_not(None)).limit(1)) is not None


def mark(db: Database, keys: Keys) -> int:
    """A tick that no write so far is later than."""
    return int(db.value(select(func.max(s.clock)).where(_among(s.key, keys))) or 0)


def hurry(db: Database, keys: Keys, mark: int, *, refresh: bool = False) -> None:
    """End the debounce. With `refresh`, stale datasets are built again too, and go first.

    A dataset that was dropped after `mark` is left to finish, whatever has changed since.
    """
    now, undropped = time.time(), s.rebuilt <= mark
    turn = URGENT if refresh else now
    if refresh:
        stale = _among(s.key, keys) & (s.stale > s.rebuilt) & s.purge.is_(None) & undropped
        for row in db.rows(select(s.key).where(stale)):
            db.change(update(sessions).where(s.key == row.key, stale).values(purge=now, due=now))
    due = update(sessions).values(due=sooner(s.due, turn), deadline=sooner(s.deadline, now))
    put_off = (s.purge > now) & undropped
    purge = update(sessions).where(put_off, s.failures == 0).values(purge=now)
    later = (s.due > turn) | (s.due.is_not(None) & put_off)
    # A session that only waits out a backoff is left to it.
    waiting = _among(s.key, keys) & later & (s.failures == 0)
    waiting &= s.error.is_(None) | s.deadline.is_not(None) | s.purge.is_not(None) | (s.due <= now)
    if found := db.rows(select(s.key).where(waiting).order_by(s.key)):
        with db.write() as connection:
            for row in found:  # In one order, so that two callers cannot deadlock.
                connection.execute(due.where(s.key == row.key, waiting))
                connection.execute(purge.where(s.key == row.key))


class Backlog(NamedTuple):
    """What is left of the work from before a mark."""

    waiting: bool
    parked: int


def backlog(db: Database, keys: Keys, mark: int, *, patience: int = PARKED) -> Backlog:
    """Rows that have failed `patience` times count as parked."""
    # A purge queues its rows in the step that ends it, so purges are looked at first.
    purging = _among(s.key, keys) & s.due.is_not(None) & s.purge.is_not(None) & (s.rebuilt <= mark)
    failures = [row.failures for row in db.rows(select(s.failures).where(purging))]
    earlier = _among(m.session, keys) & (m.stamp <= mark)
    waiting = any(count < patience for count in failures) or db.rows(
        select(m.session).where(QUEUED, earlier, m.attempts < patience).limit(1)
    )
    parked = db.value(select(func.count()).where(FAILING, earlier, m.attempts >= patience))
    return Backlog(bool(waiting), parked + sum(count >= patience for count in failures))


def unpurged(db: Database, keys: Keys) -> set[str]:
    """The sessions whose dataset holds outdated text because its purge fails."""
    return {row.key for row in db.rows(select(s.key).where(_among(s.key, keys), s.failures > 0))}


def outdated(db: Database, keys: Keys) -> Sequence[Any]:
    """The sessions whose dataset holds outdated text. `purge` is set if some was deleted."""
    return db.rows(select(s.key, s.purge).where(_among(s.key, keys), s.stale > s.rebuilt))


def retry(db: Database, *, forgive: bool) -> int:
    """Try failing work again now, and count the rows that were parked.

    Without `forgive` that is one more try, after which they are parked again.
    """
    parked, now = 0, time.time()
    troubled = select(s.key).where(s.due.is_not(None), s.error.is_not(None))
    for row in db.rows(troubled):
        with changing(db, Scope(row.key)) as change:
            failing = (m.session == row.key) & FAILING
            parked += change.connection.execute(
                select(func.count()).where(failing, m.attempts >= PARKED)
            ).scalar_one()
            attempts = 0 if forgive else sooner(m.attempts, PARKED - 1)
            change.connection.execute(
                update(memories).where(failing).values(queued=now, attempts=attempts, split=None)
            )
            change.set(due=now, failures=0, purge=s.purge - s.purge + now)  # NULL stays NULL.
    return parked


def rebuild(db: Database) -> None:
    """Have every dataset dropped and built again from the ledger, by whichever engine comes."""
    db.change(update(store).values(engine=None))
    for row in db.rows(select(s.key).where(s.owner.is_not(None))):
        with changing(db, Scope(row.key)) as change:
            change.outdate(purge=change.now, due=change.now, failures=0)


def batches(db: Database) -> int:
    return int(db.value(select(store.c.batches)))


def last_error(db: Database, keys: Keys = None) -> str | None:
    troubled = s.due.is_not(None) & s.error.is_not(None) & _among(s.key, keys)
    error = db.value(select(store.c.error))
    return error or db.value(select(s.error).where(troubled).order_by(s.clock.desc()).limit(1))  # type: ignore[no-any-return]


def status(db: Database, problem: str | None) -> Status:
    """`problem` is what this process knows to be wrong."""
    queued, oldest = db.rows(select(func.count(), func.min(m.queued)).where(QUEUED))[0]
    failing = select(func.count().filter(m.attempts >= PARKED), func.min(m.stamp)).where(FAILING)
    parked, stamp = db.rows(failing)[0]
    now = time.time()
    # A failing row's `queued` is its next try, but its stamp is about when it was written.
    since = min(now, oldest or now, stamp / 1e6 if stamp else now)
    purging = s.scrub.is_not(None) | (s.due.is_not(None) & s.purge.is_not(None))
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
