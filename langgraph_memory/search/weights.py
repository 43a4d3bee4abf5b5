"""Turns signals into scores, with the weights that `benchmarks/fit.py` fits."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from langgraph_memory.search.entry import Scores
from langgraph_memory.search.hops import HOP_SIGNALS
from langgraph_memory.search.index import Mask
from langgraph_memory.search.signals import OWN_SIGNALS, SIGNALS

FILE = Path(__file__).with_name("weights.json")
PARTS = (*OWN_SIGNALS, "dialogue")
"""The names of the parts of a score."""

type Doubles = NDArray[np.float64]


class Weights(NamedTuple):
    """A weight for each of `SIGNALS`, and for each of `HOP_SIGNALS`."""

    signals: Doubles
    hops: Doubles

    def parts(self, signals: Scores, in_dialogue: Mask) -> Doubles:
        """Return each row's `PARTS`. Their sum is its log-odds, up to a constant."""
        parts, own = signals * self.signals, len(OWN_SIGNALS)
        parts[:, own] = parts[:, own:].sum(1)
        parts = parts[:, : own + 1]
        if np.count_nonzero(in_dialogue):
            # The signals of a dialogue reorder its turns, and leave the top score as it was. So
            # turns stay on one scale with the memories that have no such signals.
            turns = parts[in_dialogue]
            parts[in_dialogue, own] -= turns.sum(1).max() - turns[:, :own].sum(1).max()
        return parts

    def log_shares(self, signals: Scores) -> Doubles:
        """Return the logarithm of the share of the odds that each hop passes on."""
        return -np.logaddexp(0, -np.vecdot(signals, self.hops))  # type: ignore[no-any-return]


@cache
def shipped() -> Weights:
    """Return the weights that the package comes with."""
    weights = json.loads(FILE.read_bytes())
    return Weights(*(np.array([weights[n] for n in names]) for names in (SIGNALS, HOP_SIGNALS)))
