"""The engine that runs cognee in this process."""

import asyncio
import gc
import json
import shutil
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Protocol
from uuid import UUID

import psutil  # type: ignore[import-untyped, unused-ignore]
from cognee.context_global_variables import set_database_global_context_variables
from cognee.infrastructure.databases.graph import get_graph_engine
from cognee.infrastructure.databases.graph.get_graph_engine import _create_graph_engine
from cognee.infrastructure.databases.relational import get_relational_engine
from cognee.infrastructure.databases.vector.create_vector_engine import _create_vector_engine

from langgraph_memory.errors import ModelError
from langgraph_memory.graph.cognee import datasets as tables
from langgraph_memory.graph.cognee.answer import answer
from langgraph_memory.graph.cognee.build import build
from langgraph_memory.graph.cognee.failures import guarded
from langgraph_memory.graph.cognee.retrieval import Evidence, retrieve
from langgraph_memory.graph.cognee.vectors import known_vectors, load_model
from langgraph_memory.graph.engine import RefusedError, Reply
from langgraph_memory.types import AskMode, Edge, Extraction, Graph, Node, Record

_GROWTH = 1 << 30
"""How many bytes the process may grow by, from its size when the engine opened."""


class Home(Protocol):
    """Where cognee's stores are."""

    folder: Path

    async def open(self) -> Any:
        """Set the stores up, even after a set-up that was cut short, and return cognee's user."""

    async def release(self, key: UUID) -> None:
        """Let go of what must not be kept of a dataset between calls."""

    async def persist(self, key: UUID, since: float) -> None:
        """Make what was written to a dataset since that time survive a loss of power."""

    async def sweep(self, key: UUID) -> None:
        """Remove what a crash left of a dataset, which cognee's tables may not list."""

    def close(self) -> None:
        """Remove what is only scratch."""


class EmbeddedEngine:
    """See `Engine`."""

    extracts = False

    def __init__(self, home: Home, user: Any) -> None:
        self._home, self._user = home, user
        self._limit = psutil.Process().memory_info().rss + _GROWTH

    @classmethod
    @guarded("open its stores", RefusedError)
    async def open(cls, home: Home) -> "EmbeddedEngine":
        return cls(home, await home.open())

    @property
    def worn_out(self) -> bool:
        return bool(psutil.Process().memory_info().rss > self._limit)

    @guarded("build the graph")
    async def add(
        self, dataset: str, memories: Sequence[tuple[Record, Extraction]]
    ) -> Mapping[str, Extraction]:
        if not memories:
            return {}
        key, start = tables.dataset_id(dataset, self._user), time.time()
        await self._prepare(key)
        known_vectors.set({})
        try:
            await build(dataset, memories, self._user)
        finally:
            shutil.rmtree(self._home.folder / "scratch", ignore_errors=True)
            await self._home.release(key)
        await tables.forget_documents(key)
        await self._home.persist(key, start)
        return {}

    @guarded("start a batch", RefusedError)
    async def _prepare(self, key: UUID) -> None:
        """Fail before anything is written, if the database or the embedder is out of reach."""
        await tables.databases(key)
        try:
            await asyncio.to_thread(load_model)
        except ModelError as error:
            raise RefusedError(str(error)) from None

    @guarded("drop a dataset")
    async def drop(self, dataset: str) -> None:
        key = tables.dataset_id(dataset, self._user)
        # A graph that a failed call's traceback still holds would close, and write, much later.
        gc.collect()
        await tables.delete_stores(key)
        await self._home.release(key)
        await self._home.sweep(key)
        await tables.delete_rows(key)

    @guarded("search")
    async def ask(
        self,
        datasets: Sequence[str],
        question: str,
        mode: AskMode,
        model: str | None,
        only_context: bool,
    ) -> Reply:
        known_vectors.set({})

        async def search_one(dataset: str, text: str) -> list[Evidence]:
            async with self._inside(dataset) as exists:
                if not exists or await (await get_graph_engine()).is_empty():
                    return []
                return await retrieve(dataset, text, mode)

        async def search(text: str) -> list[list[Evidence]]:
            return [await search_one(dataset, text) for dataset in dict.fromkeys(datasets)]

        return await answer(search, question, mode, model, only_context)

    @guarded("read the graph")
    async def graph(self, dataset: str) -> Graph:
        async with self._inside(dataset) as exists:
            data = await (await get_graph_engine()).get_graph_data() if exists else ((), ())
        nodes, edges = json.loads(json.dumps(data, default=str))
        return Graph(
            nodes=tuple(_node(key, properties) for key, properties in nodes),
            edges=tuple(
                Edge(source=source, target=target, label=label, properties=properties)
                for source, target, label, properties in edges
            ),
        )

    @guarded("close its stores")
    async def close(self) -> None:
        for cache in (_create_graph_engine, _create_vector_engine):
            cache.cache_clear()
            await cache.cache_await_closed()
        await get_relational_engine().engine.dispose()
        self._home.close()

    @asynccontextmanager
    async def _inside(self, dataset: str) -> AsyncIterator[bool]:
        """Point cognee at a dataset, and say whether it exists."""
        key = tables.dataset_id(dataset, self._user)
        if not await tables.databases(key):
            yield False
            return
        try:
            async with set_database_global_context_variables(key, self._user.id):
                yield True
        finally:
            await self._home.release(key)


def _node(key: str, properties: dict[str, Any]) -> Node:
    # The document's file is scratch, and its path would tell a page's reader about the host.
    properties.pop("raw_data_location", None)
    if properties["type"] == "DocumentChunk":
        properties |= json.loads(properties.pop("external_metadata"))
    label = properties.get("name") or properties.get("text", "")[:80]
    return Node(id=key, label=label, type=properties["type"], properties=properties)
