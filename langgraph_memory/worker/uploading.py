"""Stage 2 with a cognee server, which keeps a dataset for each session.

A server cannot forget one memory, so a purge drops the dataset and uploads the rest again.
`sessions.dataset` is in one of these states:

    (none) ──▶ uploading ◀──▶ current
       ▲           │             │
       │           ▼             ▼
       └─purge──── outdated, once a memory has changed or gone
"""

import asyncio
from collections.abc import Mapping

from sqlalchemy import select

from langgraph_memory.graph import cognee_server, placement
from langgraph_memory.graph.cognee_server.engine import ServerEngine
from langgraph_memory.graph.engine import RefusedError, RejectedError, describe
from langgraph_memory.ledger import sessions
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import Change, Scope, changing
from langgraph_memory.memories import columns, queueing, reading, rows
from langgraph_memory.memories.queueing import BUILD, CURRENT, OUTDATED, UPLOADING
from langgraph_memory.memories.tables import memories
from langgraph_memory.settings import Settings
from langgraph_memory.types import Extraction
from langgraph_memory.worker import workers
from langgraph_memory.worker.jobs import Job, Stage, count_batch, session_state
from langgraph_memory.worker.queue import backoff

SESSIONS_AT_ONCE = 6


class Uploader:
    """Takes sessions' turns at stage 2, one session to a turn."""

    def __init__(self, db: Database, worker: str, settings: Settings) -> None:
        self._db, self._worker, self._settings = db, worker, settings
        self._stage = Stage(db, worker, BUILD)
        self._store_id = sessions.store_id(db)
        self._engine: ServerEngine | None = None
        self._opening = asyncio.Lock()

    def take_due(self, running: set[str]) -> list[str]:
        """Lease the sessions whose turn can start beside those that are running."""
        due = [row.key for row in self._stage.due_sessions(SESSIONS_AT_ONCE)]
        free = SESSIONS_AT_ONCE - len(running)
        return self._stage.leases.take([key for key in due if key not in running][:free])

    async def take_turn(self, key: str) -> None:
        with changing(self._db, Scope(key)) as change:
            if session_state(change).dataset == UPLOADING:  # Its last worker died.
                _purge_now(change)
            state = session_state(change)
        if state.purge_due is not None and state.purge_due <= change.now:
            await self._purge(key, state.purge_failures)
        elif jobs := self._stage.ready(key, state.max_batch):
            await self._upload(key, jobs)
        with changing(self._db, Scope(key)) as change:
            self._stage.end_turn(change)
            self._stage.leases.release(change.connection, [key])

    async def _connect(self) -> ServerEngine:
        placement.check(self._db, self._settings.cognee_url)
        async with self._opening:
            try:
                self._engine = self._engine or await cognee_server.open_engine(self._settings)
            except Exception as error:
                raise RefusedError(describe(error)) from error
            return self._engine

    async def _purge(self, key: str, failures: int) -> None:
        try:
            await (await self._connect()).drop(sessions.dataset(self._store_id, key))
        except Exception as error:
            with changing(self._db, Scope(key)) as change:
                again = change.now + backoff(failures + 1)
                change.set(purge_failures=failures + 1, purge_due=again, error=describe(error))
            return
        with changing(self._db, Scope(key)) as change:
            # A memory with neither facts nor a job is kept out of the graph.
            uploaded = select(memories.c.position).where(
                memories.c.session == key, memories.c.job.is_(None), memories.c.facts.is_not(None)
            )
            queueing.requeue(change, change.connection.scalars(uploaded).all())
            change.set(dataset=None, purge_due=None, purge_failures=0)

    async def _upload(self, key: str, jobs: list[Job]) -> None:
        try:
            found = await self._send(key, jobs)
        except RejectedError as error:
            if len(jobs) == 1 or isinstance(error, RefusedError):
                self._fail(key, jobs, error)
            else:  # One memory may be to blame, and must not fail the others.
                await self._upload(key, jobs[: len(jobs) // 2])
                await self._upload(key, jobs[len(jobs) // 2 :])
            return
        except Exception as error:
            self._fail(key, jobs, error)
            return
        placement.record(self._db, self._settings.cognee_url)
        with changing(self._db, Scope(key)) as change:
            standing = self._stage.unchanged(change, jobs)
            for position in {job.position for job in standing} & found.keys():
                facts = found[position].model_dump_json(exclude_defaults=True)
                columns.set_columns(change, position, {"facts": facts})
            self._stage.advance(change, standing)
            self._end_upload(change)
            count_batch(change)

    async def _send(self, key: str, jobs: list[Job]) -> Mapping[int, Extraction]:
        """Upload the memories, and return the facts that the server found, by position."""
        engine = await self._connect()
        with changing(self._db, Scope(key)) as change:
            positions = [job.position for job in self._stage.unchanged(change, jobs)]
            # Facts mark a memory as one that the server may hold, so that its delete purges.
            unsent = select(memories.c.position).where(
                memories.c.session == key,
                memories.c.position.in_(positions),
                memories.c.facts.is_(None),
            )
            for position in change.connection.scalars(unsent).all():
                columns.set_columns(change, position, {"facts": "{}"})
            if session_state(change).dataset != OUTDATED:
                change.set(dataset=UPLOADING)
        found = sorted(reading.at_positions(self._db, key, positions), key=lambda row: row.position)
        if not found:
            return {}
        records = [rows.record(row._asdict()) for row in found]
        facts = await engine.add(sessions.dataset(self._store_id, key), records)
        return {row.position: facts[row.id] for row in found if row.id in facts}

    def _end_upload(self, change: Change) -> None:
        if not self._stage.leases.holds(change.connection, change.session):
            _purge_now(change)  # Another worker may have purged before this upload arrived.
        elif session_state(change).dataset == UPLOADING:
            change.set(dataset=CURRENT)

    def _fail(self, key: str, jobs: list[Job], error: Exception) -> None:
        # A worker that must make way has old keys, and its successor gets the memories' tries.
        excused = workers.must_retire(self._db, self._worker)
        with changing(self._db, Scope(key)) as change:
            if not excused:
                self._stage.fail(change, self._stage.unchanged(change, jobs), describe(error))
            if isinstance(error, RejectedError):
                self._end_upload(change)
            else:  # The dataset may be half written.
                _purge_now(change)

    async def close(self) -> None:
        if self._engine:
            await self._engine.close()


def _purge_now(change: Change) -> None:
    change.set(dataset=OUTDATED)
    queueing.purge(change, 0)
