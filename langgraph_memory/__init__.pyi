from .agents.identity import run_user
from .agents.middleware import MemoryMiddleware
from .agents.nodes import memory_prompt, recall_node, remember_node
from .agents.retriever import MemoryRetriever
from .agents.skill_loop import skill_loop
from .agents.skill_tools import get_skill_tools
from .agents.store import MemoryStore
from .agents.tools import get_sessionized_cognee_tools, get_sessionized_tools
from .conversation import Conversation
from .errors import (
    ConflictError,
    GraphError,
    IdentityError,
    InvalidArgumentError,
    LangGraphMemoryError,
    ModelError,
    NotFoundError,
    StoreError,
    WaitTimeoutError,
)
from .memory import Memory
from .session import Session
from .skills import Proposal, Run, Skill, Skills
from .types import Answer, Fact, Graph, Hit, IngestReport, Record, Status

__all__ = [
    "Answer",
    "ConflictError",
    "Conversation",
    "Fact",
    "Graph",
    "GraphError",
    "Hit",
    "IdentityError",
    "IngestReport",
    "InvalidArgumentError",
    "LangGraphMemoryError",
    "Memory",
    "MemoryMiddleware",
    "MemoryRetriever",
    "MemoryStore",
    "ModelError",
    "NotFoundError",
    "Proposal",
    "Record",
    "Run",
    "Session",
    "Skill",
    "Skills",
    "Status",
    "StoreError",
    "WaitTimeoutError",
    "get_sessionized_cognee_tools",
    "get_sessionized_tools",
    "get_skill_tools",
    "memory_prompt",
    "recall_node",
    "remember_node",
    "run_user",
    "skill_loop",
]
