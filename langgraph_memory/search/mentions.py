"""Finds the names, dates and amounts in prose, by their shape."""

from collections.abc import Iterator

import regex

from langgraph_memory.search.dates import MONTHS
from langgraph_memory.search.words import STOP_WORDS, WEEKDAYS, listed

_MONTH = "|".join(month.title() for month in MONTHS)
_DAY = r"\d\d?(?:st|nd|rd|th)?\b"
_NUMBER = r"\d{1,15}(?:[.,]\d{1,3}){0,5}"
_SCALE = r"(?:[kKMB]|bn| (?:thousand|million|billion))?\b"
_WORD = (
    r"(?:(?:\p{Lu}|Dr|Mr|Mrs|Ms|St)\.(?= \p{Lu})"
    r"|(?!I\b)\p{Lu}[\p{L}\p{M}\d]{0,40}(?:(?:[-&]|['’](?=\p{Lu}))[\p{L}\p{M}\d]{1,40}){0,3})"
)
_LINK = r"(?:of|of the|the|&|de|de la|del|della|di|da|du|la|le|van|van der|von|der|bin|ibn|al|mac)"
NAME = rf"{_WORD}(?: (?:{_LINK} )?{_WORD}){{0,7}}"
"""A pattern for a run of capitalised words."""
_THING = regex.compile(
    r"(?<![\w@/\\=-])(?=[\p{Lu}\p{Sc}\d])(?:"
    rf"(?P<Date>\d{{4}}-\d\d-\d\d\b|(?:{'|'.join(sorted(day.title() for day in WEEKDAYS))})\b"
    rf"|(?:{_DAY} )?(?:{_MONTH})\b(?: {_DAY})?(?:,? \d{{4}}\b)?(?! \p{{Lu}}\p{{Ll}}))"
    rf"|(?P<Amount>\p{{Sc}}{_NUMBER}{_SCALE}"
    rf"|{_NUMBER}(?: ?[%\p{{Sc}}]|{_SCALE} (?:dollars|euros|pounds|USD|EUR|GBP)\b))"
    rf"|(?P<Name>{NAME}))"
)
_HEADING = regex.compile(r"[#\s]{0,8}([\p{Lu}\d][^:\n]{0,119})(?::\s|\n)")
_QUALIFIER = regex.compile(r" ?\(|, ")
_SENTENCE_START = regex.compile(r"(?<=(?:^|[.!?:\n])[\s\"“*#>-]{0,8})")
_VERB = regex.compile(
    r"['’]s\b|\s*$| (?:is|has|had|will|can|and|met|said|told|won|left|paid|sent|went|got|took"
    r"|made|bought|sold|ran|wrote|(?!(?:this|his|its|yes|as|us)\b)\p{Ll}{1,20}(?:s|ed))\b"
)
# German capitalises every noun. Its names seldom have an article, which other nouns mostly do.
_GERMAN = regex.compile(r"(?i)\b(?:ich|und|ist|nicht|für|wir|meine?)\b")
_BEFORE_NOUN = regex.compile(
    r"(?i)(?<=\b(?:d(?:er|ie|as|e[nms])|[kmsd]?ein(?:e[nmrs]?)?|(?:jed|dies|unser)e[nmrs]?"
    r"|zu[mr]|[ai]m|beim|vom|ins) (?-i:\p{Ll}{2,20}e[nmrs]? )?)"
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


def heading(text: str) -> str | None:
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


_CODE_BLOCK = regex.compile(r"(?s)```.*?(?:```|\Z)|`[^`\n]{1,200}`|https?://\S+")
_MACHINE_LINE = regex.compile(
    r"\b(?:ERROR|WARN|WARNING|INFO|DEBUG|FATAL|TRACE|Traceback)\b|\d\d:\d\d:\d\d"
    r"|\w(?:Exception|Error)\b|^\s*(?:at [\w.$]+\(|File \"|Caused by:)|[{};]\s*$|\w\(\)| [=:]= "
    r"|\bSELECT\b.{1,200}\bFROM\b"
)
_CALENDAR = WEEKDAYS | set(MONTHS)


def prose(text: str) -> str:
    """Leave out code, links, and lines that a program wrote."""
    lines = _CODE_BLOCK.sub("\n", text).split("\n")
    return "\n".join(line for line in lines if not _MACHINE_LINE.search(line))


def without_openers(name: str) -> str:
    """Take off the words that are capitalised only because they begin a sentence."""
    words = name.split()
    while words and words[0].lower() in _OPENERS:
        del words[0]
    return " ".join(words)


def is_name(name: str) -> bool:
    """Whether capitalised words are more than a common word, a day or shouting."""
    words = name.lower().split()
    shouted = name.isupper() and (len(words) > 1 or words[0] in _OPENERS)
    return len(name) > 1 and not (shouted or name.lower() in STOP_WORDS or words[0] in WEEKDAYS)


def mentions(text: str) -> Iterator[tuple[str, str]]:
    """Yield each thing as it was written, and its type: "Name", "Date" or "Amount"."""
    is_german = bool(_GERMAN.search(text))
    for match in _THING.finditer(text):
        name, kind = match[0], str(match.lastgroup)
        last_word = match.start() + name.rfind(" ") + 1
        if kind == "Name" and is_german and _BEFORE_NOUN.match(text, last_word):
            continue
        if kind == "Name" and _SENTENCE_START.match(text, match.start()):
            if " " not in name and not _VERB.match(text, match.end()):
                continue
            name = without_openers(name)
        if name and (kind != "Name" or is_name(name)) and name.lower() not in _CALENDAR:
            yield name, kind
