"""The queue as the app sees it. A memory's job is in one of these states:

    add, update ──▶ extract ──▶ build ──▶ (in the graph)
                       │ ▲       │ ▲
                       ▼ │       ▼ │
                  retrying, and after five failures parked

`extract` waits for the session's debounce, in `sessions.due`. `build` waits only for its turn, in
`sessions.build_due`. A job that is retrying or parked has a `retry_at`.
"""

import time
from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Double,
    bindparam,
    case,
    exists,
    func,
    or_,
    select,
    true,
    union,
    union_all,
    update,
)

from langgraph_memory.extraction import usage
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Scope, changing, sooner
from langgraph_memory.ledger.tables import sessions, store
from langgraph_memory.memories import queueing, rows
from langgraph_memory.memories.queueing import BUILD, EXTRACT, OUTDATED
from langgraph_memory.memories.tables import memories
from langgraph_memory.types import Status
from langgraph_memory.worker import workers

PARKED = 5
"""After this many failures a job is parked: it is tried only now and then, and nobody waits."""

LONGEST_WAIT = 600.0
"""The most seconds that a job which is not parked waits for its next try."""

URGENT = 0.0
"""The due time of a session for which someone waits."""

QUEUED = memories.c.job.is_not(None)
RETRYING = memories.c.retry_at.is_not(None)
NOW = bindparam("now", type_=Double)
READY = or_(
    memories.c.retry_at.is_(None),
    memories.c.retry_at <= NOW,
    # No wait is this long, so the clock has been put back.
    (memories.c.attempts < PARKED) & (memories.c.retry_at > NOW + LONGEST_WAIT + 60),
)
DUE = {EXTRACT: sessions.c.due, BUILD: sessions.c.build_due}
Keys = Collection[str] | None

_NEXT_TURNS = [
    Prepared(
        select(sessions.c.key)
        .where(
            due.is_not(None),
            (due < NOW + 60) | sessions.c.deadline.is_not(None) | sessions.c.error.is_(None),
        )
        .limit(1)
    )
    for due in DUE.values()
]


def backoff(attempts: int) -> float:
    """The seconds until the next try."""
    if attempts < PARKED:
        return 0.25 * 2.0**attempts
    return 300 * 2.0 ** min(attempts - PARKED, 8)


def _among(column: ColumnElement[Any], keys: Keys) -> ColumnElement[bool]:
    return true() if keys is None else column.in_(keys)


def _scheduled(condition: ColumnElement[bool]) -> Any:
    """The keys of the sessions that have a turn to come and meet a condition, some twice."""
    # To drop the repeats, SQLite would read all sessions in the order of their keys.
    parts = (select(sessions.c.key).where(due.is_not(None), condition) for due in DUE.values())
    return union_all(*parts)


def needs_worker(db: Database) -> bool:
    """Whether any work waits that is not parked."""
    return any(db.rows(turns, {"now": time.time()}) for turns in _NEXT_TURNS)


def mark(db: Database, keys: Keys) -> int:
    """A tick that no write so far is later than."""
    latest = select(func.max(sessions.c.clock)).where(_among(sessions.c.key, keys))
    return int(db.value(latest) or 0)


def hurry(db: Database, keys: Keys) -> None:
    """End the debounce. Sessions that are named also go to the front of the line."""
    now = time.time()
    turn = now if keys is None else URGENT
    for job, due in DUE.items():
        ready = exists().where(memories.c.session == sessions.c.key, memories.c.job == job, READY)
        late = (due > turn) & ready
        found = db.rows(
            select(sessions.c.key).where(_among(sessions.c.key, keys), late), {"now": now}
        )
        _update_each(db, [row.key for row in found], late, {due.name: turn})


def _update_each(
    db: Database, keys: list[str], condition: ColumnElement[bool], values: rows.Values
) -> None:
    one = update(sessions).where(sessions.c.key == bindparam("session"), condition).values(values)
    for page in rows.pages(sorted(keys)):  # In one order, so that two callers cannot deadlock.
        with db.write() as connection:
            connection.execute(one, [{"session": key, "now": time.time()} for key in page])


def hurry_purges(db: Database, keys: Keys, *, replaced_too: bool = False) -> None:
    """Have a cognee server drop deleted text now, and if asked, text that was only replaced."""
    pending = sessions.c.dataset == OUTDATED if replaced_too else sessions.c.purge_due.is_not(None)
    pending &= sessions.c.purge_failures == 0
    named = select(sessions.c.key).where(_among(sessions.c.key, keys), pending)
    found = db.rows(_scheduled(pending) if keys is None else named)
    urgent = {"purge_due": URGENT, "build_due": URGENT}
    _update_each(db, [row.key for row in found], pending, urgent)


def follow_clock(db: Database) -> None:
    """If the clock has been put back, bring forward the turns that were set by its old time."""
    soon = time.time() + 60
    ahead = (sessions.c.clock > soon * 1e6) & or_(*(due > soon for due in DUE.values()))
    for keys in rows.pages(row.key for row in db.rows(_scheduled(ahead))):
        hurry(db, keys)
        hurry_purges(db, keys)


