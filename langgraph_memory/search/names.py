"""Turns the names in memories' facts into keys, so that memories that share one can be joined."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
import orjson

from langgraph_memory.search import mentions
from langgraph_memory.search.dates import MONTHS
from langgraph_memory.search.words import KEY_MASK, WEEKDAYS, Ints, Trait, Words, analyse

READ = 20_000
"""How many characters of a memory are read for names."""
_MOST_NAMES = 48
_NOT_NAMES = ("Date", "Amount")


class Role:
    """How a memory holds a name, as bits. With none, it mentions the whole name."""

    SUBJECT = 1
    PART = 2
    """The key is a shorter form of the name, such as its last word."""
    AUTHOR = 4
    """The key is a word of the name of who wrote the memory."""


# "Acme Corp" is "Acme Inc", and two memories have nothing in common for naming Friday or the user.
_EMPTY = np.sort(
    analyse(
        [*MONTHS, *WEEKDAYS, "corp inc ltd llc plc gmbh co dr mr mrs ms user assistant memory"]
    ).keys
)
# How many of a query's words are read for names, and how many a name may have.
_READ, _LONGEST = 64, 12
_STARTS, _ENDS = np.array([(a, b) for b in range(_READ + 1) for a in range(b)[-_LONGEST:]]).T


def _telling(words: Words) -> Words:
    return words.only(_EMPTY.take(_EMPTY.searchsorted(words.keys), mode="clip") != words.keys)


def phrases(content: Words) -> tuple[Ints, Ints, Ints]:
    """Return the key that each run of a query's words would have as a name, and its bounds."""
    sums = np.concatenate(([0], _telling(content).keys[:_READ].cumsum()))
    count = _ENDS.searchsorted(len(sums))
    starts, ends = _STARTS[:count], _ENDS[:count]
    return (sums[ends] - sums[starts]) & KEY_MASK, starts, ends


def _keys(names: Sequence[str]) -> Ints:
    """Return each name's key and the keys of its shorter forms; 0 where it has none.

    A key is the sum of its words' keys, so a one-word name has the key of its word.
    """
    keys = np.zeros((len(names), 6), np.int64)
    words = _telling(analyse(names).content())
    if len(words.keys):
        named, starts, counts = np.unique(words.texts, return_index=True, return_counts=True)
        ends, numeric = starts + counts - 1, words.having(Trait.NUMBER)
        first, second, last_but_one, last = words.keys.take(
            [starts, starts + 1, ends - 1, ends], mode="clip"
        )
        forms = [
            np.add.reduceat(words.keys, starts) * ~np.logical_and.reduceat(numeric, starts),
            first * ((counts > 1) & ~numeric[starts]),
            last * ((counts > 1) & ~numeric[ends]),
            *np.array([first + second, last_but_one + last, first + last]) * (counts > 2),
        ]
        keys[named] = np.array(forms).T * (forms[0] != 0)[:, None] & KEY_MASK
    return keys


def names_in_facts(facts: str, text: str) -> dict[str, int]:
    """Return the names of a text's `Extraction` in JSON, each with its role."""
    entities = orjson.loads(facts).get("entities", ())
    names = [each["name"] for each in entities if each["type"] not in _NOT_NAMES]
    return _roles(names, text) if entities else {}


def names_in_text(text: str) -> dict[str, int]:
    """Return the names that a text shows by its capitals, each with its role."""
    found = mentions.mentions(mentions.prose(text[:READ]))
    return _roles(islice((name for name, kind in found if kind == "Name"), _MOST_NAMES), text)


def _roles(names: Iterable[str], text: str) -> dict[str, int]:
    """A text is about its title, or the name that it begins with."""
    roles = {name: Role.SUBJECT * text.startswith(name) for name in names}
    if title := mentions.heading(text):
        roles[title] = Role.SUBJECT
    return roles


def name_postings(
    names: Sequence[dict[str, int]], authors: Sequence[str | None]
) -> tuple[Ints, Ints, Ints]:
    """Return keys, the place of the memory that holds each, and roles."""
    numbers: dict[str, int] = {}
    held = [
        (numbers.setdefault(name, len(numbers)), place, role)
        for place, (roles, author) in enumerate(zip(names, authors, strict=True))
        for name, role in roles.items()
        if name != author
    ]
    number, owner, subject = np.array(held, np.int64).reshape(-1, 3).T
    keys = _keys(list(numbers))[number]
    which, part = keys.nonzero()
    wrote = analyse([author or "" for author in authors]).content()
    return (
        np.concatenate((keys[which, part], wrote.keys)),
        np.concatenate((owner[which], wrote.texts)),
        np.concatenate(
            (subject[which] | (part > 0) * Role.PART, np.full(len(wrote.keys), Role.AUTHOR))
        ),
    )
