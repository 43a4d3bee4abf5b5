"""Chooses the terms that a query is matched by, and how much each is stressed."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from langgraph_memory.search.entry import Query, Scores
from langgraph_memory.search.index import Mask
from langgraph_memory.search.pool import Pool
from langgraph_memory.search.words import Ints, Trait, Words, analyse

USER = int(analyse(["user"]).keys[0])
GENERIC = frozenset(
    analyse(
        [
            "know known remember recall tell say list show give find search summarize summary "
            "everything anything all far user memory fact information info detail thing stored "
            "saved personal profile preference background context please recent latest previous "
            "earlier conversation talk discuss mention now current newest"
        ]
    ).keys.tolist()
)
"""Words that ask for memories without saying which."""
_GENERIC_STRESS = 0.3
_MEANS_ME = re.compile(r"(?:^|\bthe |\b(?=user['’]s))user(?P<owns>['’]s)?\b", re.IGNORECASE)
"""How an agent writes "I" and "my". The word then says nothing of the topic."""
# Matching takes a cell for each term and row, so a large session gets fewer terms.
_FEWEST_TERMS, _MOST_TERMS, _MOST_CELLS = 32, 160, 1_000_000
_SHORT_QUERY = 6
"""A query of at most this many words may not show its language."""
_EARLIER_CHARACTERS = 1000


class Terms(NamedTuple):
    """The words of a query, and its pairs of words whose order matters."""

    keys: Ints
    stress: Scores
    """About 1 for a term that the question has once."""
    optional: Mask
    """Which terms count only if some row holds them: pairs, and stems of another language."""
    asked: Mask
    """Which terms are the question's own, as it was written."""


def in_first_person(text: str) -> str:
    """Reword "the user's job" as "my job", or the embedder would favour any text with "user"."""
    return _MEANS_ME.sub(lambda found: "my" if found["owns"] else "I", text)


def _counts(content: Words, optional: set[int]) -> Counter[int]:
    """Count a text's terms, and add those that are pairs to `optional`."""
    own = content.pairs()[0].tolist()
    optional.update(own)
    return Counter(content.keys.tolist() + own)


def terms_of(pool: Pool, query: Query, words: Words) -> Terms:
    """Return the terms of a question, whose `words` are given, and of what was said before it."""
    optional: set[int] = set()
    asked = _counts(words.content(), optional)
    if len(asked) > 1 and USER in asked and _MEANS_ME.search(query.text):
        del asked[USER]
    stress = {term: 3 * count / (count + 2) for term, count in asked.items()}
    if len(words.keys) <= _SHORT_QUERY:
        for language in pool.languages - words.languages:
            other = analyse([query.text], language)
            for term in other.keys[(other.traits | words.traits) & Trait.STOP == 0].tolist():
                if term not in stress:
                    stress[term] = 1
                    optional.add(term)
    for said, weight in query.earlier:
        counts = _counts(analyse([said[:_EARLIER_CHARACTERS]]).content(), optional)
        # However long an earlier text is, it counts for no more than its weight.
        each = weight * min(1, max(len(asked), 1) / max(len(counts), 1))
        for term in counts:
            stress.setdefault(term, each)
    terms = Terms(
        np.array(list(stress), np.int64),
        np.array([s * (_GENERIC_STRESS if t in GENERIC else 1) for t, s in stress.items()], "f4"),
        np.array([term in optional for term in stress], np.bool_),
        np.arange(len(stress)) < len(asked),
    )
    most = max(_FEWEST_TERMS, min(_MOST_TERMS, _MOST_CELLS // pool.size))
    if len(stress) <= most:
        return terms
    holders = np.bincount(pool.find("words", terms.keys).keys, minlength=len(stress))
    rarest = np.lexsort((holders, ~terms.asked, holders == 0))[:most]
    rarest = rarest[: np.count_nonzero(holders) or most]
    return Terms._make(column[rarest] for column in terms)
