"""The embedder that cognee's vector store uses: local, on one thread, and never twice a string."""

import asyncio
from collections.abc import Iterable
from contextvars import ContextVar
from functools import cache
from typing import Any

from cognee.infrastructure.databases.vector.embeddings.EmbeddingEngine import EmbeddingResult

from langgraph_memory.search.embedding import DIMENSIONS, MODEL, local_model

CHUNKS = "DocumentChunk_text"
SUMMARIES = "TextSummary_text"
ENTITIES = "Entity_name"
FACTS = "EdgeType_relationship_name"

known_vectors: ContextVar[dict[str, Any]] = ContextVar("known_vectors")
"""The vectors of the current call, by text. None outlives the call, so a drop has none to evict."""


@cache
def load_model() -> Any:
    """Return the local model, loading it the first time."""
    return local_model(1)


def _embed(texts: Iterable[str]) -> list[Any]:
    # One at a time: there is no padding, and an int8 vector does not depend on its neighbours.
    return list(load_model().embed(texts, batch_size=1))


class Embedder:
    """cognee's `EmbeddingEngine`."""

    model = MODEL
    max_completion_tokens = 512

    async def embed_text(self, text: list[str]) -> Any:
        known = known_vectors.get({})
        if new := [item for item in dict.fromkeys(text) if item not in known]:
            known.update(zip(new, await asyncio.to_thread(_embed, new), strict=True))
        return EmbeddingResult([known[item].tolist() for item in text], tokens=0)

    def get_vector_size(self) -> int:
        return DIMENSIONS

    def get_batch_size(self) -> int:
        return 1024
