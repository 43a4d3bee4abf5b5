"""A store with an embedder of its own, which ranks by the cosine as LangGraph's stores do."""

import asyncio
from collections.abc import Generator, Mapping, Sequence
from itertools import batched
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from langgraph.store.base import get_text_at_path
from numpy.typing import NDArray

from langgraph_memory.errors import ModelError, StoreError
from langgraph_memory.items import reading, writing
from langgraph_memory.ledger.database import Database
from langgraph_memory.memories.reading import at_positions
from langgraph_memory.memories.rows import pages
from langgraph_memory.store.searching import Page, Search
from langgraph_memory.store.values import Fields

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

Vectors = NDArray[np.float32]
_ROWS_AT_ONCE = 500


class Embed(NamedTuple):
    """A call that the embedder must make: for documents, or for one query."""

    texts: list[str]
    is_query: bool = False


type Work[T] = Generator[Embed, Any, T]
"""Work that yields each call of the embedder, so that sync and async code can share it."""


def _step[T](work: Work[T], answer: Any) -> Embed | list[T]:
    try:
        return work.send(answer)
    except StopIteration as stop:
        return [stop.value]


def run[T](work: Work[T], embeddings: "Embeddings | None") -> T:
    answer = None
    while isinstance(step := _step(work, answer), Embed):
        assert embeddings is not None
        if step.is_query:
            answer = [embeddings.embed_query(*step.texts)]
        else:
            answer = embeddings.embed_documents(step.texts)
    return step[0]


async def arun[T](work: Work[T], embeddings: "Embeddings | None") -> T:
    """Use the ledger on a thread, and await the embedder on the caller's loop."""
    answer = None
    while isinstance(step := await asyncio.to_thread(_step, work, answer), Embed):
        assert embeddings is not None
        if step.is_query:
            answer = [await embeddings.aembed_query(*step.texts)]
        else:
            answer = await embeddings.aembed_documents(step.texts)
    return step[0]


def texts_of(value: Mapping[str, Any], fields: Fields) -> list[str]:
    """The texts that LangGraph's stores would embed for a value."""
    return [text for field in fields or () for text in get_text_at_path(value, field)]


def _unit_vectors(call: Embed) -> Work[Vectors]:
    vectors = np.array((yield call), np.float32)
    if vectors.ndim != 2 or len(vectors) != len(call.texts) or not vectors.size:
        raise ModelError(
            f"the embedder answered {len(call.texts)} texts with the shape {vectors.shape}"
        )
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    if not np.isfinite(lengths).all():
        raise ModelError("the embedder answered with numbers that are not finite")
    unit: Vectors = vectors / np.where(lengths > 0, lengths, 1)[:, None]
    return unit


def embed_items(texts: Sequence[Sequence[str]]) -> Work[tuple[int, list[bytes]]]:
    """Embed the texts of several items in one call. Return the width, and each item's vectors."""
    distinct = list(dict.fromkeys(text for own in texts for text in own))
    vectors = yield from _unit_vectors(Embed(distinct))
    by_text = dict(zip(distinct, vectors, strict=True))
    return vectors.shape[1], [b"".join(by_text[text].tobytes() for text in own) for own in texts]


def by_cosine(db: Database, search: Search, query: str) -> Work[Page]:
    """A page of items, each scored by the cosine of its nearest text. Those with none come last."""
    [vector] = yield from _unit_vectors(Embed([query], is_query=True))
    scores: dict[str, float] = {}
    unscored, unembedded = [], []
    found = search.matches(db, "position", "dims", "vectors")
    for rows in batched(found, _ROWS_AT_ONCE, strict=False):
        scores |= _cosines({row.address: row[4:6] for row in rows if row.dims}, vector)
        unscored += (row.address for row in rows if not row.dims and row.position is None)
        unembedded += (row.address for row in rows if not row.dims and row.position is not None)
    for addresses in pages(unembedded):
        scores |= _cosines((yield from _embed_late(db, addresses)), vector)
    ordered = [*sorted(scores, key=scores.__getitem__, reverse=True), *unscored]
    return search.read(db, {at: scores.get(at) for at in ordered[search.start : search.end]})


def _cosines(stored: Mapping[str, tuple[int, bytes]], query: Vectors) -> dict[str, float]:
    if not stored:
        return {}
    widths, blobs = zip(*stored.values(), strict=True)
    if others := set(widths) - {len(query)}:
        raise StoreError(
            f"some items have vectors of {min(others)} numbers, and this embedder gives "
            f"{len(query)}; pass the embedder that they were put with, or put them again"
        )
    cosines = np.frombuffer(b"".join(blobs), np.float32).reshape(-1, len(query)) @ query
    starts = np.cumsum([0, *map(len, blobs[:-1])]) // query.nbytes
    return dict(zip(stored, np.maximum.reduceat(cosines, starts).tolist(), strict=True))


def _embed_late(db: Database, addresses: Sequence[str]) -> Work[dict[str, tuple[int, bytes]]]:
    """Embed the indexed text of items that were put before the store had an embedder."""
    found = {(row.session, row.position): row for row in reading.several(db, addresses).values()}
    texts = {
        found[session, memory.position]: [memory.text]
        for session in {session for session, _ in found}
        for memory in at_positions(db, session, [p for s, p in found if s == session and p])
    }
    if not texts:
        return {}
    dims, vectors = yield from embed_items(list(texts.values()))
    made = [(row, dims, own) for row, own in zip(texts, vectors, strict=True)]
    writing.set_vectors(db, made)
    return {row.address: (dims, own) for row, dims, own in made}
