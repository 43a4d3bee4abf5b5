"""cognee inside the worker process. Importing this package does not import cognee."""

import asyncio
from pathlib import Path

from langgraph_memory.graph.embedded.environment import load_cognee
from langgraph_memory.graph.engine import Engine

__all__ = ["open_engine"]


async def open_engine(folder: Path, postgres_url: str | None = None) -> Engine:
    """Import cognee and open its stores. Call this once in a process, and never in an app's.

    Args:
        folder: Where cognee keeps its files.
        postgres_url: A database for cognee's stores. `folder` is then only scratch.
    """
    folder = folder.resolve()
    await asyncio.to_thread(load_cognee, folder, postgres_url)
    from langgraph_memory.graph.embedded.engine import EmbeddedEngine

    return await EmbeddedEngine.open(folder, postgres_url)
