"""Cuts a memory into the passages that become cognee's chunks, each with its own facts."""

from bisect import bisect
from dataclasses import dataclass, field
from datetime import UTC
from itertools import accumulate
from typing import Any

from langgraph_memory.extraction.by_model import split
from langgraph_memory.types import Entity, Extraction, Fact, Record

LENGTH = 1000


@dataclass
class Passage:
    """A memory, or one part of a long one."""

    text: str
    part: int
    origin: dict[str, str]
    """The memory's id, time and author."""
    entities: dict[str, Entity] = field(default_factory=dict)
    """By `key`."""
    facts: list[Fact] = field(default_factory=list)


def key(name: str) -> str:
    """Fold a name as cognee does for an entity's id. It would split two that fold alike."""
    return name.lower().replace(" ", "_").replace("'", "")


def _printable(value: Any) -> Any:
    """Postgres refuses NUL in a name."""
    if isinstance(value, dict):
        return {name: _printable(item) for name, item in value.items()}
    return value.replace("\0", " ") if isinstance(value, str) else [*map(_printable, value)]


def passages(record: Record, extraction: Extraction) -> list[Passage]:
    """Split a memory, and give each entity and fact to the first part that names it."""
    extraction = Extraction.model_validate(_printable(extraction.model_dump()))
    at = record.at.astimezone(UTC).isoformat()
    origin = {"memory_id": record.id, "at": at, "author": _printable(record.author or "")}
    parts = [Passage(text, index, origin) for index, text in enumerate(split(record.text, LENGTH))]
    starts = list(accumulate((len(part.text) for part in parts[:-1]), initial=0))
    entities = {key(entity.name): entity for entity in reversed(extraction.entities)}

    def place(*names: str) -> Passage:
        part = parts[bisect(starts, max(record.text.find(names[-1]), 0)) - 1]
        for name in names:
            entity = entities.get(key(name)) or Entity(name=name, type="thing")
            part.entities.setdefault(key(name), entity)
        return part

    for entity in extraction.entities:
        place(entity.name)
    for fact in extraction.facts:
        place(fact.subject, fact.object).facts.append(fact)
    return [part for part in parts if part.text.strip() or part.entities]
