"""The work that falls due at a set time. The first app or worker to find it due does it."""

from langgraph_memory.conversations import forgetting, promotion
from langgraph_memory.ledger.database import Database
from langgraph_memory.memories.forgetting import expire


def run_due(db: Database) -> None:
    """Promote the turns that have waited long enough, and forget what has expired."""
    promotion.promote_due(db)
    forgetting.expire(db)
    expire(db)
