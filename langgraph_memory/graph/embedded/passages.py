"""Cuts a memory into the passages that become cognee's chunks, each with its own facts."""

import re
from dataclasses import dataclass, field
from datetime import UTC

from langgraph_memory.types import Entity, Extraction, Fact, Record

LENGTH = 1500


@dataclass
class Passage:
    """A memory, or one part of a long one."""

    text: str
    part: int
    origin: dict[str, str]
    """The memory's id, time and author."""
    entities: list[Entity] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)


def passages(record: Record, extraction: Extraction) -> list[Passage]:
    """Split a memory, and give each entity and fact to the first part that names it."""
    at = record.at.astimezone(UTC)
    origin = {"memory_id": record.id, "at": at.isoformat(), "author": record.author or ""}
    day = Entity(name=at.date().isoformat(), type="Timestamp")
    texts = re.findall(
        rf"(?s).{{1,{LENGTH}}}\Z|.{{{LENGTH // 2},{LENGTH - 1}}}\s|.{{{LENGTH}}}", record.text
    )
    parts = [Passage(text, index, origin, [day]) for index, text in enumerate(texts)]
    entities = {entity.name: entity for entity in extraction.entities}

    def home(name: str) -> Passage:
        return next((part for part in parts if name in part.text), parts[0])

    for entity in entities.values():
        home(entity.name).entities.append(entity)
    for fact in extraction.facts:
        part = home(fact.object)
        part.facts.append(fact)
        part.entities += [
            entities.get(name) or Entity(name=name, type="thing")
            for name in (fact.subject, fact.object)
        ]
    return parts
