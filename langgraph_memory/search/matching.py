"""Compares a query with every memory: by words, by names and by meaning."""

import math
import re
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from langgraph_memory.search.dates import period_of_telling
from langgraph_memory.search.entry import Query
from langgraph_memory.search.index import Mask
from langgraph_memory.search.names import Role, phrases
from langgraph_memory.search.pool import Pool
from langgraph_memory.search.postings import Found
from langgraph_memory.search.related import Related, related
from langgraph_memory.search.words import Ints, Words, analyse

Scores = NDArray[np.float32]

USER = int(analyse(["user"]).keys[0])
_MEANS_ME = re.compile(r"^user\b|\bthe user\b|\buser['\u2019]s\b")
"""How an agent writes "I" and "my". The word then says nothing of the topic."""
_MOST_TERMS = 32
_SATURATION, _LENGTH_SHARE = 1.2, 0.5  # BM25's k1 and b
# The default embedder's cosines in a typical session, and how many memories that belief is worth.
_USUAL_MEAN, _USUAL_VARIANCE, _BELIEF = 0.15, 0.01, 8
_UNEMBEDDED = 4.0
"""Standard deviations of meaning that a memory with no vectors gets for holding every word."""


def _terms(pool: Pool, content: Words) -> tuple[Ints, Mask]:
    """Return a query's distinct terms, or the rarest of very many, and which are pairs."""
    paired = dict.fromkeys(content.keys.tolist(), False)
    paired |= dict.fromkeys(content.pairs()[0].tolist(), True)
    terms, pairs = np.array(list(paired), np.int64), np.array(list(paired.values()), np.bool_)
    if len(terms) <= _MOST_TERMS:
        return terms, pairs
    holders = np.bincount(pool.find("words", terms).keys, minlength=len(terms))
    held = holders.nonzero()[0] if holders.any() else np.arange(len(terms))
    kept = held[holders[held].argsort(kind="stable")[:_MOST_TERMS]]
    return terms[kept], pairs[kept]


def _period(query: Query) -> tuple[float, float] | None:
    """Return the times between which the query says that something was said or done."""
    start, end = period_of_telling(query.text, datetime.fromtimestamp(query.now, query.zone))
    if not (start or end):
        return None
    return start.timestamp() if start else -math.inf, end.timestamp() if end else math.inf


