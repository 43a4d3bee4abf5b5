"""Puts the passages of many sessions through one `cognee.add` and one `cognee.cognify`."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from uuid import NAMESPACE_OID, UUID, uuid4, uuid5

import cognee
from cognee.modules.chunking.models import DocumentChunk
from cognee.modules.engine.utils.timestamp_from_text import timestamp_from_text
from cognee.shared.data_models import Edge, KnowledgeGraph, Node
from cognee.tasks.ingestion.data_item import DataItem
from cognee.tasks.storage import add_data_points

from langgraph_memory.graph.cognee.adapters import Written, writing
from langgraph_memory.graph.parts import (
    CHUNK,
    DOCUMENT,
    ENTITY,
    SUMMARY,
    TIMESTAMP,
    Part,
    PartEdge,
    PartNode,
)
from langgraph_memory.graph.passages import Passage, fold

DATASET = "batch"
_KEPT_PROPERTIES = {
    CHUNK: (),
    DOCUMENT: (),
    SUMMARY: (),
    TIMESTAMP: ("name", "time_at", "time_until"),
}


@dataclass
class _Document:
    """One session's share of a batch."""

    node_set: str
    passages: Sequence[Passage]
    parts: list[Part] = field(default_factory=list)


_batch: ContextVar[dict[UUID, _Document]] = ContextVar("batch")


async def build(batch: Mapping[str, Sequence[Passage]], user: Any) -> dict[str, list[Part]]:
    """Return a part for each passage, in order. Both are keyed by the session's node_set."""
    documents = {uuid4(): _Document(node_set, each) for node_set, each in batch.items()}
    _batch.set(documents)
    # A document only has a name, and the chunker supplies its texts. So none is copied to
    # cognee's files, taken for a path or a URL, or dropped as a repeat.
    items = [
        DataItem(f"batch {key}", data_id=key, literal_text=True, node_set=[document.node_set])
        for key, document in documents.items()
    ]
    options = {"incremental_loading": False, "data_cache": False, "data_per_batch": 1}
    await cognee.add(items, DATASET, user, **options)
    await cognee.cognify(
        [DATASET],
        user,
        chunker=_Chunker,
        chunk_size=512,
        # Chunks that go together share their entities' types and descriptions, which would
        # then outlive the memory that gave them.
        chunks_per_batch=1,
        extractor="llm",
        summary_method="from_extraction",
        early_chunk_indexing=False,
        calculate_chunk_graphs=_graphs,
        **options,
    )
    if any(len(each.parts) != len(each.passages) for each in documents.values()):
        raise LookupError("cognify left out a passage")
    return {each.node_set: each.parts for each in documents.values()}


class _Chunker:
    """Yields one chunk for each passage of a document."""

    chunker_id = "langgraph_memory"

    def __init__(self, document: Any, **_: Any) -> None:
        self._document = document

    async def read(self) -> AsyncIterator[Any]:
        for index, passage in enumerate(_batch.get()[self._document.id].passages):
            await asyncio.sleep(0)  # Questions are answered between chunks.
            yield DocumentChunk(
                id=uuid5(NAMESPACE_OID, f"{passage.record.id}/{passage.number}"),
                text=passage.text,
                chunk_size=len(passage.text.split()),
                chunk_index=index,
                cut_type="paragraph_end",
                is_part_of=self._document,
                contains=[],
            )


def _graphs(chunks: list[Any], *_: Any, **__: Any) -> list[Any]:
    """Hand cognee the extractions from the ledger, in place of its call to a model."""
    return [_graph(_batch.get()[c.is_part_of.id].passages[c.chunk_index]) for c in chunks]


@lru_cache(maxsize=1024)
def _as_time(name: str) -> str | None:
    """A date as cognee writes it, or None if cognee cannot read it."""
    try:
        found = timestamp_from_text(name)
    except OverflowError:  # cognee looks for the day after, even that of 9999-12-31.
        return None
    return found and str(found.timestamp_str)


def _graph(passage: Passage) -> Any:
    # The temporal retriever finds a chunk by its Timestamp nodes: its own day, and any it names.
    day = passage.record.at.date().isoformat()
    nodes = {day: Node(id=day, type=TIMESTAMP, description="")} if _as_time(day) else {}
    for key, entity in passage.entities.items():
        is_date = entity.type.lower() in ("date", "timestamp")
        if is_date and (time := _as_time(entity.name)):
            node = Node(id=key, name=time, type=TIMESTAMP, description="")
        else:
            kind = "date" if is_date else entity.type
            node = Node(id=key, name=entity.name, type=kind, description=entity.description)
        nodes.setdefault(key, node)
    edges = [
        Edge(
            source_node_id=fold(fact.subject),
            target_node_id=fold(fact.object),
            relationship_name=fact.predicate,
            description=str(fact),
        )
        for fact in passage.facts
    ]
    return KnowledgeGraph(nodes=list(nodes.values()), edges=edges)


def edge_text(_source: UUID, _target: UUID, _name: str, edge: Any) -> dict[str, Any]:
    """The one property of an edge that a part keeps."""
    return {"edge_text": edge.edge_text}


async def store(points: list[Any]) -> list[Any]:
    """cognify's last step, for one chunk: cognee's own, with no embedding and no provenance."""
    [point] = points
    chunk = point.made_from if point.type == SUMMARY else point
    document = _batch.get()[chunk.is_part_of.id]
    if [each.name for each in chunk.belongs_to_set] != [document.node_set]:
        raise LookupError("a chunk is not in its session's node_set")
    writing.set(written := Written())
    await add_data_points(points, graph_only=True)
    document.parts.append(_part(document.passages[chunk.chunk_index], written))
    return points


def _part(passage: Passage, written: Written) -> Part:
    # The row's session stands for the NodeSet node and the edges to it.
    nodes = [_node(node, passage) for node in written.nodes if node.type != "NodeSet"]
    places = {node.id: place for place, node in enumerate(nodes)}
    edges = []
    for source_id, target_id, name, about in written.edges:
        source, target = places.get(str(source_id)), places.get(str(target_id))
        if source is not None and target is not None:
            is_fact = nodes[source].type == ENTITY and nodes[target].type in (ENTITY, TIMESTAMP)
            edges.append(PartEdge(source, target, name, about["edge_text"] if is_fact else ""))
    if not any(node.type == SUMMARY for node in nodes):
        # cognee gives no summary to a chunk without facts, which would hide it from one retriever.
        chunk = next(place for place, node in enumerate(nodes) if node.type == CHUNK)
        edges.append(PartEdge(len(nodes), chunk, "made_from", ""))
        nodes.append(PartNode(str(uuid5(UUID(nodes[chunk].id), SUMMARY)), SUMMARY, {}))
    return Part(passage.number, passage.start, passage.end, nodes, edges)


def _node(node: Any, passage: Passage) -> PartNode:
    properties = {name: getattr(node, name) for name in _KEPT_PROPERTIES.get(node.type, ["name"])}
    if node.type == ENTITY and (entity := passage.entities.get(fold(node.name))):
        properties["name"] = entity.name  # cognee has put it in lower case.
        if entity.description:
            properties["description"] = entity.description
    return PartNode(str(node.id), node.type, properties)
