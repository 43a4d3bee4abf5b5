"""Runs one of cognee's retrievers on one session's graph, and traces its finds to passages."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from cognee.modules.retrieval.chunks_retriever import ChunksRetriever
from cognee.modules.retrieval.completion_retriever import CompletionRetriever
from cognee.modules.retrieval.graph_completion_cot_retriever import GraphCompletionCotRetriever
from cognee.modules.retrieval.graph_completion_retriever import GraphCompletionRetriever
from cognee.modules.retrieval.hybrid_retriever import HybridRetriever
from cognee.modules.retrieval.summaries_retriever import SummariesRetriever
from cognee.modules.retrieval.temporal_hybrid_retriever import TemporalHybridRetriever

from langgraph_memory.graph.cognee.adapters import Search, searching
from langgraph_memory.graph.evidence import Lead
from langgraph_memory.graph.index import GraphIndex
from langgraph_memory.graph.parts import CHUNK, SUMMARY
from langgraph_memory.search.entry import Vectors
from langgraph_memory.types import AskMode

TOP_K = 10
_QUESTION = "question"
"""What the retrievers are asked. They read only its vector and its period, which we supply."""

Rank = tuple[bool, float]
"""Lower is better, across sessions: whether a passage is outside the period, and its distance."""


async def period(_question: str) -> tuple[datetime | None, datetime | None, str | None]:
    """Tell cognee's temporal retriever which period to prefer, or why there is none."""
    start, end = searching.get().period
    return start, end, None if start or end else "no_time_constraint"


async def retrieve(
    session: str,
    index: GraphIndex,
    mode: AskMode,
    vector: Vectors,
    dates: Sequence[datetime | None],
) -> list[tuple[Rank, Lead]]:
    """Search one session's graph. The leads are in the retriever's own order."""
    searching.set(search := Search(index, vector, dates, index.distances(vector)))
    keys, timely = await _find(search, mode)
    facts: dict[int, list[int]] = {}
    for key in dict.fromkeys(search.facts.get(key, key) for key in keys):
        for number in search.nearest_holders(key, 1):
            stated = index.parts[number].facts()
            facts.setdefault(number, []).extend([stated.index(key)] if key in stated else [])
    return [
        (
            (index.chunk_ids[number] not in timely, float(search.distances[number])),
            Lead(session, index.positions[number], index.parts[number].number, found),
        )
        for number, found in facts.items()
    ]


async def _find(search: Search, mode: AskMode) -> tuple[list[str], set[str]]:
    """The ids of the chunks, summaries and facts found, and of the chunks in the period."""
    match mode:
        case "hybrid_completion":
            found = await HybridRetriever(chunks_top_k=TOP_K).get_retrieved_objects(_QUESTION)
            return _hybrid_keys(found), set()
        case "temporal":
            temporal = TemporalHybridRetriever(top_k=TOP_K)
            found = await temporal.get_retrieved_objects(_QUESTION)
            return _hybrid_keys(found), temporal.last_anchors["chunk_ids"]
        case "graph_completion" | "graph_completion_cot":
            kind = GraphCompletionCotRetriever if "cot" in mode else GraphCompletionRetriever
            # One round of the chain of thought. The app has the model, and asks the follow-ups.
            edges = await kind(top_k=3 * TOP_K, wide_search_top_k=2 * TOP_K).get_triplets(_QUESTION)
            return [key for edge in edges for key in _triplet_keys(edge)], set()
    simple = {
        "chunks": ChunksRetriever,
        "summaries": SummariesRetriever,
        "rag_completion": CompletionRetriever,
    }
    hits = await simple[mode](top_k=TOP_K).get_retrieved_objects(_QUESTION)
    return [str(hit.id) for hit in hits], set()


def _hybrid_keys(found: dict[str, Any]) -> list[str]:
    return [
        *(str(hit.id) for hit in found["chunks"]),
        *(fact["id"] for fact in found["facts"]),
        *(edge["edge_type_id"] for entity in found["entities"] for edge in entity["edges"]),
    ]


def _triplet_keys(edge: Any) -> list[str]:
    ends = (edge.node1, edge.node2)
    passages = [node.id for node in ends if node.attributes["type"] in (CHUNK, SUMMARY)]
    return passages or [str(edge.attributes["edge_type_id"])]
