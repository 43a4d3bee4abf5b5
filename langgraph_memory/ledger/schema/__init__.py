"""The ledger's tables. Times are seconds since the epoch; a `session` column holds its key."""

from langgraph_memory.ledger.schema import items, skills, turns
from langgraph_memory.ledger.schema.core import (
    files,
    history,
    memories,
    metadata,
    requests,
    sessions,
    store,
    workers,
)

__all__ = [
    "files",
    "history",
    "items",
    "memories",
    "metadata",
    "requests",
    "sessions",
    "skills",
    "store",
    "turns",
    "workers",
]
