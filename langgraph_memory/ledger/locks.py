"""The locks that writers wait for: one among threads, and one among the processes of a folder."""

import sqlite3
import threading
import time
from collections import deque
from pathlib import Path

from langgraph_memory.errors import StoreError

BUSY_SECONDS = 120
"""The longest that a writer waits for another."""
_POLL_SECONDS = 0.001
_LONG_HOLD_SECONDS = 0.005


class FairSemaphore:
    """Serves threads in the order that they came. Python's own locks let newcomers overtake."""

    def __init__(self, permits: int) -> None:
        self._free = permits
        self._guard = threading.Lock()
        self._waiting: deque[threading.Lock] = deque()

    def acquire(self, timeout: float = -1) -> bool:
        """Take a permit. False means that `timeout` ran out."""
        with self._guard:
            if self._free:
                self._free -= 1
                return True
            turn = threading.Lock()
            turn.acquire()
            self._waiting.append(turn)
        served = False
        try:
            served = turn.acquire(timeout=timeout)
        finally:
            if not served:
                self._leave(turn)
        return served

    def _leave(self, turn: threading.Lock) -> None:
        with self._guard:
            if turn in self._waiting:
                self._waiting.remove(turn)
                return
        self.release()  # The permit came just as the wait ended.

    def release(self) -> None:
        with self._guard:
            if self._waiting:
                self._waiting.popleft().release()
            else:
                self._free += 1

    __enter__ = acquire

    def __exit__(self, *_: object) -> None:
        self.release()


class FolderLock:
    """Held around every commit and checkpoint of a SQLite ledger, for two reasons.

    A writer that waits inside SQLite sleeps for up to 100 ms between tries, so a busy process
    starves the others. And SQLite before 3.51.3 can corrupt a file if one connection commits while
    another starts a checkpoint (the "WAL-reset bug").

    The lock is a transaction on an empty database, which takes an eighth of `filelock`'s time.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: sqlite3.Connection | None = None
        self._taken_at = self._rests_until = 0.0

    def __enter__(self) -> None:
        started = time.monotonic()
        if started < self._rests_until:
            time.sleep(self._rests_until - started)
        while not self._try():
            if time.monotonic() - started > BUSY_SECONDS:
                raise StoreError(
                    f"another process has been writing to {self._path.parent} for "
                    f"{BUSY_SECONDS} seconds; let it finish, or end it"
                )
            time.sleep(_POLL_SECONDS)
        self._taken_at = time.monotonic()

    def _try(self) -> bool:
        try:
            if self._file is None:
                file = sqlite3.connect(self._path, timeout=0, check_same_thread=False)
                file.execute("PRAGMA journal_mode=MEMORY")
                self._file = file
            self._file.execute("BEGIN IMMEDIATE")
        except sqlite3.Error as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise StoreError(f"cannot lock {self._path}: {error}") from error
            return False
        except BaseException:  # Ctrl-C must not leave the lock held.
            self.close()
            raise
        return True

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.rollback()
        now = time.monotonic()
        if now - self._taken_at > _LONG_HOLD_SECONDS:  # Bulk work leaves gaps for other processes.
            self._rests_until = now + 2 * _POLL_SECONDS

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None
