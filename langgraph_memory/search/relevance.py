"""Decides what a query has nothing to do with, and what it names beyond doubt."""

import math

import numpy as np

from langgraph_memory.search.dates import without_dates
from langgraph_memory.search.entry import Scores
from langgraph_memory.search.index import Mask
from langgraph_memory.search.matching import Match
from langgraph_memory.search.terms import GENERIC, USER
from langgraph_memory.search.words import Ints, Trait, analyse

_RARE = 3
"""The most memories that may hold a term for it to single them out."""
# Cosines of the default embedder. The best of many strangers looks closer than the best of a few,
# and a question about oneself is seldom foreign to one's own memories.
_FLOOR, _PERSONAL_FLOOR, _RISE, _MOST_RISE = 0.15, 0.06, 0.026, 0.18


def singled_out(match: Match) -> Scores | None:
    """Score the few rows that hold all of a query's words, or most of its codes and rare words."""
    exact, size, terms = match.exact, match.pool.size, match.terms
    telling = match.telling
    needed = np.count_nonzero(telling)
    if needed and np.count_nonzero(match.holders[telling]) == needed:
        whole = np.bincount(exact.rows, telling[exact.keys], size) == needed
        whole &= match.pool.is_memory
        if 0 < np.count_nonzero(whole) <= _RARE:
            return np.array(whole, np.float32)
    rare = telling & ~match.ordinary & (match.holders <= _RARE)
    if match.period and np.count_nonzero(rare):
        rest = analyse([without_dates(match.query.text)]).content()
        rare &= np.isin(terms.keys, np.concatenate((rest.keys, rest.pairs()[0])))
    if not np.count_nonzero(match.holders[rare]):
        return None
    shares = np.bincount(exact.rows, rare[exact.keys], size) / np.count_nonzero(rare)
    return np.array(shares * (shares >= 0.5), np.float32)


def _bars(match: Match, count: int) -> tuple[float, float]:
    """The closeness that keeps a row, and that which the best of so many rows must pass."""
    if not match.query.calibrated:
        return 0, 0
    personal = USER in match.content.keys or np.count_nonzero(match.query_words.having(Trait.SELF))
    floor = _PERSONAL_FLOOR if personal else _FLOOR
    return floor, floor + min(_RISE * math.log(max(count, 1)), _MOST_RISE)


def close_to_home(match: Match) -> Ints:
    """Return the asking session's rows that would pass the bar with no other session beside it."""
    own = match.pool.own
    if match.cosines is None or own in (0, match.pool.size):
        return np.zeros(0, np.int64)
    embedded = match.embedded[:own]
    _, gate = _bars(match, int(np.count_nonzero(embedded)))
    return np.flatnonzero(embedded & (match.cosines[:own] + 0.25 * match.coverage[:own] > gate))


def relevant(match: Match) -> Mask:
    """Tell which rows may have to do with the query. When in doubt, a row does."""
    pool, keys = match.pool, match.content.keys.tolist()
    # "What do you know about me?" asks for everything; "?!" asks for nothing.
    if len(match.query_words.keys) and GENERIC.issuperset(keys):
        return np.ones(pool.size, np.bool_)
    found = (match.words > 0) | (match.coverage > 0.15)
    sure = (match.coverage > 0.5) | (found & ~match.embedded)
    sure[match.exact.rows[(~match.ordinary & (match.holders <= _RARE))[match.exact.keys]]] = True
    if match.period:
        sure |= match.days_from_period(pool["at"]) == 0
    sure &= pool["live"]
    if match.cosines is not None:
        floor, gate = _bars(match, pool.count)
        closeness = (match.cosines + 0.25 * match.coverage) * match.embedded
        found |= closeness > floor
        sure |= closeness > gate
    if not np.count_nonzero(sure):
        if not len(close_to_home(match)):
            return sure
        found[pool.own :] = False
    found |= sure
    return found | found[pool.before] | found[pool.after] if pool.has_turns else found
