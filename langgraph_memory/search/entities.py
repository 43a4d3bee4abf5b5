"""Finds the names, dates and amounts in a text, with no language model."""

import re

from langgraph_memory.types import Entity, Extraction, Fact

_THING = re.compile(
    r"(?P<Amount>[$€£]\d[\d,.]{0,20}[KMB]?)|(?P<Name>\b[A-Z]\w{1,40}(?: [A-Z]\w{1,40}){0,5})"
)
_COMMON = frozenset("we the my it he she they our this that what in on an".split())


def extract(text: str, author: str | None = None) -> Extraction:
    """Link the things that a memory names to the first of them."""
    found = {m[0]: str(m.lastgroup) for m in _THING.finditer(text) if m[0].lower() not in _COMMON}
    names = list(found)[:12]
    facts = [Fact(subject=names[0], predicate="mentioned_with", object=name) for name in names[1:]]
    if len(names) == 1:
        facts = [Fact(subject=author or "memory", predicate="mentions", object=names[0])]
    return Extraction(
        entities=tuple(Entity(name=name, type=found[name]) for name in names), facts=tuple(facts)
    )
