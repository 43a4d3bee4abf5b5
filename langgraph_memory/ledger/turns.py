"""The transcripts of conversations."""

from collections.abc import Collection

from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import Change


def promote_due(db: Database) -> None:
    """Promote the turns whose time has come."""


def forget(change: Change, memory_ids: Collection[str]) -> None:
    """Take the text of deleted memories out of the transcripts."""


def threads(db: Database, session: str) -> list[str]:
    """The ids of a session's threads."""
    return []
