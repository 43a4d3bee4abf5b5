"""The queue as a worker sees it: taking the memories whose turn it is, and moving them on."""

import time
from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import Any

from sqlalchemy import bindparam, func, select, update

from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change
from langgraph_memory.ledger.tables import sessions, store
from langgraph_memory.memories.queueing import BUILD
from langgraph_memory.memories.tables import memories
from langgraph_memory.worker.queue import DUE, LONGEST_WAIT, NOW, READY, RETRYING, backoff
from langgraph_memory.worker.workers import Leases

BATCH_CHARACTERS = 1_000_000

_MINE = memories.c.session == bindparam("of_session")
_IN_STATE = _MINE & (memories.c.job == bindparam("in_state"))
_READY = Prepared(
    select(
        memories.c.position,
        memories.c.queued,
        memories.c.stamp,
        memories.c.attempts,
        memories.c.model,
        func.length(memories.c.text).label("size"),
    )
    .where(_IN_STATE, READY)
    .order_by(memories.c.position)
    .limit(bindparam("most"))
)
_CURRENT = Prepared(
    select(memories.c.position, memories.c.queued, memories.c.stamp).where(
        _IN_STATE, memories.c.position.in_(bindparam("positions", expanding=True))
    )
)
_ONE_READY = Prepared(
    select(memories.c.position)
    .where(_IN_STATE, READY, memories.c.stamp <= bindparam("until"))
    .limit(1)
)
_NEXT_RETRIES = Prepared(
    select(memories.c.job, func.min(memories.c.retry_at).label("at"))
    .where(_MINE, RETRYING)
    .group_by(memories.c.job)
)
_SET = Prepared(update(memories).where(_MINE, memories.c.position == bindparam("at_position")))
_SESSION = Prepared(select(sessions).where(sessions.c.key == bindparam("session")))

Job = Any
"""A row of `_READY`. Its `queued` and `stamp` tell it from a later job of the same memory."""


class Stage:
    """One worker's access to the jobs in one state."""

    def __init__(self, db: Database, worker: str, state: str) -> None:
        self._db, self._state = db, state
        self.leases = Leases(db, worker, state)
        due = DUE[state]
        self._due_sessions = Prepared(
            select(sessions.c.key, sessions.c.max_batch, due.label("due"))
            .where(due <= NOW, self.leases.free(sessions.c.key))
            .order_by(due)
            .limit(bindparam("most"))
        )

    def due_sessions(self, most: int) -> Sequence[Any]:
        """The sessions that wait for this stage and that no other worker has, in turn."""
        return self._db.rows(self._due_sessions, {"now": time.time(), "most": most})

    def _of(self, key: str) -> dict[str, Any]:
        return {"of_session": key, "in_state": self._state, "now": time.time()}

    def ready(self, key: str, most: int, characters: int = BATCH_CHARACTERS) -> list[Job]:
        """A session's oldest jobs: at least one, and no more than fit in these limits."""
        found = list(self._db.rows(_READY, {**self._of(key), "most": most}))
        fitting = sum(size <= characters for size in accumulate(job.size for job in found))
        return found[: max(fitting, 1)]

    def unchanged(self, change: Change, jobs: Collection[Job]) -> list[Job]:
        """The jobs whose memory was neither deleted nor queued again while the worker had it."""
        values = {**self._of(change.session), "positions": [job.position for job in jobs]}
        current = {tuple(row) for row in _CURRENT(change.connection, values)} if jobs else ()
        return [job for job in jobs if (job.position, job.queued, job.stamp) in current]

    def advance(self, change: Change, jobs: Collection[Job]) -> None:
        """Move unchanged jobs on to the next state."""
        moved = {"job": None, "queued": None} if self._state == BUILD else {"job": BUILD}
        self._set(change, [(job, {**moved, "attempts": 0, "retry_at": None}) for job in jobs])

    def fail(
        self, change: Change, jobs: Collection[Job], error: str, wait: float | None = None
    ) -> None:
        """Put unchanged jobs off. A `wait` that a provider asked for is not a failure."""

        def put_off(job: Job) -> dict[str, Any]:
            attempts = job.attempts + (wait is None)
            pause = backoff(attempts) if wait is None else min(wait, LONGEST_WAIT)
            return {"attempts": attempts, "retry_at": change.now + pause}

        self._set(change, [(job, put_off(job)) for job in jobs])
        change.set(error=error)

    def _set(self, change: Change, changes: Sequence[tuple[Job, dict[str, Any]]]) -> None:
        mine = {"of_session": change.session}
        if values := [mine | {"at_position": job.position} | new for job, new in changes]:
            _SET(change.connection, values)

    def end_turn(self, change: Change, began: int | None = None) -> None:
        """Set the session's next turn at this stage. What is left goes to the back of the line.

        Args:
            change: A transaction on the session.
            began: The tick at which the turn began, if later writes have their own debounce.
        """
        state = session_state(change)
        values = self._of(change.session)
        retries = {row.job: row.at for row in _NEXT_RETRIES(change.connection, values)}
        turns = [retries.get(self._state)]
        if self._state == BUILD:
            turns.append(state.purge_due)
        debouncing = began is not None and state.deadline is not None
        if debouncing:
            turns.append(state.due)
        until = began if debouncing else change.clock
        new: dict[str, Any] = {}
        if _ONE_READY(change.connection, {**values, "until": until}):
            turns.append(change.now)
            if began is not None:  # A new write must not put the backlog off.
                new["deadline"] = change.now
        turn = min((max(each, change.now) for each in turns if each is not None), default=None)
        if state.error and not retries and not state.purge_failures:
            new["error"] = None
        change.set(**{DUE[self._state].name: turn}, **new)


def session_state(change: Change) -> Any:
    """The session's row."""
    return _SESSION(change.connection, {"session": change.session})[0]


def count_batch(change: Change) -> None:
    change.connection.execute(update(store).values(batches=store.c.batches + 1))
