"""The named signals that rank a shortlist of memories."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from langgraph_memory.search.entry import Vectors
from langgraph_memory.search.index import Mask
from langgraph_memory.search.matching import Match, Scores
from langgraph_memory.search.words import Ints

SHORTLIST = 96
OWN_SIGNALS = (
    *("words", "coverage", "meaning", "contrast", "subject", "author"),
    *("date", "told_later", "says_when", "says_name"),
)
"""What ranks any memory. More of each is better."""
TURN_SIGNALS = (
    *("window", "words_before", "words_after", "meaning_before", "meaning_after", "reply"),
    *("thread", "feedback", "length", "first_person", "timed", "asks", "opens"),
)
"""What also ranks a turn of a conversation."""
SIGNALS = OWN_SIGNALS + TURN_SIGNALS

_ASKS_WHEN = re.compile(
    r"\b(?:when (?:did|do|does|is|are|was|were|will|has)|how long"
    r"|(?:what|which) (?:year|month|day|date|time))\b"
)
_ASKS_NAME = re.compile(r"\b(?:where|which|who|names?)\b")
_WINDOW = np.array([0.6, 0.8, 0.9, 1, 0.7, 0.6], np.float32)[:, None]
"""How much a word counts for a turn, from three turns before it to two after."""
_WEEK = 7 * 86_400
_LEADERS = 24


def best(scores: Scores, positions: Ints, count: int, among: Mask | None = None) -> Ints:
    """Return the places of the highest scores in order, the newer first among equals."""
    places = np.arange(len(scores)) if among is None else among.nonzero()[0]
    if len(places) > count:
        theirs = scores[places]
        places = places[theirs >= np.partition(theirs, -count)[-count]]
    return places[np.lexsort((-positions[places], -scores[places]))[:count]]


def rough(match: Match) -> Scores:
    """Score every row cheaply, to choose the shortlist."""
    pool = match.pool
    own = around = match.meaning + 2 * match.words + 4 * match.coverage
    scores: Scores = own + 4 * (match.author + match.subject)
    if pool.has_turns:
        earlier = own[pool.before]
        further = 0.8 * np.maximum(earlier[pool.before], own[pool.after])
        around = np.maximum(np.maximum(earlier, further), own)
        substance = np.log((np.minimum(pool["length"], 30) + 1) / 20)
        scores += 2 * substance * (pool.before != pool.after)
    scores += 0.6 * around
    if match.period:
        scores += np.float32(5) * match.in_period(pool["at"], grace=_WEEK)
    return scores


def _contrasts(match: Match, rows: Ints, vector: Vectors) -> Scores:
    """Return rows' cosines with the query and with the five best, about the rows' own centre.

    What all of a shortlist shares, such as its topic or a speaker's name, cannot order it.
    """
    vectors, embedded = match.pool.vectors(rows, len(vector)), match.embedded[rows]
    count = np.count_nonzero(embedded)
    centre = embedded.astype(np.float32) @ vectors
    centre /= count + match.belief + 1e-3
    vectors -= centre
    scale = 1 / np.sqrt(np.vecdot(vectors, vectors) + 1e-9)
    targets = np.array([vector - centre, scale[:5] @ vectors[:5]])
    targets /= np.sqrt(np.vecdot(targets, targets)[:, None] + 1e-9)
    cosines: Scores = np.vecdot(vectors, targets[:, None]) * scale
    return cosines if count == len(rows) else np.where(embedded, cosines, match.meaning[rows] / 10)


def _own_signals(match: Match, rows: Ints) -> dict[str, NDArray[Any]]:
    pool, meaning = match.pool, match.meaning[rows]
    found: dict[str, NDArray[Any]] = {
        "words": match.words[rows],
        "coverage": match.coverage[rows],
        "meaning": meaning,
        "subject": match.subject[rows],
        "author": match.author[rows],
    }
    if match.cosines is None or match.query.vector is None:
        found["contrast"] = found["feedback"] = meaning / 10
    else:
        found["contrast"], found["feedback"] = _contrasts(match, rows, match.query.vector)
    if match.period:
        times, timed = pool["at"][rows], pool["time"][rows] > 0
        gaps = times - match.period[1]
        found["date"] = match.in_period(times)
        found["told_later"] = timed * (gaps >= 0) * np.exp(-np.abs(gaps) / _WEEK)
    if _ASKS_WHEN.search(match.text):
        found["says_when"] = pool["time"][rows] > 0
    if _ASKS_NAME.search(match.text):
        found["says_name"] = pool["names"][rows] > 0
    return found


def _turn_signals(match: Match, rows: Ints) -> dict[str, NDArray[Any]]:
    pool, before, after = match.pool, match.pool.before, match.pool.after
    back, on = before[rows], after[rows]
    further = before[back]
    window = np.array([before[further], further, back, rows, on, after[on]])
    words, meaning = match.words[window[2:5]], match.meaning[window[2:5]]
    nearby = (match.held.take(window, axis=1) * _WINDOW).max(1)
    leaders = meaning[1, :_LEADERS] + 3 * words[1, :_LEADERS]
    threads = pool["thread"][rows]
    return {
        "window": np.einsum("t,tr->r", match.shares, nearby),
        "words_before": words[0],
        "words_after": words[2],
        "meaning_before": meaning[0],
        "meaning_after": meaning[2],
        "reply": words[0] * pool["asks"][back],
        "thread": ((threads[:_LEADERS, None] == threads) * leaders[:, None]).max(0),
        "length": np.log1p(np.minimum(pool["length"][rows], 60)),
        "first_person": np.log1p(np.minimum(pool["self"][rows], 5)),
        "timed": pool["time"][rows] > 0,
        "asks": pool["asks"][rows],
        "opens": further == back,
    }


def signals(match: Match, rows: Ints) -> tuple[Scores, Mask]:
    """Return `SIGNALS` by rows, which come in their rough order, and which rows are turns."""
    pool = match.pool
    found, turns = _own_signals(match, rows), np.zeros(len(rows), np.bool_)
    if pool.has_turns:
        found |= _turn_signals(match, rows)
        turns = pool.before[rows] != pool.after[rows]
    absent = np.zeros(len(rows), np.float32)
    return np.array([found.get(name, absent) for name in SIGNALS], np.float32).T, turns
