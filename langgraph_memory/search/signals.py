"""The named signals that rank a shortlist of memories."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from langgraph_memory.search.dates import DAY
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
_WEEK = 7 * DAY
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
    own = match.meaning + 2 * match.words + 4 * match.coverage
    earlier = own.take(pool.before)
    later = 0.8 * np.maximum(earlier.take(pool.before), own.take(pool.after))
    scores: Scores = np.maximum(np.maximum(earlier, later), own)
    scores *= 0.6
    scores += own
    scores += 4 * (match.author + match.subject)
    scores += 2 * np.log((np.minimum(pool["length"], 30) + 1) / 20) * (pool.before != pool.after)
    if match.period:
        scores += np.float32(5) * match.period.holds(pool["at"], grace=_WEEK)
    return scores


def _contrasts(match: Match, rows: Ints, vector: Vectors) -> Scores:
    """Return rows' cosines with the query and with the five best, about the rows' own centre.

    What all of a shortlist shares, such as its topic or a speaker's name, cannot order it.
    """
    vectors, embedded = match.pool.vectors(rows, len(vector)), match.embedded[rows]
    centre = embedded.astype(np.float32) @ vectors
    centre /= np.count_nonzero(embedded) + match.belief + 1e-3
    vectors -= centre
    scale = (np.vecdot(vectors, vectors) + 1e-9) ** -0.5
    targets = np.array([vector - centre, scale[:5] @ vectors[:5]])
    targets *= (np.vecdot(targets, targets)[:, None] + 1e-9) ** -0.5
    cosines: Scores = np.vecdot(vectors, targets[:, None]) * scale
    return cosines


def signals(match: Match, rows: Ints) -> tuple[Scores, Mask]:
    """Return `SIGNALS` by rows, which come in their rough order, and which rows are turns."""
    pool, before, after = match.pool, match.pool.before, match.pool.after
    back, on = before[rows], after[rows]
    further = before[back]
    window = np.array([before[further], further, back, rows, on, after[on]])
    words, meaning = match.words[window[2:5]], match.meaning[window[2:5]]
    timed, threads = pool["time"][rows] > 0, pool["thread"][rows]
    nearby = (match.held.take(window, axis=1) * _WINDOW).max(1)
    leaders = meaning[1, :_LEADERS] + 3 * words[1, :_LEADERS]
    contrast = feedback = meaning[1] / 10
    if match.cosines is not None and match.query.vector is not None:
        measured = _contrasts(match, rows, match.query.vector)
        contrast, feedback = np.where(match.embedded[rows], measured, contrast)
    found: dict[str, NDArray[Any]] = {
        "words": words[1],
        "coverage": match.coverage[rows],
        "meaning": meaning[1],
        "contrast": contrast,
        "subject": match.subject[rows],
        "author": match.author[rows],
        "window": np.einsum("t,tr->r", match.shares, nearby),
        "words_before": words[0],
        "words_after": words[2],
        "meaning_before": meaning[0],
        "meaning_after": meaning[2],
        "reply": words[0] * pool["asks"][back],
        "thread": ((threads[:_LEADERS, None] == threads) * leaders[:, None]).max(0),
        "feedback": feedback,
        "length": np.log1p(np.minimum(pool["length"][rows], 60)),
        "first_person": np.log1p(np.minimum(pool["self"][rows], 5)),
        "timed": timed,
        "asks": pool["asks"][rows],
        "opens": further == back,
    }
    if match.period:
        gaps = match.period.since_end(pool["at"][rows])
        found["date"] = match.period.holds(pool["at"][rows])
        found["told_later"] = timed * (gaps >= 0) * np.exp(-np.abs(gaps) / _WEEK)
    if _ASKS_WHEN.search(match.text):
        found["says_when"] = timed
    if _ASKS_NAME.search(match.text):
        found["says_name"] = pool["names"][rows] > 0
    absent = np.zeros(len(rows), np.float32)
    return np.array([found.get(name, absent) for name in SIGNALS], np.float32).T, back != on
