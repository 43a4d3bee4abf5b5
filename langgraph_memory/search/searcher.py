"""One search: bring the indexes up to date, rank, and read the hits from the ledger."""

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import orjson
from sqlalchemy import select

from langgraph_memory.errors import ModelError, StoreError
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import SHARED
from langgraph_memory.memories import reading, rows
from langgraph_memory.memories.tables import memories
from langgraph_memory.search.entry import Query, Ranked, Vectors
from langgraph_memory.search.indexes import Cached, Indexes, locked
from langgraph_memory.search.matching import Match
from langgraph_memory.search.overlap import Overlap
from langgraph_memory.search.ranking import by_words, rank
from langgraph_memory.search.vectors import Vectorizer
from langgraph_memory.types import Hit

_MOST_REPEATS = 4_096
_MOST_TO_EMBED = 16
"""A search over more sessions leaves their new rows to the background: each costs a write."""
_sameness = attrgetter(*reading.SAME)


class Found(NamedTuple):
    """Hits, with the vectors that a caller needs to compare them."""

    hits: list[Hit]
    vectors: Vectors | None
    """A row for each hit: the unit vector of its piece nearest the query, or zeros if none."""
    query_vector: Vectors | None
    """The question's own unit vector. Both are None while the embedder is unavailable."""


class Searcher:
    """Searches sessions by key. `embed_later` hears of those with rows still to embed."""

    def __init__(
        self, db: Database, vectorizer: Vectorizer, embed_later: Callable[[str], None]
    ) -> None:
        self._db, self._vectorizer, self._embed_later = db, vectorizer, embed_later
        self.indexes = Indexes()

    def _current(self, keys: Sequence[str], *, check: bool, embed: bool) -> list[Cached]:
        cached = self.indexes.get(keys)
        for each in cached:
            fresh = self.indexes.follow(self._db, each)
            if check:
                self._vectorizer.check(each.embedder)
            if embed and fresh:
                # The rows still match by words, also on a full disk.
                with suppress(ModelError, StoreError):
                    self._vectorizer.embed_these(each.key, fresh)
                fresh = self.indexes.follow(self._db, each)
            if fresh is not None:
                self._embed_later(each.key)
        return cached

    def ranking(
        self, keys: Sequence[str], text: str, *, by_meaning: bool = True, **filters: Any
    ) -> Callable[[int], list[Ranked]]:
        """A function from a limit to that many of the best. `filters` are fields of `Query`."""
        default = self._vectorizer.embedder.is_default
        query = Query(text, None, 0, time.time(), calibrated=default, **filters)
        # The local model leaves the interpreter free, so the words are matched meanwhile.
        early = Overlap(lambda: self._begin(keys, query, embed=True))
        vector = self._vectorizer.query(text, early.start) if by_meaning else None
        cached, versions, begun = early.result() or self._begin(keys, query, vector is not None)

        def best(limit: int) -> list[Ranked]:
            with locked(cached) as indexes:
                final = replace(query, vector=vector, limit=min(limit, sum(map(len, indexes))))
                unchanged = versions == [each.version for each in cached]
                return rank(indexes, final, begun=begun if unchanged else None)

        return best

    def _begin(
        self, keys: Sequence[str], query: Query, embed: bool
    ) -> tuple[list[Cached], list[tuple[int, int]], Match | None]:
        cached = self._current(keys, check=embed, embed=embed and len(keys) <= _MOST_TO_EMBED)
        with locked(cached) as indexes:
            return cached, [each.version for each in cached], by_words(indexes, query)

    def search(self, keys: Sequence[str], text: str, limit: int, **options: Any) -> list[Hit]:
        """The best hits over these sessions, the first of which asks. See `ranking`."""
        best, reach = self.ranking(keys, text, **options), limit
        while True:
            ranked = best(reach)
            hits = self._hits(keys, ranked, limit)
            if len(hits) == limit or len(ranked) < reach or reach > limit + _MOST_REPEATS:
                return hits
            reach *= 4

    def find(
        self,
        keys: Sequence[str],
        text: str,
        limit: int,
        *,
        earlier: Sequence[tuple[str, float]] = (),
        exclude: Collection[str] = (),
        **options: Any,
    ) -> Found:
        """Search for a question within its conversation.

        Args:
            keys: The sessions to search, the first of which asks.
            text: The question.
            limit: The most hits.
            earlier: Texts that came before it, each with a weight. The question's weight is 1.
            exclude: The ids of memories to leave out.
            options: As for `search`.
        """
        whole = "\n".join([*(said for said, weight in earlier if weight >= 0.3), text])
        hits = self.search(keys, whole, limit + len(exclude), **options)
        hits = [hit for hit in hits if hit.id not in exclude][:limit]
        if (query := self._vectorizer.query(text)) is None:
            return Found(hits, None, None)
        chosen = select(memories.c.id, memories.c.vectors).where(
            memories.c.session.in_(keys),
            memories.c.position.in_([rows.position_of(hit.id) for hit in hits]),
        )
        stored = {row.id: row.vectors for row in self._db.rows(chosen)}
        vectors = np.zeros((len(hits), len(query)), np.float32)
        for place, hit in enumerate(hits):
            if packed := stored.get(hit.id):
                pieces = np.frombuffer(packed, np.float16).reshape(-1, len(query))
                vectors[place] = pieces[(pieces @ query).argmax()]
        return Found(hits, vectors, query)

    def _hits(self, keys: Sequence[str], ranked: Sequence[Ranked], limit: int) -> list[Hit]:
        """Read the ranked memories, making one hit of those that say the same."""
        wanted: dict[int, set[int]] = {}
        for each in ranked:
            for source, position in (each[:2], each.via or each[:2]):
                wanted.setdefault(source, set()).add(position)
        found: dict[tuple[int, int] | None, Any] = {
            (source, row.position): row
            for source, positions in wanted.items()
            for row in reading.at_positions(self._db, keys[source], positions)
        }
        groups: dict[object, list[tuple[Ranked, Any]]] = {}
        for each in ranked:
            if row := found.get(each[:2]):
                groups.setdefault(_sameness(row), []).append((each, row))
        return [
            hit(
                row,
                found.get(best.via),
                score=best.score,
                shared=keys[best.source] == SHARED.key,
                own=best.source == 0,
                repeats=others and _times({other.at for _, other in others} - {row.at}),
            )
            for (best, row), *others in list(groups.values())[:limit]
        ]

    def labels(self, keys: Sequence[str]) -> list[str]:
        """The labels in use in these sessions."""
        now = time.time()
        with locked(self._current(keys, check=False, embed=False)) as indexes:
            return sorted({label for index in indexes for label in index.labels(now)})


def _times(moments: set[float]) -> list[datetime]:
    return [rows.moment(each) for each in sorted(moments, reverse=True)]


def hit(row: Any, via: Any = None, **found: Any) -> Hit:
    """A row as a hit, with its facts and those of the row that led to it."""
    facts = [
        fact | {"memory_id": source.id}
        for source in (row, via)
        if source and source.facts
        for fact in orjson.loads(source.facts).get("facts", ())
    ]
    return Hit.model_validate({**rows.fields(row._mapping), **found, "facts": facts})
