"""Reads a memory's entities and facts with no language model."""

from collections.abc import Iterator

import regex

from langgraph_memory.extraction import stated
from langgraph_memory.extraction.stated import Relation
from langgraph_memory.search import mentions
from langgraph_memory.types import Entity, Extraction, Fact

USER = "user"
"""The entity that "I" stands for in a memory with no author."""
READ = 20_000
"""How many characters of a memory are read."""

_MOST = {"Name": 24, "Date": 2, "Amount": 3}
_MOST_STATED = 24
_PREDICATES = {"Name": "mentioned_with", "Date": "has_date", "Amount": "has_amount"}
_JARGON = regex.compile(r"[\p{Lu}\d]+s?")  # In a chat: "PR", "DMs", "B1".
# German capitalises every noun, so a lone one is taken for a name only after a preposition.
_GERMAN = regex.compile(r"(?i)\b(?:ich|und|ist|nicht|für|wir|meine?)\b")
_GERMAN_PREPOSITIONS = (" in ", " nach ", " bei ", " aus ")


def extract(text: str, author: str | None = None, *, personal: bool = True) -> Extraction:
    """Find the relations that a text states, and link its other names, dates and amounts.

    Args:
        text: A fact or a passage.
        author: Who said it.
        personal: Whether the user said it, if it has no author. A file's passage has no speaker.
    """
    text = mentions.prose(text[:READ])
    name = (author or "").strip() or (USER if personal else None)
    speaker = Entity(name=name, type="Person") if name else None
    found = list(dict.fromkeys(stated.relations(text, speaker)))[:_MOST_STATED]
    things = [thing for thing in _things(text) if thing.name.casefold() != str(name).casefold()]
    for thing in things:
        is_reached = any(thing.name in each.object.name for each in found)
        if not is_reached and (relation := stated.in_own_words(text, thing, speaker)):
            found.append(relation)
    if speaker:
        things = [thing for thing in things if _is_worth_a_node(text, thing)]
    found += _loose_links(text, things, found, speaker)
    ends = [end for each in found for end in (each.subject, each.object)]
    entities: dict[str, Entity] = {}
    linked = " | ".join(end.name for end in ends)
    for entity in [*ends, *(thing for thing in things if thing.name not in linked)]:
        entities.setdefault(entity.name.casefold(), entity)
    written = {key: entity.name for key, entity in entities.items()}
    facts = (
        Fact(subject=written[s.name.casefold()], predicate=p, object=written[o.name.casefold()])
        for s, p, o in found
        if s.name.casefold() != o.name.casefold()
    )
    return Extraction(entities=tuple(entities.values()), facts=tuple(dict.fromkeys(facts)))


def _things(text: str) -> Iterator[Entity]:
    """The text's title, and its first few names, dates and amounts."""
    title = mentions.heading(text)
    seen, room = set(), dict(_MOST)
    for name, kind in [*([(title, "Name")] if title else []), *mentions.mentions(text)]:
        if room[kind] and name.casefold() not in seen:
            seen.add(name.casefold())
            room[kind] -= 1
            yield Entity(name=name, type=kind)


def _is_worth_a_node(text: str, thing: Entity) -> bool:
    """Whether a thing that a speaker only mentions is more than jargon or a common noun."""
    if thing.type != "Name":
        return True
    if _GERMAN.search(text):
        return any(word + thing.name in text for word in _GERMAN_PREPOSITIONS)
    return not _JARGON.fullmatch(thing.name)


def _loose_links(
    text: str, things: list[Entity], found: list[Relation], speaker: Entity | None
) -> Iterator[Relation]:
    """Link what no relation reaches to the name that the text is about, or else to the speaker."""
    subjects = [each.subject for each in found if each.predicate not in stated.WHEREABOUTS]
    reached = " | ".join(end.name for end in [*subjects, *(each.object for each in found)])
    topic = next((thing for thing in things if thing.type == "Name"), None)
    if speaker and topic and not text.lstrip().startswith(topic.name):
        topic = None
    for thing in things:
        if thing.name in reached:
            continue
        if topic and thing != topic:
            yield Relation(topic, _PREDICATES[thing.type], thing)
        elif speaker and thing.type == "Name":
            yield Relation(speaker, "mentions", thing)
