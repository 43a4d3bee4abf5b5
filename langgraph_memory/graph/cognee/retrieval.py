"""Runs one of cognee's retrievers on one dataset, and traces what it finds to memories."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from cognee.infrastructure.databases.vector import get_vector_engine_async
from cognee.modules.graph.models.EdgeType import EdgeType
from cognee.modules.retrieval.chunks_retriever import ChunksRetriever
from cognee.modules.retrieval.completion_retriever import CompletionRetriever
from cognee.modules.retrieval.graph_completion_retriever import GraphCompletionRetriever
from cognee.modules.retrieval.hybrid_retriever import HybridRetriever
from cognee.modules.retrieval.summaries_retriever import SummariesRetriever
from cognee.modules.retrieval.temporal_hybrid_retriever import TemporalHybridRetriever

from langgraph_memory.graph.cognee.periods import period_of
from langgraph_memory.graph.cognee.vectors import CHUNKS, FACTS
from langgraph_memory.types import AskMode

TOP_K = 10


@dataclass
class Evidence:
    """A chunk that a retriever found."""

    dataset: str
    chunk_id: str
    text: str
    origin: dict[str, str]
    rank: tuple[bool, float]
    """Lower is better, across datasets: whether it is outside the period, and its distance."""
    facts: list[str] = field(default_factory=list)


async def period(question: str) -> tuple[datetime | None, datetime | None, str | None]:
    """Tell cognee's temporal retriever which period to prefer, or why there is none."""
    start, end = period_of(question, datetime.now(UTC))
    return start, end, None if start or end else "no_time_constraint"


async def retrieve(dataset: str, question: str, mode: AskMode) -> list[Evidence]:
    """Search the dataset that cognee's context is set to. The best comes first."""
    vectors = await get_vector_engine_async()
    retriever = _retriever(mode, [dataset])
    found = await retriever.get_retrieved_objects(question)
    summaries = {}
    # Each lead is the id of a chunk or of a fact.
    if mode == "summaries":
        summaries = {hit.payload["source_chunk_id"]: hit for hit in found}
        leads = list(summaries)
    elif isinstance(found, dict):
        leads = [str(hit.id) for hit in found["chunks"]] + [fact["id"] for fact in found["facts"]]
        leads += [edge["edge_type_id"] for entity in found["entities"] for edge in entity["edges"]]
    elif mode in ("chunks", "rag_completion"):
        leads = [str(hit.id) for hit in found]
    else:
        leads = [lead for edge in found for lead in _triplet_leads(edge)]
    leads = [lead for lead in dict.fromkeys(leads) if lead]
    facts = {str(hit.id): hit.payload for hit in await vectors.retrieve(FACTS, leads)}
    stated: dict[str, list[str]] = {}
    for lead in leads:
        if lead not in facts:
            stated.setdefault(lead, [])
        elif chunk_id := facts[lead]["source_chunk_id"]:
            stated.setdefault(chunk_id, []).append(facts[lead]["text"])
    chunks = {str(hit.id): hit.payload for hit in await vectors.retrieve(CHUNKS, list(stated))}
    [query] = await vectors.embedding_engine.embed_text([question])
    scores = {
        str(hit.id): hit.score for hit in await vectors.score_by_ids(CHUNKS, list(chunks), query)
    }
    timely = retriever.last_anchors["chunk_ids"] if mode == "temporal" else ()
    return [
        Evidence(
            dataset,
            key,
            (summaries[key].payload if summaries else chunks[key])["text"],
            json.loads(chunks[key]["external_metadata"]),
            (key not in timely, summaries[key].score if summaries else scores[key]),
            stated[key],
        )
        for key in stated
        # The node_set filter, for the retrievers that are not given it.
        if key in chunks and dataset in chunks[key]["belongs_to_set"]
    ]


def _retriever(mode: AskMode, node_set: list[str]) -> Any:
    match mode:
        case "hybrid_completion":
            return HybridRetriever(chunks_top_k=TOP_K, node_name=node_set)
        case "temporal":
            return TemporalHybridRetriever(top_k=TOP_K, node_name=node_set)
        case "chunks":
            return ChunksRetriever(top_k=TOP_K, node_name=node_set)
        case "rag_completion":
            return CompletionRetriever(top_k=TOP_K, node_name=node_set)
        case "summaries":
            return SummariesRetriever(top_k=TOP_K)
        case "graph_completion" | "graph_completion_cot":
            # Given a node_set, this one loads every vector and the whole graph.
            return GraphCompletionRetriever(top_k=3 * TOP_K)


def _triplet_leads(edge: Any) -> list[str]:
    chunks = [
        node.id for node in (edge.node1, edge.node2) if node.attributes["type"] == "DocumentChunk"
    ]
    return chunks or [str(EdgeType.id_for(edge.attributes["edge_text"]))]
