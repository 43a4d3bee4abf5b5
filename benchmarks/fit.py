"""Fits the ranking's weights: python -m benchmarks.fit DATA_FOLDER."""

import json
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.prepared import Prepared, indexed, plain, prepare
from langgraph_memory.search.entry import Query
from langgraph_memory.search.index import Index
from langgraph_memory.search.matching import Match
from langgraph_memory.search.pool import Pool
from langgraph_memory.search.signals import OWN_SIGNALS, SHORTLIST, SIGNALS, best, rough, signals
from langgraph_memory.search.weights import FILE, Weights

UNITS, EPOCHS, BATCHES, RATE, DECAY = 8, 30, 20, 0.02, 0.02


class Lesson(NamedTuple):
    """One question's shortlist, padded to full length."""

    fold: int
    signals: np.ndarray
    turns: np.ndarray
    right: np.ndarray
    """Each row's share of the evidence."""
    wrong: np.ndarray


def _lesson(fold: int, index: Index, query: Query, evidence: Collection[int]) -> Lesson:
    pool = Pool([index], query.now)
    match = Match(pool, query)
    match.by_meaning(query)
    rows = best(rough(match), pool["position"], SHORTLIST)
    right = np.isin(pool["position"][rows], list(evidence))
    parts = *signals(match, rows), right / np.float32(len(evidence)), ~right
    padding = [(0, SHORTLIST - len(rows)), (0, 0)]
    return Lesson(fold, *(np.pad(part, padding[: part.ndim]) for part in parts))


def _chat_lessons(fold: int, chat: Prepared) -> Iterator[Lesson]:
    """Ask each question of the conversation, and once more of a form that users also have."""
    alone = chat.changed(plain).entries
    whole = indexed(chat.entries)
    forms = [
        indexed(alone),
        indexed(alone[e.position] if int(e.thread) % 2 else e for e in chat.entries),
        indexed(e._replace(vectors=None) if int(e.thread) % 2 else e for e in chat.entries),
    ]
    for number, (query, (_, evidence, _)) in enumerate(
        zip(chat.queries, chat.questions, strict=True)
    ):
        yield _lesson(fold, whole, query, evidence)
        form, first = number % 6, min(evidence)
        if form < len(forms):
            yield _lesson(fold, forms[form], query, evidence)
        elif form == 3:
            yield _lesson(
                fold, indexed(chat.entries[max(first - 4, 0) : first + 5]), query, evidence
            )
        elif form == 4:
            yield _lesson(fold, indexed(alone[first % 50 :: 50]), query, evidence)
        elif number % 12 == 5:
            yield _lesson(fold, whole, replace(query, vector=None), evidence)


def lessons(chats: Sequence[Prepared], wiki: Prepared) -> list[Lesson]:
    """Return all there is to learn from. A fold is a conversation and a share of 2Wiki."""
    found = [lesson for fold, chat in enumerate(chats) for lesson in _chat_lessons(fold, chat)]
    index = indexed(wiki.entries)
    for number, (query, question) in enumerate(zip(wiki.queries, wiki.questions, strict=True)):
        # The passages that a question does not name are for hops to find.
        titles = {place: wiki.entries[place].text.split(":")[0] for place in question.evidence}
        if named := [p for p, title in titles.items() if title.lower() in query.text.lower()]:
            found.append(_lesson(number % len(chats), index, query, named))
    return found


def _gradients(weights: Weights, x, turns, right, wrong) -> list[np.ndarray]:
    """Differentiate the softmax loss of each right row against all of the wrong ones."""
    scores = weights.score(x, turns)
    odds = np.exp(scores - scores.max(1, keepdims=True))
    against = (odds * wrong).sum(1, keepdims=True) + 1e-20
    missed = right * against / (against + odds)
    slope = (odds * wrong / against * missed.sum(1, keepdims=True) - missed).ravel() / len(x)
    x, in_turn = x.reshape(-1, len(SIGNALS)), slope * turns.ravel()
    units = np.tanh(x @ weights.signals[:, 2:] + weights.bias[2:])
    inner = in_turn[:, None] * weights.units * (1 - units**2)
    sums = np.column_stack([slope - in_turn, in_turn, inner])
    decay = DECAY * np.float32([0.2] + [1] * (UNITS + 1))
    return [
        x.T @ sums + decay * weights.signals,
        sums.sum(0),
        in_turn @ units + 0.3 * DECAY * weights.units,
    ]


def fit(taught: Sequence[Lesson], without: Collection[str] = (), seed: int = 0) -> Weights:
    """Fit weights with Adam, leaving some signals out if asked."""
    _, x, *labels = map(np.array, zip(*taught, strict=True))
    mean, spread = x.mean((0, 1)), np.maximum(x.std((0, 1)), 0.1)
    x = (x - mean) / spread
    used = np.array([[name not in without] * (UNITS + 2) for name in SIGNALS])
    used[len(OWN_SIGNALS) :, 0] = False
    random = np.random.default_rng(seed)
    shapes = used.shape, UNITS + 2, UNITS
    weights = Weights(*(random.normal(0, 0.1, shape).astype(np.float32) for shape in shapes))
    moments = [np.zeros((2, *part.shape), np.float32) for part in weights]
    for step in range(EPOCHS * BATCHES):
        if step % BATCHES == 0:
            batches = np.array_split(random.permutation(len(x)), BATCHES)
        batch = batches[step % BATCHES]
        slopes = _gradients(weights, x[batch], *(label[batch] for label in labels))
        rate = RATE * (1 - step / (EPOCHS * BATCHES))
        for part, (first, second), slope in zip(weights, moments, slopes, strict=True):
            first += 0.1 * (slope - first)
            second += 0.01 * (slope**2 - second)
            part -= rate * first / (np.sqrt(second / (1 - 0.99 ** (step + 1))) + 1e-8)
        weights.signals[:] *= used
        weights.signals[:, 0] = weights.signals[:, 0].clip(0)
    scaled = weights.signals / spread[:, None]
    return Weights(scaled, weights.bias - mean @ scaled, weights.units)


def held_out(taught: Sequence[Lesson], without: Collection[str] = ()) -> list[Weights]:
    """Return, for each fold, weights that were fitted on all of the others."""
    folds = sorted({lesson.fold for lesson in taught})
    return [fit([each for each in taught if each.fold != fold], without) for fold in folds]


def main(folder: Path) -> None:
    """Fit on all of the data, and write the package's weights."""
    weights = fit(lessons(*prepare(folder)))
    rows = zip((*SIGNALS, "bias", "units"), (*weights.signals, *weights[1:]), strict=True)
    lines = [f'  "{name}": {json.dumps(row.astype(float).round(3).tolist())}' for name, row in rows]
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
