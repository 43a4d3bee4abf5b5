"""Follows the names in the best memories to other memories."""

from typing import NamedTuple

import numpy as np

from langgraph_memory.search.entry import Scores
from langgraph_memory.search.matching import Match
from langgraph_memory.search.names import Role
from langgraph_memory.search.words import Ints

SEEDS = 6
HOP_SIGNALS = (
    *("hop", "to_subject", "one_word", "to_part", "from_part", "common_name", "asked_name"),
    *("rest_of_query", "meaning_there"),
)
"""What decides the share of a seed's odds that passes along a name."""
# The most memories that may hold a name in one role for a hop to lead to them. By role: mentioned,
# subject, part of a mention, part of the subject.
_MOST_HOLDERS = np.array([30, 30, 4, 10, 0, 0, 0, 0])


class Hops(NamedTuple):
    """Links from seeds to other rows. Two rows may be linked by several names."""

    rows: Ints
    origins: Ints
    signals: Scores
    """`HOP_SIGNALS` for each link."""


def hops(match: Match, seeds: Ints) -> Hops | None:
    """Return the links from these rows to the others that share a name with one."""
    pool = match.pool
    if not np.count_nonzero(pool["names"][seeds]):
        return None
    keys, seed, roles = pool.names_of(seeds)
    named = roles != Role.AUTHOR
    keys, seed, roles = keys[named], seed[named], roles[named]
    name, rows, far = pool.find("names", keys)
    far = np.where(rows == seeds[seed][name], Role.AUTHOR, far)  # No link leads to the seed itself.
    width = len(_MOST_HOLDERS)
    holders = np.bincount(name * width + far, minlength=len(keys) * width).reshape(-1, width)
    followed = holders <= _MOST_HOLDERS
    # Frank Lloyd leads to Frank and to Frank Lloyd, but not to Frank Sinatra.
    followed[roles >= Role.PART, Role.PART :] = False
    kept = followed[name, far].nonzero()[0]
    if not len(kept):
        return None
    name, rows, far = name[kept], rows[kept], far[kept]
    seed, near = seed[name], roles[name]
    # The second step of a question is about the words that the first step lacks.
    lacking = match.shares * (1 - match.held[:, seeds].T)
    lacking /= lacking.sum(1, keepdims=True) + 0.1
    signals = (
        np.ones(len(rows)),
        far & Role.SUBJECT,
        pool.has_words(keys)[name] & (far == 0),
        far >= Role.PART,
        near >= Role.PART,
        np.log(holders[:, : Role.AUTHOR].sum(1)[name]),
        (keys[:, None] == match.phrases).any(1)[name],
        np.vecdot(lacking[seed], match.held[:, rows].T),
        match.meaning[rows],
    )
    return Hops(rows, seeds[seed], np.array(signals, np.float32).T)
