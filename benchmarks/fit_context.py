"""Fits the classifiers of `langgraph_memory/extraction/`: `python -m benchmarks.fit_context`."""

import zlib
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from benchmarks import examples
from benchmarks.examples import LASTING, Example
from langgraph_memory.extraction import corrections, features, kinds
from langgraph_memory.extraction.kinds import Classifier, Traits
from langgraph_memory.search.embedding import DIMENSIONS, Embedder

Array = Any
FOLDS = 5
LANDMARKS = 1_280
HIDDEN = 24
MEANS = {name: {name} for name in Traits._fields} | {
    "lasting": LASTING | {"answer"},
    "foreign": {"pasted", "fiction", "hypothetical"},
    "passing": {"passing", "here"},
}
"""The labels that count as each trait."""
RELATIONS = {"adds": 0, "unrelated": 0, "corrects": 1, "revokes": 1, "repeats": 2}


def embed(texts: Sequence[str]) -> dict[str, Array]:
    distinct = list(dict.fromkeys(texts))
    packed = Embedder().documents(distinct)
    pieces = (np.frombuffer(each, np.float16).reshape(-1, DIMENSIONS) for each in packed)
    return {t: features.unit(p.sum(0, np.float32)) for t, p in zip(distinct, pieces, strict=True)}


class FirstStage:
    """Ridge regressions from n-grams, and from nearness to landmarks, to labels and topics."""

    def __init__(self, data: list[Example], vectors: Array) -> None:
        topics = sorted({topic for each in data for topic in each.topics})
        labels = [[bool(each.labels & means) for means in MEANS.values()] for each in data]
        shares = [[e.topics.count(t) / (len(e.topics) or 1) for t in topics] for e in data]
        self.targets = [np.array(each, np.float32) for each in (labels, shares)]
        self.known = [np.array([bool(e.labels) for e in data]), self.targets[1].any(1)]

        grams = [features.ngrams(each.text) for each in data]
        self.buckets = np.concatenate(grams)
        self.rows = np.repeat(np.arange(len(data)), [len(each) for each in grams])
        self.counts = np.bincount(self.buckets, minlength=features.BUCKETS)
        rarity = (np.log((len(data) + 1) / (self.counts + 1)) + 1).astype(np.float16)
        self.values = np.concatenate([features.unit(rarity[g].astype(np.float32)) for g in grams])
        self.kernel = self._word_kernel(len(data))

        chosen = vectors[np.random.default_rng(0).choice(len(data), LANDMARKS, replace=False)]
        landmarks, scale = _quantised(chosen)
        marks = landmarks * scale
        self.nearness = np.exp(kinds.KERNEL_WIDTH * (vectors @ marks.T - 1)).astype(np.float64)
        self.penalty = 0.3 * np.exp(kinds.KERNEL_WIDTH * (marks @ marks.T - 1))
        self.penalty += 1e-3 * np.eye(LANDMARKS)
        self.fixed = {"rarity": rarity, "landmarks": landmarks, "landmark_scale": scale}

    def _word_kernel(self, size: int) -> Array:
        kernel = np.zeros((size, size), np.float32)
        order = np.argsort(self.buckets, kind="stable")
        common = []
        for cells in np.split(order, np.cumsum(self.counts)[:-1]):
            rows, values = self.rows[cells], self.values[cells]
            if len(cells) > 60:
                common.append(np.bincount(rows, values, size).astype(np.float32))
            else:
                kernel[rows[:, None], rows] += np.outer(values, values)
        dense = np.array(common)
        return kernel + dense.T @ dense

    def fit(self, used: Array) -> dict[str, Array]:
        words, meaning = [], []
        for targets, known in zip(self.targets, self.known, strict=True):
            rows = np.flatnonzero(used & known)
            wanted = targets[rows] - targets[rows].mean(0)
            dual = np.zeros_like(targets)
            kernel = self.kernel[np.ix_(rows, rows)] + 0.4 * np.eye(len(rows), dtype=np.float32)
            dual[rows] = np.linalg.solve(kernel, wanted)
            for column in dual.T:
                weights = column[self.rows] * self.values
                words.append(np.bincount(self.buckets, weights, features.BUCKETS))
            near = self.nearness[rows]
            meaning.append(np.linalg.solve(near.T @ near + self.penalty, near.T @ wanted))
        table, scale = _quantised(np.array(words).T, levels=31)
        by_meaning = np.hstack(meaning).astype(np.float32)
        return self.fixed | {"words": table, "word_scale": scale, "meaning": by_meaning}


def _quantised(matrix: Array, levels: int = 127) -> tuple[Array, Array]:
    scale = (np.abs(matrix).max(0) / levels + 1e-9).astype(np.float32)
    return np.ascontiguousarray(np.rint(matrix / scale), np.int8), scale


def logistic(inputs: Array, labels: Array, weights: Array) -> Array:
    """One regularised logistic regression for each column of labels, by Newton's method."""
    columns, penalty = [], np.diag([0.01] + [0.7] * (inputs.shape[1] - 1))
    for wanted in labels.T:
        fitted = np.zeros(inputs.shape[1])
        for _ in range(12):
            chance = 1 / (1 + np.exp(-inputs @ fitted))
            slope = inputs.T @ (weights * (chance - wanted)) + penalty @ fitted
            curve = (inputs.T * weights * chance * (1 - chance)) @ inputs + penalty
            fitted -= np.linalg.solve(curve, slope)
        columns.append(fitted)
    return np.array(columns, np.float32).T


