"""One search: bring the indexes up to date, rank, and read the hits from the ledger."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import orjson

from langgraph_memory.errors import ModelError
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import SHARED
from langgraph_memory.memories import reading, rows
from langgraph_memory.memories.filters import Filters
from langgraph_memory.search.entry import Address, Query, Ranked, Vectors
from langgraph_memory.search.index import Index
from langgraph_memory.search.indexes import Cached, Indexes, State, locked, states
from langgraph_memory.search.ranking import rank
from langgraph_memory.search.terms import in_first_person
from langgraph_memory.search.vectors import Vectorizer
from langgraph_memory.types import Hit

_MOST_TO_EMBED = 16
"""A search over more sessions leaves their new rows to the background."""


class Found(NamedTuple):
    """Hits, with the vectors that a caller needs to compare them."""

    hits: list[Hit]
    vectors: Vectors | None
    """A row for each hit: the unit vector of its piece nearest the query, or zeros if none."""
    query_vector: Vectors | None
    """The question's own unit vector. Both are None while the embedder is unavailable."""


class Searcher:
    """Searches sessions by key. It only reads the ledger, so it never waits for a writer.

    `embed_later` hears of the sessions that have rows with no stored vectors.
    """

    def __init__(
        self, db: Database, vectorizer: Vectorizer, embed_later: Callable[[str], None]
    ) -> None:
        self._db, self._vectorizer, self._embed_later = db, vectorizer, embed_later
        self.indexes = Indexes()

    def search(self, keys: Sequence[str], text: str, limit: int, **options: Any) -> list[Hit]:
        """Return the best hits over these sessions. The arguments are those of `find`."""
        query, cached, vector = self._prepare(keys, text, limit, **options)
        with self._reading(cached, query.filters) as indexes:
            ranked = rank(indexes, query)
        vector()  # Even a search of nothing reports the wrong embedder.
        return list(self._hits(keys, ranked).values())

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
                None is embedded: one that is neither stored nor a recent query counts by its words.
            exclude: The ids of the asking session's memories to leave out.
            options: `by_meaning`; `known`, the sessions' `states` if they were just read; and
                the `filters`, `zone`, `cutoff` and `replies` of a `Query`.
        """
        excluded = tuple(filter(None, map(rows.position_of, exclude)))
        before = tuple((said, weight) for said, weight in earlier if weight > 0)
        query, cached, vector = self._prepare(
            keys, text, limit, earlier=before, excluded=excluded, **options
        )
        with self._reading(cached, query.filters) as indexes:
            blended = replace(query, awaited=lambda: self._blend(vector(), before, indexes[0]))
            ranked, own = rank(indexes, blended), vector()
            nearest = [] if own is None else [indexes[r.source].piece(r[1], own) for r in ranked]
        hits = self._hits(keys, ranked)
        if own is None:
            return Found(list(hits.values()), None, None)
        vectors = np.array([nearest[place] for place in hits], np.float32).reshape(-1, len(own))
        return Found(list(hits.values()), vectors, own)

    def ranking(
        self, keys: Sequence[str], text: str, label: str | None = None, *, alone: bool = False
    ) -> Callable[[int], list[Ranked]]:
        """Return a function from a limit to that many of the best, with no cut-off and no merging.

        Only the memories with `label` are ranked. With `alone`, they get an index of their own.
        """
        own, filters = label if alone else None, Filters((label,) if label and not alone else ())
        query, cached, _ = self._prepare(
            keys, text, 0, label=own, filters=filters, cutoff=False, replies=False
        )

        def best(limit: int) -> list[Ranked]:
            with self._reading(cached, filters) as indexes:
                return rank(indexes, replace(query, limit=limit), merge=False)

        return best

    def start(self, text: str) -> None:
        """Begin to embed a query on another core."""
        self._vectorizer.embedder.start_query(in_first_person(text))

    def labels(self, keys: Sequence[str]) -> list[str]:
        """Return the labels in use in these sessions."""
        now, cached, known = time.time(), self.indexes.get(keys), states(self._db, keys)
        for each in cached:
            self.indexes.follow(self._db, each, known)
        with locked(cached) as indexes:
            return sorted({label for index in indexes for label in index.labels(now)})

    def _prepare(
        self,
        keys: Sequence[str],
        text: str,
        limit: int,
        by_meaning: bool = True,
        label: str | None = None,
        known: Mapping[str, State] | None = None,
        **fields: Any,
    ) -> tuple[Query, list[Cached], Callable[[], Vectors | None]]:
        """Bring the indexes up to date. The function waits for the vector of the query."""
        cached, embedder = self.indexes.get(keys, label), self._vectorizer.embedder

        @cache
        def vector() -> Vectors | None:
            made = self._vectorizer.query(in_first_person(text)) if by_meaning else None
            for each in cached if made is not None else ():
                self._vectorizer.check(each.embedder)
            return made

        if by_meaning:
            self.start(text)
        known = states(self._db, keys) if known is None else known
        for each in cached:
            self.indexes.follow(self._db, each, known)
        if not (embedder.is_local and embedder.loaded):
            vector()  # It may be slow, so it must not wait until the indexes are locked.
        for each in cached:
            if each.index.lacks_vectors:
                self._embed_later(each.key)
                if len(keys) <= _MOST_TO_EMBED and vector() is not None:
                    self._vectorizer.claim(each.embedder)
                    with suppress(ModelError):  # The rows still match by words.
                        self._embed(each, each.to_embed())
        fields.update(calibrated=embedder.is_default, awaited=vector)
        return Query(text, None, limit, time.time(), **fields), cached, vector

    def _embed(self, cached: Cached, positions: Sequence[int]) -> None:
        """Give the index the vectors of new rows. The background stores them."""
        for page in rows.pages(positions):
            entries = self._vectorizer.preview(cached.key, page)
            with cached.lock:
                cached.index.set_previews(entries)

    def _blend(
        self, own: Vectors | None, earlier: Sequence[tuple[str, float]], index: Index
    ) -> Vectors | None:
        """Add to a query's vector those of the earlier texts that need no embedding."""
        if own is None or not earlier:
            return own
        total = own.copy()
        for said, weight in earlier:
            vector = self._vectorizer.embedder.recent(said)
            total += np.float32(weight) * (index.vector_of(said, own) if vector is None else vector)
        return total / np.float32(np.linalg.norm(total) + 1e-9)

    @contextmanager
    def _reading(self, cached: Sequence[Cached], filters: Filters) -> Iterator[list[Index]]:
        with locked(cached) as indexes:
            if filters.metadata:
                for each in cached:
                    each.match_metadata(self._db, filters.metadata)
            yield indexes

    def _hits(self, keys: Sequence[str], ranked: Sequence[Ranked]) -> dict[int, Hit]:
        """Read the ranked memories, by their places. One that has just gone is left out."""
        wanted: dict[int, set[int]] = {}
        for each in ranked:
            for source, position in (each[:2], each.via or each[:2], *each.repeats):
                wanted.setdefault(source, set()).add(position)
        found: dict[Address | None, Any] = {
            (source, row.position): row
            for source, positions in wanted.items()
            for row in reading.at_positions(self._db, keys[source], positions)
        }
        hits = {}
        for place, each in enumerate(ranked):
            if not (row := found.get(each[:2])):
                continue
            others = {address: found[address] for address in each.repeats if address in found}
            times = {other.at: other.utc_offset for other in others.values() if other.at != row.at}
            hits[place] = hit(
                row,
                found.get(each.via),
                score=each.score,
                signals=dict(each.signals),
                shared=keys[each.source] == SHARED.key,
                own=each.source == 0,
                ids=[row.id, *(o.id for (source, _), o in others.items() if source == each.source)],
                repeats=[rows.moment(*time) for time in sorted(times.items(), reverse=True)],
                **({} if row.kind != "fact" else self._vectorizer.previewed_kind(row)),
            )
        return hits


def hit(row: Any, via: Any = None, **found: Any) -> Hit:
    """Make a hit of a row, with its facts and those of the row that led to it."""
    facts = [
        fact | {"memory_id": source.id}
        for source in (row, via)
        if source and source.facts
        for fact in orjson.loads(source.facts).get("facts", ())
    ]
    fields = rows.fields(row._asdict())
    return Hit.model_validate({**fields, "ids": (row.id,), **found, "facts": facts})
