"""The app's waits for the worker: for the queue to drain, and for the reply to a request."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from langgraph_memory import checks
from langgraph_memory.errors import GraphError, WaitTimeoutError
from langgraph_memory.extraction.in_app import AppReader
from langgraph_memory.ledger.database import Database
from langgraph_memory.search.entry import Vectors
from langgraph_memory.twins import Steps
from langgraph_memory.worker import queue, requests, workers
from langgraph_memory.worker.launcher import Launcher
from langgraph_memory.worker.queue import Keys
from langgraph_memory.worker.requests import Question, Reply

NO_WORKER_SECONDS = 60
MOST_CRASHES = 6
HURRY_EVERY = 0.5


class Wait:
    """One wait, which gives up at its timeout, or when no worker is coming."""

    def __init__(
        self,
        db: Database,
        launcher: Launcher,
        timeout: float | None,
        reader: AppReader | None = None,
    ) -> None:
        self._db, self._launcher, self._reader = db, launcher, reader
        self._timeout = timeout if timeout in (None, 0) else checks.duration(timeout, "timeout")
        self._began = self._worker_seen = time.monotonic()
        self._crashes = len(launcher.crashes)

    @property
    def seconds_left(self) -> float | None:
        if self._timeout is None:
            return None
        return max(self._began + self._timeout - time.monotonic(), 0)

    def _give_up(self, kind: type[GraphError], why: str, keys: Keys) -> GraphError:
        cause = queue.last_error(self._db, keys) or self._launcher.problem
        cause = (self._reader and self._reader.problem) or cause
        return kind(f"{why} (last error: {cause})" if cause else why)

    def check(self, keys: Keys) -> None:
        """Raise if the time is up."""
        if self.seconds_left == 0:
            why = f"the work was not done within {self._timeout:g} s; nothing is lost"
            raise self._give_up(WaitTimeoutError, why, keys)

    def _pause(self, shortest: float) -> float:
        return min(shortest + (time.monotonic() - self._began) / 50, 0.1)

    def _expect_worker(self, keys: Keys) -> None:
        now = time.monotonic()
        self._launcher.wake()
        self.check(keys)
        if now - self._worker_seen > 1 and workers.live(self._db):
            self._worker_seen = now
        lonely = self._timeout is None and now - self._worker_seen > NO_WORKER_SECONDS
        if lonely or len(self._launcher.crashes) >= self._crashes + MOST_CRASHES:
            why = "no worker is running; start one with `langgraph-memory worker`"
            raise self._give_up(GraphError, why, keys)

    def read_in_app(self, keys: Keys, mark: int) -> Steps[None]:
        """Wait until a model that only this app has is done with the memories before `mark`."""
        while self._reader and self._reader.is_behind(keys, mark):
            queue.hurry(self._db, keys)
            self.check(keys)
            yield self._pause(0.02)

    def drained(self, keys: Keys, mark: int, *, patience: int = queue.PARKED) -> Steps[int]:
        """Wait for the work from before `mark`, and count what is parked."""
        next_hurry = 0.0
        while (left := queue.backlog(self._db, keys, mark, patience=patience)).waiting:
            if time.monotonic() >= next_hurry:
                queue.hurry(self._db, keys)
                next_hurry = time.monotonic() + HURRY_EVERY
            self._expect_worker(keys)
            yield self._pause(0.01)
        return left.parked

    def flushed(self, keys: Keys, mark: int) -> Steps[None]:
        """Like `drained`, but parked work is an error."""
        self._launcher.revive()
        if parked := (yield from self.drained(keys, mark)):
            why = f"{parked} memories or purges keep failing; mend the cause, then retry_failed()"
            raise self._give_up(GraphError, why, keys)

    def replied(self, question: Question, vector: Vectors) -> Steps[Reply]:
        """Put a question to the worker's retrievers."""
        while True:
            request = requests.submit(self._db, question, vector)
            try:
                with suppress(LookupError):  # It has waited so long that it was dropped.
                    while (reply := requests.reply_to(self._db, request)) is None:
                        self._expect_worker(question.sessions)
                        yield self._pause(0.001)
                    return reply
            finally:
                requests.withdraw(self._db, request)

    def called[T](self, call: Callable[[], T]) -> Steps[T]:
        """Run a slow call on a thread of its own, so that the timeout and cancelling still work."""
        outcome: Future[T] = Future()

        def run() -> None:
            try:
                outcome.set_result(call())
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        while not outcome.done():
            self.check(())
            yield self._pause(0.005)
        self.check(())
        return outcome.result()
