"""One search: bring the indexes up to date, rank, and read the hits from the ledger."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlalchemy import Row

from langgraph_memory.errors import ModelError, StoreError
from langgraph_memory.ledger import reading, rows
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import SHARED
from langgraph_memory.search.entry import Query, Ranked
from langgraph_memory.search.indexes import Cached, Indexes, locked
from langgraph_memory.search.ranking import rank
from langgraph_memory.search.vectors import Vectorizer
from langgraph_memory.types import Hit

_MOST_REPEATS = 4_096


class Searcher:
    """Searches sessions by key. `embed_later` hears of those with rows still to embed."""

    def __init__(
        self, db: Database, vectorizer: Vectorizer, embed_later: Callable[[str], None]
    ) -> None:
        self._db, self._vectorizer, self._embed_later = db, vectorizer, embed_later
        self.indexes = Indexes()

    def _current(self, keys: Sequence[str], *, embed: bool) -> list[Cached]:
        cached = self.indexes.get(keys)
        for each in cached:
            fresh = self.indexes.follow(self._db, each)
            if embed:
                self._vectorizer.check(each.embedder)
            if embed and fresh:
                # The rows still match by words, also on a full disk.
                with suppress(ModelError, StoreError):
                    self._vectorizer.embed_these(each.key, fresh)
                self.indexes.follow(self._db, each)
            if fresh is not None:
                self._embed_later(each.key)
        return cached

    def search(
        self, keys: Sequence[str], text: str, limit: int, *, by_meaning: bool = True, **filters: Any
    ) -> list[Hit]:
        """The best hits over these sessions. `filters` are further fields of `Query`."""
        vector = self._vectorizer.query(text) if by_meaning else None
        cached = self._current(keys, embed=vector is not None)
        default = self._vectorizer.embedder.is_default
        query = Query(text, vector, limit, time.time(), calibrated=default, **filters)
        while True:
            with locked(cached) as indexes:
                ranked = rank(indexes, query)
            hits = self._hits(keys, ranked, limit)
            if (
                len(hits) == limit
                or len(ranked) < query.limit
                or query.limit > limit + _MOST_REPEATS
            ):
                return hits
            query = replace(query, limit=query.limit * 4)

    def _hits(self, keys: Sequence[str], ranked: Sequence[Ranked], limit: int) -> list[Hit]:
        """Read the ranked memories, making one hit of those that say the same."""
        wanted: dict[int, set[int]] = {}
        for each in ranked:
            for source, position in (each[:2], each.via or each[:2]):
                wanted.setdefault(source, set()).add(position)
        found: dict[tuple[int, int] | None, Row[Any]] = {
            (source, row[0]): row
            for source, positions in wanted.items()
            for row in reading.at_positions(self._db, keys[source], positions)
        }
        groups: dict[object, list[tuple[Ranked, Mapping[Any, Any]]]] = {}
        for each in ranked:
            if row := found.get(each[:2]):
                columns: Mapping[Any, Any] = row._mapping
                same = tuple(columns[name] for name in reading.SAME)
                groups.setdefault(same, []).append((each, columns))
        hits = []
        for (best, columns), *others in list(groups.values())[:limit]:
            via = found.get(best.via)
            times = {other["at"] for _, other in others} - {columns["at"]}
            hits.append(
                Hit(
                    **rows.fields(columns),
                    score=best.score,
                    shared=keys[best.source] == SHARED.key,
                    own=best.source == 0,
                    facts=facts_of(columns) + (facts_of(via._mapping) if via else ()),
                    repeats=tuple(map(rows.moment, sorted(times, reverse=True))),
                )
            )
        return hits

    def labels(self, keys: Sequence[str]) -> list[str]:
        """The labels in use in these sessions."""
        now = time.time()
        with locked(self._current(keys, embed=False)) as indexes:
            return sorted({label for index in indexes for label in index.labels(now)})


def facts_of(row: Mapping[Any, Any]) -> tuple[Any, ...]:
    """A row's facts, each naming it as their source."""
    facts = json.loads(row["facts"]).get("facts", []) if row["facts"] else []
    return tuple(fact | {"memory_id": row["id"]} for fact in facts)
