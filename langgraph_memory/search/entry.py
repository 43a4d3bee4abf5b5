"""What passes between the ledger and the ranking."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, tzinfo
from pathlib import PureWindowsPath
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from langgraph_memory.memories.filters import NO_FILTERS, Filters

Vectors = NDArray[np.float32]
Scores = NDArray[np.float32]


class Entry(NamedTuple):
    """The columns of a memory that the index reads. It arrives again whenever one changes."""

    position: int
    """Names the memory within its session, and grows in the order of writing."""
    text: str
    at: float
    kind: str = "fact"
    author: str | None = None
    thread: str | None = None
    labels: str | None = None
    """A JSON list."""
    expires: float | None = None
    key: str | None = None
    metadata: str | None = None
    source: str | None = None
    note: str | None = None
    superseded_by: str | None = None
    vectors: bytes | None = None
    """Unit vectors as float16, one for each piece of the text; None until it is embedded.

    A reply has none, and so is empty.
    """
    facts: str | None = None
    """An `Extraction` as JSON; None until the worker has made one."""
    traits: bytes | None = None
    """The classifier's guesses about the text, a byte for each; None for a passage."""


def titled(text: str, source: str | None) -> str:
    """Put a document's name before its passage, whose own text may never say it."""
    if not source:
        return text
    return f"{PureWindowsPath(source).stem.replace('_', ' ')}: {text}"  # It reads both slashes.


@dataclass(frozen=True, slots=True)
class Query:
    """A search."""

    text: str
    vector: Vectors | None
    """A unit vector; None while the embedder is down."""
    limit: int
    now: float
    zone: tzinfo = UTC
    """The zone of the days that the text names."""
    filters: Filters = NO_FILTERS
    earlier: tuple[tuple[str, float], ...] = ()
    """What was said before the text, each with a weight of at most 1."""
    excluded: tuple[int, ...] = ()
    """The positions of memories of the first index to leave out."""
    calibrated: bool = True
    """Whether the vectors are the default embedder's, whose scale of similarity is known."""
    cutoff: bool = True
    """Whether to leave out the memories that have nothing to do with the query."""
    replies: bool = True
    """Whether the assistant's replies get their share."""
    awaited: Callable[[], Vectors | None] | None = None
    """Gives `vector` once the words are matched, so that another core can embed meanwhile."""


Address = tuple[int, int]
"""Which of the searched indexes holds a memory, and its position there."""


class Ranked(NamedTuple):
    """A memory that answers a query."""

    source: int
    """Which of the searched indexes holds it."""
    position: int
    score: float
    via: Address | None = None
    """The memory whose facts led here, if a hop did."""
    repeats: tuple[Address, ...] = ()
    """The other memories that say the same."""
    signals: Mapping[str, float] = MappingProxyType({})
    """What each signal added to its log-odds."""
