"""Reading a session's memories and their history."""

import json
import time
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Double, bindparam, exists, func, or_, select

from langgraph_memory.ledger import rows
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.schema import history, memories, sessions
from langgraph_memory.types import Record

m, h = memories.c, history.c

VERSION = [column.name for column in h if column.name in m]
"""The columns that move to `history` when a version is replaced."""

SAME = ("text", "author", "key")
"""Memories that agree in these make one hit."""

LIVE = select(m.position, *(m[name] for name in VERSION)).where(
    m.session == bindparam("session"),
    or_(m.expires.is_(None), m.expires > bindparam("now", type_=Double)),
)
BY_ID = Prepared(LIVE.where(m.position == bindparam("position"), m.id == bindparam("id")))
_AT = Prepared(LIVE.where(m.position.in_(bindparam("positions", expanding=True))))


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
    same = (m.session == session) & (m.position == rows.position_of(memory_id))
    return bool(db.rows(select(m.id).where(same, (m.version == 1) | (m.stamp <= mark))))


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
    found = db.rows(LIVE.where(func.substr(m.id, 1, len(prefix)) == prefix).limit(2), values)
    if len(found) != 1:
        return []
    same = (m[name] == getattr(found[0], name) for name in SAME)
    return [row.id for row in db.rows(LIVE.with_only_columns(m.id).where(*same), values)]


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
    query = LIVE.order_by(m.position).limit(limit)
    if after is not None:
        query = query.where(m.position > after)
    if since is not None:
        query = query.where(m.at >= since)
    if until is not None:
        query = query.where(m.at <= until)
    if labels:
        # JSON escapes the quotes inside a label, so a quoted label after "[" or " " is a whole
        # one. `replace` tests for it with case, which SQLite's LIKE ignores.
        needles = [lead + json.dumps(label) for label in labels for lead in "[ "]
        query = query.where(or_(*(func.replace(m.labels, n, "") != m.labels for n in needles)))
    found = db.rows(query, {"session": session, "now": time.time()})
    return [rows.record(row._mapping) for row in found]


def versions(db: Database, session: str, memory_id: str) -> list[Record]:
    """Every version of a memory and of those that it superseded, ending in the current one."""
    if rows.position_of(memory_id) is None:
        return []
    mine = h.session == session
    current_id = db.value(select(h.successor).where(mine, h.id == memory_id).limit(1)) or memory_id
    replaced = db.rows(
        select(history).where(mine, h.successor == current_id).order_by(h.replaced_at, h.version)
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
