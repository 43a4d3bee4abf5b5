"""Merges the names that a session's memories use for one entity: "Ana" and "Ana Silva"."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import select

from langgraph_memory.extraction import sources, validating
from langgraph_memory.extraction.by_patterns import USER
from langgraph_memory.extraction.sources import Source
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import Scope, changing
from langgraph_memory.memories import guesses
from langgraph_memory.memories.tables import citations, memories
from langgraph_memory.types import Entity, Extraction, Fact

_NEWEST = 2_000
_COMPANY_ENDINGS = {"corp", "corporation", "inc", "ltd", "limited", "gmbh", "plc", "llc", "ag"}


class FullName(NamedTuple):
    entity: Entity
    source: Source


def merge(db: Database, session: str) -> None:
    """In the newest memories' facts, replace each short name that has only one full name."""
    query = sources.query(session, memories.c.facts.is_not(None)).add_columns(memories.c.facts)
    found = db.rows(query.order_by(memories.c.position.desc()).limit(_NEWEST))
    read = {sources.source(row): Extraction.model_validate_json(row.facts) for row in found}
    full_names = _full_names(read)
    for memory, extraction in read.items():
        own = {entity.name.casefold() for entity in extraction.entities if not _is_place(entity)}
        if renamed := {name: full_names[name] for name in own & full_names.keys()}:
            _save(db, session, memory, extraction, renamed)


def _is_place(entity: Entity) -> bool:
    return entity.type.casefold() in ("place", "pet", "animal", "date")


def _short_names(extraction: Extraction, speaker: str) -> Iterable[tuple[str, Entity]]:
    """Each entity under the other names that may stand for it."""
    by_name = {entity.name: entity for entity in extraction.entities}
    for entity in extraction.entities:
        *first, last = entity.name.casefold().split() or [""]
        if first and last.rstrip(".") in _COMPANY_ENDINGS:
            yield " ".join(first), entity
        elif len(first) == 1 and "'" not in first[0] and entity.type.casefold() == "person":
            yield first[0], entity
    for fact in extraction.facts:
        if fact.subject == speaker and fact.predicate.startswith("has_") and fact.object in by_name:
            role = fact.predicate.removeprefix("has_").replace("_", " ")
            yield f"{speaker}'s {role}".casefold(), by_name[fact.object]


def _full_names(read: Mapping[Source, Extraction]) -> dict[str, FullName]:
    meanings: dict[str, dict[str, FullName]] = {}
    for memory, extraction in read.items():
        for short, entity in _short_names(extraction, memory.author or USER):
            meanings.setdefault(short, {})[entity.name.casefold()] = FullName(entity, memory)
    speakers = {(memory.author or USER).casefold() for memory in read}
    return {
        short: next(iter(found.values()))
        for short, found in meanings.items()
        if len(found) == 1 and short not in speakers
    }


def _save(
    db: Database, session: str, memory: Source, old: Extraction, renamed: Mapping[str, FullName]
) -> None:
    def name(written: str) -> str:
        return renamed[written.casefold()].entity.name if written.casefold() in renamed else written

    entities = [each.model_copy(update={"name": name(each.name)}) for each in old.entities]
    facts = [
        Fact(subject=name(each.subject), predicate=each.predicate, object=name(each.object))
        for each in old.facts
        if name(each.subject) != name(each.object)
    ]
    new = validating.joined([Extraction(entities=tuple(entities), facts=tuple(facts))])
    lenders = {each.source for each in renamed.values()} | {memory}
    own = {"session": session, "position": memory.position}
    with changing(db, Scope(session)) as change:
        stored = change.connection.scalar(select(memories.c.facts).filter_by(**own))
        standing = sources.unchanged(change, lenders)
        if (
            len(standing) == len(lenders)
            and stored
            and Extraction.model_validate_json(stored) == old
        ):
            # The full name must go when the memory that gave it does.
            cited = change.connection.scalars(select(citations.c.source).filter_by(**own)).all()
            guesses.cite(change, memory.position, {*cited, *standing})
            guesses.set_facts(change, memory.position, validating.encode(new))
