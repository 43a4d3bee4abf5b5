"""Plain cognee and its LangGraph integration, in a process of their own, on a stand-in model."""

import asyncio
import importlib
import importlib.util
import io
import json
import os
import pickle
import time
import warnings
from contextlib import redirect_stdout
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.run import Run, isolated
from benchmarks.texts import Texts, query_for
from benchmarks.timing import Timing, asample
from langgraph_memory.search.embedding import DIMENSIONS, MODEL
from tests.fastembed_model import give_to_cognee
from tests.model_server import NAME, NOT_NAMES, ModelServer

INTEGRATION = "cognee-integration-langgraph"


class Figures(NamedTuple):
    """What was measured, with `memories` in the graph."""

    memories: int
    build_seconds: float
    model_calls: int
    timings: dict[str, dict[str, Timing]]
    """By peer, then by operation."""


def figures(run: Run) -> Figures:
    """Measure cognee, once in a run however many sections ask."""
    saved = run.scratch / "cognee.pickle"
    if not saved.exists():
        with run.folder() as folder:
            saved.write_bytes(pickle.dumps(isolated(_measure, run, folder)))
    found: Figures = pickle.loads(saved.read_bytes())
    return found


def _reply(text: str) -> str:
    """One answer that fits cognee's schemas for a graph, a summary and a completion."""
    names = [name for name in dict.fromkeys(NAME.findall(text[:2000])) if name not in NOT_NAMES]
    nodes = [{"id": name, "name": name, "type": "thing", "description": name} for name in names]
    edges = [
        {"source_node_id": a, "target_node_id": b, "relationship_name": "related_to"}
        for a, b in pairwise(names)
    ]
    return json.dumps({"nodes": nodes, "edges": edges, "summary": text[:200], "content": "Noted."})


def _import_cognee(folder: Path, server: ModelServer) -> Any:
    litellm = importlib.util.find_spec("litellm")
    assert litellm and litellm.origin
    (folder / "empty").touch()
    os.chdir(folder)
    os.environ.update(
        server.env,
        LLM_MODEL="openai/gpt-4o-mini",
        LLM_ENDPOINT=server.url,
        LLM_API_KEY=server.key,
        EMBEDDING_PROVIDER="fastembed",
        EMBEDDING_MODEL=MODEL,
        EMBEDDING_DIMENSIONS=str(DIMENSIONS),
        TIKTOKEN_CACHE_DIR=str(Path(litellm.origin).parent / "litellm_core_utils" / "tokenizers"),
        GLINER_AUTO_INSTALL="false",
        COGNEE_ENV_FILE=str(folder / "empty"),
        COGNEE_LOG_FILE="false",
        LOG_LEVEL="CRITICAL",
        SYSTEM_ROOT_DIRECTORY=str(folder / "system"),
        DATA_ROOT_DIRECTORY=str(folder / "data"),
        CACHE_ROOT_DIRECTORY=str(folder / "cache"),
        COGNEE_LOGS_DIR=str(folder / "logs"),
        # Each of these makes cognee faster than its defaults.
        COGNEE_SKIP_CONNECTION_TEST="true",
        COGNEE_LOG_SEARCH_HISTORY="false",
        CACHING="false",
        GRAPH_DATABASE_SUBPROCESS_ENABLED="false",
        VECTOR_DB_SUBPROCESS_ENABLED="false",
    )
    warnings.simplefilter("ignore")
    give_to_cognee()
    return importlib.import_module("cognee")


def _measure(run: Run, folder: Path) -> Figures:
    with ModelServer() as server, redirect_stdout(io.StringIO()):  # Its migrations print.
        server.reply = _reply
        return asyncio.run(_time(run, _import_cognee(folder, server), server))


async def _time(run: Run, cognee: Any, server: ModelServer) -> Figures:
    from cognee_integration_langgraph import get_sessionized_cognee_tools

    size, searches, adds = run.size((20, 20, 3), (3, 2, 1))
    texts = Texts(run.data, size)

    async def build(memories: list[str]) -> None:
        await cognee.add(memories)
        await cognee.cognify()

    async def search(query: str, kind: str = "CHUNKS") -> None:
        options = {"top_k": 10, "only_context": kind != "CHUNKS"}
        found = await cognee.search(query, cognee.SearchType[kind], **options)
        assert found[0]["search_result"], f"cognee's {kind} found nothing"

    await build([next(texts.fresh)])  # Setting its databases up is not counted.
    calls, start = len(server.requests), time.perf_counter()
    await build(texts.stored)
    spent, calls = time.perf_counter() - start, len(server.requests) - calls

    timings: dict[str, dict[str, Timing]] = {}
    for kind in ("CHUNKS", "HYBRID_COMPLETION"):
        found = await asample(lambda query, k=kind: search(query, k), texts.queries, searches)
        timings[f"cognee {kind}"] = {"search": found}

    async def build_and_search(text: str) -> None:
        await build([text])
        await search(query_for(text))

    add_tool, search_tool = get_sessionized_cognee_tools("user")

    async def add_and_search(text: str) -> None:
        await add_tool.ainvoke({"data": text})
        await search_tool.ainvoke({"query_text": query_for(text)})

    async def writes(call: Any) -> Timing:
        return await asample(call, texts.fresh, adds, warm=0)

    timings[INTEGRATION] = {
        "search": await asample(
            lambda query: search_tool.ainvoke({"query_text": query}), texts.queries, adds * 2
        ),
        "add": await writes(lambda text: add_tool.ainvoke({"data": text})),
        "add, then search": await writes(add_and_search),
    }
    timings["cognee CHUNKS"]["add, then search"] = await writes(build_and_search)
    timings["cognee CHUNKS"]["add"] = await writes(cognee.add)
    return Figures(size, spent, calls, timings)
