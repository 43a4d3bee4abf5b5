"""The app's one background thread: it embeds, promotes, expires, purges and wakes the worker."""

import atexit
import logging
import threading
import time
import weakref
from contextlib import suppress

from langgraph_memory.conversations import timers
from langgraph_memory.errors import LangGraphMemoryError, StoreError
from langgraph_memory.extraction.classifying import classify_page
from langgraph_memory.forking import ForkAware
from langgraph_memory.ledger import scrubbing
from langgraph_memory.ledger.database import Database
from langgraph_memory.search.vectors import Vectorizer
from langgraph_memory.worker import queue
from langgraph_memory.worker.launcher import Launcher

TICK = 0.5
REST_AFTER_FAILURE = 2.0
SCRUB_EVERY = 10.0

log = logging.getLogger(__name__)


class _Interrupted(BaseException):
    """A long memory takes seconds to embed, and neither an exit nor a fork should wait for it."""


class Background(ForkAware):
    """Nothing depends on it for being right: `search` and `flush` do what it has not done yet."""

    pause_order = 0

    def __init__(self, db: Database, launcher: Launcher, vectorizer: Vectorizer) -> None:
        self._db, self._launcher, self._vectorizer = db, launcher, vectorizer
        super().__init__()
        _running.add(self)
        self._start()

    def _reset(self) -> None:
        self._busy = threading.Lock()
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None
        self._unembedded: dict[str, None] = {}
        self._resting_until = self._next_scrub = 0.0
        self._paused = self._forking = False

    def _pause(self) -> None:
        self._forking = True
        self._paused = self._busy.acquire(timeout=30)
        self._forking = False

    def _resume(self) -> None:
        if self._paused:
            self._busy.release()

    def _start(self) -> None:
        self._thread = threading.Thread(target=self._run, name="langgraph-memory", daemon=True)
        with suppress(RuntimeError):  # The interpreter is shutting down.
            self._thread.start()

    def embed_later(self, key: str) -> None:
        """Note a session that has rows without vectors."""
        self._unembedded[key] = None
        if self._thread is None:
            self._start()

    def abandon(self) -> None:
        """End the thread without waiting, and let the worker go."""
        self._stopped.set()
        self._launcher.release()

    def stop(self) -> None:
        """End the thread at its next step, and clear the bytes of deletes that it has not seen."""
        self.abandon()
        # Python aborts if it ends while a thread is inside the local model.
        local = self._vectorizer.embedder.is_local
        if self._busy.acquire(timeout=10 * local):
            self._busy.release()
        with suppress(StoreError):  # Then the next program that opens the store does it.
            scrubbing.scrub(self._db)

    def _run(self) -> None:
        looked, pause = 0.0, TICK
        while not self._stopped.wait(pause) and not self._db.dialect.removed():
            try:
                with self._busy:
                    if self._stopped.is_set():
                        return
                    if time.monotonic() - looked >= TICK:
                        looked = time.monotonic()
                        self._do_chores()
                    pause = 0.001 if self._embed() else TICK
            except LangGraphMemoryError as error:
                log.debug("background work failed: %s", error)
                self._resting_until, pause = time.monotonic() + REST_AFTER_FAILURE, TICK

    def _do_chores(self) -> None:
        if queue.needs_worker(self._db):
            self._launcher.ensure()
        timers.run_due(self._db)
        self._db.replan()
        if time.monotonic() >= self._next_scrub and scrubbing.is_due(self._db):
            self._next_scrub = time.monotonic() + SCRUB_EVERY
            scrubbing.scrub(self._db)

    def _make_way(self) -> None:
        if self._forking or self._stopped.is_set():
            raise _Interrupted

    def _embed(self) -> bool:
        if not self._unembedded or time.monotonic() < self._resting_until:
            return False
        key = next(iter(self._unembedded.copy()))
        del self._unembedded[key]
        more = True
        try:
            more = self._vectorizer.embed_page(key, between=self._make_way) or classify_page(
                self._db, key, default_embedder=self._vectorizer.embedder.is_default
            )
        except _Interrupted:
            pass
        finally:
            if more:  # To the back of the line.
                self._unembedded[key] = None
        return True


_running: weakref.WeakSet[Background] = weakref.WeakSet()


@atexit.register
def _stop_all() -> None:
    for each in list(_running):
        each.stop()
