"""Puts a batch through `cognee.add` and `cognee.cognify`, with extractions that are given."""

import json
import random
from collections.abc import AsyncIterator, Sequence
from contextvars import ContextVar
from typing import Any
from uuid import NAMESPACE_OID, uuid4, uuid5

import cognee
from cognee.infrastructure.databases.graph import get_graph_engine
from cognee.infrastructure.databases.vector import get_vector_engine_async
from cognee.infrastructure.databases.vector.compact_vector_store import compact_vector_store
from cognee.modules.chunking.models import DocumentChunk
from cognee.modules.engine.utils.timestamp_from_text import timestamp_from_text
from cognee.modules.graph.models.EdgeType import EdgeType
from cognee.modules.graph.utils import ensure_default_edge_properties, get_graph_from_model
from cognee.shared.data_models import Edge, KnowledgeGraph, Node
from cognee.tasks.ingestion.data_item import DataItem
from cognee.tasks.summarization.models import TextSummary

from langgraph_memory.graph.cognee.passages import Passage, key, passages
from langgraph_memory.graph.cognee.vectors import CHUNKS, ENTITIES, FACTS, SUMMARIES
from langgraph_memory.types import Extraction, Record

_COMPACT_EVERY = 12
_batch: ContextVar[list[Passage]] = ContextVar("batch")


async def build(dataset: str, memories: Sequence[tuple[Record, Extraction]], user: Any) -> None:
    """Add the memories to the dataset, under its node_set."""
    _batch.set([part for record, found in memories for part in passages(record, found)])
    # The document only names the batch, and the chunker supplies the texts. So none is copied to
    # cognee's raw files, taken for a path or a URL, or dropped as a repeat.
    name = uuid4()
    document = DataItem(f"batch {name}", data_id=name, literal_text=True)
    once = {"incremental_loading": False, "data_cache": False}
    await cognee.add(document, dataset, user, node_set=[dataset], **once)
    await cognee.cognify(
        [dataset],
        user,
        chunker=_Chunker,
        chunk_size=512,
        chunks_per_batch=1024,
        extractor="llm",
        summary_method="from_extraction",
        early_chunk_indexing=False,
        calculate_chunk_graphs=_graphs,
        **once,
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


def _is_time(name: str) -> bool:
    try:
        return bool(timestamp_from_text(name))
    except OverflowError:  # cognee looks for the day after, even that of 9999-12-31.
        return False


def _graph(passage: Passage) -> Any:
    # The temporal retriever finds a chunk by its Timestamp nodes: its own day, and any it names.
    day = passage.origin["at"][:10]
    nodes = {day: Node(id=day, type="Timestamp", description="")} if _is_time(day) else {}
    for name, entity in passage.entities.items():
        dated = entity.type.lower() == "date" and _is_time(entity.name)
        kind = "Timestamp" if dated else entity.type
        nodes.setdefault(
            name, Node(id=name, name=entity.name, type=kind, description=entity.description)
        )
    edges = [
        Edge(
            source_node_id=key(fact.subject),
            target_node_id=key(fact.object),
            relationship_name=fact.predicate,
            description=str(fact),
        )
        for fact in passage.facts
    ]
    return KnowledgeGraph(nodes=list(nodes.values()), edges=edges)


class _EdgeText(EdgeType):  # type: ignore[misc]
    """The text of an edge in the vector store, and the chunk that first stated it."""

    source_chunk_id: str | None = None


async def store(points: list[Any]) -> list[Any]:
    """Write chunks to the graph, and embed only what a retriever reads.

    cognee's own step also records which chunk owns each node, for a kind of delete that we never
    use, embeds a sentence for every structural edge, and embeds a known entity again.
    """
    summaries = [point if point.type == "TextSummary" else _own_summary(point) for point in points]
    fact_edges = _take_facts([summary.made_from for summary in summaries])
    nodes, edges = await _flatten(summaries)
    # These two lead from an entity or a summary to its chunk, so the graph search scores them.
    texts: list[tuple[str, str | None]] = [("contains", None), ("made from", None)]
    texts += [(about["edge_text"], about["source_chunk_id"]) for *_, about in fact_edges]
    graph = await get_graph_engine()
    await graph.add_nodes(nodes)
    await graph.add_edges(ensure_default_edge_properties(edges + fact_edges))
    facts = [
        _EdgeText(
            id=EdgeType.id_for(text),
            relationship_name=text,
            number_of_edges=1,
            source_chunk_id=chunk_id,
        )
        for text, chunk_id in texts
    ]
    await _index(CHUNKS, [node for node in nodes if node.type == "DocumentChunk"])
    await _index(SUMMARIES, [node for node in nodes if node.type == "TextSummary"])
    await _index(ENTITIES, [node for node in nodes if node.type == "Entity"], only_new=True)
    await _index(FACTS, facts, only_new=True)
    return points


def _own_summary(chunk: Any) -> Any:
    """cognee gives no summary to a chunk without facts, which would hide it from two retrievers."""
    return TextSummary(
        id=uuid5(chunk.id, "TextSummary"),
        text=chunk.text,
        made_from=chunk,
        source_chunk_id=str(chunk.id),
        belongs_to_set=chunk.belongs_to_set,
    )


def _take_facts(chunks: list[Any]) -> list[Any]:
    """Take the new facts off the entities, as edges that name the first memory to state them.

    Left there, a long chain of them would overflow the stack in cognee's walk.
    """
    new = {}
    for _, entity in (pair for chunk in chunks for pair in chunk.contains):
        while getattr(entity, "relations", None):
            edge, target = entity.relations.pop()
            new[str(entity.id), str(target.id), edge.relationship_type] = edge.edge_text
    edges = []
    for chunk in chunks:
        origin = {"source_chunk_id": str(chunk.id), **json.loads(chunk.external_metadata)}
        for identity in chunk._produced_edge_identities:
            if text := new.pop(identity, None):
                about = {"relationship_name": identity[2], "edge_text": text, **origin}
                edges.append((*identity, about))
    return edges


async def _flatten(points: list[Any]) -> tuple[list[Any], list[Any]]:
    nodes, edges = [], []
    seen_nodes: dict[str, bool] = {}
    seen_edges: dict[str, bool] = {}
    for point in points:
        more_nodes, more_edges = await get_graph_from_model(point, seen_nodes, seen_edges)
        nodes += more_nodes
        edges += more_edges
    # cognee leaves types and timestamps outside the node_set, where a filter would lose them.
    [node_set] = points[0].belongs_to_set
    for node in nodes:
        if not node.belongs_to_set and node.id != node_set.id:
            node.belongs_to_set = [node_set.name]
            edges.append((node.id, node_set.id, "belongs_to_set", {}))
    for _, _, name, about in edges:
        about["edge_text"] = name.replace("_", " ")
    return nodes, edges


async def _index(collection: str, points: list[Any], *, only_new: bool = False) -> None:
    vectors = await get_vector_engine_async()
    by_id = {str(point.id): point for point in points}
    if only_new:
        for known in await vectors.retrieve(collection, list(by_id)):
            del by_id[str(known.id)]
    if by_id:
        await vectors.index_data_points(*collection.split("_", 1), list(by_id.values()))


async def compact() -> None:
    """Compact now and then, since it rewrites whole tables. A count would die with the worker."""
    if random.randrange(_COMPACT_EVERY) == 0:
        await compact_vector_store()
