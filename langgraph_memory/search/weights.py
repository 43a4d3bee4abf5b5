"""Turns signals into scores, with the weights that `benchmarks/fit.py` fits."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from langgraph_memory.search.index import Mask
from langgraph_memory.search.matching import Scores
from langgraph_memory.search.signals import SIGNALS

FILE = Path(__file__).with_name("weights.json")


class Weights(NamedTuple):
    """A weighted sum for a memory that stands alone; for a turn, another and a few tanh units."""

    signals: Scores
    """A row for each signal: its weight alone, in a turn, and in each unit."""
    bias: Scores
    units: Scores

    def score(self, signals: Scores, turns: Mask) -> Scores:
        """Return log-odds, up to a constant, that each row is what the query is after."""
        sums: Scores = signals @ self.signals + self.bias
        if not np.count_nonzero(turns):
            return sums[..., 0]
        return np.where(turns, sums[..., 1] + np.tanh(sums[..., 2:]) @ self.units, sums[..., 0])


@cache
def shipped() -> Weights:
    """Return the weights that the package comes with."""
    rows = json.loads(FILE.read_bytes())
    # As doubles, so that equal rows get equal scores wherever they sit in a matrix product.
    parts = [rows[name] for name in SIGNALS], rows["bias"], rows["units"]
    return Weights(*(np.array(part) for part in parts))
