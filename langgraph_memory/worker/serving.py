"""The worker's side of `ask`: runs a retriever on each session, and merges what they find."""

import asyncio
import heapq
from collections.abc import Awaitable, Callable
from itertools import islice
from typing import TYPE_CHECKING

from langgraph_memory.graph.engine import describe
from langgraph_memory.graph.index import GraphIndexes
from langgraph_memory.ledger.database import Database
from langgraph_memory.worker import requests
from langgraph_memory.worker.requests import Reply, Request
from langgraph_memory.worker.workers import Leases

if TYPE_CHECKING:
    from langgraph_memory.graph.cognee.engine import EmbeddedEngine

PASSAGE_MODES = ("chunks", "summaries", "rag_completion")
"""These read no entity and no fact, and give ten passages where the others give up to twenty."""


class Retriever:
    """Answers requests, one at a time."""

    def __init__(
        self, db: Database, worker: str, engine: Callable[[], Awaitable["EmbeddedEngine"]]
    ) -> None:
        self._db, self._engine = db, engine
        self._leases = Leases(db, worker, "ask")
        self._indexes = GraphIndexes(db)

    async def serve(self, waiting: list[Request]) -> None:
        """Answer the requests that no other worker has, with a result or with an error."""
        for request in waiting:
            if not self._leases.take([request.id]):
                continue
            try:
                reply = await self._search(request)
            except Exception as error:
                reply = Reply(error=describe(error))
            with self._db.write() as connection:
                requests.answer(connection, request.id, reply)
                self._leases.release(connection, [request.id])

    async def _search(self, request: Request) -> Reply:
        engine = await self._engine()
        question, vector = request.question, request.vector
        passages_only = question.mode in PASSAGE_MODES
        found, unembedded = [], {}
        for key in question.sessions:
            index = await asyncio.to_thread(self._indexes.get, key, len(vector))
            if index.unembedded and question.strict and not passages_only:
                unembedded[key] = sorted(index.unembedded)
            elif index.parts and not unembedded:
                found.append(
                    await engine.retrieve(key, index, question.mode, vector, question.period)
                )
        if unembedded:
            return Reply(unembedded=unembedded)
        # A merge keeps each retriever's own order, which a sort by distance would lose.
        merged = heapq.merge(*found, key=lambda ranked: ranked[0])
        return Reply(leads=[lead for _, lead in islice(merged, 10 if passages_only else 20)])
