"""Shows several indexes as one, for the length of a search."""

from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from langgraph_memory.search.entry import Query, Vectors
from langgraph_memory.search.index import Index, Mask
from langgraph_memory.search.postings import Found, joined
from langgraph_memory.search.words import Ints


class Pool(dict[str, NDArray[Any]]):
    """The columns of the indexes, end to end. At least one index must hold a memory."""

    def __init__(self, indexes: Sequence[Index], now: float) -> None:
        self._sources = [source for source, index in enumerate(indexes) if len(index)]
        self._indexes = [indexes[source] for source in self._sources]
        *self._offsets, self.size = accumulate(map(len, self._indexes), initial=0)
        self.own = len(indexes[0])
        """How many rows, from the first, are of the session that asks."""
        for index in self._indexes:
            index.settle(now)
        self.count = int(np.count_nonzero(self["live"]))
        self.has_replies = bool(np.count_nonzero(self["reply"]))
        self.is_memory: Mask = self["live"] & ~self["reply"]
        self.memories = int(np.count_nonzero(self.is_memory))
        self.languages = frozenset[str]().union(*(index.languages for index in self._indexes))
        self.has_dialogue = bool(np.count_nonzero(self["dialogue"]))
        self.has_turns = bool(np.count_nonzero(self["before"]))
        # A row with no neighbour stands in for it, so that it competes fairly with those that do.
        self.before = self.after = np.arange(self.size)
        if self.has_turns:
            self.before, self.after = self.before + self["before"], self.after + self["after"]

    def __missing__(self, column: str) -> NDArray[Any]:
        whole = self[column] = joined([index[column] for index in self._indexes])
        return whole

    def address(self, row: int) -> tuple[int, int]:
        """Return which of the searched indexes holds a row, and its position there."""
        return self._sources[bisect(self._offsets, row) - 1], self["position"].item(row)

    def allowed(self, query: Query) -> Mask:
        """Tell which rows the query's filters let through."""
        allowed: Mask = self["live"]
        if query.filters:
            allowed = allowed & joined([index.passing(query.filters) for index in self._indexes])
        if not query.replies and self.has_replies:
            allowed = allowed & ~self["reply"]
        if query.excluded and self.own:
            allowed = allowed.copy()
            allowed[self._indexes[0].rows_of(query.excluded)] = False
        return allowed

    def successor(self, row: int) -> int | None:
        """Return the row of the memory that outdates this one, if there is one."""
        if not (position := self["successor"].item(row)):
            return None
        part = bisect(self._offsets, row) - 1
        found = self._indexes[part].rows_of([position])
        return self._offsets[part] + found.item() if len(found) else None

    def find(self, kind: Literal["words", "names"], keys: Ints) -> Found:
        """Return the live rows that hold these words or names."""
        parts: list[Found] = [getattr(index, kind).find(keys) for index in self._indexes]
        found = parts[0]
        if len(parts) > 1:
            for part, offset in zip(parts, self._offsets, strict=True):
                part.rows[:] += offset
            found = Found(*map(joined, zip(*parts, strict=True)))
        if self.count == self.size:
            return found
        live = self["live"][found.rows]
        return Found(*(column[live] for column in found))

    def has_words(self, keys: Ints) -> Mask:
        """Tell which keys are those of words. A name has its word's key only if it has one word."""
        return np.any([index.words.has(keys) for index in self._indexes], axis=0)

    def names_of(self, rows: Ints) -> tuple[Ints, Ints, Ints]:
        """Return the keys of a few rows' names, the place of each one's row, and their roles."""
        parts = [
            index.names.of(rows - offset)
            for index, offset in zip(self._indexes, self._offsets, strict=True)
        ]
        keys, places, roles = map(joined, zip(*parts, strict=True))
        return keys, places, roles

    def cosines(self, vector: Vectors) -> Vectors:
        """Compare each row's nearest piece with a vector. A row with no vectors gets anything."""
        nearest = [
            index.matrix.nearest(vector, index["start"], index["size"])
            if index.matrix.used
            else (np.zeros(len(index), np.float32), index["start"])
            for index in self._indexes
        ]
        cosines, self["piece"] = map(joined, zip(*nearest, strict=True))
        return cosines

    def vectors(self, rows: Ints, width: int) -> Vectors:
        """Return the pieces that `cosines` chose, and zeros for rows with no vectors."""
        if len(self._indexes) == 1 and np.count_nonzero(self["size"][rows]) == len(rows):
            taken: Vectors = self._indexes[0].matrix.pieces(width).take(self["piece"][rows], axis=0)
            return taken
        vectors = np.zeros((len(rows), width), np.float32)
        parts = np.searchsorted(self._offsets, rows, "right") * (self["size"][rows] > 0)
        for part, index in enumerate(self._indexes, 1):
            here = (parts == part).nonzero()[0]
            vectors[here] = index.matrix.pieces(width)[self["piece"][rows[here]]]
        return vectors
