"""Stage 2 with the embedded cognee: one batch of many sessions' memories becomes graph rows."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from langgraph_memory import telemetry
from langgraph_memory.graph import parts, placement
from langgraph_memory.graph.engine import RefusedError, describe
from langgraph_memory.graph.parts import Part
from langgraph_memory.graph.passages import LENGTH, Passage, passages
from langgraph_memory.ledger import sessions
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import Change, Scope
from langgraph_memory.memories import reading, rows
from langgraph_memory.memories.queueing import BUILD
from langgraph_memory.types import Extraction
from langgraph_memory.worker.jobs import Job, Stage, count_batch, session_state
from langgraph_memory.worker.queue import URGENT

if TYPE_CHECKING:
    from langgraph_memory.graph.cognee.engine import EmbeddedEngine

SESSIONS = 50
PASSAGES = 300
"""About how many passages a batch has. Its sessions get equal shares, so that none waits long."""
LONG_SHARE = 64
"""The least that a batch takes of a long memory, since each batch has to split it again."""
GATHER_SECONDS = 0.5
"""How long a small batch waits for stage 1 to finish one more session."""
TRANSACTION_SECONDS = 0.02


@dataclass
class _Work:
    """One memory's share of a batch."""

    session: str
    job: Job
    passages: list[Passage] = field(default_factory=list)
    ends_memory: bool = True
    parts: list[Part] = field(default_factory=list)
    error: str | None = None


class Builder:
    """Takes sessions' turns at stage 2, many sessions at a time."""

    def __init__(
        self, db: Database, worker: str, engine: Callable[[], Awaitable["EmbeddedEngine"]]
    ) -> None:
        self._db, self._engine = db, engine
        self._stage = Stage(db, worker, BUILD)
        self._store_id = sessions.store_id(db)
        self._gathered, self._grew_at = 0, 0.0

    def due(self, *, extracting: bool) -> bool:
        """Whether to start a batch now."""
        waiting, now = self._stage.due_sessions(SESSIONS), time.monotonic()
        if len(waiting) != self._gathered:
            self._gathered, self._grew_at = len(waiting), now
        if not waiting:
            return False
        may_grow = extracting and len(waiting) < SESSIONS and waiting[0].due != URGENT
        return not may_grow or now - self._grew_at > GATHER_SECONDS

    async def run_batch(self) -> None:
        refusal = None
        try:
            placement.check(self._db, None)
            engine = await self._engine()
        except Exception as error:
            refusal = describe(error)
        due = {row.key: row.max_batch for row in self._stage.due_sessions(SESSIONS)}
        keys = self._stage.leases.take(list(due))
        share = PASSAGES // max(len(keys), 1)
        batch = {key: await asyncio.to_thread(self._take, key, due[key], share) for key in keys}
        everything = [work for each in batch.values() for work in each]
        for work in everything:
            work.error = work.error or refusal
        if sound := [work for work in everything if work.passages and not work.error]:
            with telemetry.operation("build", memories=len(sound), sessions=len(keys)):
                await self._build(engine, sound)
        await asyncio.to_thread(self._save, batch)

    def _take(self, key: str, most: int, share: int) -> list[_Work]:
        jobs = self._stage.ready(key, min(most, share), share * LENGTH)
        found = reading.at_positions(self._db, key, [job.position for job in jobs])
        by_position = {row.position: row for row in found}
        taken = [_Work(key, job) for job in jobs]
        for work in taken:
            if row := by_position.get(work.job.position):  # If not, it has expired or gone.
                try:
                    self._cut(work, row, max(share, LONG_SHARE))
                except ValueError as error:
                    work.error = describe(error)
        return taken

    def _cut(self, work: _Work, row: Any, share: int) -> None:
        every = passages(
            rows.record(row._asdict()), Extraction.model_validate_json(row.facts or "{}")
        )
        saved = 0
        if len(every) > LONG_SHARE:
            with self._db.connect() as connection:
                saved = parts.count_saved(connection, work.session, row.position)
        work.passages = every[saved : saved + share]
        work.ends_memory = saved + share >= len(every)

    async def _build(self, engine: "EmbeddedEngine", batch: Sequence[_Work]) -> None:
        """Give each work its parts, or its error. A failed batch is halved to find the cause."""
        node_sets = {work.session: sessions.dataset(self._store_id, work.session) for work in batch}
        documents: dict[str, list[Passage]] = {}
        for work in batch:
            documents.setdefault(node_sets[work.session], []).extend(work.passages)
        try:
            built = {name: iter(each) for name, each in (await engine.build(documents)).items()}
        except Exception as error:
            if len(batch) == 1 or isinstance(error, RefusedError):
                for work in batch:
                    work.error = describe(error)
            else:
                await self._build(engine, batch[: len(batch) // 2])
                await self._build(engine, batch[len(batch) // 2 :])
            return
        for work in batch:
            work.parts = [next(built[node_sets[work.session]]) for _ in work.passages]

    def _save(self, batch: dict[str, list[_Work]]) -> None:
        """Store the batch in short transactions, so that other writers get their turn."""
        uncounted = any(work.parts for each in batch.values() for work in each)
        if uncounted:
            placement.record(self._db, None)
        left = sorted(batch, reverse=True)
        while left:
            with self._db.write() as connection:
                began, saved = time.monotonic(), []
                while left and time.monotonic() - began < TRANSACTION_SECONDS:
                    saved.append(key := left.pop())
                    change = sessions.lock(self._db, connection, Scope(key))
                    self._save_session(change, batch[key])
                self._stage.leases.release(connection, saved)
                if uncounted:
                    count_batch(change)
                    uncounted = False

    def _save_session(self, change: Change, batch: list[_Work]) -> None:
        unchanged = self._stage.unchanged(change, [work.job for work in batch])
        positions = {job.position for job in unchanged}
        batch = [work for work in batch if work.job.position in positions]
        built = [work for work in batch if not work.error and _follows_on(change, work)]
        parts.save(change, [(work.job.position, part) for work in built for part in work.parts])
        self._stage.advance(change, [work.job for work in built if work.ends_memory])
        if errors := [work.error for work in batch if work.error]:
            self._stage.fail(change, [work.job for work in batch if work.error], errors[0])
        if session_state(change).dataset and not errors:  # The graph has moved off a server.
            change.set(dataset=None, purge_due=None, purge_failures=0)
        self._stage.end_turn(change)


def _follows_on(change: Change, work: _Work) -> bool:
    """False if a worker that took over our lease has stored these parts of a long memory."""
    if not work.parts or (work.ends_memory and work.parts[0].number == 0):
        return True
    saved = parts.count_saved(change.connection, work.session, work.job.position)
    return saved == work.parts[0].number
