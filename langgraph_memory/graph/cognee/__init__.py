"""cognee inside the worker process. Importing this package does not import cognee."""

import asyncio
from pathlib import Path
from uuid import uuid4

from langgraph_memory.graph.cognee.environment import load_cognee
from langgraph_memory.graph.engine import Engine

__all__ = ["open_engine"]


async def open_engine(folder: Path, postgres_url: str | None = None) -> Engine:
    """Import cognee and open its stores. This changes the environment, so only a worker calls it.

    It may be called again after a failure, with the same arguments.

    Args:
        folder: Where cognee keeps its files.
        postgres_url: A database for cognee's stores. `folder` is then only scratch.

    Raises:
        RefusedError: The stores cannot be opened.
    """
    folder = folder.resolve() / _PROCESS if postgres_url else folder.resolve()
    await asyncio.to_thread(load_cognee, folder, postgres=bool(postgres_url))
    from langgraph_memory.graph.cognee.engine import EmbeddedEngine
    from langgraph_memory.graph.cognee.files import Files
    from langgraph_memory.graph.cognee.postgres import Postgres

    return await EmbeddedEngine.open(
        Postgres(folder, postgres_url) if postgres_url else Files(folder)
    )


# Workers on Postgres may share a folder.
_PROCESS = uuid4().hex
