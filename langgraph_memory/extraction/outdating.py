"""Finds the memories that a new one may outdate, and checks a model's claim that it does."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
from sqlalchemy import select

from langgraph_memory.errors import ModelError
from langgraph_memory.extraction import classifying, corrections, kinds, sources, stated
from langgraph_memory.extraction.by_patterns import USER
from langgraph_memory.extraction.dates import TIME_WORDS
from langgraph_memory.extraction.features import Floats
from langgraph_memory.extraction.sources import Source
from langgraph_memory.extraction.texts import NOT, stems
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.tables import store
from langgraph_memory.memories.tables import memories
from langgraph_memory.search.embedding import MODEL, Embedder
from langgraph_memory.types import Entity

_NEWEST = 20
_ALIKE = 4
_MOST_OUTDATED = 5
"""A memory that is said to outdate more than this many is not believed at all."""
# A claim is plausible at this cosine and this chance of a correction, or with no vectors at a
# higher chance.
_RELATED, _PLAUSIBLE, _PLAUSIBLE_BY_WORDS = 0.25, 0.15, 0.6
_HEALTH = re.compile(
    r"allerg|alerg|anaphyl|epi-?pen|intoler|c[oe]*liac|cel[ií]ac|z[öo]liak|diab[eè]t|as(th)?ma\b|"
    r"epilep|pregnan|disease|disorder|syndrome|diagnos|cancer|medic|prescri|insulin|warfarin|"
    r"\d ?(mg|mcg)\b|blood|\bheart\b|surgery|migraine|depress|anxiety|wheelchair|аллерг|过敏|病",
    re.IGNORECASE,
)
_COMMON = {
    NOT,
    *TIME_WORDS,
    *stems("new now just take ich habe bin mein meine mi el la de je 我 的"),
}
_SPEAKER = Entity(name=USER, type="Person")
_ONE_AT_A_TIME = {
    **dict.fromkeys(("lives_in", "is_based_in", "moved_to"), "home"),
    "works_at": "employer",
    **dict.fromkeys(("reports_to", "has_manager", "has_boss"), "manager"),
}
_NUMBER_OF_MINE = re.compile(
    r"(?i)(?:my|our) \D{1,40} (?:is|are)(?: now)? \W?(\d[\d.,]*\b)\D{0,20}"
)
_LONG_AGO = re.compile(r"(?i)\b(?:when|years? ago|as a (?:child|kid|student)|in (?:19|20)\d\d)\b")

Stored = Mapping[Source, bytes | None]
"""Statements, with the vectors that the ledger has for them."""


class Judge:
    """Compares a store's statements."""

    def __init__(self, db: Database) -> None:
        self._db = db

    @cached_property
    def _has_default_vectors(self) -> bool:
        """The classifier knows no others, and a store with others may not have the model."""
        return self._db.value(select(store.c.embedder)) in (None, MODEL.encode())

    def _vector(self, text: str, stored: bytes | None) -> Floats | None:
        if self._has_default_vectors:
            with suppress(ModelError):
                return classifying.vector_of(stored) if stored else Embedder().query(text)
        return None

    def shapes(self, statements: Stored) -> corrections.Shapes:
        return corrections.shapes(
            [
                (each.text, kinds.unpack(each.traits or b""), self._vector(each.text, stored))
                for each, stored in statements.items()
            ]
        )

    def believed(self, new: Source, claimed: Sequence[Source]) -> list[Source]:
        """Those of the memories that a model says `new` outdates for which that is plausible."""
        if not new.is_statement or len(claimed) > _MOST_OUTDATED:
            return []
        if not (allowed := [old for old in claimed if _may_outdate(old, new)]):
            return []
        shapes = self.shapes(dict.fromkeys([new, *allowed]))
        earlier = np.arange(1, len(allowed) + 1)
        alike = corrections.likeness(shapes.at(slice(1)), shapes.at(earlier))[0]
        chances = corrections.judge(shapes, earlier, np.zeros_like(earlier), alike)[:, 0]
        plausible = chances >= _PLAUSIBLE_BY_WORDS
        if shapes.vectors[0].any():
            cosines = shapes.vectors[1:] @ shapes.vectors[0]
            plausible = (chances >= _PLAUSIBLE) & (cosines >= _RELATED)
        return [
            old
            for old, is_plausible in zip(allowed, plausible, strict=True)
            if is_plausible or _share_a_subject(old, new)
        ]


