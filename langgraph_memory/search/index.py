"""One session's memories in RAM."""

import json
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

import Stemmer

from langgraph_memory.search.entities import extract
from langgraph_memory.search.entry import Entry
from langgraph_memory.types import Extraction

_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|[^\W\u0e00-\u0e7f\u3040-\u9fff]+")
_STOP = frozenset("a an the is are of to in on i my me we do what and for".split())


def terms(text: str) -> frozenset[int]:
    """Hash a text's stems."""
    words = [word for word in _WORD.findall(text.casefold()) if word not in _STOP]
    return frozenset(map(hash, Stemmer.Stemmer("english").stemWords(words)))


class Row(NamedTuple):
    """What is kept of a memory."""

    entry: Entry
    words: frozenset[int]
    names: frozenset[int]


class Index:
    """One session's memories."""

    def __init__(self) -> None:
        self.rows: dict[int, Row] = {}

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def nbytes(self) -> int:
        """Roughly how much RAM the index takes."""
        return 3000 * len(self)

    def apply(self, entries: Iterable[Entry]) -> None:
        """Add memories, or replace those at the same positions."""
        for e in entries:
            found = Extraction.model_validate_json(e.facts) if e.facts else extract(e.text)
            names = terms(" ".join(entity.name for entity in found.entities))
            self.rows[e.position] = Row(e._replace(text="", facts=None), terms(e.text), names)

    def keep(self, positions: Collection[int]) -> None:
        """Drop every memory but these."""
        self.rows = {p: self.rows[p] for p in positions if p in self.rows}

    def unembedded(self, limit: int) -> list[int]:
        """Return the newest positions that have no vectors."""
        return sorted((p for p, r in self.rows.items() if not r.entry.vectors), reverse=True)[
            :limit
        ]

    def labels(self, now: float) -> list[str]:
        """Return the labels of the memories that have not expired."""
        live = (r.entry for r in self.rows.values() if (r.entry.expires or now + 1) > now)
        return sorted({label for e in live for label in json.loads(e.labels or "[]")})
