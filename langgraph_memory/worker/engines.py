"""The worker's engine: opened when first needed, and used in turns."""

import asyncio
import re
import shutil
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext

from sqlalchemy import select, update

from langgraph_memory.graph.engine import Engine, RefusedError, describe
from langgraph_memory.ledger import sessions
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.tables import store
from langgraph_memory.settings import Settings

EMBEDDED = "embedded"
_CREDENTIALS = re.compile("//[^/]*@")
"""A proxy's password in `cognee_url`, which the ledger must not record."""


class Engines:
    """Keeps this worker's writes to a dataset apart from its questions about it."""

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self._settings = db, settings
        self._store_id = sessions.store_id(db)
        self._place = _CREDENTIALS.sub("//", settings.cognee_url or EMBEDDED, count=1)
        self._folder = db.dialect.folder / "cognee-data"
        self.opened = False
        self.extracts = settings.cognee_url is not None
        self._engine: Engine | None = None
        self._opening = asyncio.Lock()
        self._one_writer = nullcontext() if self.extracts else asyncio.Lock()
        self._turns = asyncio.Condition()
        self._readers: Counter[str] = Counter()
        self._written: set[str] = set()

    def dataset(self, key: str) -> str:
        return sessions.dataset(self._store_id, key)

    @property
    def worn_out(self) -> bool:
        return self._engine is not None and self._engine.worn_out

    async def _open(self) -> Engine:
        if (place := self._db.value(select(store.c.engine))) not in (None, self._place):
            where = "embedded" if place == EMBEDDED else "on another cognee server"
            raise RefusedError(
                f"this store's graph is {where}; set cognee_url to match, or call "
                "Memory.rebuild() to move the graph"
            )
        async with self._opening:
            self.opened = True
            try:
                self._engine = self._engine or await self._connect()
            except Exception as error:
                raise RefusedError(describe(error)) from error
            return self._engine

    async def _connect(self) -> Engine:
        if self._settings.cognee_url:
            from langgraph_memory.graph import cognee_server as server

            shutil.rmtree(self._folder, ignore_errors=True)  # The graph has moved.
            return await server.open_engine(self._settings)
        from langgraph_memory.graph import cognee as embedded

        url = self._settings.location if self._settings.on_postgres else None
        return await embedded.open_engine(self._folder, url)

    def settle(self) -> None:
        """Record where the graph is, once something was written there."""
        if self._db.value(select(store.c.engine)) is None:
            self._db.change(update(store).values(engine=self._place))

    @asynccontextmanager
    async def writing(self, key: str) -> AsyncIterator[Engine]:
        engine = await self._open()
        async with self._turns:
            await self._turns.wait_for(lambda: key not in self._written)
            self._written.add(key)
        try:
            async with self._turns:
                await self._turns.wait_for(lambda: not self._readers[key])
            async with self._one_writer:
                yield engine
        finally:
            async with self._turns:
                self._written.discard(key)
                self._turns.notify_all()

    @asynccontextmanager
    async def reading(self, keys: Sequence[str]) -> AsyncIterator[Engine]:
        engine = await self._open()
        async with self._turns:
            await self._turns.wait_for(lambda: self._written.isdisjoint(keys))
            self._readers += Counter(keys)
        try:
            yield engine
        finally:
            async with self._turns:
                self._readers -= Counter(keys)
                self._turns.notify_all()

    async def close(self) -> None:
        if self._engine:
            await self._engine.close()