class Earlier:
    """The statements that one model may be sent beside a batch of new memories."""

    def __init__(self, db: Database, session: str, model: str, batch: Sequence[Source]) -> None:
        self.judge = Judge(db)
        not_later = memories.c.position <= max((each.position for each in batch), default=0)
        self._stored = sources.statements(db, session, memories.c.model == model, not_later)

    @cached_property
    def _shapes(self) -> corrections.Shapes:
        return self.judge.shapes(self._stored)

    def candidates(self, new: Sequence[Source], besides: Collection[int]) -> list[Source]:
        """The most alike to each new memory, and then the newest, of the same authors."""
        new, pool = [each for each in new if each.is_statement], list(self._stored)
        authors = {each.author for each in new}
        places = [
            place
            for place, old in enumerate(pool)
            if old.author in authors and old.position not in besides
        ]
        if len(places) > _NEWEST:
            shapes = self.judge.shapes({each: self._stored.get(each) for each in new})
            likeness = corrections.likeness(shapes, self._shapes.at(np.array(places)))
            alike = np.argsort(-likeness.sum(2))[:, :_ALIKE]
            places = [*(places[at] for at in alike.T.flat), *places[:_NEWEST]]
        return [pool[place] for place in dict.fromkeys(places)]


def plainly_outdated(statements: Iterable[Source]) -> Iterator[tuple[Source, Source]]:
    """With no model to ask, pair only statements that give one thing two values."""
    latest: dict[tuple[str | None, ...], Source] = {}
    for new in sorted(statements, key=lambda each: (each.at, each.position)):
        for thing in _single_values(new):
            key = (thing, new.author, new.labels, new.metadata)
            old, latest[key] = latest.get(key), new
            if old and _changes(old, new) and _may_outdate(old, new):
                yield old, new


def _may_outdate(old: Source, new: Source) -> bool:
    if not old.is_statement or old.author != new.author:
        return False
    if old.kind == "instruction" and new.origin == "tool":  # Only the user revokes a wish.
        return False
    if _HEALTH.search(old.text):
        # Losing one is dangerous, so its successor must name all that it names, numbers apart.
        return all(word[0].isdigit() for word in _words(old) - _words(new))
    subjects = {each.subject.name for each in stated.relations(old.text, _SPEAKER)} - {USER}
    if any(_words(new).isdisjoint(stems(name)) for name in subjects):
        return False  # My move says nothing of where my brother lives.
    # "I am Noor and I live in Porto" is still needed after a move.
    return len(_relations(old)) < 2 or _relations(old).keys() <= _relations(new).keys()


def _changes(old: Source, new: Source) -> bool:
    before, after = _single_values(old), _single_values(new)
    return any(before[thing] != after[thing] for thing in before.keys() & after.keys())


def _single_values(memory: Source) -> dict[str, str]:
    """What the speaker has one of at a time: a home, an employer, "my rent is 900"."""
    if _LONG_AGO.search(memory.text):
        return {}
    if match := _NUMBER_OF_MINE.fullmatch(memory.text):
        return {" ".join(stems(re.sub(r"\d|\bnow\b", "", memory.text))): match[1]}
    return {
        thing: name
        for thing, name in _relations(memory).items()
        if thing in _ONE_AT_A_TIME.values() and not name.islower()  # Not "I work at night".
    }


def _share_a_subject(old: Source, new: Source) -> bool:
    words = {word for word in _words(old) if not word[0].isdigit()}
    return _changes(old, new) or 2 * len(words & _words(new)) >= len(words) > 0


def _words(memory: Source) -> set[str]:
    return set(stems(memory.text)) - _COMMON


def _relations(memory: Source) -> dict[str, str]:
    """The relations that the speaker states of themselves, each with its object."""
    return {
        _ONE_AT_A_TIME.get(predicate, predicate): target.name
        for subject, predicate, target in stated.relations(memory.text, _SPEAKER)
        if subject == _SPEAKER
    }
