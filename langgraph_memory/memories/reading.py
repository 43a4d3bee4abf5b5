"""Reading a session's memories and their history."""

import time
from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import Double, Select, bindparam, exists, func, or_, select

from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.tables import sessions
from langgraph_memory.memories import rows
from langgraph_memory.memories.filters import Filters
from langgraph_memory.memories.tables import VERSION, history, memories
from langgraph_memory.types import Record

SAME = ("text", "author", "key", "metadata")
"""Memories that agree in these columns make one hit."""

_COLUMNS = ("position", *VERSION, "pinned", "superseded_by", "note", "facts")
LIVE = select(*(memories.c[name] for name in _COLUMNS)).where(
    memories.c.session == bindparam("session"),
    or_(memories.c.expires.is_(None), memories.c.expires > bindparam("now", type_=Double)),
)
"""The rows of a session that have not expired, the assistant's replies included."""
IS_MEMORY = memories.c.kind != "reply"

BY_ID = Prepared(
    LIVE.where(memories.c.position == bindparam("position"), memories.c.id == bindparam("id"))
)
_AT_POSITIONS = memories.c.position.in_(bindparam("positions", expanding=True))
_AT = Prepared(LIVE.where(_AT_POSITIONS))
_IDS_AT = Prepared(
    select(memories.c.id).where(memories.c.session == bindparam("session"), _AT_POSITIONS)
)


def _now(session: str) -> rows.Values:
    return {"session": session, "now": time.time()}


def by_id(session: str, memory_id: str) -> rows.Values:
    """The values for `BY_ID`."""
    position = rows.position_of(memory_id)
    return {**_now(session), "position": position, "id": "" if position is None else memory_id}


def get(db: Database, session: str, memory_id: str) -> Record | None:
    found = db.rows(BY_ID, by_id(session, memory_id))
    return rows.record(found[0]._mapping) if found and found[0].kind != "reply" else None


def at_positions(db: Database, session: str, positions: Collection[int]) -> list[Any]:
    """The live rows among these, in any order."""
    return [
        row
        for page in rows.pages(positions)
        for row in db.rows(_AT, {**_now(session), "positions": page})
    ]


def present(db: Database, session: str, ids: Iterable[str]) -> list[str]:
    """Those of these ids that a session has, expired or not."""
    wanted = {each: position for each in ids if (position := rows.position_of(each)) is not None}
    return [
        row.id
        for page in rows.pages(set(wanted.values()))
        for row in db.rows(_IDS_AT, {"session": session, "positions": page})
        if row.id in wanted
    ]


def with_repeats(db: Database, session: str, prefix: str) -> list[Record]:
    """The one row whose id begins like this, and those that would make one hit with it."""
    begins = func.substr(memories.c.id, 1, len(prefix)) == prefix
    found = db.rows(LIVE.where(begins).limit(2), _now(session))
    if len(found) != 1:
        return []
    same = (memories.c[name] == getattr(found[0], name) for name in SAME)
    return [rows.record(row._mapping) for row in db.rows(LIVE.where(*same), _now(session))]


def _passing(filters: Filters) -> Select[Any]:
    return LIVE.where(IS_MEMORY, *filters.sql())


def page(
    db: Database,
    session: str,
    filters: Filters,
    *,
    limit: int,
    after: int | None = None,
    newest_first: bool = False,
) -> list[Record]:
    """Memories in the order in which they were added, from the position after `after`."""
    position = memories.c.position
    query = _passing(filters).order_by(position.desc() if newest_first else position).limit(limit)
    if after is not None:
        query = query.where(position < after if newest_first else position > after)
    return [rows.record(row._mapping) for row in db.rows(query, _now(session))]


def count(db: Database, session: str, filters: Filters) -> int:
    counting = _passing(filters).with_only_columns(func.count(), maintain_column_froms=True)
    return int(db.value(counting, _now(session)))


def ids(db: Database, session: str, filters: Filters) -> list[str]:
    """The ids of the memories that pass."""
    found = db.rows(_passing(filters).with_only_columns(memories.c.id), _now(session))
    return [row.id for row in found]


def versions(db: Database, session: str, memory_id: str) -> list[Record]:
    """Every version of a memory and of those linked to it as outdated, ending in the latest."""
    if not (latest := get(db, session, memory_id)):
        return []
    while successor := latest.superseded_by and get(db, session, latest.superseded_by):
        latest = successor
    lineage = [latest]
    for each in lineage:  # It grows as the earlier memories are found.
        earlier = LIVE.where(memories.c.superseded_by == each.id)
        lineage += [
            rows.record(row._mapping)
            for row in db.rows(earlier.order_by(memories.c.position.desc()), _now(session))
        ]
    found = []
    for each in reversed(lineage):
        replaced = select(history).where(history.c.session == session, history.c.id == each.id)
        found += [rows.record(row._mapping) for row in db.rows(replaced.order_by("version"))]
        found.append(each)
    return found


def session_ids(
    db: Database, prefix: str = "", limit: int | None = None, after: str | None = None
) -> list[str]:
    """The ids of the sessions that hold anything, in the order of their code points."""
    holds_anything = or_(
        *(
            exists().where(table.c.session == sessions.c.key)
            for table in sessions.metadata.sorted_tables
            if "session" in table.c
        )
    )
    named = db.rows(select(sessions.c.name, sessions.c.key).where(sessions.c.name.is_not(None)))
    wanted = sorted(
        (name, key) for name, key in named if name.startswith(prefix) and name > (after or "")
    )
    found: list[str] = []
    for candidates in rows.pages(wanted):
        keys = sessions.c.key.in_([key for _, key in candidates])
        used = {row.key for row in db.rows(select(sessions.c.key).where(keys, holds_anything))}
        found += [name for name, key in candidates if key in used]
        if limit is not None and len(found) >= limit:
            break
    return found[:limit]
