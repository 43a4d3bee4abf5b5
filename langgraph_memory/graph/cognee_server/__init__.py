"""A cognee server as the graph engine, reached over its REST routes."""

from langgraph_memory.graph.cognee_server.client import Client
from langgraph_memory.graph.cognee_server.engine import ServerEngine
from langgraph_memory.settings import Settings


def connect(settings: Settings) -> ServerEngine:
    """An engine for reading. Each search checks for itself that datasets are kept apart."""
    assert settings.cognee_url
    return ServerEngine(Client(settings.cognee_url, settings.cognee_api_key))


async def open_engine(settings: Settings) -> ServerEngine:
    """An engine for writing. It refuses a server that does not keep datasets apart."""
    engine = connect(settings)
    try:
        await engine.check()
    except BaseException:
        await engine.close()
        raise
    return engine
