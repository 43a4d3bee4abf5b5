"""Compares a query with every memory: by words, by names and by meaning."""

import math
from dataclasses import replace
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from langgraph_memory.search.dates import period_of_telling
from langgraph_memory.search.entry import Query, Scores
from langgraph_memory.search.index import Mask
from langgraph_memory.search.languages import ENGLISH, latin_share
from langgraph_memory.search.names import Role, phrases
from langgraph_memory.search.pool import Pool
from langgraph_memory.search.postings import Found
from langgraph_memory.search.related import Related, related
from langgraph_memory.search.terms import terms_of
from langgraph_memory.search.words import Ints, analyse

_SATURATION, _LENGTH_SHARE = 1.5, 0.75  # BM25's k1 and b
# The default embedder's cosines in a typical session, and how many memories that belief is worth.
_USUAL_MEAN, _USUAL_VARIANCE, _BELIEF = 0.15, 0.01, 8
# Standard deviations of meaning that stand in for a missing vector: for holding every word of the
# query, and for the best BM25.
_FULL_COVERAGE, _BEST_WORDS = 4.0, 2.4
_STRONG_SHARE, _STRONG_TERMS = 0.6, 3
"""How much of a query, or how many of its terms, the best row must hold for BM25 to count whole."""
_LATIN_TRUST = 0.6
"""How well the default embedder reads other languages in Latin letters."""


def _period(query: Query) -> tuple[float, float] | None:
    """Return the times between which the query says that something was said or done."""
    start, end = period_of_telling(query.text, datetime.fromtimestamp(query.now, query.zone))
    if not (start or end):
        return None
    return start.timestamp() if start else -math.inf, end.timestamp() if end else math.inf


