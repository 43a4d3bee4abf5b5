"""Follows the names in the best memories' facts to other memories."""

from typing import NamedTuple

import numpy as np

from langgraph_memory.search.matching import Scores
from langgraph_memory.search.names import Role
from langgraph_memory.search.pool import Pool
from langgraph_memory.search.words import Ints

SEEDS = 6
# By the role of a name in the memory at the far end (mentioned, subject, part of a mention, part
# of the subject): the share of the odds that passes, and how fast it falls as the name gets common.
# None passes to an author's roles, which also stand for the seed itself.
_SHARES = np.array([0.02, 0.5, 0.005, 0.1, 0, 0, 0, 0])
_FALLS = np.array([1, 0.5, 1, 1, 1, 1, 1, 1])
_FROM_PART = 0.1
_FAINTEST = 1e-5
"""A smaller share, along a name that very many memories have, is no reason to show one."""


class Hops(NamedTuple):
    """The rows that hops reach. A row's strongest hop comes last, and so wins an assignment."""

    rows: Ints
    scores: Scores
    origins: Ints


def hops(pool: Pool, seeds: Ints, scores: Scores) -> Hops:
    """Pass each seed's log-odds on to the rows that share a name with it."""
    if not np.count_nonzero(pool["names"][seeds]):
        return Hops(seeds[:0], scores[:0], seeds[:0])
    keys, seed, roles = pool.names_of(seeds)
    named = roles != Role.AUTHOR
    keys, seed, partial = keys[named], seed[named], roles[named] >= Role.PART
    found = pool.find("names", keys)
    # Shares are worked out by name and role, since thousands of rows may have both in common.
    kinds = found.keys * len(_SHARES) + found.values
    kinds[found.rows == seeds[seed][found.keys]] |= Role.AUTHOR
    counts = np.bincount(kinds, minlength=len(keys) * len(_SHARES)).reshape(-1, len(_SHARES))
    # Frank Lloyd leads to Frank and to Frank Lloyd, but not to Frank Sinatra.
    counts[partial, Role.PART :] = counts[:, Role.AUTHOR :] = 0
    rivals = np.where(counts, counts * counts.sum(1, keepdims=True) ** _FALLS, np.inf)
    shares = (_SHARES * np.where(partial, _FROM_PART, 1)[:, None] / rivals).ravel()
    felt = (shares >= _FAINTEST)[kinds].nonzero()[0]
    rows, origin = found.rows[felt], seed[found.keys[felt]]
    passed = scores[origin] + np.log(shares[kinds[felt]], dtype=np.float32)
    order = np.lexsort((-origin, passed))
    return Hops(rows[order], passed[order], seeds[origin[order]])
