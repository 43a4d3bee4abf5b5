"""Cuts a memory into the passages that become cognee's chunks, each with its own facts."""

from bisect import bisect
from dataclasses import dataclass, field
from itertools import accumulate

from langgraph_memory.extraction.texts import split
from langgraph_memory.types import Entity, Extraction, Fact, Record

LENGTH = 1000
MOST_FACTS = 100
"""cognee follows a passage's facts recursively, so a longer chain would overflow the stack."""


@dataclass
class Passage:
    """A memory, or one part of a long one."""

    record: Record
    number: int
    start: int
    end: int
    entities: dict[str, Entity] = field(default_factory=dict)
    """By `fold` of the name."""
    facts: list[Fact] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.record.text[self.start : self.end]


def fold(name: str) -> str:
    """Fold a name as cognee does for an entity's id."""
    return name.lower().replace(" ", "_").replace("'", "")


def passages(record: Record, extraction: Extraction) -> list[Passage]:
    """Split a memory, and give each entity and fact to the first passage that names it."""
    ends = list(accumulate(map(len, split(record.text, LENGTH))))
    spans = zip([0, *ends], ends, strict=False)
    found = [Passage(record, number, start, end) for number, (start, end) in enumerate(spans)]
    entities = {fold(entity.name): entity for entity in reversed(extraction.entities)}

    def first_naming(name: str) -> Passage:
        return found[bisect(ends, max(record.text.find(name), 0))]

    def include(passage: Passage, name: str) -> None:
        entity = entities.get(fold(name)) or Entity(name=name, type="thing")
        passage.entities.setdefault(fold(name), entity)

    for entity in extraction.entities:
        include(first_naming(entity.name), entity.name)
    for fact in extraction.facts:
        passage = first_naming(fact.object)
        if len(passage.facts) < MOST_FACTS:
            include(passage, fact.subject)
            include(passage, fact.object)
            passage.facts.append(fact)
    return found
