"""Work that a spare thread does while its caller waits for something else."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Generic, TypeVar

from langgraph_memory.forking import ForkAware

T = TypeVar("T")


class _Spare(ForkAware):
    def _reset(self) -> None:
        self.thread = ThreadPoolExecutor(1, "langgraph-memory-search")


_spare = _Spare()


class Overlap(Generic[T]):
    """Never slower than doing without: work that has not begun is handed back to the caller."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._work = work
        self._future: Future[T] | None = None

    def start(self) -> None:
        """Offer the work to the spare thread, once."""
        with suppress(RuntimeError):  # The interpreter is shutting down.
            self._future = self._future or _spare.thread.submit(self._work)

    def result(self) -> T | None:
        """What the work gave or raised, or None if it never began."""
        return None if self._future is None or self._future.cancel() else self._future.result()
