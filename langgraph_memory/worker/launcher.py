"""The app's side of the worker: start one when work waits and none runs."""

import hashlib
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from langgraph_memory.errors import StoreError
from langgraph_memory.forking import ForkAware
from langgraph_memory.ledger.database import Database
from langgraph_memory.settings import Settings
from langgraph_memory.worker import queue, workers

TRUST_SECONDS = 1.0
"""How long a worker that was seen is taken to be there. An idle one stays for longer."""
INSIST_SECONDS = 60
_MAIN = "langgraph_memory.worker_main"
_WINDOWS_FLAGS = sum(
    getattr(subprocess, name, 0) for name in ("CREATE_NO_WINDOW", "BELOW_NORMAL_PRIORITY_CLASS")
)
_PROVIDER_VARIABLE = re.compile(r"API_KEY|BASE_URL|API_BASE|ENDPOINT|_HOST$|^AWS_|^GOOGLE_")


def worker_lock(db: Database) -> FileLock:
    """Whoever holds this is the store's worker on this host."""
    return FileLock(db.dialect.folder / "worker.lock", thread_local=False)


class Launcher(ForkAware):
    """Keeps a worker running for as long as there is work."""

    pause_order = 1

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self._settings = db, settings
        self._child: subprocess.Popen[bytes] | None = None
        super().__init__()

    def _reset(self) -> None:
        self.release()
        self._child = None
        self._lock = threading.Lock()
        self._next_look = 0.0
        self._revived = False
        self._insisted: tuple[str, float] | None = None
        self._crashes: list[str] = []
        self._batches = 0

    def _pause(self) -> None:
        self._lock.acquire()  # A child must not inherit the file lock of a look in progress.

    def _resume(self) -> None:
        self._lock.release()

    @property
    def crashes(self) -> list[str]:
        """How each worker that this process started has failed, since the last batch."""
        if self._crashes and queue.batches(self._db) != self._batches:
            self._crashes = []
        return self._crashes

    @property
    def problem(self) -> str | None:
        return next(reversed(self.crashes), None)

    def release(self) -> None:
        """Let a worker that this process started go, as soon as the queue is empty."""
        if self._child and self._child.stdin:
            self._child.stdin.close()

    def revive(self) -> None:
        """A restart is how most faults get mended, so it earns failing rows another try."""
        if not self._revived:
            self._revived = True
            self.retry(forgive=False)

    def retry(self, *, forgive: bool) -> int:
        """Try failing work again, under this process's keys; see `queue.retry`."""
        if not queue.last_error(self._db):
            return 0
        self._insisted = None
        self.ensure(at_once=True)
        return queue.retry(self._db, forgive=forgive)

    def wake(self) -> None:
        """See to it that a worker will come for this process's work."""
        self.revive()
        self.ensure()

    def ensure(self, *, at_once: bool = False) -> None:
        """Start a worker, unless one runs."""
        if self._settings.worker != "auto" or not (at_once or time.monotonic() >= self._next_look):
            return
        with self._lock:
            self._next_look = time.monotonic() + TRUST_SECONDS
            try:
                replace = self._must_replace()
                if replace or not (self._starting() or self._running()):
                    self._start(wait=replace)
            except OSError as error:
                self._crashed(f"cannot start the worker: {error}")

    def _setup(self) -> str:
        variables = {**os.environ, **self._settings.environment()}
        chosen = sorted(
            pair
            for pair in variables.items()
            if _PROVIDER_VARIABLE.search(pair[0]) or "COGNEE_URL" in pair[0]
        )
        return hashlib.sha256(repr(chosen).encode()).hexdigest()[:12]

    def _must_replace(self) -> bool:
        """A worker has the keys of whoever started it. Insist on ours, but only seldom."""
        if not (self._settings.model or self._settings.cognee_url):
            return False
        setup = self._setup()
        if self._insisted and self._insisted[0] == setup:
            rested = time.monotonic() - self._insisted[1] > INSIST_SECONDS
            if not (rested and queue.last_error(self._db)):
                return False
        if not workers.retire_others(self._db, setup):
            return False
        self._insisted = setup, time.monotonic()
        return True

    def _starting(self) -> bool:
        return self._child is not None and self._child.returncode is None

    def _running(self) -> bool:
        try:
            with worker_lock(self._db).acquire(blocking=False):
                return False
        except Timeout:
            return True

    def _start(self, *, wait: bool) -> None:
        self.release()
        paths = [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[2])]
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", _MAIN, self._setup(), "wait" if wait else "try"],
            env={
                **os.environ,
                **self._settings.environment(),
                "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            },
            stdin=subprocess.PIPE,  # Its end tells the worker that this process has gone.
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            # Ctrl-C in the app's terminal must not reach the worker. Each platform ignores one.
            start_new_session=True,
            creationflags=_WINDOWS_FLAGS,
        )
        threading.Thread(target=self._reap, args=[self._child], daemon=True).start()

    def _reap(self, child: "subprocess.Popen[bytes]") -> None:
        code = child.wait()
        if child.stdin:
            child.stdin.close()
        if code < 0:
            self._crashed(f"the worker was killed by signal {-code}; it may have run out of memory")
        elif code:
            self._crashed("the worker failed; run `langgraph-memory worker` to see why")
        else:
            self._crashes = []

    def _crashed(self, problem: str) -> None:
        with suppress(StoreError):
            self._crashes, self._batches = [*self.crashes, problem], queue.batches(self._db)
        self._next_look = time.monotonic() + min(len(self._crashes) - 1, 30) / 2
