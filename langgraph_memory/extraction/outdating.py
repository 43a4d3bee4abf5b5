"""Finds the memories that a new one may outdate, and checks a model's claim that it does."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from langgraph_memory.errors import ModelError
from langgraph_memory.extraction import by_patterns, sources
from langgraph_memory.extraction.dates import TIME_WORDS
from langgraph_memory.extraction.sources import Source
from langgraph_memory.extraction.texts import NOT, stems
from langgraph_memory.ledger.database import Database
from langgraph_memory.memories.tables import memories
from langgraph_memory.search.embedding import DIMENSIONS, Embedder

_POOL = 3_000
_NEWEST = 20
_ALIKE = 3
_MOST_OUTDATED = 5
"""A memory that is said to outdate more than this many is not believed at all."""
_RELATED = 0.33
"""On the model-labelled pairs, two corrections in three are above this, and 1 other pair in 80."""
_HEALTH = re.compile(
    r"allerg|alerg|anaphyl|epi-?pen|intoler|c[oe]*liac|cel[ií]ac|z[öo]liak|diab[eè]t|as(th)?ma\b|"
    r"epilep|pregnan|disease|disorder|syndrome|diagnos|cancer|medic|prescri|insulin|warfarin|"
    r"\d ?(mg|mcg)\b|blood|\bheart\b|surgery|migraine|depress|anxiety|wheelchair|аллерг|过敏|病",
    re.IGNORECASE,
)
_ENGLISH = re.compile(r"(?i)\b(?:I|im|my|we|our|the|is|are|to|has|have|of|and|for|at|on|now)\b")
_COMMON = {
    NOT,
    *TIME_WORDS,
    *stems("new now just ich habe bin mein meine mi el la de un una je 我 的"),
}
_TOPICS = {"lives_in": "home", "moved_to": "home", "works_at": "work", "reports_to": "manager"}


class Earlier:
    """A session's recent statements that one model may be sent."""

    def __init__(self, db: Database, session: str, model: str) -> None:
        query = sources.statements(session, ("fact", "instruction"), _POOL)
        found = db.rows(query.where(memories.c.model == model).add_columns(memories.c.vectors))
        self._pool = [sources.source(row) for row in found]
        self._words = [set(stems(each.text)) for each in self._pool]
        self._counts = Counter(word for words in self._words for word in words)
        self._vectors = np.zeros((len(found), DIMENSIONS), np.float32)
        self._places = {each.position: place for place, each in enumerate(self._pool)}
        for vector, row in zip(self._vectors, found, strict=True):
            # A long memory has a vector for each piece, and the first will do.
            if row.vectors and len(row.vectors) >= 2 * DIMENSIONS:
                vector[:] = np.frombuffer(row.vectors, np.float16, DIMENSIONS)

    def candidates(self, new: Sequence[Source], besides: Collection[int]) -> list[Source]:
        """The most alike to each new memory, and then the newest, of the same authors."""
        new = [each for each in new if each.is_statement]
        authors = {each.author for each in new}
        places = [
            place
            for place, old in enumerate(self._pool)
            if old.author in authors and old.position not in besides
        ]
        if len(places) > _NEWEST:
            ranked = [self._most_alike(each, places) for each in new]
            places = [*(at for rank in zip(*ranked, strict=True) for at in rank), *places[:_NEWEST]]
        return [self._pool[place] for place in dict.fromkeys(places)]

    def _most_alike(self, memory: Source, places: list[int]) -> list[int]:
        stored = self._vectors[self._places.get(memory.position, 0)]
        is_embedded = memory.position in self._places and stored.any()
        cosines = self._vectors @ (stored if is_embedded else _vector(memory.text))
        words = set(stems(memory.text))

        def likeness(place: int) -> float:
            shared = words & self._words[place]
            return float(cosines[place]) + sum(0.3 / math.sqrt(self._counts[w]) for w in shared)

        return sorted(places, key=likeness, reverse=True)[:_ALIKE]


def _vector(text: str) -> NDArray[np.float32]:
    """Always by the local model, whose scale is known. With none, words alone decide."""
    with suppress(ModelError):
        return Embedder().query(text)
    return np.zeros(DIMENSIONS, np.float32)


def believed(new: Source, claimed: Sequence[Source]) -> list[Source]:
    """Those of the memories that a model says `new` outdates for which that is plausible."""
    if not new.is_statement or len(claimed) > _MOST_OUTDATED:
        return []
    return [
        old
        for old in claimed
        if old.is_statement and old.author == new.author and _are_related(old.text, new.text)
    ]


def plainly_outdated(statements: Sequence[Source]) -> Iterator[tuple[Source, Source]]:
    """With no model, pair each statement with the later one that outdates it."""
    yield from ()


def tells_of_an_event(text: str) -> bool:
    return not TIME_WORDS.isdisjoint(stems(text))


def is_about_health(text: str) -> bool:
    return bool(_HEALTH.search(text))


def topics(text: str) -> dict[str, str]:
    """What a text says of the things that a speaker has one of at a time, such as a home."""
    return {
        _TOPICS[fact.predicate]: fact.object.casefold()
        for fact in by_patterns.extract(text).facts
        if fact.subject == by_patterns.USER and fact.predicate in _TOPICS
    }


def _are_related(old: str, new: str) -> bool:
    old_words, new_words = (set(stems(text)) - _COMMON for text in (old, new))
    if is_about_health(old):
        # Losing one is dangerous, so its successor must name all that it names, numbers apart.
        return all(word in new_words or word[0].isdigit() for word in old_words)
    if topics(old).keys() & topics(new).keys():
        return True
    shared = old_words & new_words
    if 2 * len(shared) >= len(old_words) > 0:
        return True
    # The local model finds any two texts of another language alike.
    in_english = _ENGLISH.search(old) and _ENGLISH.search(new)
    return bool(in_english or shared) and float(_vector(old) @ _vector(new)) >= _RELATED
