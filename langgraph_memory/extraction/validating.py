"""Turns a model's answer about one memory into a checked reading, however malformed it is."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langgraph_memory.extraction import outdating, prompts
from langgraph_memory.extraction.by_patterns import USER
from langgraph_memory.extraction.grounding import Grounds
from langgraph_memory.extraction.sources import SHORT, Source
from langgraph_memory.types import Entity, Extraction, Fact

Item = dict[str, Any]
"""What a model wrote about one memory."""

_MOST_ROWS = 200


@dataclass(frozen=True)
class Reading:
    """The guesses about one memory that passed the checks."""

    extraction: Extraction
    note: str | None = None
    cites: tuple[Source, ...] = ()
    """The turns that the note and the facts draw on."""
    outdates: tuple[Source, ...] = ()


def text_of(value: Any) -> str:
    """A value as one line of text that any store can hold."""
    text = str(value) if isinstance(value, str | int | float) else ""
    return " ".join(text.encode(errors="replace").decode().replace("\0", "").split())


def wants_note(memory: Source) -> bool:
    """Only a turn depends on its conversation. An instruction must not borrow a reply's words."""
    return memory.origin == "turn" and memory.kind != "instruction" and len(memory.text) <= SHORT


def check(
    items: Sequence[Item],
    memory: Source,
    text: str,
    turns: Sequence[Source],
    labelled: Mapping[str, Source],
    types: Sequence[str],
    judge: outdating.Judge,
) -> Reading:
    """Keep what is grounded in `text`, which is all or part of the memory, and in the turns."""
    around = {turn.position: prompts.turn_text(turn) for turn in turns}
    grounds = Grounds(text, memory.author, memory.at.date(), around)
    note = None
    if wants_note(memory) and text == memory.text:
        note = grounds.note(text_of(items[0].get("kept")))
    speaker = memory.author or USER

    def named(name: str) -> str:
        return speaker if name.casefold() in ("i", "me", USER, f"the {USER}") else name

    stated = (
        Fact(subject=named(s), predicate="_".join(p.lower().split())[:100], object=named(o))
        for s, p, o in _rows(items, "facts", "subject", "predicate", "object")
        if p and named(s) != named(o)
    )
    facts = [fact for fact in map(grounds.fact, stated) if fact]
    ends = [name for fact in facts for name in (fact.subject, fact.object)]
    known_types = {kind.casefold(): kind for kind in types}
    entities = [
        Entity(name=named(name), type=known_types.get(kind.casefold(), prompts.OTHER_TYPE))
        for name, kind in _rows(items, "entities", "name", "type")
        if named(name) in ends or (grounds.is_own(name) and grounds.entity(name))
    ]
    entities += [
        Entity(name=name, type="person" if name == speaker else prompts.OTHER_TYPE) for name in ends
    ]
    labels = dict.fromkeys(text_of(each) for item in items for each in _list(item, "replaces"))
    claimed = [labelled[label] for label in labels if labelled.get(label, memory) != memory]
    extraction = Extraction(entities=tuple(entities), facts=tuple(facts))
    return Reading(
        joined([extraction]) if memory.is_for_graph else Extraction(),
        note,
        tuple(turn for turn in turns if turn.position in grounds.used),
        tuple(judge.believed(memory, claimed)),
    )


def joined(parts: Sequence[Extraction]) -> Extraction:
    """Join the extractions of a memory's parts, with each entity and fact once."""
    entities: dict[str, Entity] = {}
    for entity in (each for part in parts for each in part.entities):
        entities.setdefault(entity.name.casefold(), entity)
    facts = dict.fromkeys(fact for part in parts for fact in part.facts)
    return Extraction(entities=tuple(entities.values()), facts=tuple(facts))


def encode(extraction: Extraction) -> str:
    """The value of `memories.facts`."""
    return extraction.model_dump_json(exclude_defaults=True)


def _list(item: Item, key: str) -> list[Any]:
    value = item.get(key)
    return value[:_MOST_ROWS] if isinstance(value, list) else []


def _rows(items: Sequence[Item], key: str, *fields: str) -> Iterator[list[str]]:
    for row in (row for item in items for row in _list(item, key) if isinstance(row, dict)):
        yield [text_of(row.get(field)) for field in fields]
