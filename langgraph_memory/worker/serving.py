"""The worker's answers to `ask` and `visualize`."""

import asyncio
from collections.abc import Sequence

from sqlalchemy import select

from langgraph_memory.errors import GraphError, ModelError
from langgraph_memory.graph.engine import describe
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.tables import sessions
from langgraph_memory.worker import claims, queue, requests
from langgraph_memory.worker.engines import Engines
from langgraph_memory.worker.requests import Message

_RETRIES = 3
_POLL = 0.05


async def serve(
    db: Database, engines: Engines, request: str, keys: Sequence[str], body: Message
) -> None:
    """Answer one request, with its result or with its error."""
    try:
        reply = await _between_writes(db, engines, request, keys, body)
    except Exception as error:
        reply = {"error": describe(error), "by_model": isinstance(error, ModelError)}
    requests.answer(db, request, reply)


async def _between_writes(
    db: Database, engines: Engines, request: str, keys: Sequence[str], body: Message
) -> Message:
    """Another worker may be creating a dataset, so a read that fails beside a write is repeated."""
    read = _ask if "question" in body else _graph
    torn = select(sessions.c.key).where(sessions.c.key.in_(keys), sessions.c.torn).limit(1)
    for _ in range(_RETRIES):
        batches = queue.batches(db)
        try:
            return await read(db, engines, keys, body)
        except GraphError:
            # In this order, since a write ends by clearing the one and counting the other.
            if not db.rows(torn) and queue.batches(db) == batches:
                raise
        while db.rows(torn):
            if requests.reply_to(db, request) is None:
                return {}  # Nobody waits for it any more.
            await asyncio.sleep(_POLL)
    return await read(db, engines, keys, body)


async def _ask(db: Database, engines: Engines, keys: Sequence[str], body: Message) -> Message:
    owners = {engines.dataset(key): key for key in keys}
    async with engines.reading(keys) as engine:
        reply = await engine.ask(
            [*owners, *body["datasets"]],
            body["question"],
            body["mode"],
            body["model"],
            body["only_context"],
        )
    if reply.model_calls:
        claims.count_model_calls(db, reply.model_calls)
    sources = [(owners[dataset], each) for dataset, each in reply.sources if dataset in owners]
    return {"text": reply.text, "sources": sources}


async def _graph(db: Database, engines: Engines, keys: Sequence[str], body: Message) -> Message:
    graphs = []
    for key in keys:
        async with engines.writing(key) as engine:
            graphs.append((await engine.graph(engines.dataset(key))).model_dump(mode="json"))
    return {"graphs": graphs}
