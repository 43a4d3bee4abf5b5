"""Fills stores in bulk, leaving the ledger as the worker would but without building the graph."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, insert, select, true, update

from langgraph_memory import Memory, Session
from langgraph_memory.extraction.by_patterns import extract
from langgraph_memory.ledger.sessions import changing, named
from langgraph_memory.ledger.tables import sessions
from langgraph_memory.memories import rows, writing
from langgraph_memory.memories.tables import memories

_SET = update(memories).where(
    memories.c.session == bindparam("s"), memories.c.position == bindparam("p")
)


def _draft(text: str, **fields: Any) -> rows.Values:
    return rows.draft(text, **fields)


def fill(
    session: Session, items: Sequence[str | dict[str, Any]], vectors: Sequence[bytes] | None = None
) -> list[str]:
    """Store items with their local facts and real vectors, or the given ones. Return their ids."""
    backend, scope = session._backend, session._scope
    drafts = [_draft(**item) if isinstance(item, dict) else _draft(item) for item in items]
    with changing(backend.db, scope, len(drafts)) as change:
        stored = writing.add(change, drafts, None, graph=False)
        values = [
            {
                "s": scope.key,
                "p": row["position"],
                "facts": extract(row["text"], row["author"]).model_dump_json(),
                "vectors": vector,
            }
            for row, vector in zip(stored, vectors or [None] * len(stored), strict=True)
        ]
        change.connection.execute(_SET, values)
    embed(session)
    backend.classify(scope.key)  # Rows that came with vectors would be read while we measure.
    return [row["id"] for row in stored]


def embed(session: Session) -> None:
    """Embed a session's memories without waiting for the graph, as `flush` would."""
    list(session._backend.embed([session._scope.key], 2**62))


def clone(memory: Memory, session_id: str, names: Sequence[str]) -> None:
    """Copy a store's only session under each of these ids."""
    key = named(session_id).key
    with memory._backend.db.write() as connection:
        row = connection.execute(select(sessions).where(sessions.c.key == key)).one()._asdict()
        connection.execute(insert(sessions), [row | named(name)._asdict() for name in names])
        columns = [column for column in memories.c if column.name != "session"]
        copies = (
            select(sessions.c.key, *columns)
            .select_from(sessions.join(memories, true()))
            .where(memories.c.session == key, sessions.c.key != key)
            .order_by(sessions.c.key)
        )
        connection.execute(insert(memories).from_select([memories.c.session, *columns], copies))
