"""Changing the columns of one memory's row."""

from dataclasses import replace

from sqlalchemy import bindparam, update

from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change
from langgraph_memory.ledger.tables import sessions
from langgraph_memory.memories import reading
from langgraph_memory.memories.rows import Values
from langgraph_memory.memories.tables import memories

_UPDATE = Prepared(
    update(memories).where(
        memories.c.session == bindparam("of_session"),
        memories.c.position == bindparam("at_position"),
    )
)


def tick(change: Change, session: str, ticks: int = 1) -> Change:
    """Within a transaction, lock a session that exists and take ticks of its clock."""
    later = update(sessions).where(sessions.c.key == session).values(clock=sessions.c.clock + ticks)
    clock = change.connection.execute(later.returning(sessions.c.clock)).scalar_one()
    return replace(change, session=session, clock=clock)


def current(change: Change, memory_id: str) -> Values | None:
    """A memory's row, unless it has gone or expired."""
    found = reading.BY_ID(change.connection, reading.by_id(change.session, memory_id))
    return found[0]._asdict() if found and found[0].kind != "reply" else None


def set_columns(change: Change, position: int, values: Values) -> None:
    """Write columns, so that every process's index hears of the change."""
    where = {"of_session": change.session, "at_position": position}
    _UPDATE(change.connection, {**where, "changed": change.clock, **values})


def unread() -> Values:
    """The guesses of a row that is still to be embedded and read for facts."""
    return dict.fromkeys(("note", "facts", "vectors", "traits", "importance")) | {"model_due": 0}
