"""Finds the earlier words that a turn leans on: a short answer's question, a pronoun's person."""

import math
import re
from typing import Any

from langgraph_memory.context.queries import Rows
from langgraph_memory.extraction import features, kinds
from langgraph_memory.extraction.kinds import Traits

BARE = 0.4
"""A turn whose trait `answer` is above this is shown with its question."""
_FEW_WORDS = 3
_QUESTION_CHARACTERS, _PERSON_CHARACTERS = 140, 70
_PRONOUN = re.compile(
    r"(?:\W*+\w++){0,3}?\W*+(?<!\w)(?:s?he|s?hes|his|her|him|they|theyre|their|er|ihr|ihre|seine?"
    r"|ella|él|elle|il|lui|ele|ela|hij|zij|она?|её|ее|его|ему|ей|у не[её]|у него|هي|هو|वह|उसका|उसकी"
    r"|उसे)(?!\w)|.{0,3}(?:[他她彼]|그녀|그는)",
    re.IGNORECASE,
)


def opens_with_pronoun(said: str) -> bool:
    found = _PRONOUN.match(said[:80])
    return bool(found and not features.names(found[0]))


def find(source: Rows, row: Any, traits: Traits) -> tuple[str, float]:
    """Return those words, or "" if it needs none, and the time at which they expire."""
    if row.origin != "turn" or row.thread is None or row.note:
        return "", math.inf
    has_pronoun = opens_with_pronoun(row.text)
    if not (has_pronoun or is_short(row.text) or traits.answer > BARE):
        return "", math.inf
    before = source.before(row.id, row.thread)
    if before and before[0].origin == "reply" and not has_pronoun:
        asked = before[0].text.strip()
        if traits.answer > BARE or asks(asked):
            return end_of(asked), before[0].expires or math.inf
    for turn in before if has_pronoun else ():
        if turn.origin == "turn" and turn.kind != "chatter" and not opens_with_pronoun(turn.text):
            if not is_fit_to_quote(turn.text):
                break
            return start_of(turn.text.strip()), turn.expires or math.inf
    return "", math.inf


def is_fit_to_quote(said: str) -> bool:
    traits = kinds.classifier().read(said).traits
    return max(traits.foreign, traits.secret) < 0.5


def start_of(said: str) -> str:
    return said if len(said) <= _PERSON_CHARACTERS else f"{said[:_PERSON_CHARACTERS]}…"


def end_of(said: str) -> str:
    return said if len(said) <= _QUESTION_CHARACTERS else f"…{said[-_QUESTION_CHARACTERS:]}"


def asks(said: str) -> bool:
    return said.rstrip().endswith(("?", "？", "؟"))


def is_short(said: str) -> bool:
    return len(said) < 25 and len(said.split()) <= _FEW_WORDS
