"""The debounce queue as a worker sees it: one session, claimed for one batch."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate

from sqlalchemy import bindparam, case, func, select, tuple_, update

from langgraph_memory.errors import GraphError
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change, Scope, changing
from langgraph_memory.ledger.tables import sessions, store
from langgraph_memory.memories.rows import Values
from langgraph_memory.memories.tables import VERSION, memories
from langgraph_memory.memories.writing import set_columns
from langgraph_memory.types import Extraction
from langgraph_memory.worker.queue import FAILING, URGENT, backoff

BATCH_CHARACTERS = 1_000_000
REBUILD_SECONDS = 0.1
"""The time that a rebuild is left for each memory, before a delete may start it over."""
_DUE = Prepared(
    select(sessions.c.key, sessions.c.due)
    .where(sessions.c.due <= bindparam("now"))
    .order_by(sessions.c.due)
    .limit(bindparam("most"))
)


class LostClaimError(GraphError):
    """The worker's lock has gone, so another may have the session."""


def due_sessions(db: Database, limit: int) -> list[tuple[str, bool]]:
    """The sessions that need the worker, longest waiting first, and whether each is urgent."""
    due = db.rows(_DUE, {"now": time.time(), "most": limit})
    return [(row.key, row.due == URGENT) for row in due]


def count_model_calls(db: Database, calls: int = 1) -> None:
    db.change(update(store).values(model_calls=store.c.model_calls + calls))


