"""Reads the rows that the profile and recall are made of."""

import time
from collections.abc import Collection
from typing import Any

from sqlalchemy import Double, Select, bindparam, or_, text

from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.memories import rows
from langgraph_memory.memories.filters import Filters, matching
from langgraph_memory.memories.reading import IS_MEMORY, LIVE
from langgraph_memory.memories.tables import IMPORTANT, UNCLASSIFIED, memories

MOST_ROWS = 400
"""The most rows that one query returns."""
_TURNS_BEFORE, _TURNS_AFTER, _LATEST_TURNS = 10, 2, 24


class _Query:
    def __init__(self, statement: Select[Any], limit: int = MOST_ROWS) -> None:
        self.statement = statement.limit(limit)
        self.unfiltered = Prepared(self.statement)


_position = memories.c.position
_guesses = ("stamp", "restored", "traits", "importance", "vectors")
_FULL = LIVE.add_columns(*(memories.c[name] for name in _guesses))
_NEWEST_FIRST = _FULL.order_by(_position.desc())
_MOST_IMPORTANT = _Query(
    _FULL.where(text(IMPORTANT)).order_by(memories.c.importance.desc(), _position.desc())
)
_NEWEST = _Query(_NEWEST_FIRST.where(text(IMPORTANT)))
_PINNED = _Query(_NEWEST_FIRST.where(text("pinned")))
_UNCLASSIFIED = _Query(_NEWEST_FIRST.where(text(UNCLASSIFIED)))
_AT = _Query(_FULL.where(_position.in_(bindparam("positions", expanding=True))))
_CHANGED = _Query(
    _FULL.where(memories.c.changed > bindparam("clock"), or_(IS_MEMORY, memories.c.version > 1))
)
_IN_THREAD = LIVE.where(memories.c.thread_key == bindparam("thread_key"))
_BEFORE = _Query(
    _IN_THREAD.where(_position < bindparam("position")).order_by(_position.desc()), _TURNS_BEFORE
)
_AFTER = _Query(
    _IN_THREAD.where(_position > bindparam("position")).order_by(_position), _TURNS_AFTER
)
_LATEST = _Query(
    LIVE.where(
        memories.c.thread_key != bindparam("thread_key"),
        memories.c.kind != "chatter",
        memories.c.at >= bindparam("since", type_=Double),
        memories.c.at < bindparam("until", type_=Double),
    ).order_by(memories.c.at.desc(), _position.desc()),
    _LATEST_TURNS,
)


class Rows:
    """The live rows of one session that pass some filters."""

    def __init__(self, db: Database, session: str, filters: Filters) -> None:
        self._db, self.session, self._filters = db, session, filters

    def _run(self, query: _Query, *, filtered: bool = True, **values: Any) -> list[Any]:
        tests = self._filters.sql() if filtered and self._filters else []
        statement = query.statement.where(*tests) if tests else query.unfiltered
        values.update(session=self.session, now=time.time())
        return list(self._db.rows(statement, values))

    def foremost(self) -> list[Any]:
        """The pinned, the most important and the newest memories. Some may come twice."""
        found = self._run(_MOST_IMPORTANT)
        if len(found) == MOST_ROWS:
            found += self._run(_NEWEST)
        return found + self._run(_PINNED)

    def unclassified(self) -> list[Any]:
        return self._run(_UNCLASSIFIED)

    def with_ids(self, ids: Collection[str]) -> list[Any]:
        return self._run(_AT, positions=[rows.position_of(each) for each in ids]) if ids else []

    def changed(self, clock: int) -> list[tuple[Any, bool]]:
        """The rows that changed after a tick, each with whether it passes the filters."""
        found = self._run(_CHANGED, filtered=False, clock=clock)
        if not found or not self._filters:
            return [(row, True) for row in found]
        passing = set(matching(self._db, self.session, self._filters, clock))
        return [(row, row.position in passing) for row in found]

    def before(self, memory_id: str, thread: str) -> list[Any]:
        """The turns that came before one in its thread, the nearest first."""
        position = rows.position_of(memory_id)
        return self._run(_BEFORE, position=position, thread_key=rows.digest(thread))

    def after(self, memory_id: str, thread: str) -> list[Any]:
        position = rows.position_of(memory_id)
        return self._run(_AFTER, position=position, thread_key=rows.digest(thread))

    def latest(self, besides: str | None, since: float, until: float) -> list[Any]:
        """The last turns of a period, outside one thread, the newest first."""
        return self._run(_LATEST, thread_key=rows.digest(besides or ""), since=since, until=until)
