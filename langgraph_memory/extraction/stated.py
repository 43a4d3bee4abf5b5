"""Reads the plain relations that people state: "my sister is called", "I work at"."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import regex

from langgraph_memory.search.mentions import NAME, is_name, without_openers
from langgraph_memory.search.words import STOP_WORDS, listed
from langgraph_memory.types import Entity


class Relation(NamedTuple):
    subject: Entity
    predicate: str
    object: Entity


_compiled = cache(regex.compile)  # Compiling the long patterns at import would slow every command.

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
_KIN = (
    rf"(?:\b{_MY}|{_CLAUSE_START}){_ROLE}{_CALLED} (?P<name>{_ANY_CASE_NAME})",
    rf"\b{_MY}(?:\p{{Ll}}{{3,12}} )??{_ROLE}(?: is|,)? (?P<name>{NAME})",
    rf"{_CLAUSE_START}{_ROLE} is (?P<name>{NAME})",
    rf"\b(?P<name>{NAME})(?: is|,|,? that['’]?s) {_MY}{_ROLE}(?!['’]s)",
    rf"\b(?i:I|we)(?i:['’]?ve)? (?:have|got|adopted) an? {_ROLE}"
    rf"(?:[.,!]* (?i:his|her|its))?{_CALLED} (?P<name>{NAME})",
)
# Capitalised, but a description: "my wife is Italian".
_ORIGINS = regex.compile(
    r"(?:\w+(?:ish|ese)|(?:Americ|Mexic|Germ|Kore|Afric|Europe|Itali|Indi|Russi|Canadi|Australi"
    r"|Brazili|Nigeri|Ukraini|Norwegi|Asi)an|French|Dutch|Greek|Swiss|Thai|Muslim|Catholic|Hindu)"
)

_THING = r"(?P<object>\p{L}[\p{L}-]{1,24}(?: \p{L}[\p{L}-]{1,24}){0,2}?)"
_THING += r"(?=\s*(?:[.,;:!(]|$)| (?:and|but|so|because|since|at|in|for|with|tho|though|too|now)\b)"
_NAMED = rf"(?:the )?(?P<object>{NAME}(?: (?:park|road|street|hospital|school|university)\b)?)"
_ANYWHERE = rf"(?:{_NAMED}|(?P<object>\p{{Ll}}\p{{L}}{{2,20}})(?=\s*(?:[.,!]|$)| (?:now|and|as)\b))"
_THINGS = rf"{_THING}(?:(?:,|,? and) (?P<object>\p{{L}}{{3,24}})(?=\s*(?:[.,;!]|$)| and\b)){{0,5}}"
_CONDITION = (
    r"(?P<object>(?:[\p{L}'’-]{2,20} )(?:disease|syndrome|disorder|allergy|intolerance)"
    r"|(?:type [12] )?diabetes|asthma|epilepsy|dyslexia|arthritis|migraines|ADHD)\b"
)
_DIET = r"(?P<object>vegetarian|vegan|pescatarian|co?eliac|diabetic)\b(?! dis)"
_JOB = (
    r"(?<=\b(?:[Ii]['’]?m|am) an? )(?P<object>(?:[\p{L}-]{4,20} ){0,2}(?:nurse|chef|farmer|"
    r"\p{L}{2,20}(?:ist|cian|neer|yst|loper|gner|ager|cher|yer|tant|ctor|tect)))\b"
)
_LIVE_IN = "wohne in|habite à|vivo en|moro em|живу в"
_A_JOB = r"an? (?:[\p{L}-]{2,20} ){1,3}?"
_WORK_AT = rf"work(?:s|ing)? (?:as {_A_JOB})?(?:at|for)"
_WORK_AT += "|arbeite bei|trabajo en|travaille chez|trabalho na|работаю в"
_ALLERGIC = "(?:allergic|anaphylactic) to|allergisch gegen|alérgic[oa] al?(?: l[oa]s?)?"
# A predicate, the words that state it, the pattern of its object, and the object's type.
_VERBS = (
    ("lives_in", rf"lives? in|living in|{_LIVE_IN}", _ANYWHERE, "Place"),
    ("is_based_in", r"based in", _NAMED, "Place"),
    ("moved_to", r"(?:moved|relocated)(?: back| from \w+)? to", _ANYWHERE, "Place"),
    ("comes_from", r"(?:comes? |(?<=(?:m|is|re|ly) ))from|born in|grew up in", _NAMED, "Place"),
    ("works_at", _WORK_AT, _ANYWHERE, "Organisation"),
    ("works_at", rf"start(?:ed|ing) at|{_A_JOB}at", _NAMED, "Organisation"),
    ("works_at", r"(?:got|took|start|started) (?:a|my) (?:new )?job at", _NAMED, "Organisation"),
    ("works_as", r"an?", _JOB, "Occupation"),
    ("works_as", r"work(?:s|ing)? (?:(?:at|for) (?:\S+ ){1,3})?as an?", _THING, "Occupation"),
    ("studies_at", r"stud(?:y|ies|ying) (?:\w+ ){0,2}at", _NAMED, "Organisation"),
    ("reports_to", r"reports? to", _NAMED, "Person"),
    ("married_to", r"married to", _NAMED, "Person"),
    ("speaks", r"speaks?", _NAMED, "Language"),
    ("allergic_to", _ALLERGIC, _THINGS, "Thing"),
    ("is", r"an?|", _DIET, "Thing"),
    ("has", r"have|has|got", _CONDITION, "Condition"),
    ("learns", r"(?:started )?learning", _THING, "Thing"),
    ("likes", r"loves?|enjoys?", _THING, "Thing"),
    ("dislikes", r"hates?|dislikes?|can['’]?t stand", _THING, "Thing"),
)
_AND = r"(?: (?:live|work|moved|study) [^.!?\n]{1,40} and)?"  # "I live in Porto and work at"
_SUBJECT = (
    r"(?<!\b(?i:if|whether|wish|when|suppose|pretend|imagine|do|does|did|should|can|could) )\b"
    rf"(?:(?P<me>(?i:I|we|ich|j|я)(?:['’]?(?:m|ve)|['’]re)?{_AND})|{_MY}{_ROLE}"
    rf"|(?P<name>{NAME})(?:,? who)?)"
)
_FILLER = r"(?:am|is|are|was|have|has|bin|now|just|also|still|both|really|\w{3,12}(?<!ard|are)ly)"
_AFTER_SUBJECT = rf"(?<={_SUBJECT}[ '’](?:{_FILLER} ){{0,3}})"
# In a chat, and in some languages, a sentence may leave out its "I".
_NO_SUBJECT = regex.compile(
    rf"{_CLAUSE_START}(?=(?i:(?:just |finally )?(?:moved|starting|started|living|working)|"
    r"allergic|vivo|moro|trabajo|trabalho|soy) )(?:(?i:soy) )?(\w)"
)
_FAVOURITE = rf"\b{_MY}(?P<what>favou?rite \p{{Ll}}{{2,20}}) is {_THING}"
# Chinese has no spaces or capitals, so an object ends where its clause does.
_HAN_OBJECT = r"(?P<object>\p{Han}{2,8}?)"
_CHINESE = (
    ("is_called", f"叫{_HAN_OBJECT}", "Name"),
    ("lives_in", f"住在{_HAN_OBJECT}", "Place"),
    ("moved_to", f"搬到了?{_HAN_OBJECT}", "Place"),
    ("works_at", f"在{_HAN_OBJECT}(?:工作|上班)", "Organisation"),
    ("allergic_to", f"对{_HAN_OBJECT}过敏", "Thing"),
)
_MY_NAME = (
    rf"\b(?i:my name(?: is|['’]?s)|I['’]?m called|calls? me|me llamo|ich heiße) (?P<name>{NAME})"
    rf"|{_CLAUSE_START}(?:(?i:I['’]?m|I am) (?P<name>{NAME})|(?P<name>{NAME}) here[,.!])"
)

# These match backwards from a name, over the words that lead up to it.
_ENDS_A_PHRASE = (
    "and|but|or|so|because|if|when|that|thats|which|who|whos|what|whether|than|i|im|we|you|he|hes|"
    "she|shes|they|there|theres|its|a|an|the|my|our|his|her|their"
)
_WORD = rf"(?!(?:{_ENDS_A_PHRASE})\b)[\p{{Ll}}\d][\p{{Ll}}\d'’]{{0,19}}"
_PHRASE = rf"(?P<words>{_WORD}(?: (?:(?:an?|the|my|our) )?{_WORD}){{0,4}})"
_DOES = rf"(?r){_SUBJECT} {_PHRASE} (?:(?:an?|the|my|our) )?"
_IS = (
    rf"(?r)(?:\b{_MY}|{_CLAUSE_START}(?=\p{{Ll}}))(?P<words>{_WORD}(?: {_WORD}){{0,2}})"
    r" (?:is|are)(?: now)?(?: called| named| on| (?P<preposition>with|at|in))? (?:an? |the )?"
)
_PREPOSITIONS = listed("at by for from in into of on to with as about")
WHEREABOUTS = ("in", "at", "from")
"""Each of these can be a relation by itself: "Spiro at Halfpenny Automotive"."""
_VERB = regex.compile(
    r"is|was|has|had|will|met|won|led|bought|sold|paid|wrote|built|left|went|took|got"
    r"|\p{Ll}{2,}(?:ed|(?<![sua])s)"
)
_AFTER_OBJECT = regex.compile(
    rf"(?! \p{{Ll}})| (?:{'|'.join(sorted(_PREPOSITIONS))}|and|but|after|since|last|this|\w*day)\b"
)
_NO_NOUNS = listed("it this here mine one now today also just all still")


def relations(text: str, speaker: Entity | None) -> Iterator[Relation]:
    """Yield a text's relations of the well-known kinds. "I" and "we" are the speaker."""
    text = _NO_SUBJECT.sub(lambda match: f"I {match[1].lower()}", text)
    if speaker:
        yield from _of_speaker(text, speaker)
    for predicate, verb, target, kind in _VERBS:
        for match in _compiled(rf"{_AFTER_SUBJECT}(?:{verb}) ?\b{target}").finditer(text):
            subject = _subject(match, speaker)
            for name in match.captures("object"):
                if subject and is_name(name) and name.lower().split()[0] not in STOP_WORDS:
                    yield Relation(subject, predicate, Entity(name=name, type=kind))