def fold_of(group: str) -> int:
    lives = sorted(examples.lives(unseen=False)) if group.isidentifier() else []
    return (lives.index(group) if group in lives else zlib.crc32(group.encode())) % FOLDS


def fit_kinds(data: list[Example], vectors: dict[str, Array]) -> list[Classifier]:
    """A classifier without each fold, and then one from all the data."""
    stage = FirstStage(data, np.array([vectors[each.text] for each in data]))
    folds = np.array([fold_of(each.group) for each in data])
    fitted = [Classifier(stage.fit(folds != fold)) for fold in range(FOLDS + 1)]
    # The logistic layer learns from scores that were made without the message itself.
    rows = np.flatnonzero(stage.known[0])
    inputs = np.array(
        [fitted[folds[n]].scores(data[n].text, vectors[data[n].text])[0] for n in rows]
    )
    lived = set(examples.lives(unseen=False))
    weights = np.array([3.0 if data[n].group in lived else 1.0 for n in rows])
    labels = stage.targets[0][rows]
    layers = {
        "full_layer": logistic(inputs, labels, weights),
        "words_layer": logistic(inputs[:, : -kinds.LABELS], labels, weights),
    }
    for each in fitted:
        each.arrays |= layers
    return fitted


def labelled_pairs() -> list[tuple[int, str, str, int, float]]:
    """Each pair's relation, its two texts, the fold that has not seen it, and its weight."""
    found = [(RELATIONS[name], old, new, FOLDS, 1.0) for name, old, new in examples.pairs()]
    for name, life in examples.lives(unseen=False).items():
        successors = {pair for request in life["requests"] for pair in request["stale"].items()}
        stated = [turn for turn in life["turns"] if turn["kind"] not in ("request", "chatter")]
        fold = fold_of(name)
        for old, new in combinations(stated, 2):
            corrects = (old["id"], new["id"]) in successors
            found.append((int(corrects), old["user"], new["user"], fold, 3.0 if corrects else 0.3))
    return found


def fit_pairs(fitted: list[Classifier], pairs: list[Any], vectors: dict[str, Array]) -> Any:
    """The network, which sees each pair once with vectors and once without."""
    texts = list({(text, pair[3]): None for pair in pairs for text in pair[1:3]})
    places = {each: place for place, each in enumerate(texts)}
    earlier, later = (np.array([places[p[side], p[3]] for p in pairs]) for side in (1, 2))
    blocks = []
    for known in (vectors, {}):
        read = [(t, fitted[fold].read(t, known.get(t)), known.get(t)) for t, fold in texts]
        every = corrections.shapes(read)
        alike = np.stack([np.vecdot(part[earlier], part[later]) for part in every[:3]], 1)
        blocks.append(corrections.pair_inputs(every, earlier, later, alike))
    wanted = np.tile(np.eye(3, dtype=np.float32)[[pair[0] for pair in pairs]], (2, 1))
    return _network(np.vstack(blocks), wanted, np.tile([pair[4] for pair in pairs], 2))


def _network(inputs: Array, wanted: Array, weights: Array) -> dict[str, Array]:
    """One hidden layer and a softmax, fitted with Adam."""
    random = np.random.default_rng(0)
    sizes = [(inputs.shape[1], HIDDEN), (HIDDEN,), (HIDDEN, 3), (3,)]
    values = [random.normal(0, 0.2, size).astype(np.float32) for size in sizes]
    means, squares = ([np.zeros_like(each) for each in values] for _ in range(2))
    batches = random.choice(len(inputs), (4_000, 256), p=weights / weights.sum())
    for step, batch in enumerate(batches):
        hidden = np.maximum(inputs[batch] @ values[0] + values[1], 0)
        odds = np.exp(hidden @ values[2] + values[3])
        error = (odds / odds.sum(1, keepdims=True) - wanted[batch]) / len(batch)
        back = error @ values[2].T * (hidden > 0)
        slopes = [inputs[batch].T @ back, back.sum(0), hidden.T @ error, error.sum(0)]
        for value, slope, mean, square in zip(values, slopes, means, squares, strict=True):
            slope += 3e-4 * value * (value.ndim == 2)
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            value -= 0.01 * (1 - step / len(batches)) * mean / (np.sqrt(square) + 1e-8)
    names = ("pair_hidden", "pair_hidden_bias", "pair_out", "pair_out_bias")
    return dict(zip(names, values, strict=True))


def main() -> None:
    data, pairs = examples.messages(), labelled_pairs()
    vectors = embed([*(each.text for each in data), *(text for p in pairs for text in p[1:3])])
    fitted = fit_kinds(data, vectors)
    np.savez_compressed(kinds.WEIGHTS, **fitted[-1].arrays)  # The pairs' inputs need `rarity`.
    np.savez_compressed(kinds.WEIGHTS, **fitted[-1].arrays, **fit_pairs(fitted, pairs, vectors))
    print(f"Fitted on {len(data):,} messages and {len(pairs):,} pairs.")


if __name__ == "__main__":
    main()