class Claim:
    """A worker's hold on a session. `held` tells whether its lock still stands."""

    def __init__(self, db: Database, key: str, worker: str, held: Callable[[], bool]) -> None:
        self.db, self.key, self._worker, self._held = db, key, worker, held
        with changing(db, Scope(key)) as change:
            state = change.connection.execute(select(sessions).where(sessions.c.key == key)).one()
            self.is_due = state.due is not None and state.due <= change.now
            if self.is_due:
                change.set(owner=worker, deadline=None, waiting=0)
        self.must_drop = state.torn or (state.purge is not None and state.purge <= change.now)
        self._max_batch, self._failures = state.max_batch, state.failures
        self._clock = change.clock

    @contextmanager
    def changing(self) -> Iterator[Change]:
        """A transaction that only the session's holder can commit."""
        with changing(self.db, Scope(self.key)) as change:
            owner = change.connection.scalar(
                select(sessions.c.owner).where(sessions.c.key == self.key)
            )
            if owner != self._worker or not self._held():
                raise LostClaimError("the worker lost its lock on a session")
            yield change

    def dropping(self) -> None:
        """From here until `dropped`, the dataset is not to be read."""
        with self.changing() as change:
            change.outdate(torn=True, purge=change.now)
            change.void_requests()

    def dropped(self) -> None:
        """The dataset has gone: queue every memory again, with the facts that it has."""
        with self.changing() as change:
            # A row with neither facts nor a place in the queue is kept out of the graph.
            done = update(memories).where(
                memories.c.session == self.key,
                memories.c.queued.is_(None),
                memories.c.facts.is_not(None),
            )
            count = change.connection.execute(done.values(queued=change.now)).rowcount
            calm = change.now + count * REBUILD_SECONDS
            change.set(rebuilt=change.clock, purge=None, calm=calm, torn=False, failures=0)
            change.void_requests()

    def drop_failed(self, error: str) -> None:
        with self.changing() as change:
            again = change.now + backoff(self._failures + 1)
            change.set(failures=self._failures + 1, error=error, purge=again, due=again)

    def batch(self) -> list[Values]:
        """The rows whose turn it is."""
        ready = (memories.c.session == self.key) & (memories.c.queued <= time.time())
        model = case((memories.c.facts.is_(None), memories.c.model)).label("model")
        heads = self.db.rows(
            select(
                memories.c.position,
                memories.c.stamp,
                memories.c.split,
                model,
                func.length(memories.c.text).label("size"),
            )
            .where(ready)
            .order_by(memories.c.queued, memories.c.position)
            .limit(self._max_batch)
        )
        if not heads:
            return []
        # One model to a batch, so that its outage holds up no other rows.
        # Suspects keep to themselves, so that each failure narrows them down.
        kind = (heads[0].model, heads[0].split)
        heads = [row for row in heads if (row.model, row.split) == kind][: heads[0].split]
        fit = sum(size <= BATCH_CHARACTERS for size in accumulate(row.size for row in heads))
        stamps = {row.position: row.stamp for row in heads[: max(fit, 1)]}
        columns = (
            memories.c.position,
            memories.c.stamp,
            memories.c.attempts,
            memories.c.vectors,
            *(memories.c[name] for name in VERSION),
        )
        chosen = select(*columns).where(
            memories.c.session == self.key, memories.c.position.in_(stamps)
        )
        found = self.db.rows(chosen.order_by(memories.c.position))
        return [row._asdict() for row in found if row.stamp == stamps[row.position]]

    def unchanged(self, change: Change, batch: Sequence[Values]) -> list[Values]:
        """The rows that were not replaced or removed while the worker had them."""
        stamps = select(memories.c.position, memories.c.stamp).where(
            memories.c.session == self.key,
            memories.c.position.in_([row["position"] for row in batch]),
        )
        current = {tuple(row) for row in change.connection.execute(stamps)}
        return [row for row in batch if (row["position"], row["stamp"]) in current]

    def save_facts(self, change: Change, row: Values, found: Extraction) -> None:
        row["facts"] = found.model_dump_json(exclude_defaults=True)
        set_columns(change, row["position"], {"facts": row["facts"], "changed": change.clock})

    def acknowledge(self, batch: Sequence[Values], found: Mapping[str, Extraction]) -> None:
        """These versions are in the graph. `found` holds the facts that the engine extracted."""
        with self.changing() as change:
            for row in self.unchanged(change, batch):
                if row["id"] in found:
                    self.save_facts(change, row, found[row["id"]])
            self._update(change, batch, queued=None, attempts=0, split=None)
            change.set(torn=False)
            left = (
                select(memories.c.position)
                .where(memories.c.session == self.key, memories.c.queued.is_not(None))
                .limit(1)
            )
            if change.connection.scalar(left) is None:  # A `flush` returns before `release`.
                change.set(error=None)
            change.connection.execute(update(store).values(batches=store.c.batches + 1))

    def fail(self, batch: Sequence[Values], error: str, *, refused: bool) -> None:
        """Back off. Unless the batch was refused whole, split it to find the row to blame."""
        with self.changing() as change:
            if refused or len(batch) == 1:
                attempts = min(row["attempts"] for row in batch) + 1
                values = {
                    "attempts": memories.c.attempts + 1,
                    "queued": change.now + backoff(attempts),
                }
            else:
                values = {"split": max(len(batch) // 4, 1), "queued": change.now + backoff(0)}
            self._update(change, batch, **values)
            change.set(error=error)

    def _update(self, change: Change, batch: Sequence[Values], **values: object) -> None:
        versions = [(row["position"], row["stamp"]) for row in batch]
        change.connection.execute(
            update(memories)
            .where(
                memories.c.session == self.key,
                memories.c.position.in_([position for position, _ in versions]),
            )
            .where(tuple_(memories.c.position, memories.c.stamp).in_(versions))
            .values(**values)
        )

    def release(self) -> None:
        """Set the session's next turn. What is left goes to the back of the line."""
        with self.changing() as change:
            read = change.connection
            state = read.execute(select(sessions).where(sessions.c.key == self.key)).one()
            earlier = (memories.c.session == self.key) & memories.c.queued.is_not(None)
            if state.deadline is not None:  # Writes came during the batch, with their own debounce.
                earlier &= memories.c.stamp <= self._clock
            left = read.scalar(
                select(memories.c.queued).where(earlier).order_by(memories.c.queued).limit(1)
            )
            turns = [left, state.purge, state.due if state.deadline is not None else None]
            if state.torn:
                turns.append(change.now + backoff(0))
            due = min((max(turn, change.now) for turn in turns if turn is not None), default=None)
            failing = (
                select(memories.c.position).where(memories.c.session == self.key, FAILING).limit(1)
            )
            troubled = left is not None or read.scalar(failing) is not None
            backlog = left is not None and left <= change.now  # New writes must not put it off.
            change.set(
                due=due,
                deadline=change.now if backlog else state.deadline,
                error=state.error if troubled else None,
            )
