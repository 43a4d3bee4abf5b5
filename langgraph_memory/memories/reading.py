"""Reading a session's memories and their history."""

import operator
import time
from collections.abc import Collection, Iterable
from itertools import batched
from typing import Any, cast

from sqlalchemy import (
    CompoundSelect,
    Double,
    Select,
    bindparam,
    except_,
    exists,
    func,
    intersect,
    literal_column,
    or_,
    select,
)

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
_ALIVE = or_(memories.c.expires.is_(None), memories.c.expires > bindparam("now", type_=Double))
# The test of the session is written so that only the index of expiry times can serve.
_EXPIRED = select(memories.c.position).where(
    memories.c.expires <= bindparam("now", type_=Double),
    memories.c.session.concat("") == bindparam("session"),
)
LIVE = select(*(memories.c[name] for name in _COLUMNS)).where(
    memories.c.session == bindparam("session"), _ALIVE
)
"""The rows of a session that have not expired, the assistant's replies included."""
IS_MEMORY = memories.c.kind != literal_column("'reply'")  # A bound value would miss the index.

BY_ID = Prepared(
    LIVE.where(memories.c.position == bindparam("position"), memories.c.id == bindparam("id"))
)
_AT_POSITIONS = memories.c.position.in_(bindparam("positions", expanding=True))
_AT = Prepared(LIVE.where(_AT_POSITIONS))
_NAMED = Prepared(select(sessions.c.name, sessions.c.key).where(sessions.c.name.is_not(None)))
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
    return rows.record(found[0]._asdict()) if found and found[0].kind != "reply" else None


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
    return [rows.record(row._asdict()) for row in db.rows(LIVE.where(*same), _now(session))]


def _passing(
    db: Database,
    filters: Filters,
    limit: int | None = None,
    after: int | None = None,
    newest_first: bool = False,
) -> Select[Any] | CompoundSelect[Any]:
    """The positions of the memories that pass. With a limit, the first after a position.

    Each filter reads one index, and set operations combine them. As joins or subqueries, they
    would be quick or slow by the luck of the planner, which has no statistics on them.
    """
    own = select(memories.c.position).where(memories.c.session == bindparam("session"))
    tagged = filters.tagged()
    wanted = [own.where(test) for test in filters.of_names()]
    wanted += [each.positions for each in tagged if each.passes]
    unwanted = [each.positions for each in tagged if not each.passes]
    if (tests := filters.of_time_and_kind()) or not wanted:
        wanted.append(own.where(IS_MEMORY, _ALIVE, *tests))
    else:
        unwanted += [own.where(~IS_MEMORY), _EXPIRED]
    if after is not None:
        beyond = operator.lt if newest_first else operator.gt
        wanted = [each.where(beyond(each.selected_columns[0], after)) for each in wanted]

    def ordered(query: Any, most: int | None) -> Any:
        # With an order, SQLite merges the indexes, where it would otherwise copy them.
        if most is None and db.dialect.engine.name != "sqlite":
            return query
        position = query.selected_columns[0]
        return query.order_by(position.desc() if newest_first else position).limit(most or 2**62)

    if not unwanted:
        return cast("Select[Any]", ordered(intersect(*wanted) if wanted[1:] else wanted[0], limit))
    first = select(ordered(intersect(*wanted), None).subquery()) if wanted[1:] else wanted[0]
    return cast("CompoundSelect[Any]", ordered(except_(first, *unwanted), limit))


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
    query = LIVE.where(memories.c.position.in_(_passing(db, filters, limit, after, newest_first)))
    found = sorted(
        db.rows(query, _now(session)), key=lambda row: row.position, reverse=newest_first
    )
    return [rows.record(row._asdict()) for row in found]


def count(db: Database, session: str, filters: Filters) -> int:
    counting = select(func.count()).select_from(_passing(db, filters).subquery())
    return int(db.value(counting, _now(session)))


def ids(db: Database, session: str, filters: Filters) -> list[str]:
    """The ids of the memories that pass."""
    query = LIVE.where(memories.c.position.in_(_passing(db, filters)))
    return [row.id for row in db.rows(query.with_only_columns(memories.c.id), _now(session))]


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
            rows.record(row._asdict())
            for row in db.rows(earlier.order_by(memories.c.position.desc()), _now(session))
        ]
    found = []
    for each in reversed(lineage):
        replaced = select(history).where(history.c.session == session, history.c.id == each.id)
        found += [rows.record(row._asdict()) for row in db.rows(replaced.order_by("version"))]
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
    # Ids are users' text, which has no index, so all of them are read.
    wanted = sorted(
        row for row in db.rows(_NAMED) if row.name.startswith(prefix) and row.name > (after or "")
    )
    found: list[str] = []
    for candidates in batched(wanted, min(max(limit or 1_000, 100), 1_000), strict=False):
        keys = sessions.c.key.in_([key for _, key in candidates])
        used = {row.key for row in db.rows(select(sessions.c.key).where(keys, holds_anything))}
        found += [name for name, key in candidates if key in used]
        if limit is not None and len(found) >= limit:
            break
    return found[:limit]
