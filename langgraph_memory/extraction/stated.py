"""Reads the plain relations that people state: "my sister is called", "I work at"."""

from collections.abc import Iterator
from typing import NamedTuple

import regex

from langgraph_memory.search.mentions import NAME, is_name, without_openers
from langgraph_memory.search.words import STOP_WORDS
from langgraph_memory.types import Entity


class Relation(NamedTuple):
    subject: Entity
    predicate: str
    object: Entity


_PETS = "dog|puppy|cat|kitten|horse|rabbit|parrot|hamster"
_IN_OTHER_LANGUAGES = {
    word: role
    for role, words in {
        "sister": "schwester hermana sœur soeur sorella irmã",
        "brother": "bruder hermano frère fratello irmão",
        "mother": "mutter madre mère mãe",
        "father": "vater padre père pai",
        "wife": "frau esposa femme moglie",
        "husband": "mann marido mari marito",
        "daughter": "tochter hija fille figlia filha",
        "son": "sohn hijo fils figlio filho",
        "dog": "hund perro chien cão",
        "cat": "katze gato gatto",
    }.items()
    for word in words.split()
}
_ROLES = (
    "best friend|friend|(?:sister|brother|mother|father|son|daughter)[- ]in[- ]law|sister|brother|"
    "mother|mum|mom|father|dad|son|daughter|wife|(?:ex[- ])?husband|ex|partner|boyfriend|"
    "girlfriend|fianc[eé]e?|aunt|uncle|cousin|niece|nephew|grand(?:mother|father|ma|pa|son|"
    "daughter)|baby|neighbou?r|flatmate|roommate|landlord|landlady|manager|boss|colleague|"
    "co-?worker|co-?founder|assistant|supervisor|mentor|teacher|tutor|coach|doctor|GP|dentist|vet|"
    f"therapist|pa?ediatrician|accountant|lawyer|client|{_PETS}|{'|'.join(_IN_OTHER_LANGUAGES)}"
)
_ROLE = (
    r"(?i:(?:(?:new|little|big|older|younger|eldest|oldest|youngest|twin|good|dear) )?"
    rf"(?P<role>{_ROLES})\b)"
)
_MY = r"(?i:my|our|meine?|mi|ma|mon|mi[ao]|minha|meu) "
_CALLED = (
    r"(?i:(?: is|['’]s)? (?:called|named)|(?:['’]?s)? name(?: is|['’]?s)"
    r"| heißt| se llama| s['’]appelle| si chiama| se chama)"
)
_CLAUSE_START = r"(?<=^|[.!?,:] |\n)"
_ANY_CASE_NAME = rf"(?:{NAME}|\p{{Ll}}{{2,20}}(?=\s*(?:[.,!]|$)))"
_KIN = [
    regex.compile(pattern)
    for pattern in (
        rf"(?:\b{_MY}|{_CLAUSE_START}){_ROLE}{_CALLED} (?P<name>{_ANY_CASE_NAME})",
        rf"\b{_MY}{_ROLE}(?: is|,)? (?P<name>{NAME})",
        rf"{_CLAUSE_START}{_ROLE} is (?P<name>{NAME})",
        rf"\b(?P<name>{NAME})(?: is|,) {_MY}{_ROLE}(?!['’]s)",
        rf"\b(?i:I|we)(?i:['’]?ve)? (?:have|got|adopted) an? {_ROLE}"
        rf"(?:[.,!]* (?i:his|her|its))?{_CALLED} (?P<name>{NAME})",
    )
]
# Capitalised, but a description: "my wife is Italian".
_ORIGINS = regex.compile(
    r"(?:\w+(?:ish|ese)|(?:Americ|Mexic|Germ|Kore|Afric|Europe|Itali|Indi|Russi|Canadi|Australi"
    r"|Brazili|Nigeri|Ukraini|Norwegi|Asi)an|French|Dutch|Greek|Swiss|Thai|Muslim|Catholic|Hindu)"
)

