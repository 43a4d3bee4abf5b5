"""cognee's graph and vector interfaces, over the ledger's rows.

cognee keeps one adapter of each kind for the process. Each call goes to the one passage that the
current task is writing, or to the one session that it is searching. Outside those it fails, so
no retriever can reach another session, whatever it does with its filter.
"""

from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
from cognee.infrastructure.databases.graph.graph_db_interface import (
    temporal_anchors_from_rows,
    timestamp_overlaps,
)
from cognee.infrastructure.databases.vector.models.ScoredResult import ScoredResult
from cognee.modules.graph.models.EdgeType import EdgeType

from langgraph_memory.graph.index import GraphIndex
from langgraph_memory.graph.parts import DOCUMENT, TIMESTAMP, PartNode
from langgraph_memory.search.entry import Vectors

CHUNKS, SUMMARIES = "DocumentChunk_text", "TextSummary_text"
ENTITIES, FACTS = "Entity_name", "EdgeType_relationship_name"

NEIGHBOURHOOD = 150
"""The most passages that one look around some nodes takes in. The user's own node is in most."""

Subgraph = tuple[list[tuple[str, dict[str, Any]]], list[tuple[str, str, str, dict[str, Any]]]]


@dataclass
class Written:
    """What cognee wrote for one passage."""

    nodes: list[Any] = field(default_factory=list)
    edges: list[Any] = field(default_factory=list)


@dataclass
class Search:
    """One question to one session's graph."""

    index: GraphIndex
    vector: Vectors
    period: Sequence[datetime | None]
    distances: Vectors
    """From the question to each part."""
    facts: dict[str, str] = field(default_factory=dict)
    """The text of each fact that cognee was shown, by cognee's id for it."""

    def nearest_holders(self, key: str, limit: int) -> list[int]:
        """The parts that hold a node or a fact, nearest to the question first."""
        holders = np.array(self.index.holders.get(key, ()), np.intp)
        return list(holders[_smallest(self.distances[holders], limit)].tolist())

    def fact_id(self, text: str) -> str:
        key = str(EdgeType.id_for(text))
        self.facts[key] = text
        return key


writing: ContextVar[Written] = ContextVar("writing")
searching: ContextVar[Search] = ContextVar("searching")


def _smallest(values: Vectors, limit: int) -> Any:
    """The indexes of the smallest values, in order."""
    some = np.argpartition(values, limit)[:limit] if limit < len(values) else np.arange(len(values))
    return some[np.argsort(values[some], kind="stable")]


def _properties(node: PartNode) -> dict[str, Any]:
    # The ledger has the passage's text. A retriever only needs it not to be empty.
    return {"id": node.id, "type": node.type, "text": node.id, **node.properties}


