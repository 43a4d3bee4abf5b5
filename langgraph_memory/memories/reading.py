"""Reading a session's memories and their history."""

import json
import time
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Double, bindparam, exists, func, or_, select

from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.tables import sessions
from langgraph_memory.memories import rows
from langgraph_memory.memories.tables import history, memories
from langgraph_memory.types import Record

VERSION = [column.name for column in history.c if column.name in memories.c]
"""The columns that move to `history` when a version is replaced."""

SAME = ("text", "author", "key")
"""Memories that agree in these make one hit."""

LIVE = select(memories.c.position, *(memories.c[name] for name in VERSION)).where(
    memories.c.session == bindparam("session"),
    or_(memories.c.expires.is_(None), memories.c.expires > bindparam("now", type_=Double)),
)
BY_ID = Prepared(
    LIVE.where(memories.c.position == bindparam("position"), memories.c.id == bindparam("id"))
)
_AT = Prepared(LIVE.where(memories.c.position.in_(bindparam("positions", expanding=True))))


def by_id(session: str, memory_id: str) -> rows.Values:
    """The values for `BY_ID`."""
    position = rows.position_of(memory_id)
    known = "" if position is None else memory_id
    return {"session": session, "now": time.time(), "position": position, "id": known}


def get(db: Database, session: str, memory_id: str) -> Record | None:
    found = db.rows(BY_ID, by_id(session, memory_id))
    return rows.record(found[0]._mapping) if found else None


def stands(db: Database, session: str, memory_id: str, mark: int) -> bool:
    """Whether a memory is there, and was not replaced after `mark`."""
    same = (memories.c.session == session) & (memories.c.position == rows.position_of(memory_id))
    return bool(
        db.rows(
            select(memories.c.id).where(
                same, (memories.c.version == 1) | (memories.c.stamp <= mark)
            )
        )
    )


def at_positions(db: Database, session: str, positions: Collection[int]) -> list[Any]:
    """The live rows among these, in any order."""
    wanted, now = list(positions), time.time()
    return [
        row
        for start in range(0, len(wanted), 10_000)
        for row in db.rows(
            _AT, {"session": session, "now": now, "positions": wanted[start : start + 10_000]}
        )
    ]


def shown_as(db: Database, session: str, prefix: str) -> list[str]:
    """The id that begins like this, if just one does, and those of the hit's repeats."""
    values = {"session": session, "now": time.time()}
    found = db.rows(
        LIVE.where(func.substr(memories.c.id, 1, len(prefix)) == prefix).limit(2), values
    )
    if len(found) != 1:
        return []
    same = (memories.c[name] == getattr(found[0], name) for name in SAME)
    return [row.id for row in db.rows(LIVE.with_only_columns(memories.c.id).where(*same), values)]


def page(
    db: Database,
    session: str,
    *,
    limit: int,
    after: int | None,
    labels: Sequence[str],
    since: float | None,
    until: float | None,
) -> list[Record]:
    """Memories in the order of their first writing."""
    query = LIVE.order_by(memories.c.position).limit(limit)
    if after is not None:
        query = query.where(memories.c.position > after)
    if since is not None:
        query = query.where(memories.c.at >= since)
    if until is not None:
        query = query.where(memories.c.at <= until)
    if labels:
        # JSON escapes the quotes inside a label, so a quoted label after "[" or " " is a whole
        # one. `replace` tests for it with case, which SQLite's LIKE ignores.
        needles = [lead + json.dumps(label) for label in labels for lead in "[ "]
        query = query.where(
            or_(*(func.replace(memories.c.labels, n, "") != memories.c.labels for n in needles))
        )
    found = db.rows(query, {"session": session, "now": time.time()})
    return [rows.record(row._mapping) for row in found]


def versions(db: Database, session: str, memory_id: str) -> list[Record]:
    """Every version of a memory and of those that it superseded, ending in the current one."""
    if rows.position_of(memory_id) is None:
        return []
    mine = history.c.session == session
    current_id = (
        db.value(select(history.c.successor).where(mine, history.c.id == memory_id).limit(1))
        or memory_id
    )
    replaced = db.rows(
        select(history)
        .where(mine, history.c.successor == current_id)
        .order_by(history.c.replaced_at, history.c.version)
    )
    current = get(db, session, current_id)
    return [*(rows.record(row._mapping) for row in replaced), current] if current else []


def session_ids(db: Database) -> list[str]:
    """The ids of the sessions that hold anything."""
    s = sessions.c
    used = or_(
        *(
            exists().where(table.c.session == s.key)
            for table in sessions.metadata.sorted_tables
            if "session" in table.c
        )
    )
    return sorted(row.name for row in db.rows(select(s.name).where(s.name.is_not(None), used)))