_THING = r"(?P<object>\p{L}[\p{L}-]{1,24}(?: \p{L}[\p{L}-]{1,24}){0,2}?)"
_THING += r"(?=\s*(?:[.,;:!(]|$)| (?:and|but|so|because|since|at|in|for|with|tho|though|too|now)\b)"
_NAMED = rf"(?:the )?(?P<object>{NAME})"
_WORK_AT = "arbeite bei|trabajo en|travaille chez|trabalho na"
_A_JOB = r"an? (?:[\p{L}-]{2,20} ){1,3}?"
# A predicate, the words that state it, the pattern of its object, and the object's type.
_VERBS = (
    (
        "lives_in",
        r"lives? in|living in|based in|wohne in|habite à|vivo en|moro em",
        _NAMED,
        "Place",
    ),
    ("moved_to", r"(?:moved|relocated)(?: back| from \w+)? to", _NAMED, "Place"),
    ("comes_from", r"(?:comes? |(?<=(?:m|is|re|ly) ))from|born in|grew up in", _NAMED, "Place"),
    ("works_at", rf"work(?:s|ing)? (?:as {_A_JOB})?(?:at|for)|{_WORK_AT}", _NAMED, "Organisation"),
    ("works_at", rf"start(?:ed|ing) at|{_A_JOB}at", _NAMED, "Organisation"),
    ("works_as", r"work(?:s|ing)? (?:(?:at|for) (?:\S+ ){1,3})?as an?", _THING, "Occupation"),
    ("studies_at", r"stud(?:y|ies|ying) (?:\w+ ){0,2}at", _NAMED, "Organisation"),
    ("reports_to", r"reports? to", _NAMED, "Person"),
    ("married_to", r"married to", _NAMED, "Person"),
    ("speaks", r"speaks?", _NAMED, "Language"),
    ("allergic_to", r"allergic to|allergisch gegen|alérgic[oa] al?(?: l[oa]s?)?", _THING, "Thing"),
    ("is", r"an?|", r"(?P<object>vegetarian|vegan|pescatarian|co?eliac|diabetic)\b", "Thing"),
    ("learns", r"(?:started )?learning", _THING, "Thing"),
    ("drives", r"drives? an?", _NAMED, "Thing"),
    ("likes", r"loves?|enjoys?", _THING, "Thing"),
    ("dislikes", r"hates?|dislikes?|can['’]?t stand", _THING, "Thing"),
)
_AND = r"(?: (?:live|work|moved|study) [^.!?\n]{1,40} and)?"  # "I live in Porto and work at"
_SUBJECT = (
    r"(?<!\b(?i:if|whether|wish|when|suppose|pretend|imagine|do|does|did|should|can|could) )\b"
    rf"(?:(?P<me>(?i:I|we|ich|j)(?:['’]?(?:m|ve)|['’]re)?{_AND})|{_MY}{_ROLE}|(?P<name>{NAME}))"
)
_FILLER = r"(?:am|is|are|was|have|has|bin|now|just|also|still|both|really|\w{3,12}(?<!ard|are)ly)"
_STATEMENTS = [
    (
        predicate,
        kind,
        regex.compile(rf"(?<={_SUBJECT}[ '’](?:{_FILLER} ){{0,3}})(?:{verb}) ?\b{end}"),
    )
    for predicate, verb, end, kind in _VERBS
]
# In a chat, and in some languages, a sentence may leave out its "I".
_NO_SUBJECT = regex.compile(
    rf"{_CLAUSE_START}(?=(?i:(?:just |finally )?(?:moved|starting|started|living|working)|"
    r"allergic|vivo|moro|trabajo|trabalho|soy) )(?:(?i:soy) )?(\w)"
)
_BETWEEN_NAMES = regex.compile(
    rf"{_CLAUSE_START}(?P<name>{NAME}) (?P<verb>(?:(?:is|was) )?"
    r"(?:\p{Ll}{2,15}(?:ed|(?<![sua])s)|met|won|led|bought|sold|paid|wrote|built|left)"
    rf"(?: (?:at|by|for|from|in|of|on|to|with))?) {_NAMED}(?!['’]s)"
)
_MY_NAME = regex.compile(
    rf"\b(?i:my name(?: is|['’]?s)|I['’]?m called|calls? me|me llamo|ich heiße) (?P<name>{NAME})"
    rf"|{_CLAUSE_START}(?:(?i:I['’]?m|I am) (?P<name>{NAME})|(?P<name>{NAME}) here[,.!])"
)


def relations(text: str, speaker: Entity) -> Iterator[Relation]:
    """Yield the relations of a text, in which "I" and "we" are the speaker."""
    text = _NO_SUBJECT.sub(lambda match: f"I {match[1].lower()}", text)
    for match in _MY_NAME.finditer(text):
        if is_name(without_openers(match["name"])) and not _ORIGINS.fullmatch(match["name"]):
            yield Relation(speaker, "is_called", Entity(name=match["name"], type="Name"))
    for match in (match for pattern in _KIN for match in pattern.finditer(text)):
        name, role = without_openers(match["name"]), _role(match)
        describes = _ORIGINS.fullmatch(name) and f"is {name}" in match[0] and "name" not in match[0]
        if name and is_name(name) and not describes:
            kind = "Pet" if regex.fullmatch(_PETS, role) else "Person"
            yield Relation(
                speaker, f"has_{regex.sub('[- ]', '_', role)}", Entity(name=name, type=kind)
            )
    for predicate, kind, pattern in _STATEMENTS:
        for match in pattern.finditer(text):
            subject, name = _subject(match, speaker), match["object"]
            if subject and is_name(name) and STOP_WORDS.isdisjoint(name.lower().split()[:1]):
                yield Relation(subject, predicate, Entity(name=name, type=kind))


def between_names(text: str) -> Iterator[Relation]:
    """Yield what a sentence says that one name does to another: "Acme acquired Borealis"."""
    for match in _BETWEEN_NAMES.finditer(text):
        ends = [Entity(name=without_openers(match[end]), type="Name") for end in ("name", "object")]
        if all(is_name(end.name) for end in ends):
            yield Relation(ends[0], match["verb"].replace(" ", "_"), ends[1])


def _role(match: regex.Match[str]) -> str:
    role: str = match["role"].lower()
    return _IN_OTHER_LANGUAGES.get(role, role)


def _subject(match: regex.Match[str], speaker: Entity) -> Entity | None:
    if match["me"]:
        return speaker
    if match["role"]:
        return Entity(name=f"{speaker.name}'s {_role(match)}", type="Person")
    name = without_openers(match["name"])
    return Entity(name=name, type="Name") if name and is_name(name) else None
