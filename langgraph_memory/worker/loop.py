"""The worker's loop: give each session its turn, and answer questions meanwhile."""

import asyncio
import logging
import threading
import time
from collections.abc import Coroutine
from typing import Any

from langgraph_memory.conversations import timers
from langgraph_memory.errors import StoreError
from langgraph_memory.graph.engine import describe
from langgraph_memory.ledger import scrubbing
from langgraph_memory.ledger.database import Database
from langgraph_memory.memories import forgetting
from langgraph_memory.settings import Settings
from langgraph_memory.worker import claims, queue, requests
from langgraph_memory.worker.batches import Batches
from langgraph_memory.worker.engines import Engines
from langgraph_memory.worker.serving import serve

POLL = 0.025
SESSIONS_AT_ONCE = 6
"""Sessions overlap while they wait for a model. Twice as many run while someone asks."""
QUESTIONS_AT_ONCE = 16
IDLE_WITH_APP = 60.0
IDLE_ALONE = 2.0
OUTAGE = 300.0
"""How long a worker whose app has gone waits for the store to come back."""
CHORES = 1.0
SCRUB = 1_800.0
GRACE = 20.0
"""How long work in flight may go on once the worker is told to stop."""

log = logging.getLogger(__name__)


class Worker:
    """Runs until it is stopped, worn out or, if an app started it, idle."""

    def __init__(
        self, db: Database, settings: Settings, id: str, orphaned: threading.Event | None
    ) -> None:
        self.id, self._db, self._orphaned = id, db, orphaned
        self.engines = Engines(db, settings)
        self.stopped = False
        self._batches = Batches(db, self.engines, id)
        self._sessions: dict[str, asyncio.Task[None]] = {}
        self._questions: dict[str, asyncio.Task[None]] = {}
        self._resting: dict[str, float] = {}
        self._busy_at = self._scrubbed_at = time.monotonic()
        self._chores_at = 0.0

    def stop(self) -> None:
        """Take no more work. Safe from a signal handler or another thread."""
        self.stopped = True

    def has_work(self) -> bool:
        return queue.needs_worker(self._db) or requests.any_open(self._db)

    async def run(self) -> None:
        reached = time.monotonic()
        while not (self.stopped or self.engines.worn_out or self._idle()):
            try:
                self._chores()
                self._dispatch()
                reached = time.monotonic()
            except StoreError as error:  # A database that restarts, or a full disk.
                log.warning("%s", error)
                self._busy_at = time.monotonic()
                if self._orphaned and self._orphaned.is_set() and self._busy_at - reached > OUTAGE:
                    self.stop()
                await asyncio.sleep(1)
            if tasks := self._tasks():
                await asyncio.wait(tasks, timeout=POLL, return_when=asyncio.FIRST_COMPLETED)
            else:
                await asyncio.sleep(POLL)
        if tasks := self._tasks():
            _, late = await asyncio.wait(tasks, timeout=GRACE if self.stopped else None)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)
        await self.engines.close()

    def _tasks(self) -> list[asyncio.Task[None]]:
        return [*self._sessions.values(), *self._questions.values()]

    def _idle(self) -> bool:
        if self._tasks():
            self._busy_at = time.monotonic()
        if self._orphaned is None:
            return False
        stay = IDLE_ALONE if self._orphaned.is_set() else IDLE_WITH_APP
        return time.monotonic() - self._busy_at > stay

    def _chores(self) -> None:
        now = time.monotonic()
        if now - self._chores_at < CHORES:
            return
        self._chores_at = now
        self._resting = {key: until for key, until in self._resting.items() if until > now}
        timers.run_due(self._db)
        forgetting.expire(self._db)
        requests.drop_abandoned(self._db)
        if queue.needs_worker(self._db):
            self._busy_at = now
        if now - self._scrubbed_at > SCRUB:
            self._scrubbed_at = now
            scrubbing.scrub(self._db)

    def _dispatch(self) -> None:
        while len(self._questions) < QUESTIONS_AT_ONCE and (
            request := requests.take(self._db, self.id, besides=self._questions)
        ):
            self._spawn(self._questions, request[0], serve(self._db, self.engines, *request))
        taken = len(self._sessions) + len(self._resting)
        for key, urgent in claims.due_sessions(self._db, taken + SESSIONS_AT_ONCE):
            free = len(self._sessions) < SESSIONS_AT_ONCE * (1 + urgent)
            if free and key not in self._sessions and key not in self._resting:
                self._spawn(self._sessions, key, self._take_turn(key))

    async def _take_turn(self, key: str) -> None:
        self._resting[key] = time.monotonic()  # Unless the turn goes well, until the next chores.
        if await self._batches.take_turn(key):
            self._resting.pop(key, None)

    def _spawn(
        self, tasks: dict[str, asyncio.Task[None]], name: str, work: Coroutine[Any, Any, None]
    ) -> None:
        def finished(task: asyncio.Task[None]) -> None:
            del tasks[name]
            if not task.cancelled() and (error := task.exception()):
                log.warning("%s", describe(error))

        tasks[name] = asyncio.create_task(work)
        tasks[name].add_done_callback(finished)
