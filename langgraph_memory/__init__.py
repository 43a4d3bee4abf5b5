"""Long-term memory for LangGraph and LangChain agents, on cognee's knowledge graph."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from langgraph_memory.agents.identity import run_user as run_user
    from langgraph_memory.agents.tools import (
        get_sessionized_cognee_tools as get_sessionized_cognee_tools,
    )
    from langgraph_memory.agents.tools import get_sessionized_tools as get_sessionized_tools
    from langgraph_memory.memory import Memory as Memory
    from langgraph_memory.session import Session as Session

# A name's module is imported at its first use, so that nobody pays for a face they do not use.
_MODULES = {
    "agents.identity": "run_user",
    "agents.middleware": "MemoryMiddleware",
    "agents.nodes": "recall_node remember_node memory_prompt",
    "agents.retriever": "MemoryRetriever",
    "agents.skill_loop": "skill_loop",
    "agents.skill_tools": "get_skill_tools",
    "agents.store": "MemoryStore",
    "agents.tools": "get_sessionized_tools get_sessionized_cognee_tools",
    "conversation": "Conversation",
    "errors": "LangGraphMemoryError InvalidArgumentError NotFoundError IdentityError "
    "ConflictError StoreError ModelError GraphError WaitTimeoutError",
    "memory": "Memory",
    "session": "Session",
    "skills": "Skills Skill Run Proposal",
    "types": "Record Hit Fact Answer Graph Status IngestReport",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
