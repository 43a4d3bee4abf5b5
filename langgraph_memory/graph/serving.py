"""The worker's answers to `ask` and `visualize`."""

from collections.abc import Sequence

from langgraph_memory.errors import ModelError
from langgraph_memory.graph.engine import describe
from langgraph_memory.graph.engines import Engines
from langgraph_memory.ledger import claims, requests
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.requests import Message


async def serve(
    db: Database, engines: Engines, request: str, keys: Sequence[str], body: Message
) -> None:
    """Answer one request, with its result or with its error."""
    try:
        reply = await (_ask if "question" in body else _graph)(db, engines, keys, body)
    except Exception as error:
        reply = {"error": describe(error), "by_model": isinstance(error, ModelError)}
    requests.answer(db, request, reply)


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
