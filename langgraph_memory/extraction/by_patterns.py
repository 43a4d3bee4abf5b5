"""Finds the names, dates and amounts in a text, with no language model."""

from collections.abc import Iterator

import regex

from langgraph_memory.search.dates import MONTHS
from langgraph_memory.search.words import STOP_WORDS, WEEKDAYS, listed
from langgraph_memory.types import Entity, Extraction, Fact

_MOST = {"Name": 24, "Date": 2, "Amount": 3}
_PREDICATES = {"Name": "mentioned_with", "Date": "has_date", "Amount": "has_amount"}
READ = 20_000
"""How many characters of a memory are read."""

_MONTH = "|".join(month.title() for month in MONTHS)
_DAY = r"\d\d?(?:st|nd|rd|th)?\b"
_NUMBER = r"\d{1,15}(?:[.,]\d{1,3}){0,5}"
_SCALE = r"(?:[kKMB]|bn| (?:thousand|million|billion))?\b"
_WORD = (
    r"(?:(?:\p{Lu}|Dr|Mr|Mrs|Ms|St)\.(?= \p{Lu})"
    r"|(?!I\b)\p{Lu}[\p{L}\p{M}\d]{0,40}(?:(?:[-&]|['’](?=\p{Lu}))[\p{L}\p{M}\d]{1,40}){0,3})"
)
_LINK = r"(?:of|of the|the|&|de|de la|del|della|di|da|du|la|le|van|van der|von|der|bin|ibn|al|mac)"
_THING = regex.compile(
    r"(?<!\w)(?=[\p{Lu}\p{Sc}\d])(?:"
    rf"(?P<Date>\d{{4}}-\d\d-\d\d\b|(?:{'|'.join(sorted(day.title() for day in WEEKDAYS))})\b"
    rf"|(?:{_DAY} )?(?:{_MONTH})\b(?: {_DAY})?(?:,? \d{{4}}\b)?(?! \p{{Lu}}\p{{Ll}}))"
    rf"|(?P<Amount>\p{{Sc}}{_NUMBER}{_SCALE}"
    rf"|{_NUMBER}(?: ?[%\p{{Sc}}]|{_SCALE} (?:dollars|euros|pounds|USD|EUR|GBP)\b))"
    rf"|(?P<Name>{_WORD}(?: (?:{_LINK} )?{_WORD}){{0,7}}))"
)
_HEADING = regex.compile(r"[#\s]{0,8}([\p{Lu}\d][^:\n]{0,119})(?::\s|\n)")
_QUALIFIER = regex.compile(r" ?\(|, ")
_SENTENCE_START = regex.compile(r"(?<=(?:^|[.!?:\n])[\s\"“*#>-]{0,8})")
_VERB = regex.compile(
    r"['’]s\b|\s*$| (?:is|has|had|will|can|and|met|said|told|won|left|paid|sent|went|got|took"
    r"|made|bought|sold|ran|wrote|(?!(?:this|his|its|yes|as|us)\b)\p{Ll}{1,20}(?:s|ed))\b"
)
# Words that are capitalised only because they begin a sentence.
_OPENERS = STOP_WORDS | listed(
    "hey hi hello dear thanks thank wow oh ok okay yes yeah yep sure well great good nice cool "
    "awesome congrats sorry please let just also still even maybe here now today tomorrow "
    "yesterday last next after before since while although though because during both all each "
    "every one many most other another such always never sometimes everyone everything nothing "
    "something will call ask tell email meet met meeting visit visited signed remember remind "
    "note user"
)


def _heading(text: str) -> str | None:
    """Return what a text is titled: the `Acme` of `Acme (client): pays late`."""
    if not (match := _HEADING.match(text)):
        return None
    title: str = _QUALIFIER.split(match[1])[0].strip()
    words = title.split()
    if title.lower() in _OPENERS or title.endswith((".", "!", "?")):
        return None
    capitals = sum(not word.islower() for word in words if word not in STOP_WORDS)
    repeated = title in text[match.end() : match.end() + 200]
    return title if repeated or capitals == sum(w not in STOP_WORDS for w in words) else None


def _things(text: str) -> Iterator[tuple[str, str]]:
    for match in _THING.finditer(text):
        name, kind = match[0], str(match.lastgroup)
        if kind == "Name":
            words = name.split()
            if _SENTENCE_START.match(text, match.start()):
                if len(words) == 1 and not _VERB.match(text, match.end()):
                    continue
                while words and words[0].lower() in _OPENERS:
                    del words[0]
            name = " ".join(words)
            if len(name) < 2 or name.lower() in STOP_WORDS:
                continue
        yield name, kind


def extract(text: str, author: str | None = None) -> Extraction:
    """Find the first few names, dates and amounts of a memory, and link them.

    The facts say only what was mentioned together: the author mentions each name, and
    everything else belongs to the memory's title, or else to its first name.
    """
    text = text[:READ]
    author = author.strip() if author else None
    title = _heading(text)
    things = {title: "Name"} if title and title != author else {}
    seen = {name.casefold() for name in (author, title) if name}
    room = dict(_MOST)
    for name, kind in _things(text):
        if room[kind] and name.casefold() not in seen:
            seen.add(name.casefold())
            things[name] = kind
            room[kind] -= 1
    topic = next((name for name, kind in things.items() if kind == "Name"), None)
    teller = author or "memory"
    facts = [
        Fact(subject=teller, predicate="mentions", object=name)
        if topic is None or name == topic or (author and kind == "Name")
        else Fact(subject=topic, predicate=_PREDICATES[kind], object=name)
        for name, kind in things.items()
        if name != topic or author or len(things) == 1
    ]
    if facts and any(fact.subject == teller for fact in facts):
        things = {teller: "Person" if author else "Memory"} | things
    entities = tuple(Entity(name=name, type=kind) for name, kind in things.items())
    return Extraction(entities=entities, facts=tuple(facts))
