"""Puts before the best memory those that say the same thing later, with a new value."""

import re

import numpy as np

from langgraph_memory.search.entry import Scores
from langgraph_memory.search.index import Mask
from langgraph_memory.search.matching import Match
from langgraph_memory.search.scoring import Scoring
from langgraph_memory.search.signals import best
from langgraph_memory.search.words import Ints

_ASKS_FOR_NOW = re.compile(
    r"\b(?:now|nowadays|these days|current(?:ly)?|latest|newest|most recent(?:ly)?|last time)\b"
)
_ASKS_FOR_THEN = re.compile(
    r"\b(?:original(?:ly)?|initial(?:ly)?|at first|first time|earliest|oldest|used? to"
    r"|previous(?:ly)?|former(?:ly)?|old (?!is|are|am)|before)\b"
)
_ASKS_FOR_A_VALUE = re.compile(r"\b(?:how (?:many|much|long|old|often)|what|when|which)\b")
_ASKS_ABOUT_AN_EVENT = re.compile(r"\b(?:did|was|were|between)\b")
_CANDIDATES, _MOST_RAISED = 8, 3
# How far a score may be below the best: for a close rival, for a long text, and for any update.
_CLOSE, _NEAR, _FAR = 1.2, 3.0, 4.5
_RELATED, _ALIKE = 0.3, 0.75
"""Cosines between two memories."""
_RARE = 3
_CHANGE = 0.6
_LONG = 14
"""A text with this many words may lack some of the question's and still be on its subject."""


def put_newer_first(scoring: Scoring) -> None:
    """Raise the updates of the best memory above it, unless the question is about the past."""
    match, pool = scoring.match, scoring.match.pool
    leaders = scoring.leaders(_CANDIDATES)
    if len(leaders) < 2 or match.period or _ASKS_FOR_THEN.search(match.text):
        return
    first, times, positions = leaders.item(0), pool["at"], pool["position"]
    later = (times > times[first]) | ((times == times[first]) & (positions > positions[first]))
    later &= scoring.wanted & pool.is_memory & (pool["author"] == pool["author"][first])
    later &= (pool["source"] == 0) & (match.subject >= match.subject[first])
    if not _ASKS_FOR_NOW.search(match.text):
        has_figures = (pool["figures"] != 0) & (pool["figures"][first] != 0)
        later &= has_figures | (pool["news"] > 0) | (pool["change"] > _CHANGE)
    if pool["source"][first] or not np.count_nonzero(later):
        return
    terms = ((match.held[:, first] == 1) & match.telling).nonzero()[0]
    has_all = (match.held[terms] == 1).all(0) & (len(terms) > 0)
    newest = best(times, positions, _CANDIDATES, later & has_all)
    if len(rows := np.array(list({*leaders[later[leaders]].tolist(), *newest.tolist()}))):
        rows = rows[_are_updates(scoring, first, rows, terms, has_all[rows])]
        for row in rows[best(times[rows], positions[rows], _MOST_RAISED)][::-1].tolist():
            scoring.put_before(row, first, "update")
            first = row


def _likeness(match: Match, first: int, rows: Ints) -> Scores:
    """Return the rows' cosines with the first. With no vector, they are taken to be related."""
    unknown = np.full(len(rows), _RELATED, np.float32)
    if match.cosines is None or match.query.vector is None or not match.embedded[first]:
        return unknown
    vectors = match.pool.vectors(np.append(rows, first), len(match.query.vector))
    return np.where(match.embedded[rows], np.vecdot(vectors[:-1], vectors[-1]), unknown)


def _are_updates(scoring: Scoring, first: int, rows: Ints, terms: Ints, has_all: Mask) -> Mask:
    """Tell which later rows update the first, which holds these terms of the query."""
    match, pool = scoring.match, scoring.match.pool
    gaps, likeness = scoring.gaps(first, rows), _likeness(match, first, rows)
    shares, held = match.shares[terms], match.held[terms[:, None], rows] == 1
    shared = shares @ held / (shares.sum() + 1e-9)
    is_long = pool["length"][rows] >= _LONG
    changes = (pool["change"][rows] > _CHANGE) | ((pool["news"][rows] > 0) & ~is_long)
    figures, old_figures = pool["figures"][rows], pool["figures"][first]
    new_figures = (figures != old_figures) & (figures != 0) & (old_figures != 0)
    # Nearly any two long texts differ in some figure, so that counts only if one is asked for.
    if not _ASKS_FOR_A_VALUE.search(match.text) or _ASKS_ABOUT_AN_EVENT.search(match.text):
        new_figures &= ~is_long | (likeness >= _ALIKE)
    has_new_value = changes | new_figures | bool(_ASKS_FOR_NOW.search(match.text))
    # "My brother's birthday is on 2 May" does not update the sister's, however alike they are.
    is_reworded = is_long & (shared > 0.3) & (gaps < _NEAR)
    is_reworded |= changes & ((gaps < _CLOSE) | (shared == 0))
    is_on_subject = has_all | (is_reworded & ~pool["dialogue"][rows])
    keeps_codes = held[~match.ordinary[terms] & (match.holders[terms] <= _RARE)].all(0)
    is_near = ((gaps < _FAR) & (likeness >= _RELATED)) | (has_all & (likeness >= _ALIKE))
    return has_new_value & is_on_subject & keeps_codes & is_near  # type: ignore[no-any-return]
