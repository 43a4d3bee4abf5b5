"""Every feature's tables. Importing this module completes the ledger's `metadata`."""

from langgraph_memory import tokens
from langgraph_memory.conversations import tables as conversations
from langgraph_memory.conversations.forgetting import (
    memories_forgotten,
    memories_replaced,
    session_erased,
)
from langgraph_memory.extraction import tables as extraction
from langgraph_memory.files import tables as files
from langgraph_memory.files.sources import forgetting_passages
from langgraph_memory.graph import tables as graph
from langgraph_memory.items import tables as items
from langgraph_memory.items.writing import expire_items
from langgraph_memory.ledger.tables import metadata
from langgraph_memory.memories import tables as memories
from langgraph_memory.memories.forgetting import Listener, listeners
from langgraph_memory.skills import tables as skills
from langgraph_memory.skills.records import erase_runs
from langgraph_memory.worker import tables as worker

listeners.append(Listener(forgetting_passages))
listeners.append(Listener(memories_forgotten, memories_replaced, session_erased))
listeners.append(Listener(lambda change, gone: None, erasing=tokens.session_erased))
listeners.append(Listener(lambda change, gone: None, expiring=expire_items))
listeners.append(Listener(lambda change, gone: None, erasing=erase_runs))

__all__ = [
    "conversations",
    "extraction",
    "files",
    "graph",
    "items",
    "memories",
    "metadata",
    "skills",
    "worker",
]
