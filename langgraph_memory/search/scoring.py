"""Gives every row a score, and keeps account of what each score is made of."""

import numpy as np

from langgraph_memory.search.entry import Scores
from langgraph_memory.search.hops import SEEDS, hops
from langgraph_memory.search.index import Mask
from langgraph_memory.search.matching import Match
from langgraph_memory.search.relevance import singled_out
from langgraph_memory.search.signals import best, rough, shortlist, signals
from langgraph_memory.search.weights import PARTS, Weights
from langgraph_memory.search.words import Ints

_EXACT = 40
"""What being singled out adds to a score: more than the signals can make up."""
_REPLY = -1.0
"""What being a reply adds. The user's own words are more often what is wanted."""
_FAINTEST = -7
"""The logarithm of the smallest share of odds that is a reason to show a memory."""
_ROUNDS = 2
_EXPLAINED = (*PARTS, "rough", "reply", "hop", "exact")


class Scoring:
    """The scores of one search. Making one scores the rows by their own signals.

    Attributes:
        scores: Log-odds, up to a constant, that each row is what the query is after.
        wanted: The rows that may be shown.
        via: The row whose name led to each row, or -1.
    """

    def __init__(self, match: Match, weights: Weights, wanted: Mask) -> None:
        pool = match.pool
        self.match, self.wanted, self._weights = match, wanted, weights
        self.via = np.full(pool.size, -1, np.int32)
        self._exact = singled_out(match)
        self._raised: dict[int, dict[str, float]] = {}
        self.scores = scores = rough(match)
        self.shortlist = rows = shortlist(match, self._lifted(), wanted)
        self._parts = weights.parts(signals(match, rows), pool["dialogue"][rows])
        fine = self._parts.sum(1) + _REPLY * pool["reply"][rows]
        scores += fine.min() - 1 - scores[rows].max()  # The rest follow in their rough order.
        scores[rows] = fine
        self._before_hops = scores.copy()

    def _lifted(self) -> Scores:
        return self.scores if self._exact is None else self.scores + _EXACT * self._exact

    def leaders(self, count: int) -> Ints:
        """Return the best memories so far, in order."""
        pool = self.match.pool
        return best(self._lifted(), pool["position"], count, self.wanted & pool.is_memory)

    def follow_names(self, allowed: Mask) -> None:
        """Pass odds from the best memories to those that share a name, and from those on again."""
        done: set[int] = set()
        for _ in range(_ROUNDS):
            seeds = [row for row in self.leaders(SEEDS).tolist() if row not in done]
            done.update(seeds)
            if not seeds or not (links := hops(self.match, np.array(seeds))):
                return
            shares = self._weights.log_shares(links.signals)
            felt = (shares > _FAINTEST) & allowed[links.rows]
            felt &= self.via[links.origins] != links.rows  # No hop leads back.
            rows, origins = links.rows[felt], links.origins[felt]
            passed = self.scores[origins] + shares[felt]
            order = passed.argsort(kind="stable")  # A row's strongest hop wins an assignment.
            rows, origins, passed = rows[order], origins[order], passed[order]
            is_reason = (passed > self.scores[rows]) | ~self.wanted[rows]
            self.via[rows[is_reason]] = origins[is_reason]
            np.logaddexp.at(self.scores, rows, passed.astype(np.float32))
            self.wanted[rows] = True

    def single_out(self) -> None:
        """Put first the few rows that the query names beyond doubt. It ends the hops."""
        self._after_hops, self.scores, self._exact = self.scores, self._lifted().copy(), None
        self._singled = self.scores - self._after_hops

    def gaps(self, row: int, others: Ints) -> Scores:
        """Return how far these rows' scores were below one row's, before any was singled out."""
        return self._after_hops[row] - self._after_hops[others]  # type: ignore[no-any-return]

    def put_before(self, row: int, other: int, reason: str) -> None:
        """Raise a row to just above another."""
        score = np.nextafter(self.scores[other], np.float32(np.inf))
        self._raised.setdefault(row, {})[reason] = float(score - self.scores[row])
        self.scores[row] = score

    def explain(self, rows: list[int]) -> list[dict[str, float]]:
        """Return what each signal added to these rows' scores, if it added anything."""
        matches = self.shortlist == np.array(rows, np.int64)[:, None]
        own, at = self._before_hops[rows], matches.argmax(1)
        is_listed = matches.any(1)
        reply = _REPLY * (self.match.pool["reply"][rows] & is_listed)
        later = own * ~is_listed, reply, self._after_hops[rows] - own, self._singled[rows]
        table = np.column_stack((self._parts[at] * is_listed[:, None], *later)).round(3)
        return [
            {name: value for name, value in zip(_EXPLAINED, values, strict=True) if value}
            | self._raised.get(row, {})
            for row, values in zip(rows, table.tolist(), strict=True)
        ]
