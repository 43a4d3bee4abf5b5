"""The named signals that score a shortlist of memories."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from langgraph_memory.search.entry import Scores
from langgraph_memory.search.index import Mask
from langgraph_memory.search.matching import Match
from langgraph_memory.search.words import Ints

SHORTLIST, _REPLIES_SHORTLISTED = 128, 16
OWN_SIGNALS = (
    *("words", "meaning", "contrast", "feedback", "subject", "author"),
    *("date", "told_later", "says_when", "lasting", "instruction", "follows"),
)
"""What scores any memory. More of each is better."""
DIALOGUE_SIGNALS = (
    *("window", "answers", "introduces", "thread"),
    *("length", "first_person", "timed", "opens", "is_questioned"),
)
"""What also orders the turns of a thread in which several people speak."""
SIGNALS = OWN_SIGNALS + DIALOGUE_SIGNALS

_ASKS_WHEN = re.compile(
    r"\b(?:when (?:did|do|does|is|are|was|were|will|has)|how long"
    r"|(?:what|which) (?:year|month|day|date|time))\b"
)
_WINDOW = np.array([0.6, 0.8, 0.9, 1, 0.7, 0.6], np.float32)[:, None]
"""How much a word counts for a turn, from three turns before it to two after."""
_NEAR_DAYS, _TOLD_DAYS = 4, 7
_LEADERS, _FEEDBACK_ROWS = 24, 5

type Signals = dict[str, NDArray[Any]]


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
    scores: Scores = 1.6 * own + 4 * (match.author + match.subject)
    scores += 2 * (pool["lasting"] + pool["instruction"])
    if pool.has_dialogue:
        earlier = own[pool.before]
        further = 0.8 * np.maximum(earlier[pool.before], own[pool.after])
        around = np.maximum(np.maximum(earlier, further) - own, 0)
        substance = np.log((np.minimum(pool["length"], 30) + 1) / 20)
        scores += (0.6 * around + 2 * substance) * pool["dialogue"]
    if match.period:
        scores += np.float32(6) * (match.days_from_period(pool["at"]) < _TOLD_DAYS)
    return scores


def shortlist(match: Match, scores: Scores, wanted: Mask) -> Ints:
    """Return the rows that are worth scoring in full: the best memories in order, then replies."""
    pool, positions = match.pool, match.pool["position"]
    if not pool.has_replies:
        return best(scores, positions, SHORTLIST, wanted)
    memories = best(scores, positions, SHORTLIST, wanted & pool.is_memory)
    replies = best(scores, positions, _REPLIES_SHORTLISTED, wanted & pool["reply"])
    return np.concatenate((memories, replies))


def _contrasts(match: Match, rows: Ints) -> Scores:
    """Return rows' cosines with the query and with the best few, about the rows' own centre.

    What all of a shortlist shares, such as its topic or a speaker's name, cannot order it.
    """
    by_words = np.array([match.meaning[rows] / 7] * 2)
    if match.cosines is None or (vector := match.query.vector) is None:
        return by_words
    vectors, embedded = match.pool.vectors(rows, len(vector)), match.embedded[rows]
    centre = np.einsum("r,rd->d", embedded.astype(np.float32), vectors)
    centre /= np.count_nonzero(embedded) + match.belief + 1e-3
    vectors -= centre
    scale = embedded / np.sqrt(np.vecdot(vectors, vectors) + 1e-9)
    targets = np.array([vector - centre, scale[:_FEEDBACK_ROWS] @ vectors[:_FEEDBACK_ROWS]])
    targets /= np.sqrt(np.vecdot(targets, targets)[:, None] + 1e-9)
    cosines: Scores = np.vecdot(vectors, targets[:, None]) * scale
    trusted: Scores = by_words + (cosines - by_words) * (embedded * np.float32(match.trust))
    return trusted


def _own_signals(match: Match, rows: Ints) -> Signals:
    pool, words, meaning = match.pool, match.words[rows], match.meaning[rows]
    found: Signals = {
        "words": words,
        "meaning": meaning,
        "subject": match.subject[rows],
        "author": match.author[rows],
        "lasting": pool["lasting"][rows],
        # An instruction seldom has the words of the requests that it is for.
        "instruction": pool["instruction"][rows] * np.minimum(np.maximum(meaning + 0.5, 0), 1.5),
    }
    found["contrast"], feedback = _contrasts(match, rows)
    # In a short list, the best few are most of it, and being like them says little.
    found["feedback"] = feedback * len(rows) / (len(rows) + _LEADERS)
    if pool.has_turns:
        before = pool.before[rows]
        lead = match.meaning[before] - meaning + 3 * (match.words[before] - words)
        found["follows"] = np.maximum(lead, 0) * pool.is_memory[rows]
    if match.period:
        times = pool["at"][rows]
        days, is_later = match.days_from_period(times), times >= match.period[1]
        found["date"] = np.exp(-days / _NEAR_DAYS)
        found["told_later"] = np.exp(-days / _TOLD_DAYS) * is_later * (pool["time"][rows] > 0)
    if _ASKS_WHEN.search(match.text):
        found["says_when"] = pool["time"][rows] > 0
    return found


def _dialogue_signals(match: Match, rows: Ints, own: Signals) -> Signals:
    pool, before, after = match.pool, match.pool.before, match.pool.after
    back, on = before[rows], after[rows]
    further = before[back]
    held = match.held.take([before[further], further, back, rows, on, after[on]], axis=1)
    itself, said_before = held[:, 3], held[:, :3].max(1) * (back != rows)
    was_asked = pool["asks"][back] * (pool["author"][back] != pool["author"][rows])
    leaders = (own["meaning"] + 3 * own["words"])[:_LEADERS]
    threads = pool["thread"][rows]
    found: Signals = {
        "window": match.shares @ ((held * _WINDOW).max(1) - itself),
        "answers": match.shares @ np.maximum(held[:, 2] - itself, 0) * was_asked,
        "introduces": match.shares @ np.maximum(itself - said_before, 0),
        "thread": ((threads[:_LEADERS, None] == threads) * leaders[:, None]).max(0),
        "length": np.log1p(np.minimum(pool["length"][rows], 60)),
        "first_person": np.log1p(np.minimum(pool["self"][rows], 5)),
        "timed": pool["time"][rows] > 0,
        "opens": further == back,
        "is_questioned": pool["asks"][on] * (on != rows),
    }
    return {name: values * pool["dialogue"][rows] for name, values in found.items()}


def signals(match: Match, rows: Ints) -> Scores:
    """Return `SIGNALS` for each row of a shortlist."""
    found = _own_signals(match, rows)
    if match.pool.has_dialogue:
        found |= _dialogue_signals(match, rows, found)
    absent = np.zeros(len(rows), np.float32)
    return np.array([found.get(name, absent) for name in SIGNALS], np.float32).T
