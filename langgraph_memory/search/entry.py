"""What passes between the ledger and the ranking."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


class Entry(NamedTuple):
    """A memory as the ledger holds it. It arrives again whenever any part of it changes."""

    position: int
    """Names the memory within its session, and grows in the order of writing."""
    stamp: int
    """Changes when, and only when, the text does."""
    text: str
    at: float
    author: str | None
    thread: str | None
    labels: str | None
    """A JSON list."""
    expires: float | None
    vectors: bytes | None
    """Unit vectors as float16, one for each piece of the text; None until it is embedded."""
    facts: str | None
    """An `Extraction` as JSON; None until the worker has made one."""


@dataclass(frozen=True, slots=True)
class Query:
    """A search. Times are seconds since the epoch, and both bounds are inclusive."""

    text: str
    vector: Vectors | None
    """A unit vector; None while the embedder is down."""
    limit: int
    now: float
    labels: tuple[str, ...] = ()
    """If any are given, a hit has at least one of them."""
    since: float | None = None
    until: float | None = None
    calibrated: bool = True
    """Whether the vectors are the default embedder's, whose scale of similarity is known."""
    cutoff: bool = True
    """Whether to leave out the memories that have nothing to do with the query."""


class Ranked(NamedTuple):
    """A memory that answers a query."""

    source: int
    """Which of the searched indexes holds it."""
    position: int
    score: float
    via: tuple[int, int] | None = None
    """The source and position of the memory whose facts led here, if a hop did."""
