"""Ranks the memories of several indexes against one query."""

import math
from collections.abc import Sequence

import numpy as np

from langgraph_memory.search.arranging import arrange
from langgraph_memory.search.entry import Query, Ranked
from langgraph_memory.search.index import Index
from langgraph_memory.search.matching import Match
from langgraph_memory.search.pool import Pool
from langgraph_memory.search.relevance import close_to_home, relevant
from langgraph_memory.search.scoring import Scoring
from langgraph_memory.search.signals import best
from langgraph_memory.search.updates import put_newer_first
from langgraph_memory.search.weights import Weights, shipped

_OWN_PLACE = 5
"""The lowest place to which other sessions can push the asking session's best memory."""


def rank(
    indexes: Sequence[Index], query: Query, weights: Weights | None = None, *, merge: bool = True
) -> list[Ranked]:
    """Return the memories that best answer a query, the best first.

    Args:
        indexes: The sessions to search as one. The caller holds their locks.
        query: The search. Its `limit` cuts the ranking and never reorders it.
        weights: Other weights than the package's, for benchmarks.
        merge: Make one hit of the memories that say the same.

    Returns:
        Memories with scores between 0 and 1, which compare only within one search.
    """
    if query.limit < 1 or not any(map(len, indexes)):
        return []
    pool = Pool(indexes, query.now)
    allowed = pool.allowed(query)
    if not np.count_nonzero(allowed):
        return []
    match = Match(pool, query)
    wanted = allowed & relevant(match) if query.cutoff else allowed.copy()
    if not np.count_nonzero(wanted):
        return []
    scoring = Scoring(match, weights or shipped(), wanted)
    scoring.follow_names(allowed)
    scoring.single_out()
    put_newer_first(scoring)
    _keep_own_place(scoring)
    placed = arrange(pool, query, scoring.scores, scoring.wanted, allowed, merge)
    reasons = scoring.explain([each.row for each in placed])
    return [
        Ranked(
            *pool.address(row),
            1 / (1 + math.exp(score / -8)),
            pool.address(scoring.via.item(row)) if scoring.via[row] >= 0 else None,
            tuple(map(pool.address, repeats)),
            signals,
        )
        for (row, score, repeats), signals in zip(placed, reasons, strict=True)
    ]


def _keep_own_place(scoring: Scoring) -> None:
    pool, own = scoring.match.pool, close_to_home(scoring.match)
    if len(own := own[scoring.wanted[own]]):
        leaders = best(scoring.scores, pool["position"], _OWN_PLACE, scoring.wanted)
        if leaders.min() >= pool.own:
            row = own[best(scoring.scores[own], pool["position"][own], 1)].item()
            scoring.put_before(row, leaders[-1], "own")
