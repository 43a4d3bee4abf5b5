from .agents.identity import run_user
from .agents.middleware import MemoryMiddleware
from .agents.nodes import memory_prompt, recall_node, remember_node
from .agents.retriever import MemoryRetriever
from .agents.skill_loop import skill_loop
from .agents.skill_tools import get_skill_tools
from .agents.tools import get_sessionized_cognee_tools, get_sessionized_tools
from .context.prompt import Context
from .conversations.conversation import Conversation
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
from .skills.library import Skills
from .skills.values import Proposal, Run, Skill
from .store.memory_store import MemoryStore
from .tokens import Token, Tokens
from .types import Answer, Fact, Graph, Hit, IngestReport, Record, Status

__all__ = [
    "Answer",
    "ConflictError",
    "Context",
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
    "Token",
    "Tokens",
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
