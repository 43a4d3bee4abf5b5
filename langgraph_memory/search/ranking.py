"""Ranks the memories of several indexes against one query."""

import math
from collections.abc import Sequence

import numpy as np

from langgraph_memory.search.arranging import arrange
from langgraph_memory.search.entry import Query, Ranked
from langgraph_memory.search.hops import SEEDS, hops
from langgraph_memory.search.index import Index
from langgraph_memory.search.matching import Match
from langgraph_memory.search.pool import Pool
from langgraph_memory.search.relevance import close_to_home, relevant, singled_out
from langgraph_memory.search.signals import SHORTLIST, best, rough, signals
from langgraph_memory.search.weights import Weights, shipped

_EXACT = 40
"""What being singled out adds to a score: more than the signals can make up."""
_HOP = 0.9
"""How far a hop raises a score towards its own. The rest orders the rows of one hop."""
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
    match.by_meaning(query)
    wanted = allowed & relevant(match) if query.cutoff else allowed.copy()
    if not np.count_nonzero(wanted):
        return []
    positions, scores = pool["position"], rough(match)
    exact = singled_out(match)
    lift = np.zeros(pool.size, np.float32) if exact is None else exact * _EXACT

    short = best(scores + lift, positions, SHORTLIST, wanted)
    fine = (weights or shipped()).score(*signals(match, short))
    scores += fine.min() - 1 - scores[short].min()  # The rest follow in their rough order.
    scores[short] = fine

    seeds = short[best(scores[short] + lift[short], positions[short], SEEDS)]
    reached = hops(pool, seeds, scores[seeds])
    gains = np.maximum(reached.scores - scores[reached.rows], 0)
    via = np.full(pool.size, -1, np.int32)
    via[reached.rows] = np.where((gains > 0) | ~wanted[reached.rows], reached.origins, -1)
    scores[reached.rows] += _HOP * gains
    wanted[reached.rows] = allowed[reached.rows]

    scores += lift
    own = close_to_home(match)
    if len(own := own[wanted[own]]):
        row = own[best(scores[own], positions[own], 1)[0]]
        leaders = best(scores, positions, _OWN_PLACE, wanted)
        if leaders.min() >= pool.own:
            scores[row] = np.nextafter(scores[leaders[-1]], np.float32(np.inf))
    return [
        Ranked(
            *pool.address(row),
            1 / (1 + math.exp(score / -8)),
            pool.address(via.item(row)) if via[row] >= 0 else None,
            tuple(map(pool.address, repeats)),
            (("words", match.words.item(row)), ("meaning", match.meaning.item(row))),
        )
        for row, score, repeats in arrange(pool, query, scores, wanted, allowed, merge)
    ]