class Backlog(NamedTuple):
    """What is left of the work from before a mark."""

    waiting: bool
    parked: int


def backlog(db: Database, keys: Keys, mark: int, *, patience: int = PARKED) -> Backlog:
    """Jobs that have failed `patience` times count as parked."""
    # A purge queues its memories in the step that ends it, so purges are looked at first.
    purging = select(sessions.c.purge_failures).where(
        _among(sessions.c.key, keys),
        sessions.c.build_due.is_not(None),
        (sessions.c.purge_due <= time.time()) | (sessions.c.purge_failures > 0),
    )
    failures = [row.purge_failures for row in db.rows(purging)]
    earlier = _among(memories.c.session, keys) & (memories.c.stamp <= mark)
    unfinished = select(memories.c.session).where(QUEUED, earlier, memories.c.attempts < patience)
    if any(count < patience for count in failures) or db.rows(unfinished.limit(1)):
        return Backlog(waiting=True, parked=0)
    parked = db.value(select(func.count()).where(RETRYING, earlier))
    return Backlog(waiting=False, parked=parked + len(failures))


def retry(db: Database, *, forgive: bool) -> int:
    """Try failing work again now, and count the memories that were parked.

    Without `forgive` that is one more try, after which they are parked again.
    """
    parked = 0
    for key in {row.key for row in db.rows(_scheduled(sessions.c.error.is_not(None)))}:
        with changing(db, Scope(key)) as change:
            failing = (memories.c.session == key) & RETRYING
            if not forgive:  # A provider that asked for a wait still gets it.
                failing &= memories.c.attempts > 0
            counted = select(func.count()).where(failing, memories.c.attempts >= PARKED)
            parked += change.connection.execute(counted).scalar_one()
            attempts = 0 if forgive else sooner(memories.c.attempts, PARKED - 1)
            change.connection.execute(
                update(memories).where(failing).values(retry_at=change.now, attempts=attempts)
            )
            purge_due = case((sessions.c.purge_due.is_not(None), URGENT))
            change.set(due=change.now, build_due=change.now, purge_due=purge_due, purge_failures=0)
    return parked


def rebuild(db: Database) -> None:
    """Have the graph built again from the ledger's facts, by whichever engine comes."""
    db.change(update(store).values(engine=None))
    for (key,) in db.rows(select(sessions.c.key)):
        # A memory with neither facts nor a job is kept out of the graph.
        built = select(memories.c.position).where(
            memories.c.session == key, memories.c.facts.is_not(None)
        )
        for page in rows.pages(row.position for row in db.rows(built)):
            with changing(db, Scope(key)) as change:
                queueing.requeue(change, page)
                queueing.purge(change, 0)


def batches(db: Database) -> int:
    return int(db.value(select(store.c.batches)))


def last_error(db: Database, keys: Keys = None) -> str | None:
    troubled = _scheduled(sessions.c.error.is_not(None) & _among(sessions.c.key, keys))
    newest = select(sessions.c.error).where(sessions.c.key.in_(troubled))
    error: str | None = db.value(select(store.c.error))
    return error or db.value(newest.order_by(sessions.c.clock.desc()).limit(1))


def _overdue_purge_seconds(db: Database) -> float:
    """For how long the oldest delete that a cognee server still holds has waited for a worker."""
    waiting = sessions.c.build_due.is_not(None) & (sessions.c.purge_due <= time.time())
    tick = db.value(select(func.min(sessions.c.removed)).where(waiting))
    return time.time() - tick / 1e6 if tick else 0.0


def status(db: Database, problem: str | None) -> Status:
    """`problem` is what this process knows to be wrong."""
    is_parked = memories.c.attempts >= PARKED
    counts = select(
        func.count().filter(~is_parked),
        func.count().filter(is_parked),
        func.min(memories.c.queued).filter(~is_parked),
    )
    pending, parked, oldest = db.rows(counts.where(QUEUED))[0]
    purging = union(
        select(sessions.c.key).where(sessions.c.scrub.is_not(None)),
        select(sessions.c.key).where(
            sessions.c.build_due.is_not(None), sessions.c.purge_due.is_not(None)
        ),
    )
    waited = time.time() - oldest if pending else 0.0
    errors = [error for error in (problem, last_error(db)) if error]
    used = usage.totals(db)
    return Status(
        pending=pending,
        failed=parked,
        oldest_pending_seconds=max(waited, _overdue_purge_seconds(db), 0.0),
        purges=len(db.rows(purging)),
        last_error="; ".join(errors) or None,
        workers=workers.live(db),
        batches=batches(db),
        model_calls=used.calls,
        input_tokens=used.input_tokens,
        output_tokens=used.output_tokens,
        read_locally=used.read_locally,
    )
