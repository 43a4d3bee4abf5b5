"""The answer that extraction asks of a model, and what is made of it, however it is malformed."""

from dataclasses import dataclass
from typing import Any

from langgraph_memory.types import Entity, Extraction, Fact, Record

_NAME_LENGTH = 200


def _object(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _array(items: Any) -> dict[str, Any]:
    return {"type": "array", "items": items}


_TEXT = {"type": "string"}
_ITEM = _object(
    source=_TEXT,
    kept={"anyOf": [_TEXT, {"type": "null"}]},
    entities=_array(_object(name=_TEXT, type=_TEXT, description=_TEXT)),
    facts=_array(_object(subject=_TEXT, predicate=_TEXT, object=_TEXT)),
    replaces=_array(_TEXT),
)
SCHEMA = {
    "title": "Readings",
    "description": "What each memory says.",
    **_object(memories=_array(_ITEM)),
}


@dataclass(frozen=True)
class Reading:
    """What a model made of one memory."""

    extraction: Extraction
    replaces: tuple[str, ...] = ()
    """The ids of older memories that this one wholly outdates."""
    distilled: str | None = None
    """The durable facts as standalone text, "" for small talk, or None to keep the memory as is."""


def list_at(item: dict[str, Any], key: str) -> list[Any]:
    """The list under a key. Anything else there counts as an empty one."""
    value = item.get(key)
    return value if isinstance(value, list) else []


def text_of(value: Any, limit: int | None = _NAME_LENGTH) -> str:
    """A value as text that any store can hold."""
    text = str(value) if isinstance(value, str | int | float) else ""
    return text.encode(errors="replace").decode().replace("\0", "").strip()[:limit]


def _rows(items: list[dict[str, Any]], key: str, *fields: str) -> list[list[str]]:
    rows = [row for item in items for row in list_at(item, key) if isinstance(row, dict)]
    return [[text_of(row.get(field)) for field in fields] for row in rows]


def reading_of(
    record: Record, text: str, items: list[dict[str, Any]], older: tuple[str, ...], distil: bool
) -> Reading:
    """What the answer's items say of one part of a memory. With none, it is read locally."""
    if not items:
        from langgraph_memory.extraction.by_patterns import extract

        return Reading(extract(text, record.author))
    said = [text_of(item["kept"], None) for item in items if isinstance(item.get("kept"), str)]
    kept = " ".join(filter(None, said)) if distil and said else None
    if kept == "":
        return Reading(Extraction(), distilled="")
    entities = [
        Entity(name=name, type=kind or "thing", description=about)
        for name, kind, about in _rows(items, "entities", "name", "type", "description")
        if name
    ]
    facts = [
        Fact(subject=s, predicate="_".join(p.lower().split()), object=o)
        for s, p, o in _rows(items, "facts", "subject", "predicate", "object")
        if s and p and o
    ]
    return Reading(Extraction(entities=tuple(entities), facts=tuple(facts)), older, kept)


def joined(record: Record, parts: list[Reading]) -> Reading:
    """Join the readings of a memory's parts, and make every end of a fact an entity."""
    facts = dict.fromkeys(
        f.model_copy(update={"memory_id": record.id})
        for part in parts
        for f in part.extraction.facts
    )
    ends = [Entity(name=name, type="thing") for f in facts for name in (f.subject, f.object)]
    entities: dict[str, Entity] = {}
    for entity in [*(e for part in parts for e in part.extraction.entities), *ends]:
        entities.setdefault(entity.name.casefold(), entity)
    kept = [part.distilled for part in parts]
    return Reading(
        Extraction(entities=tuple(entities.values()), facts=tuple(facts)),
        tuple(dict.fromkeys(key for part in parts for key in part.replaces)),
        None if None in kept else "\n".join(filter(None, kept)),
    )
