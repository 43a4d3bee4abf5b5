"""Puts scored rows in their final order: repeats merged, successors first, replies kept few."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from langgraph_memory.search.entry import Query, Scores
from langgraph_memory.search.index import Mask
from langgraph_memory.search.pool import Pool
from langgraph_memory.search.signals import best

_PLACES_PER_REPLY = 5
_ASKS_FOR_A_REPLY = re.compile(
    r"\b(?:(?:did|have|had) you|you(?:['’]ve|['’]d| had| have)? (?:\w+ly |\w+er )?"
    r"(?:said|told|gave|wrote|sent|made|came up|\w{3,}ed)"
    r"|your (?:\w+ )?(?:answer|reply|suggestion|recommendation|advice|idea|list|draft|plan)s?"
    r"|the assistant)\b",
    re.IGNORECASE,
)


class Placed(NamedTuple):
    """One hit."""

    row: int
    score: float
    repeats: list[int]
    """The other rows that say the same."""


def arrange(
    pool: Pool, query: Query, scores: Scores, wanted: Mask, allowed: Mask, merge: bool
) -> list[Placed]:
    """Return up to `query.limit` hits, whose scores never rise.

    Args:
        pool: The rows.
        query: The search.
        scores: A score for each row.
        wanted: The rows that passed the cut-off.
        allowed: The rows that passed the filters, and so may come as a successor or a repeat.
        merge: Whether to make one hit of the rows that say the same.
    """

    def in_order(among: Mask) -> Iterator[Placed]:
        seen: set[int] = set()
        for row in _best_first(pool, scores, among, query.limit):
            for each in _lineage(pool, row, allowed):
                if (same := pool["same"].item(each) if merge else each) not in seen:
                    seen.add(same)
                    yield Placed(each, scores.item(row), [])

    if not pool.has_replies or query.filters.kinds == ("reply",):
        order = in_order(wanted)
    else:
        memories, replies = in_order(wanted & ~pool["reply"]), in_order(wanted & pool["reply"])
        order = _with_replies(memories, replies, query)
    placed = list(islice(order, min(query.limit, pool.size)))
    return _with_repeats(pool, placed, allowed) if merge and placed else placed


def _best_first(pool: Pool, scores: Scores, among: Mask, limit: int) -> Iterator[int]:
    done, reach = 0, limit + 6
    while True:
        rows = best(scores, pool["position"], reach, among).tolist()
        yield from rows[done:]
        if len(rows) < reach:
            return
        done, reach = reach, reach * 8


def _lineage(pool: Pool, row: int, allowed: Mask) -> list[int]:
    """Return a row after those that outdate it, the latest first."""
    rows = [row]
    while (later := pool.successor(rows[-1])) is not None and later not in rows:
        rows.append(later)
    return [each for each in reversed(rows) if allowed[each]]


def _with_replies(
    memories: Iterator[Placed], replies: Iterator[Placed], query: Query
) -> Iterator[Placed]:
    """Give a reply one place in five at most, and only if it beats the memory that it displaces.

    It gets the last of the five places, or any of them if the query asks what the assistant said.
    """
    asked = bool(_ASKS_FOR_A_REPLY.search(query.text))
    replies = islice(replies, -(-min(query.limit, 2**31) // _PLACES_PER_REPLY))
    memory, reply = next(memories, None), next(replies, None)
    place, next_free, ceiling = 0, 0 if asked else _PLACES_PER_REPLY - 1, np.inf
    while memory or reply:
        if reply and (not memory or (place >= next_free and reply.score > memory.score)):
            chosen, reply = reply, next(replies, None)
            next_free += _PLACES_PER_REPLY
        elif memory:
            chosen, memory = memory, next(memories, None)
        place, ceiling = place + 1, min(ceiling, chosen.score)
        yield chosen._replace(score=ceiling)


def _with_repeats(pool: Pool, placed: list[Placed], allowed: Mask) -> list[Placed]:
    same = pool["same"]
    keys = same[[each.row for each in placed]]
    ordered = np.sort(keys)
    rows = ((ordered.take(ordered.searchsorted(same), mode="clip") == same) & allowed).nonzero()[0]
    if len(rows) == len(placed):
        return placed
    groups: dict[int, list[int]] = {}
    for row, key in zip(rows.tolist(), same[rows].tolist(), strict=True):
        groups.setdefault(key, []).append(row)
    merged = []
    for (row, score, _), key in zip(placed, keys.tolist(), strict=True):
        # The hit is the asker's own copy if there is one, which is the one that it can delete.
        first = min(groups[key], key=lambda r: (r >= pool.own, pool["successor"][r] > 0, r != row))
        merged.append(Placed(first, score, [r for r in groups[key] if r != first]))
    return merged
