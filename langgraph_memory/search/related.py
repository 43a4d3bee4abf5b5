"""English words that are close in meaning, so that "pet" also finds "puppy".

`benchmarks/related.py` makes the table from the default embedding model.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from langgraph_memory.search.words import Ints, analyse

TABLE = Path(__file__).with_name("related.npz")
LEVELS = 15
_COMMONEST = 10


class Related(NamedTuple):
    """The words that are near some terms."""

    known: NDArray[np.bool_]
    """Which of the terms are common English words. The others have no related words."""
    rarity: NDArray[np.float64]
    """How rare each term is in English at large, on a logarithmic scale."""
    keys: Ints
    terms: Ints
    """The place of the term that each key is near."""
    closeness: NDArray[np.float32]


@cache
def _table() -> tuple[Ints, Ints, Ints, NDArray[np.uint16], NDArray[np.uint8]]:
    with np.load(TABLE) as table:
        keys = analyse([table["words"].tobytes().decode()], "english").keys
        order = keys.argsort()
        return keys, order, keys[order], table["nearest"], table["levels"]


def related(terms: Ints) -> Related:
    """Look terms up."""
    words, order, ordered, nearest, levels = _table()
    rows = order.take(ordered.searchsorted(terms), mode="clip")
    known = words[rows] == terms
    # The table has the order of the model's vocabulary, in which frequent words come first.
    rarity = np.log(np.where(known, rows, len(words)) / _COMMONEST + 2)
    rows, places = rows[known], known.nonzero()[0].repeat(nearest.shape[1])
    closeness = levels[rows].ravel() * np.float32(1 / LEVELS)
    return Related(known, rarity, words[nearest[rows].ravel()], places, closeness)