def _of_speaker(text: str, speaker: Entity) -> Iterator[Relation]:
    for match in _compiled(_MY_NAME).finditer(text):
        if is_name(without_openers(match["name"])) and not _ORIGINS.fullmatch(match["name"]):
            yield Relation(speaker, "is_called", Entity(name=match["name"], type="Name"))
    for match in (match for pattern in _KIN for match in _compiled(pattern).finditer(text)):
        name, role = without_openers(match["name"]), _role(match)
        describes = _ORIGINS.fullmatch(name) and f"is {name}" in match[0] and "name" not in match[0]
        if name and is_name(name) and not describes:
            kind = "Pet" if regex.fullmatch(_PETS, role) else "Person"
            yield Relation(speaker, _predicate(f"has {role}"), Entity(name=name, type=kind))
    for match in _compiled(_FAVOURITE).finditer(text):
        thing = Entity(name=match["object"], type="Thing")
        yield Relation(speaker, _predicate(f"has {match['what']}"), thing)
    for predicate, words, kind in _CHINESE:
        for match in _compiled(rf"我们?(?:现在|已经|刚)?{words}了?(?!\p{{Han}})").finditer(text):
            yield Relation(speaker, predicate, Entity(name=match["object"], type=kind))


def in_own_words(text: str, thing: Entity, speaker: Entity | None) -> Relation | None:
    """Name a thing's relation by the words before it: "we run on EKS", "my bank is Monzo"."""
    start = max(text.find(thing.name), 0)
    if regex.match(r"['’]s\b", text, pos=start + len(thing.name)):
        return None
    match = _compiled(_DOES).match(text, 0, start)
    if match and (subject := _subject(match, speaker)):
        words = match["words"].split()
        # After a name, only the shape of a word tells a verb from the rest of a list.
        is_statement = match["me"] or _VERB.fullmatch(words[0]) or match["words"] in WHEREABOUTS
        is_whole = len(words) <= 2 and _AFTER_OBJECT.match(text, start + len(thing.name))
        if is_statement and (is_whole or words[-1] in _PREPOSITIONS):
            be = "is " if (match["me"] or "").endswith(("m", "re")) else ""
            return Relation(subject, _predicate(be + match["words"]), thing)
    if speaker and (match := _compiled(_IS).match(text, 0, start)):
        words = match["words"].split()
        if _NO_NOUNS.isdisjoint(words) and not _ORIGINS.fullmatch(thing.name):
            owned = f"has {match['words']} {match['preposition'] or ''}"
            return Relation(speaker, _predicate(owned), thing)
    return None


def _predicate(words: str) -> str:
    return "_".join(regex.findall(r"\w+", regex.sub("['’]", "", regex.sub("^am ", "is ", words))))


def _role(match: regex.Match[str]) -> str:
    role: str = match["role"].lower()
    return _IN_OTHER_LANGUAGES.get(role, role)


def _subject(match: regex.Match[str], speaker: Entity | None) -> Entity | None:
    if match["me"]:
        return speaker
    if match["role"]:
        return speaker and Entity(name=f"{speaker.name}'s {_role(match)}", type="Person")
    name = without_openers(match["name"])
    return Entity(name=name, type="Name") if name and is_name(name) else None