class GraphAdapter:
    """The methods of cognee's `GraphDBInterface` that `cognify` and our retrievers call."""

    def __init__(self, **_: Any) -> None:
        pass

    async def has_edges(self, edges: Any) -> list[Any]:
        """No edge is known, so that each memory keeps its own copy of a fact that is repeated."""
        return []

    async def add_nodes(self, nodes: list[Any], **_: Any) -> None:
        writing.get().nodes += nodes

    async def add_edges(self, edges: list[Any], **_: Any) -> None:
        writing.get().edges += edges

    async def is_empty(self) -> bool:
        return not searching.get().index.parts

    async def get_filtered_graph_data(self, *_: Any, **__: Any) -> Subgraph:
        """The retrievers use this only to find conflict nodes, of which we make none."""
        return [], []

    async def get_graph_data(self) -> Subgraph:
        return await self.get_neighborhood(list(searching.get().index.nodes))

    async def get_id_filtered_graph_data(self, target_ids: list[str]) -> Subgraph:
        return await self.get_neighborhood(target_ids)

    async def get_neighborhood(self, node_ids: list[str], *_: Any, **__: Any) -> Subgraph:
        """The edges at these nodes, from the passages that are nearest to the question."""
        search, seeds = searching.get(), set(map(str, node_ids))
        index = search.index
        share = min(max(NEIGHBOURHOOD // max(len(seeds), 1), 3), 20)
        numbers = [n for seed in node_ids for n in search.nearest_holders(str(seed), share)]
        nodes = {seed: index.nodes[seed] for seed in seeds if seed in index.nodes}
        edges = {}
        for part in (index.parts[number] for number in dict.fromkeys(numbers)):
            for edge in part.edges:
                source, target = part.nodes[edge.source], part.nodes[edge.target]
                if (source.id in seeds or target.id in seeds) and target.type != DOCUMENT:
                    nodes |= {source.id: source, target.id: target}
                    edges[source.id, target.id, edge.name] = edge.fact
        for fact in filter(None, edges.values()):
            search.fact_id(fact)
        return (
            [(key, _properties(node)) for key, node in nodes.items()],
            [
                (*key, {"relationship_name": key[2], "edge_text": fact or key[2].replace("_", " ")})
                for key, fact in edges.items()
            ],
        )

    async def get_timestamps_in_range(self, start: int | None, end: int | None) -> list[Any]:
        times = searching.get().index.timestamps
        return [_properties(t) for t in times if timestamp_overlaps(t.properties, start, end)]

    async def get_temporal_anchors(
        self, chunk_ids: Iterable[str], _entity_ids: Any, start: int | None, end: int | None
    ) -> Any:
        """A chunk is in a period by its own dates, never by those of an entity that it names."""
        index, chunks = searching.get().index, list(chunk_ids)
        dated = [
            (chunk, node.id)
            for chunk in chunks
            for node in index.parts[index.holders[chunk][0]].nodes
            if node.type == TIMESTAMP and timestamp_overlaps(node.properties, start, end)
        ]
        return temporal_anchors_from_rows(dated, [], chunks)


class QuestionEmbedder:
    """cognee's `EmbeddingEngine`. The app has embedded the question with the store's embedder."""

    async def embed_text(self, texts: list[str]) -> list[list[float]]:
        return [searching.get().vector.tolist() for _ in texts]


class VectorAdapter:
    """The methods of cognee's `VectorDBInterface` that our retrievers call.

    A passage and its summary are compared with the question by their memory's own vectors.
    """

    def __init__(self, **_: Any) -> None:
        self.embedding_engine = QuestionEmbedder()

    async def compact(self) -> None:
        pass

    async def has_collection(self, collection_name: str) -> bool:
        return collection_name in (CHUNKS, SUMMARIES, ENTITIES, FACTS)

    async def search(
        self, collection_name: str, *_: Any, limit: int | None = None, **__: Any
    ) -> list[Any]:
        search = searching.get()
        index = search.index
        if collection_name in (CHUNKS, SUMMARIES):
            keys = index.chunk_ids if collection_name == CHUNKS else index.summary_ids
            distances = search.distances
        elif collection_name in (ENTITIES, FACTS):
            keys, matrix = index.entities if collection_name == ENTITIES else index.facts
            distances = 1 - matrix @ search.vector
        else:
            return []
        nearest = _smallest(distances, limit or len(keys))
        return [_result(search, keys[n], float(distances[n])) for n in nearest]

    async def retrieve(self, collection_name: str, data_point_ids: list[Any]) -> list[Any]:
        search, kind = searching.get(), collection_name.partition("_")[0]
        found = filter(None, (search.index.nodes.get(str(key)) for key in data_point_ids))
        return [_result(search, node.id, 0) for node in found if node.type == kind]


def _result(search: Search, key: str, distance: float) -> Any:
    index = search.index
    if node := index.nodes.get(key):
        payload = _properties(node) | {"source_chunk_id": index.chunk_ids[index.holders[key][0]]}
    else:
        payload = {"id": search.fact_id(key), "text": key}
    return ScoredResult(id=payload["id"], score=distance, payload=payload)
