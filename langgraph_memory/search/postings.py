"""An inverted index in sorted arrays: which rows hold a key."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from langgraph_memory.search.words import Ints

# A posting is one integer: 35 bits of key, 24 of row and 4 of value, so sorting groups the keys.
_ROW, _KEY = 4, 28
_ROW_MASK = (1 << 24) - 1
MAX_VALUE = 15
_SMALL = 1 << 15
_NONE: Ints = np.empty(0, np.int64)


class Found(NamedTuple):
    """The postings of some keys."""

    keys: Ints
    """Places in the keys that were looked up."""
    rows: Ints
    values: Ints


def joined(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Put arrays end to end, with no copy when there is only one."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts or [_NONE])


def _rows(postings: NDArray[Any]) -> Ints:
    rows: Ints = postings >> _ROW & _ROW_MASK
    return rows


class Postings:
    """A few sorted runs, each much shorter than the last, so that adding stays cheap."""

    __slots__ = ("_runs",)

    def __init__(self) -> None:
        self._runs: list[Ints] = []

    @property
    def nbytes(self) -> int:
        """The size of the arrays."""
        return sum(run.nbytes for run in self._runs)

    def add(self, keys: Ints, rows: Ints, values: Ints | None = None) -> None:
        """Note that each row holds its key. With no `values`, a value counts the repeats."""
        if not len(keys):
            return
        run = keys << _KEY | rows << _ROW
        if values is None:
            run, counts = np.unique(run, return_counts=True)
            run |= np.minimum(counts, MAX_VALUE)
        else:
            run = np.sort(run | values)
        while self._runs and len(self._runs[-1]) < max(4 * len(run), _SMALL):
            run = np.concatenate((self._runs.pop(), run))
            run.sort(kind="stable")  # Merges two sorted halves in linear time.
        self._runs.append(run)

    def drop(self, gone: NDArray[np.bool_], *, renumber: bool = False) -> None:
        """Remove the postings of the marked rows, and close the gaps in the rows if asked."""
        self._runs = [run[~gone[_rows(run)]] for run in self._runs]
        self._runs = [run for run in self._runs if len(run)]
        if renumber:
            shifts = gone.cumsum() << _ROW
            for run in self._runs:
                run -= shifts[_rows(run)]

    def find(self, keys: Ints) -> Found:
        """Return every posting of these keys."""
        lowest = keys << _KEY
        highest = lowest | (1 << _KEY) - 1
        places, postings = [], []
        for run in self._runs:
            ends = run.searchsorted(highest, "right")
            counts = ends - run.searchsorted(lowest)
            place = np.arange(len(keys)).repeat(counts)
            places.append(place)
            postings.append(run[(ends - counts.cumsum())[place] + np.arange(len(place))])
        found = joined(postings)
        return Found(joined(places), _rows(found), found & MAX_VALUE)

    def has(self, keys: Ints) -> NDArray[np.bool_]:
        """Tell which keys some row holds."""
        found = np.zeros(len(keys), np.bool_)
        for run in self._runs:
            found |= run.take(run.searchsorted(keys << _KEY), mode="clip") >> _KEY == keys
        return found

    def of(self, rows: Ints) -> tuple[Ints, Ints, Ints]:
        """Return the keys that a few rows hold, the place of each one's row, and the values."""
        places, postings = [], []
        for run in self._runs:
            same = _rows(run.astype(np.int32)) == rows.astype(np.int32)[:, None]
            place, at = np.divmod(same.ravel().nonzero()[0], len(run))
            places.append(place)
            postings.append(run[at])
        found = joined(postings)
        return found >> _KEY, joined(places), found & MAX_VALUE
