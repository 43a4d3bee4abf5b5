"""The worker's two loops. One runs cognee. The other has all that must never wait for cognee."""

import asyncio
import logging
import secrets
import threading
import time
from collections.abc import Coroutine
from concurrent import futures
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langgraph_memory.conversations import timers
from langgraph_memory.errors import StoreError
from langgraph_memory.graph import cognee
from langgraph_memory.graph.engine import describe
from langgraph_memory.ledger import scrubbing
from langgraph_memory.ledger.database import Database
from langgraph_memory.settings import Settings
from langgraph_memory.worker import queue, requests
from langgraph_memory.worker.building import Builder
from langgraph_memory.worker.extracting import Extractor
from langgraph_memory.worker.serving import Retriever
from langgraph_memory.worker.uploading import Uploader

if TYPE_CHECKING:
    from langgraph_memory.graph.cognee.engine import EmbeddedEngine

POLL = 0.025
SLOW_POLL, SLOW_AFTER = 0.1, 30.0
"""A worker that has long had nothing to do spares the database."""
QUICK_POLL, QUICK_SECONDS = 0.002, 5.0
"""One question is often followed by another, so for a while the worker looks more often."""
IDLE_WITH_APP = 60.0
IDLE_ALONE = 2.0
OUTAGE = 300.0
"""How long a worker whose app has gone waits for the store to come back."""
CHORES, RARE_CHORES = 1.0, 10.0
REST_AFTER_FAILURE = 1.0
GRACE = 20.0
"""How long work in flight may go on once the worker is told to stop."""

log = logging.getLogger(__name__)


class Worker:
    """Runs until it is stopped or, if an app started it, idle.

    Args:
        db: The ledger.
        settings: Where the graph is.
        scratch: A folder for cognee's own files.
        stop: Set to make the worker take no more work.
        orphaned: Set once the app that started this worker has gone; None if no app did.
    """

    def __init__(
        self,
        db: Database,
        settings: Settings,
        scratch: Path,
        stop: threading.Event,
        orphaned: threading.Event | None,
    ) -> None:
        self._db, self.scratch, self.stop, self._orphaned = db, scratch, stop, orphaned
        self.id = secrets.token_hex(8)
        self._engine: EmbeddedEngine | None = None
        self._opening = asyncio.Lock()
        self._extractor = Extractor(db, self.id, on_server=bool(settings.cognee_url))
        self._uploader = Uploader(db, self.id, settings) if settings.cognee_url else None
        self._builder = Builder(db, self.id, self._open_engine)
        self._retriever = Retriever(db, self.id, self._open_engine)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._busy_at = self._reached_at = time.monotonic()
        self._asked_at = self._looked_at = 0.0

    def has_work(self) -> bool:
        return queue.needs_worker(self._db) or bool(requests.unanswered(self._db))

    async def run(self) -> None:
        self._busy_at, ended = time.monotonic(), threading.Event()
        stage_one = asyncio.create_task(asyncio.to_thread(self._run_stage_one, ended))
        try:
            while not (self.stop.is_set() or stage_one.done() or self._idle()):
                await self._step()
        finally:
            ended.set()
        if self._tasks:
            _, late = await asyncio.wait(self._tasks.values(), timeout=GRACE)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)
        await stage_one
        for each in (self._uploader, self._engine):
            if each:
                await each.close()

    async def _open_engine(self) -> "EmbeddedEngine":
        async with self._opening:
            self._engine = self._engine or await cognee.open_engine(self.scratch)
            return self._engine

    def _idle(self) -> bool:
        if self._tasks or self._extractor.turns:
            self._busy_at = time.monotonic()
        if self._orphaned is None:
            return False
        stay = IDLE_ALONE if self._orphaned.is_set() else IDLE_WITH_APP
        return time.monotonic() - self._busy_at > stay

    async def _step(self) -> None:
        try:
            self._dispatch()
        except StoreError:  # Stage 1 reports it.
            await asyncio.sleep(REST_AFTER_FAILURE)
        quick = time.monotonic() - self._asked_at < QUICK_SECONDS
        await asyncio.sleep(QUICK_POLL if quick else self._poll())

    def _poll(self) -> float:
        return SLOW_POLL if time.monotonic() - self._busy_at > SLOW_AFTER else POLL

    def _dispatch(self) -> None:
        now = time.monotonic()
        if self._uploader:
            for key in self._uploader.take_due(set(self._tasks)):
                self._spawn(key, self._uploader.take_turn(key))
            return
        if "questions" not in self._tasks and (waiting := requests.unanswered(self._db)):
            self._asked_at = now
            self._spawn("questions", self._retriever.serve(waiting))
        if "batch" not in self._tasks and now - self._looked_at >= POLL:
            self._looked_at = now
            if self._builder.due(extracting=bool(self._extractor.turns)):
                self._spawn("batch", self._builder.run_batch())

    def _spawn(self, name: str, work: Coroutine[Any, Any, None]) -> None:
        async def run() -> None:
            try:
                await work
            except Exception as error:  # Its jobs are still due, and are taken again.
                log.warning("%s", describe(error))
                await asyncio.sleep(REST_AFTER_FAILURE)
            finally:
                del self._tasks[name]

        self._tasks[name] = asyncio.create_task(run())

    def _run_stage_one(self, ended: threading.Event) -> None:
        """Extract, promote, expire and purge. This has a thread, because cognee holds the other."""
        chores_at = rare_chores_at = 0.0
        while not (ended.is_set() or self.stop.is_set()):
            now = time.monotonic()
            try:
                if now >= chores_at:
                    chores_at = now + CHORES
                    self._chores()
                if now >= rare_chores_at:
                    rare_chores_at = now + RARE_CHORES
                    self._rare_chores()
                self._extractor.dispatch()
                self._reached_at = now
            except StoreError as error:  # A database that restarts, or a full disk.
                log.warning("%s", error)
                self._busy_at = now
                if self._orphaned and self._orphaned.is_set() and now - self._reached_at > OUTAGE:
                    self.stop.set()
                ended.wait(REST_AFTER_FAILURE)
            if running := self._extractor.turns.values():
                futures.wait(running, POLL, futures.FIRST_COMPLETED)
            else:
                ended.wait(self._poll())
        futures.wait(self._extractor.turns.values(), GRACE)

    def _chores(self) -> None:
        timers.run_due(self._db)
        if queue.needs_worker(self._db):
            self._busy_at = time.monotonic()

    def _rare_chores(self) -> None:
        scrubbing.scrub(self._db)
        queue.follow_clock(self._db)
        requests.drop_abandoned(self._db)
