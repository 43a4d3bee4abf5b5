"""cognee's stores in a folder: SQLite, and a Ladybug graph and LanceDB vectors for each dataset."""

import asyncio
import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import UUID

import cognee
from cognee.infrastructure.databases.relational import get_relational_engine
from cognee.modules.users.models import DatasetDatabase
from sqlalchemy import update

from langgraph_memory.graph.cognee.datasets import set_up

_CLOCK_GRAIN = 2


class Files:
    """See `Home`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._databases = self._own = folder / "system" / "databases"

    async def open(self) -> Any:
        ready = self.folder / "version"
        if not ready.exists():
            # A first set-up that was cut short has acknowledged nothing, and cannot be resumed.
            shutil.rmtree(self._databases, ignore_errors=True)
            self._databases.mkdir(parents=True)
        stale = not ready.exists() or ready.read_text() != cognee.__version__
        user = await set_up(migrate=stale)
        self._own = self._databases / str(user.id)
        self._own.mkdir(exist_ok=True)
        if stale:
            await _checkpoint()
            _sync([self._databases, self._databases.parent])
            ready.write_text(cognee.__version__)
            _sync([ready, self.folder, self.folder.parent])
        # cognee records absolute paths, so a copy of a store would write to the original's.
        path = f"{self._own}{os.sep}" + DatasetDatabase.vector_database_name
        async with get_relational_engine().engine.begin() as connection:
            await connection.execute(
                update(DatasetDatabase)
                .where(DatasetDatabase.vector_database_provider == "lancedb")
                .where(DatasetDatabase.vector_database_url != path)
                .values(vector_database_url=path)
            )
        return user

    async def release(self, key: UUID) -> None:
        pass

    async def persist(self, key: UUID, since: float) -> None:
        # Ladybug waits for the disk, but LanceDB and cognee's SQLite do not.
        def changed() -> Iterable[Path]:
            for path in (self._own / f"{key}.lance.db").rglob("*"):
                with suppress(FileNotFoundError):
                    if path.stat().st_mtime > since - _CLOCK_GRAIN:
                        yield path
            yield from (self._own / f"{key}.lance.db", self._own)

        await asyncio.to_thread(_sync, changed())
        await _checkpoint()

    async def sweep(self, key: UUID) -> None:
        for path in list(self._own.glob(f"{key}*")):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        await self.persist(key, time.time())

    def close(self) -> None:
        pass


async def _checkpoint() -> None:
    # Through SQLite, because closing a descriptor of its files would drop its locks.
    async with get_relational_engine().engine.connect() as connection:
        await connection.exec_driver_sql("PRAGMA wal_checkpoint(FULL)")


def _sync(paths: Iterable[Path]) -> None:
    for path in paths:
        # Windows opens no folder.
        with suppress(FileNotFoundError, PermissionError):
            descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
