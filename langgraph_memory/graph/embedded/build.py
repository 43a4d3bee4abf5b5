"""Puts a batch through `cognee.add` and `cognee.cognify`, with extractions that are given."""

import json
import sys
from collections.abc import AsyncIterator, Sequence
from contextvars import ContextVar
from typing import Any
from uuid import NAMESPACE_OID, uuid4, uuid5

import cognee
from cognee.infrastructure.databases.graph import get_graph_engine
from cognee.modules.chunking.models import DocumentChunk
from cognee.modules.graph.utils import ensure_default_edge_properties, get_graph_from_model
from cognee.shared.data_models import Edge, KnowledgeGraph, Node
from cognee.tasks.ingestion.data_item import DataItem
from cognee.tasks.storage import index_data_points, index_graph_edges

from langgraph_memory.graph.embedded.passages import Passage, passages
from langgraph_memory.graph.embedded.vectors import Embedder
from langgraph_memory.types import Extraction, Record

_batch: ContextVar[list[Passage]] = ContextVar("batch")


def adapt_cognee() -> None:
    """Replace the three steps of cognee that have no setting. A test pins each name."""
    embedder = Embedder()
    for module, name, value in [
        (
            "infrastructure.databases.vector.embeddings.get_embedding_engine",
            "create_embedding_engine",
            lambda *_: embedder,
        ),
        # Date hints only go into a model's prompt, and cost more than all the rest of a chunk.
        ("tasks.documents.extract_chunks_from_documents", "hint_lines", lambda *_: ([], None)),
        ("api.v1.cognify.cognify", "add_data_points", _store),
    ]:
        getattr(sys.modules[f"cognee.{module}"], name)
        setattr(sys.modules[f"cognee.{module}"], name, value)


async def build(dataset: str, memories: Sequence[tuple[Record, Extraction]], user: Any) -> None:
    """Add the memories to the dataset, under its node_set."""
    _batch.set([part for record, found in memories for part in passages(record, found)])
    # The document only names the batch and the chunker supplies the texts, so that none is
    # copied to cognee's raw files and tables, or taken for a path or a URL.
    name = uuid4()
    document = DataItem(f"batch {name}", data_id=name, literal_text=True)
    await cognee.add(
        document, dataset, user, node_set=[dataset], incremental_loading=False, data_cache=False
    )
    await cognee.cognify(
        [dataset],
        user,
        chunker=_Chunker,
        chunks_per_batch=1024,
        extractor="llm",
        summary_method="from_extraction",
        early_chunk_indexing=False,
        incremental_loading=False,
        data_cache=False,
        calculate_chunk_graphs=_graphs,
    )


class _Chunker:
    """Yields one chunk for each passage of the batch."""

    chunker_id = "langgraph_memory"

    def __init__(self, document: Any, **_: Any) -> None:
        self._document = document

    async def read(self) -> AsyncIterator[Any]:
        for index, passage in enumerate(_batch.get()):
            yield DocumentChunk(
                id=uuid5(NAMESPACE_OID, f"{passage.origin['memory_id']}/{passage.part}"),
                text=passage.text,
                chunk_size=len(passage.text.split()),
                chunk_index=index,
                cut_type="paragraph_end",
                is_part_of=self._document,
                contains=[],
                external_metadata=json.dumps(passage.origin),
            )


def _graphs(chunks: list[Any], *_: Any, **__: Any) -> list[Any]:
    return [_graph(_batch.get()[chunk.chunk_index]) for chunk in chunks]


def _graph(passage: Passage) -> Any:
    nodes = {
        entity.name: Node(id=entity.name, type=entity.type, description=entity.description)
        for entity in passage.entities
    }
    edges = [
        Edge(
            source_node_id=fact.subject,
            target_node_id=fact.object,
            relationship_name=fact.predicate,
            description=str(fact),
        )
        for fact in passage.facts
    ]
    return KnowledgeGraph(nodes=list(nodes.values()), edges=edges)


async def _store(points: list[Any]) -> list[Any]:
    """Write chunks to the graph, and embed only what a retriever reads.

    cognee's own step also records which chunk owns each node, for a kind of delete that we never
    use, and embeds a sentence for each structural edge.
    """
    chunks = [getattr(point, "made_from", point) for point in points]
    [node_set] = chunks[0].belongs_to_set
    nodes, edges, seen_nodes, seen_edges = [], [], {}, {}
    for point in points:
        more_nodes, more_edges = await get_graph_from_model(point, seen_nodes, seen_edges)
        nodes += more_nodes
        edges += more_edges
    origins = {
        identity: json.loads(chunk.external_metadata)
        for chunk in chunks
        for identity in chunk._produced_edge_identities
    }
    facts = []
    for edge in edges:
        source, target, name, properties = edge
        if origin := origins.get((str(source), str(target), name)):
            properties.update(origin)
            facts.append(edge)
        else:
            properties["edge_text"] = name.replace("_", " ")
    for node in nodes:
        if not node.belongs_to_set and node.id != node_set.id:
            node.belongs_to_set = [node_set.name]
            edges.append((node.id, node_set.id, "belongs_to_set", {"edge_text": "belongs to set"}))
    graph = await get_graph_engine()
    await graph.add_nodes(nodes)
    await graph.add_edges(ensure_default_edge_properties(edges))
    await index_data_points(
        [n for n in nodes if n.type in ("DocumentChunk", "TextSummary", "Entity")]
    )
    await index_graph_edges(facts)
    return points
