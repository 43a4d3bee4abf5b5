"""cognee inside the worker process. Importing this package does not import cognee."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from langgraph_memory.graph.cognee.environment import load_cognee

if TYPE_CHECKING:
    from langgraph_memory.graph.cognee.engine import EmbeddedEngine

__all__ = ["open_engine"]


async def open_engine(scratch: Path) -> "EmbeddedEngine":
    """Import cognee. This changes the process's environment, so only a worker calls it.

    Args:
        scratch: A folder for cognee's own files, which no other process uses.
    """
    await asyncio.to_thread(load_cognee, scratch)
    from langgraph_memory.graph.cognee.engine import EmbeddedEngine

    return EmbeddedEngine(scratch)
