"""cognee's stores on Postgres: a schema for its own tables, and one for each dataset."""

import shutil
import warnings
from pathlib import Path
from typing import Any
from uuid import UUID

import cognee
from cognee.infrastructure.databases.graph.get_graph_engine import _create_graph_engine
from cognee.infrastructure.databases.postgres import dataset_schema_name
from cognee.infrastructure.databases.relational import get_relational_engine
from cognee.infrastructure.databases.vector.create_vector_engine import _create_vector_engine
from sqlalchemy import Engine, event, make_url, text

from langgraph_memory.graph.cognee.datasets import set_up
from langgraph_memory.graph.cognee.environment import STAND_IN_HOST, search_path
from langgraph_memory.graph.engine import RefusedError

SCHEMA = "langgraph_memory_cognee"
# asyncpg would send these options of libpq to the server as settings.
_LIBPQ_ONLY = (
    *("connect_timeout", "channel_binding", "gssencmode", "tcp_user_timeout", "keepalives"),
    *("keepalives_idle", "keepalives_interval", "keepalives_count"),
)


class Postgres:
    """See `Home`."""

    def __init__(self, folder: Path, url: str) -> None:
        self.folder = folder
        parsed = make_url(url).set(drivername="postgresql").difference_update_query(_LIBPQ_ONLY)
        self._dsn = parsed.render_as_string(hide_password=False)
        self._extension_schema = "public"
        # cognee's pgvector adapter declares its table again for each write.
        warnings.filterwarnings("ignore", "This declarative base already contains")
        event.listen(Engine, "do_connect", self._redirect)

    def _redirect(self, _dialect: Any, _record: Any, _args: Any, options: dict[str, Any]) -> None:
        """Connect by the whole URL.

        cognee takes no TLS options or socket, needs a password and does not escape it, records the
        host in each dataset's row, and would take an app's `public.users` for its own table.
        """
        if options.get("host") == STAND_IN_HOST:
            path = options.get("server_settings", {}).get("search_path", SCHEMA)
            path = search_path(path, self._extension_schema)
            options.clear()
            options.update(dsn=self._dsn, timeout=10, server_settings={"search_path": path})

    async def open(self) -> Any:
        import asyncpg  # type: ignore[import-untyped, unused-ignore]

        connection = await asyncpg.connect(self._dsn, timeout=10)
        try:
            # Processes that set up at once collide. Closing the connection ends the lock.
            await connection.execute("SELECT pg_advisory_lock(hashtext($1))", SCHEMA)
            try:
                await connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
            except asyncpg.PostgresError as error:
                raise RefusedError(
                    f"cognee needs pgvector; install it and run CREATE EXTENSION vector: {error}"
                ) from None
            self._extension_schema = await connection.fetchval(
                "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'"
            )
            # It is on every dataset's search path, so all sessions would write to that one table.
            table = f'{self._extension_schema}."DocumentChunk_text"'
            if await connection.fetchval("SELECT to_regclass($1)::text", table):
                raise RefusedError(f"another cognee keeps {table} here; use a separate database")
            await connection.execute(
                f"CREATE SCHEMA IF NOT EXISTS {SCHEMA};"
                f"CREATE TABLE IF NOT EXISTS {SCHEMA}.set_up_by (version text PRIMARY KEY)"
            )
            done = f"SELECT 1 FROM {SCHEMA}.set_up_by WHERE version = $1"
            stale = not await connection.fetchval(done, cognee.__version__)
            user = await set_up(migrate=stale)
            if stale:
                await connection.execute(
                    f"INSERT INTO {SCHEMA}.set_up_by VALUES ($1)", cognee.__version__
                )
            return user
        finally:
            await connection.close()

    async def release(self, key: UUID) -> None:
        # An adapter holds connections, and remembers tables that another worker may drop.
        for cache, option in [
            (_create_graph_engine, "graph_database_schema"),
            (_create_vector_engine, "vector_db_schema"),
        ]:
            cache.cache_evict_matching(**{option: dataset_schema_name(key)})

    async def persist(self, key: UUID, since: float) -> None:
        pass

    async def sweep(self, key: UUID) -> None:
        async with get_relational_engine().engine.begin() as connection:
            await connection.execute(
                text(f"DROP SCHEMA IF EXISTS {dataset_schema_name(key)} CASCADE")
            )

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
