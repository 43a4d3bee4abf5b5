"""Reads a memory's entities and facts with no language model."""

from langgraph_memory.extraction import stated
from langgraph_memory.extraction.stated import Relation
from langgraph_memory.search import mentions
from langgraph_memory.types import Entity, Extraction, Fact

USER = "user"
"""The entity that "I" stands for in a memory with no author."""
MENTIONS = "mentions"
READ = 20_000
"""How many characters of a memory are read."""

_MOST = {"Name": 24, "Date": 2, "Amount": 3}
_MOST_STATED = 24
_PREDICATES = {"Name": "mentioned_with", "Date": "has_date", "Amount": "has_amount"}


def extract(text: str, author: str | None = None, *, personal: bool = True) -> Extraction:
    """Find the relations that a text states, and link its other names, dates and amounts.

    Args:
        text: A fact or a passage.
        author: Who said it.
        personal: Whether the user said it, if it has no author. A file's passage has no speaker.
    """
    text = mentions.prose(text[:READ])
    name = (author or "").strip() or (USER if personal else None)
    speaker = Entity(name=name or "the writer", type="Person")
    found = list(dict.fromkeys(stated.relations(text, speaker)))
    reached = {each.object.name for each in found}
    found += [each for each in stated.between_names(text) if each.object.name not in reached]
    del found[_MOST_STATED:]
    if name is None:
        found = [each for each in found if not each.subject.name.startswith(speaker.name)]
    things = _things(text, speaker)
    found += _loose_links(text, things, found, speaker if name else None)
    entities: dict[str, Entity] = {}
    for entity in [*(end for each in found for end in (each.subject, each.object)), *things]:
        entities.setdefault(entity.name.casefold(), entity)
    written = {key: entity.name for key, entity in entities.items()}
    facts = (
        Fact(subject=written[s.name.casefold()], predicate=p, object=written[o.name.casefold()])
        for s, p, o in found
        if s.name.casefold() != o.name.casefold()
    )
    return Extraction(entities=tuple(entities.values()), facts=tuple(dict.fromkeys(facts)))


def _things(text: str, speaker: Entity) -> list[Entity]:
    """The text's title, and its first few names, dates and amounts."""
    title = mentions.heading(text)
    found = [*([(title, "Name")] if title else []), *mentions.mentions(text)]
    things, seen, room = [], {speaker.name.casefold()}, dict(_MOST)
    for name, kind in found:
        if room[kind] and name.casefold() not in seen:
            seen.add(name.casefold())
            things.append(Entity(name=name, type=kind))
            room[kind] -= 1
    return things


def _loose_links(
    text: str, things: list[Entity], found: list[Relation], speaker: Entity | None
) -> list[Relation]:
    """Link what no relation reaches: names to the speaker, the rest to what the text is about."""
    reached = {end.name for each in found for end in (each.subject, each.object)}
    topic = next((thing for thing in things if thing.type == "Name"), None)
    if speaker and topic and not text.lstrip().startswith(topic.name):
        topic = None
    links = []
    for thing in things:
        if thing.name in reached:
            continue
        if speaker and (topic is None or thing == topic):
            links.append(Relation(speaker, MENTIONS, thing))
        elif topic and thing != topic:
            links.append(Relation(topic, _PREDICATES[thing.type], thing))
    return links
