"""A store with an embedder of its own, which ranks by the cosine as LangGraph's stores do."""

from collections.abc import Mapping, Sequence
from itertools import batched, islice
from typing import TYPE_CHECKING, Any

import numpy as np
from langgraph.store.base import get_text_at_path
from numpy.typing import NDArray

from langgraph_memory.calls import Calls
from langgraph_memory.errors import ModelError, StoreError
from langgraph_memory.items import reading, writing
from langgraph_memory.items.writing import Embedded
from langgraph_memory.ledger.database import Database
from langgraph_memory.memories.rows import pages
from langgraph_memory.store.searching import Page, Search
from langgraph_memory.store.values import Fields

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

Vectors = NDArray[np.float32]
_ROWS_AT_ONCE = 500


class Embedder:
    """The store's embedder. Its input is a list of documents, or one query."""

    def __init__(self, embeddings: "Embeddings") -> None:
        self._embeddings = embeddings

    def invoke(self, texts: list[str] | str) -> Any:
        if isinstance(texts, str):
            return [self._embeddings.embed_query(texts)]
        return self._embeddings.embed_documents(texts)

    async def ainvoke(self, texts: list[str] | str) -> Any:
        if isinstance(texts, str):
            return [await self._embeddings.aembed_query(texts)]
        return await self._embeddings.aembed_documents(texts)


def texts_of(value: Mapping[str, Any], fields: Fields) -> list[str]:
    """The texts that LangGraph's stores would embed for a value."""
    return [text for field in fields or () for text in get_text_at_path(value, field)]


def _unit_vectors(embedder: Embedder, texts: list[str] | str) -> Calls[Vectors]:
    vectors = np.array((yield embedder, texts), np.float32)
    count = 1 if isinstance(texts, str) else len(texts)
    if vectors.ndim != 2 or len(vectors) != count or not vectors.size:
        raise ModelError(f"the embedder answered {count} texts with the shape {vectors.shape}")
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    if not np.isfinite(lengths).all():
        raise ModelError("the embedder answered with numbers that are not finite")
    unit: Vectors = vectors / np.where(lengths > 0, lengths, 1)[:, None]
    return unit


def embed_items(
    embedder: Embedder, texts: Sequence[Sequence[str]]
) -> Calls[tuple[int, list[bytes]]]:
    """Embed the texts of several items in one call. Return the width, and each item's vectors."""
    distinct = list(dict.fromkeys(text for own in texts for text in own))
    vectors = yield from _unit_vectors(embedder, distinct)
    by_text = dict(zip(distinct, vectors, strict=True))
    return vectors.shape[1], [b"".join(by_text[text].tobytes() for text in own) for own in texts]


def by_cosine(db: Database, embedder: Embedder, search: Search, query: str) -> Calls[Page]:
    """A page of items, each scored by the cosine of its nearest text. Those with none come last."""
    [vector] = yield from _unit_vectors(embedder, query)
    scored: list[str] = []
    others: list[str] = []
    cosines = [np.empty(0, np.float32)]
    for rows in batched(search.matches(db, "dims", "vectors"), _ROWS_AT_ONCE, strict=False):
        embedded = [row for row in rows if row.dims]
        others += (row.address for row in rows if not row.dims)
        scored += [row.address for row in embedded]
        cosines.append(_cosines(embedded, vector))
    for addresses in pages(others):
        if late := (yield from _embed_late(db, embedder, addresses)):
            scored += [row.address for row in late]
            cosines.append(_cosines(late, vector))
    scores = np.concatenate(cosines).clip(-1, 1)  # Rounding can take one just past 1.
    best = np.argsort(-scores, kind="stable")[: search.end].tolist()
    ordered: dict[str, float | None] = {scored[place]: scores.item(place) for place in best}
    for address in others[: search.end]:
        ordered.setdefault(address)
    return search.read(db, dict(islice(ordered.items(), search.start, search.end)))


def _cosines(rows: Sequence[Any], query: Vectors) -> Vectors:
    """The cosine of each row's nearest vector."""
    if widths := {row.dims for row in rows} - {len(query)}:
        raise StoreError(
            f"some items have vectors of {min(widths)} numbers, and this embedder gives "
            f"{len(query)}; pass the embedder that they were put with, or put them again"
        )
    blobs = [row.vectors for row in rows]
    cosines = np.vecdot(np.frombuffer(b"".join(blobs), np.float32).reshape(-1, len(query)), query)
    if len(cosines) > len(rows):
        starts = np.cumsum([0, *map(len, blobs[:-1])]) // query.nbytes
        cosines = np.maximum.reduceat(cosines, starts)
    return cosines


def _embed_late(db: Database, embedder: Embedder, addresses: list[str]) -> Calls[list[Embedded]]:
    """Embed the indexed text of items that were put before the store had an embedder."""
    if not (found := reading.indexed_texts(db, addresses)):
        return []
    dims, vectors = yield from embed_items(embedder, [[row.text] for row in found])
    made = [
        Embedded(row.address, row.updated, dims, own)
        for row, own in zip(found, vectors, strict=True)
    ]
    writing.set_vectors(db, made)
    return made
