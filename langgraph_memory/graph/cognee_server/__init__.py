"""A cognee server as the graph engine, reached over its REST routes."""

from langgraph_memory.graph.cognee_server.client import Client
from langgraph_memory.graph.cognee_server.engine import ServerEngine
from langgraph_memory.graph.engine import Engine
from langgraph_memory.settings import Settings


async def open_engine(settings: Settings) -> Engine:
    """Connect to the server, and refuse one that does not keep datasets apart."""
    assert settings.cognee_url
    engine = ServerEngine(Client(settings.cognee_url, settings.cognee_api_key))
    try:
        await engine.check()
    except BaseException:
        await engine.close()
        raise
    return engine
