"""Guesses whether a later memory corrects or repeats an earlier one, with a small network."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from langgraph_memory.extraction import features
from langgraph_memory.extraction.features import Floats
from langgraph_memory.extraction.kinds import Reading, Traits, classifier
from langgraph_memory.search.embedding import DIMENSIONS

Places = NDArray[np.intp]

_NEIGHBOURS = 16
_FEW = 32
_NEARNESS = np.array([1, 1, 0.5], np.float32)
_USED = slice(Traits._fields.index("secret"))
"""The traits that bear on a correction."""


class Shapes(NamedTuple):
    """What texts are compared by, with a row for each text."""

    vectors: Floats
    """The default embedder's. Zeros if there is none, or the text is in a script that it lacks."""
    words: Floats
    topics: Floats
    traits: Floats
    details: NDArray[np.uint64]
    """A hash of the text's numbers and one of its names, each 0 for none, and its length."""

    def trait(self, name: str) -> Floats:
        return self.traits[:, Traits._fields.index(name)]

    def at(self, places: Places | slice) -> "Shapes":
        return Shapes._make(part[places] for part in self)


def shapes(texts: Sequence[tuple[str, Reading, Floats | None]]) -> Shapes:
    """Lay out at least one text, each with its reading and its vector."""
    rarity, no_vector = classifier().rarity, np.zeros(DIMENSIONS, np.float32)
    details = [
        (_digest(features.numbers(text)), _digest(features.names(text)), len(text.encode()))
        for text, _, _ in texts
    ]
    return Shapes(
        np.array(
            [
                no_vector if vector is None or features.latin_share(text) < 0.5 else vector
                for text, _, vector in texts
            ]
        ),
        np.array([features.sketch(text, rarity) for text, _, _ in texts]),
        np.array([reading.topics for _, reading, _ in texts], np.float32),
        np.array([reading.traits for _, reading, _ in texts], np.float32),
        np.array(details, np.uint64),
    )


class GrowingShapes:
    """Shapes that take more rows without a copy of all each time."""

    def __init__(self) -> None:
        self._buffers: Shapes | None = None
        self._size = 0

    @property
    def filled(self) -> Shapes:
        if self._buffers is None:
            raise LookupError("there are no shapes yet")
        return self._buffers.at(slice(self._size))

    def extend(self, new: Shapes) -> None:
        end = self._size + len(new.vectors)
        if self._buffers is None or end > len(self._buffers.vectors):
            self._buffers = Shapes._make(
                np.resize(part, (end + end // 4 + 8, part.shape[1]))
                for part in self._buffers or new
            )
        for name in Shapes._fields:
            getattr(self._buffers, name)[self._size : end] = getattr(new, name)
        self._size = end


def _digest(words: frozenset[str]) -> int:
    return xxh3_64_intdigest(" ".join(sorted(words)).encode()) if words else 0


def products(these: Floats, those: Floats) -> Floats:
    """`these @ those.T`. For a few rows, BLAS's threads would cost far more than they save."""
    found: Floats = these @ those.T if len(these) > _FEW else np.vecdot(those[:, None], these).T
    return found


def likeness(these: Shapes, those: Shapes) -> Floats:
    """How near each of these is to each of those: in meaning, in words and in topic."""
    pairs = zip(these[:3], those[:3], strict=True)
    alike: Floats = np.stack([products(mine, theirs) for mine, theirs in pairs], 2)
    return alike


def neighbours(every: Shapes, first: int) -> tuple[Places, Places, Floats]:
    """Pair each row from `first` on with the nearest rows before it, and give their `likeness`."""
    alike = likeness(every.at(slice(first, None)), every)
    later = np.arange(first, len(every.vectors))[:, None]
    nearness = np.where(np.arange(alike.shape[1]) < later, alike @ _NEARNESS, -np.inf)
    count = min(_NEIGHBOURS, alike.shape[1])
    earlier = np.argpartition(-nearness, count - 1, axis=1)[:, :count]
    rows, columns = np.nonzero(earlier < later)
    earlier = earlier[rows, columns]
    return earlier, rows + first, alike[rows, earlier]


def pair_inputs(every: Shapes, earlier: Places, later: Places, alike: Floats) -> Floats:
    """The network's inputs for pairs of rows, each with its `likeness`."""
    embedded = every.vectors[earlier, :8].any(1) & every.vectors[later, :8].any(1)
    old, new = every.details[earlier], every.details[later]
    both, same = ((old > 0) & (new > 0))[:, :2], (old == new)[:, :2]
    columns = [alike * 3, embedded[:, None], both & ~same, both & same]
    for places, details in ((earlier, old), (later, new)):
        columns += [every.traits[places, _USED], np.log1p(details[:, 2:].clip(0, 300) / 60)]
    return np.hstack(columns, dtype=np.float32)


def judge(every: Shapes, earlier: Places, later: Places, alike: Floats) -> Floats:
    """For each pair, the chances that the later text corrects and that it repeats the earlier."""
    arrays = classifier().arrays
    inputs = pair_inputs(every, earlier, later, alike)
    hidden = np.maximum(inputs @ arrays["pair_hidden"] + arrays["pair_hidden_bias"], 0)
    odds = np.exp(hidden @ arrays["pair_out"] + arrays["pair_out_bias"])
    chances: Floats = odds[:, 1:] / odds.sum(1, keepdims=True)
    return chances
