"""The vectors of one session's memories, in one block of RAM."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from langgraph_memory.errors import ModelError
from langgraph_memory.search.entry import Vectors
from langgraph_memory.search.words import Ints


def with_room(array: NDArray[Any], used: int, needed: int) -> NDArray[Any]:
    """Return the array, or a longer copy of it, with space to spare so that copies are rare."""
    if needed <= len(array):
        return array
    longer = np.empty_like(array, shape=max(needed + needed // 8, 2 * used))
    longer[:used] = array[:used]
    return longer


class Matrix:
    """Spans of numbers, each the vectors of one memory. Only a query reveals their width."""

    __slots__ = ("_numbers", "used")

    def __init__(self) -> None:
        self._numbers: Vectors = np.empty(0, np.float32)
        self.used = 0

    def append(self, vectors: Sequence[bytes]) -> None:
        """Add float16 spans after the `used` numbers."""
        numbers = np.frombuffer(b"".join(vectors), np.float16)
        self._numbers = with_room(self._numbers, self.used, self.used + len(numbers))
        self._numbers[self.used : self.used + len(numbers)] = numbers
        self.used += len(numbers)

    def blank(self, starts: Ints, sizes: Ints) -> None:
        """Wipe spans that no memory owns any more."""
        for start, size in zip(starts.tolist(), sizes.tolist(), strict=True):
            self._numbers[start : start + size] = 0

    def compact(self, starts: Ints, sizes: Ints) -> Ints:
        """Keep only these spans, and return their new starts."""
        spans = zip(starts.tolist(), (starts + sizes).tolist(), strict=True)
        self._numbers = np.concatenate([self._numbers[:0], *(self._numbers[a:b] for a, b in spans)])
        self.used = len(self._numbers)
        return np.cumsum(sizes) - sizes

    def pieces(self, width: int) -> Vectors:
        """Return every vector as a row."""
        return self._numbers[: self.used].reshape(-1, width)

    def nearest(self, query: Vectors, starts: Ints, sizes: Ints) -> tuple[Vectors, Ints]:
        """Return each span's best cosine and the piece that has it; anything for an empty span."""
        width = len(query)
        firsts, odd = starts // width, (sizes != width).nonzero()[0]
        if self.used % width or np.count_nonzero(sizes[odd] % width):
            raise ModelError(
                f"the stored vectors do not have the query's {width} dimensions; "
                "open the store with the embedder that wrote it"
            )
        # A matrix product would wake BLAS's threads, and stall whenever another core is busy.
        cosines = np.vecdot(self.pieces(width), query)
        long = odd[sizes[odd] > 0]
        if len(long):
            counts = sizes[long] // width
            offsets = counts.cumsum() - counts
            pieces = (firsts[long] - offsets).repeat(counts) + np.arange(counts.sum())
            best = np.maximum.reduceat(cosines[pieces], offsets).repeat(counts)
            firsts[long] = np.maximum.reduceat(pieces * (cosines[pieces] == best), offsets)
        return cosines[firsts], firsts
