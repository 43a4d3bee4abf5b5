"""The plain rankings that ours must beat: by cosine, by BM25, and their reciprocal rank fusion."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from benchmarks.measures import Answers
from benchmarks.prepared import Prepared
from langgraph_memory.search.entry import Vectors
from langgraph_memory.search.words import analyse

NAMES = ("Dense", "BM25", "Fusion")
K1, B, FUSION_OFFSET = 1.5, 0.75, 60


def _terms(text: str) -> list[int]:
    """Stems without stop words, and pairs of characters in scripts that have no spaces."""
    content = analyse([text]).content()
    return content.keys.tolist() + content.pairs()[0].tolist()


class Bm25:
    def __init__(self, texts: Sequence[str]) -> None:
        counts = [Counter(_terms(text)) for text in texts]
        self._size, usual = len(texts), sum(each.total() for each in counts) / len(texts)
        self._holders: dict[int, dict[int, float]] = defaultdict(dict)
        for row, own in enumerate(counts):
            damping = K1 * (1 - B + B * own.total() / usual)
            for term, count in own.items():
                self._holders[term][row] = count / (count + damping)

    def scores(self, query: str) -> np.ndarray:
        scores = np.zeros(self._size)
        for holders in filter(None, map(self._holders.get, _terms(query))):
            rarity = math.log((self._size + 1) / (len(holders) + 0.5))
            scores[list(holders)] += rarity * np.fromiter(holders.values(), float)
        return scores


def _cosines(pieces: Sequence[Vectors], query: Vectors) -> np.ndarray:
    starts = np.cumsum([0, *map(len, pieces[:-1])]) // len(query)
    return np.maximum.reduceat(np.concatenate(pieces).reshape(-1, len(query)) @ query, starts)


def answers(corpora: Sequence[Prepared]) -> dict[str, Answers]:
    """Return each baseline's answers. Replies are left out, since they would crowd it."""
    found: dict[str, Answers] = {name: [] for name in NAMES}
    for corpus in corpora:
        entries = [entry for entry in corpus.entries if entry.kind != "reply"]
        places, bm25 = np.array([e.position for e in entries]), Bm25([e.text for e in entries])
        pieces = [np.frombuffer(e.vectors, np.float16).astype(np.float32) for e in entries]
        tie_breaker = np.random.default_rng(0).random(len(entries)) * 1e-9
        for question, query in corpus.asked:
            both = _cosines(pieces, query.vector), bm25.scores(query.text) + tie_breaker
            fused = sum(1 / (FUSION_OFFSET + 1 + (-each).argsort().argsort()) for each in both)
            for name, scores in zip(NAMES, (*both, fused), strict=True):
                found[name].append((question, places[(-scores).argsort()[:10]].tolist()))
    return found