class Match:
    """How each row of a pool meets a query.

    Replies are long and many, so they count for nothing in how rare a word is, or in the best BM25.

    Attributes:
        terms: The query's words, and its pairs of words whose order matters.
        exact: The postings of the terms.
        holders: How many memories hold each term.
        counted: Which terms count: all but the optional ones that no row holds.
        telling: Which of those are the question's own, and say what it is about.
        ordinary: Which terms are common English words.
        shares: Each term's share of the query, by its rarity.
        held: By term and row, 1 for the term itself and less for a related word.
        coverage: How much of the query each row holds.
        words: BM25, as a share of the best, and less if the best is weak.
        author: 1 where the query names the row's author.
        subject: How surely the query names what the row is about.
        embedded: Which rows can be compared by meaning.
        cosines: Their cosines; None when there are none.
        trust: How far the embedder can read the query, from 0 to 1.
        meaning: Standard deviations above the usual cosine. Words make up for a lack of trust.
    """

    def __init__(self, pool: Pool, query: Query) -> None:
        self.pool, self.query, self.text = pool, query, query.text.lower()
        self.period = _period(query)
        self.query_words = analyse([query.text])
        self.content = self.query_words.content()
        self.terms = terms_of(pool, query, self.query_words)
        self._match_words()
        if query.awaited:
            self.query = replace(query, vector=query.awaited())
        self._match_meaning()

    def days_from_period(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return how far each time is outside the period that the query names."""
        start, end = self.period or (math.inf, math.inf)
        return np.maximum(np.maximum(start - times, times - end), 0) / 86_400

    def _match_words(self) -> None:
        pool, terms, count = self.pool, self.terms, len(self.terms.keys)
        near = related(terms.keys)
        self.ordinary = near.known
        self.exact, self.held = self._find(near)
        self.holders = np.bincount(self.exact.keys, minlength=count)
        self.counted = ~terms.optional | (self.holders > 0)
        self.telling = self.counted & terms.asked & (terms.stress >= 1)
        if pool.has_replies:
            self.holders -= np.bincount(
                self.exact.keys[pool["reply"][self.exact.rows]], minlength=count
            )

        self.phrases, starts, ends = phrases(self.content)
        names = pool.find("names", np.concatenate((terms.keys, self.phrases)))
        wrote = (names.values == Role.AUTHOR) & (names.keys < count)
        self.author = np.zeros(pool.size, np.float32)
        speakers, spoken = names.keys[wrote], names.rows[wrote]
        self.held[speakers, spoken] = 1
        self.author[spoken[terms.asked[speakers]]] = 1
        holders = np.maximum(self.holders, np.bincount(speakers, minlength=count))
        rarity = np.log((pool.memories + 1) / (np.minimum(holders, pool.memories) + 0.5))
        weights = rarity * near.rarity * terms.stress * self.counted
        self.shares: Scores = (weights / (weights.sum() + 1e-9)).astype(np.float32)
        self.coverage: Scores = np.einsum("t,tr->r", self.shares, self.held)
        self.words = self._bm25()

        self.subject = np.zeros(pool.size, np.float32)
        about = (names.values == Role.SUBJECT) & (names.keys >= count)
        if np.count_nonzero(about):
            found = Found(names.keys[about] - count, names.rows[about], names.values[about])
            self._name_subjects(found, starts, ends)

    def _match_meaning(self) -> None:
        pool, query = self.pool, self.query
        self.embedded: Mask = pool["live"] & (pool["size"] > 0) & (query.vector is not None)
        self.belief, self.trust = 0, 1.0
        if query.calibrated:
            self.belief, self.trust = _BELIEF, latin_share(query.text) ** 2
            self.trust *= 1 if ENGLISH in self.query_words.languages else _LATIN_TRUST
        self.meaning: Scores = np.maximum(_FULL_COVERAGE * self.coverage, _BEST_WORDS * self.words)
        self.cosines: Scores | None = None
        if query.vector is not None and np.count_nonzero(self.embedded):
            self.cosines = pool.cosines(query.vector)
            change = (self._standardised(self.cosines) - self.meaning) * self.embedded
            self.meaning += np.float32(self.trust) * change
            self.words *= np.float32(1 - self.trust * (1 - self._strength_of_words()))
        if pool.has_replies:
            # A reply has no vector, and is about much the same as the turn that it answers.
            replies = (pool["reply"] & ~self.embedded).nonzero()[0]
            self.meaning[replies] = _BEST_WORDS * self.words[replies]
            self.meaning[replies] = (self.meaning[replies] + self.meaning[pool.before[replies]]) / 2

    def _strength_of_words(self) -> float:
        """Return less than 1 if even the best match is a stray word, which says little."""
        has = self.held[:, (self.words * self.pool.is_memory).argmax()] == 1
        return min(max(float(self.shares @ has) / _STRONG_SHARE, has.sum() / _STRONG_TERMS), 1) ** 2

    def _find(self, near: Related) -> tuple[Found, Scores]:
        count, size = len(self.terms.keys), self.pool.size
        found = self.pool.find("words", np.concatenate((self.terms.keys, near.keys)))
        starts = np.concatenate((np.arange(count), near.terms)) * size
        closeness = np.concatenate((np.ones(count, np.float32), near.closeness))
        held = np.zeros((count, size), np.float32)
        np.maximum.at(held.ravel(), starts[found.keys] + found.rows, closeness[found.keys])
        exact = (found.keys < count).nonzero()[0]
        return Found(found.keys[exact], found.rows[exact], found.values[exact]), held

    def _bm25(self) -> Scores:
        pool, (terms, rows, counts) = self.pool, self.exact
        lengths = np.minimum(pool["length"], 200) * pool.is_memory
        usual = float(lengths.sum()) / max(pool.memories, 1) + 1
        damping = pool["length"][rows] * (_SATURATION * _LENGTH_SHARE / usual)
        damping += _SATURATION * (1 - _LENGTH_SHARE)
        scores = np.bincount(rows, self.shares[terms] * counts / (counts + damping), pool.size)
        best = (scores * pool.is_memory).max() or scores.max() or 1
        shares: Scores = np.minimum(scores / best, 1.5).astype(np.float32)
        return shares

    def _name_subjects(self, found: Found, starts: Ints, ends: Ints) -> None:
        subjects = np.bincount(found.keys)
        named = subjects.nonzero()[0]
        start, end = starts[named], ends[named]
        # "Dark River" does not name the subject "River", and a common word names little.
        alone = ((start <= start[:, None]) & (end >= end[:, None])).sum(1) == 1
        holders = ((self.phrases[named, None] == self.terms.keys) * self.holders).sum(1)
        sure = np.where(alone, 1, 0.3) / np.maximum(subjects[named], holders / 2) ** 0.25
        np.maximum.at(
            self.subject, found.rows, sure.astype(np.float32)[named.searchsorted(found.keys)]
        )

    def _standardised(self, cosines: Scores) -> Scores:
        known = cosines[self.embedded]
        count = len(known) + self.belief
        mean = (float(known.sum()) + self.belief * _USUAL_MEAN) / count
        variance = (float(((known - mean) ** 2).sum()) + self.belief * _USUAL_VARIANCE) / count
        deviations: Scores = (cosines - mean) / np.float32(variance**0.5 + 1e-4)
        return deviations
