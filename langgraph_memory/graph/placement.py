"""Where a store's graph is. A worker that is set up for another place must not split it."""

import re

from sqlalchemy import select, update

from langgraph_memory.graph.engine import RefusedError
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.tables import store

EMBEDDED = "embedded"
_CREDENTIALS = re.compile("//[^/]*@")
"""A proxy's password in `cognee_url`, which the ledger must not record."""


def _place(cognee_url: str | None) -> str:
    return _CREDENTIALS.sub("//", cognee_url or EMBEDDED, count=1)


def check(db: Database, cognee_url: str | None) -> None:
    """Refuse a store whose graph is not on this server, or with None, not in the ledger."""
    if (recorded := db.value(select(store.c.engine))) not in (None, _place(cognee_url)):
        where = "embedded" if recorded == EMBEDDED else "on another cognee server"
        raise RefusedError(
            f"this store's graph is {where}; set cognee_url to match, or call "
            "Memory.rebuild() to move the graph"
        )


def record(db: Database, cognee_url: str | None) -> None:
    """Note where the graph is, once something has been built there."""
    if db.value(select(store.c.engine)) is None:
        db.change(update(store).values(engine=_place(cognee_url)))
