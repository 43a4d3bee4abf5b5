"""Fits the ranking's weights: python -m benchmarks.fit DATA_FOLDER."""

import json
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import datasets
from benchmarks.prepared import Prepared, Sets, prepare
from langgraph_memory.search.embedding import Embedder
from langgraph_memory.search.hops import HOP_SIGNALS, SEEDS, hops
from langgraph_memory.search.matching import Match
from langgraph_memory.search.pool import Pool
from langgraph_memory.search.scoring import Scoring
from langgraph_memory.search.signals import SIGNALS, best, rough, shortlist, signals
from langgraph_memory.search.weights import FILE, Weights

FITTED_ON = {
    "beam": 0.5,
    datasets.WITH_REPLIES: 0.5,
    "realtalk": 0.9,
    datasets.WHOLE_TURNS: 0.9,
    "madial_en": 0.5,
    "madial_zh": 0.25,
    "musique": 1.0,
    "2wiki": 0.5,
    "lives": 0.3,
}
"""The sets whose licences allow commercial use, and how much each counts. LoCoMo is not one."""
STEPS, RATE = 150, 0.25
SIGNAL_DECAY, HOP_DECAY = 0.02, 0.002
_CONTENDERS = 60


class Lesson(NamedTuple):
    """The candidates of many questions, end to end."""

    questions: np.ndarray
    """Which question each candidate is for."""
    shares: np.ndarray
    """Each candidate's share of its question's evidence, times the weight of that question."""

    @classmethod
    def of(cls, shares: Sequence[np.ndarray]) -> "Lesson":
        return cls(np.repeat(range(len(shares)), list(map(len, shares))), np.concatenate(shares))

    def slopes(self, scores: np.ndarray) -> np.ndarray:
        """Differentiate the softmax loss of each right candidate against all of the wrong ones."""
        odds = np.exp(scores.astype(float))
        wrong = odds * (self.shares == 0)
        against = np.bincount(self.questions, wrong)[self.questions] + 1e-30
        missed = self.shares * against / (against + odds)
        return wrong / against * np.bincount(self.questions, missed)[self.questions] - missed


class Case(NamedTuple):
    """One question, matched against its corpus."""

    match: Match
    shares: np.ndarray
    """For each row, as in a `Lesson`."""


def cases(sets: Mapping[str, Sequence[Prepared]]) -> dict[str, list[Case]]:
    """Match the questions of the sets that may be fitted on."""
    found: dict[str, list[Case]] = {}
    for name in sorted(FITTED_ON.keys() & sets.keys()):
        each = FITTED_ON[name] / sum(len(corpus.asked) for corpus in sets[name])
        for corpus in sets[name]:
            for question, query in corpus.asked:
                pool = Pool([corpus.index], query.now)
                right = np.isin(pool["position"], list(question.evidence)) & pool.is_memory
                case = Case(Match(pool, query), right * each / len(question.evidence))
                found.setdefault(name, []).append(case)
    return found


def _descend(
    gradient: Callable[[np.ndarray], np.ndarray], size: int, decay: float, lowest: float = -np.inf
) -> np.ndarray:
    """Minimise a loss with Adam."""
    weights, first, second = np.zeros((3, size))
    for step in range(1, STEPS):
        slope = gradient(weights) + decay * weights
        first += 0.2 * (slope - first)
        second += 0.02 * (slope**2 - second)
        weights -= RATE * (1 - step / STEPS) * first / (np.sqrt(second / (1 - 0.98**step)) + 1e-9)
        np.maximum(weights, lowest, out=weights)
    return weights


def _fit_signals(taught: Sequence[Case], without: Collection[str]) -> np.ndarray:
    inputs, shares = [], []
    for match, right in taught:
        rows = shortlist(match, rough(match), match.pool.is_memory)
        own = signals(match, rows)
        inputs.append(own - own.mean(0))
        shares.append(right[rows])
    lesson, x = Lesson.of(shares), np.concatenate(inputs)
    spread = np.maximum(x.std(0), 0.1)  # So that the decay is as hard on one signal as on another.
    x *= np.array([name not in without for name in SIGNALS]) / spread

    def gradient(weights: np.ndarray) -> np.ndarray:
        return lesson.slopes(x @ weights.astype(np.float32)).astype(np.float32) @ x

    return _descend(gradient, len(SIGNALS), SIGNAL_DECAY, lowest=0) / spread


def _fit_hops(taught: Sequence[Case], weights: Weights) -> np.ndarray:
    """A candidate's odds are its own and those that its links pass to it."""
    parts, shares, offset = [], [], 0
    for match, right in taught:
        scoring = Scoring(match, weights, match.pool.is_memory)
        if links := hops(match, scoring.leaders(SEEDS)):
            scores = scoring.scores - scoring.scores.max()
            rows = np.union1d(best(scores, match.pool["position"], _CONTENDERS), links.rows)
            ends = offset + rows.searchsorted(links.rows)
            parts.append((scores[rows], ends, scores[links.origins], links.signals))
            shares.append(right[rows])
            offset += len(rows)
    if not parts:
        return weights.hops
    lesson, (own, ends, starts, x) = (
        Lesson.of(shares),
        map(np.concatenate, zip(*parts, strict=True)),
    )

    def gradient(hop_weights: np.ndarray) -> np.ndarray:
        log_shares = weights._replace(hops=hop_weights).log_shares(x)
        passed = np.exp(starts + log_shares)
        odds = np.exp(own) + np.bincount(ends, passed, len(own)) + 1e-30
        return ((lesson.slopes(np.log(odds)) / odds)[ends] * passed * -np.expm1(log_shares)) @ x

    return _descend(gradient, len(HOP_SIGNALS), HOP_DECAY)


def fit(taught: Mapping[str, Sequence[Case]], without: Collection[str] = ()) -> Weights:
    """Fit the weights of the signals, but for those left out, and then those of the hops."""
    every = [case for own in taught.values() for case in own]
    weights = Weights(_fit_signals(every, without), np.zeros(len(HOP_SIGNALS)))
    return weights._replace(hops=_fit_hops(every, weights))


def write(sets: Sets) -> None:
    """Fit on all that may be fitted on, and write the package's weights."""
    values = np.concatenate(fit(cases(sets))).round(2).tolist()
    named = dict(zip((*SIGNALS, *HOP_SIGNALS), values, strict=True))
    FILE.write_text(json.dumps(named, indent=2) + "\n")


if __name__ == "__main__":
    loaded, embedder = datasets.with_our_own(datasets.load(Path(sys.argv[1]))), Embedder()
    write({name: prepare(loaded[name], embedder) for name in FITTED_ON})