class Match:
    """How each row of a pool meets a query. A term is a word, or a pair whose order matters.

    Making one matches words and names, which need no vector; `by_meaning` adds the rest.

    Attributes:
        exact: The postings of the terms.
        holders: How many rows hold each term.
        counted: Which terms count: the words, and the pairs that some row holds.
        ordinary: Which terms are common English words.
        shares: Each term's share of the query, by its rarity.
        held: By term and row, 1 for the term itself and less for a related word.
        coverage: How much of the query each row holds.
        words: BM25, as a share of the best.
        author: 1 where the query names the row's author.
        subject: How surely the query names what the row is about.
        embedded: Which rows can be compared by meaning.
        cosines: Their cosines; None when there are none.
        meaning: Standard deviations above the usual cosine.
    """

    def __init__(self, pool: Pool, query: Query) -> None:
        self.pool, self.query, self.text = pool, query, query.text.lower()
        self.period = _period(query)
        self.query_words = analyse([query.text])
        self.content = self.query_words.content()
        self.terms, pairs = _terms(pool, self.content)
        count = len(self.terms)
        near = related(self.terms)
        self.ordinary = near.known
        self.exact, self.held = self._find(near)
        self.holders = np.bincount(self.exact.keys, minlength=count)
        self.counted = ~pairs | (self.holders > 0)
        if count > 1 and _MEANS_ME.search(self.text):
            self.counted &= self.terms != USER

        keys, starts, ends = phrases(self.content)
        names = pool.find("names", np.concatenate((self.terms, keys)))
        wrote = (names.values == Role.AUTHOR) & (names.keys < count)
        self.author = np.zeros(pool.size, np.float32)
        speakers, spoken = names.keys[wrote], names.rows[wrote]
        self.author[spoken] = self.held[speakers, spoken] = 1
        holders = np.maximum(self.holders, np.bincount(speakers, minlength=count))
        idf = np.log((pool.count + 1) / (holders + 0.5), dtype=np.float32) * self.counted
        self.shares: Scores = idf / (idf.sum() + 1e-9)
        self.coverage: Scores = np.einsum("t,tr->r", self.shares, self.held)
        self.words = self._bm25()

        self.subject = np.zeros(pool.size, np.float32)
        about = (names.values == Role.SUBJECT) & (names.keys >= count)
        if np.count_nonzero(about):
            found = Found(names.keys[about] - count, names.rows[about], names.values[about])
            self._name_subjects(found, keys, starts, ends)

    def by_meaning(self, query: Query) -> None:
        """Finish the match, with the same query once it has its vector."""
        pool, self.query = self.pool, query
        self.embedded: Mask = pool["live"] & (pool["size"] > 0) & (query.vector is not None)
        self.belief = _BELIEF if query.calibrated else 0
        self.meaning: Scores = _UNEMBEDDED * self.coverage
        self.cosines: Scores | None = None
        if query.vector is not None and np.count_nonzero(self.embedded):
            self.cosines = pool.cosines(query.vector)
            self.meaning[self.embedded] = self._standardised(self.cosines[self.embedded])

    def in_period(self, times: NDArray[np.float64], grace: float = 0) -> Mask:
        """Tell which times are in the query's period, or at most `grace` seconds after it."""
        start, end = self.period or (0, 0)
        return (times >= start) & (times < end + grace)

    def _find(self, near: Related) -> tuple[Found, Scores]:
        count, size = len(self.terms), self.pool.size
        found = self.pool.find("words", np.concatenate((self.terms, near.keys)))
        starts = np.concatenate((np.arange(count), near.terms)) * size
        closeness = np.concatenate((np.ones(count, np.float32), near.closeness))
        held = np.zeros((count, size), np.float32)
        np.maximum.at(held.ravel(), starts[found.keys] + found.rows, closeness[found.keys])
        exact = (found.keys < count).nonzero()[0]
        return Found(found.keys[exact], found.rows[exact], found.values[exact]), held

    def _bm25(self) -> Scores:
        pool, (terms, rows, counts) = self.pool, self.exact
        usual = float((np.minimum(pool["length"], 200) * pool["live"]).sum()) / pool.count + 1
        damping = pool["length"][rows] * (_SATURATION * _LENGTH_SHARE / usual)
        damping += _SATURATION * (1 - _LENGTH_SHARE)
        scores = np.bincount(rows, self.shares[terms] * counts / (counts + damping), pool.size)
        return (scores / (scores.max() + 1e-12)).astype(np.float32)  # type: ignore[no-any-return]

    def _name_subjects(self, found: Found, keys: Ints, starts: Ints, ends: Ints) -> None:
        subjects = np.bincount(found.keys)
        named = subjects.nonzero()[0]
        start, end = starts[named], ends[named]
        # "Dark River" does not name the subject "River", and a common word names little.
        alone = ((start <= start[:, None]) & (end >= end[:, None])).sum(1) == 1
        holders = ((keys[named, None] == self.terms) * self.holders).sum(1)
        sure = np.where(alone, 1, 0.3) / np.maximum(subjects[named], holders / 2) ** 0.25
        np.maximum.at(
            self.subject, found.rows, sure.astype(np.float32)[named.searchsorted(found.keys)]
        )

    def _standardised(self, cosines: Scores) -> Scores:
        count = len(cosines) + self.belief
        cosines -= (float(cosines.sum()) + self.belief * _USUAL_MEAN) / count
        variance = (float((cosines * cosines).sum()) + self.belief * _USUAL_VARIANCE) / count
        return cosines / np.float32(variance**0.5 + 1e-4)
