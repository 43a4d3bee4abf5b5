"""Reading all that a store, or one session, holds at one moment."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Table, exists, func, or_, select

from langgraph_memory.conversations.echoes import HIDDEN
from langgraph_memory.conversations.tables import message_links, messages
from langgraph_memory.conversations.turns import REMOVED
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import Scope
from langgraph_memory.ledger.tables import sessions, store
from langgraph_memory.memories.rows import Values
from langgraph_memory.memories.tables import history, memories
from langgraph_memory.skills.tables import quotes, runs
from langgraph_memory.transfer import lines

_FETCH = 64


class Snapshot:
    """The live rows of a scope, or of all. Writers go on meanwhile."""

    def __init__(self, connection: Connection, scope: Scope | None) -> None:
        self._connection, self._now = connection, time.time()
        self._scope = scope
        self._queries = {
            table: self._query(table)
            for table in lines.tables()
            if scope is None or ("session" in table.c and table is not quotes)
        }

    def _query(self, table: Table) -> Select[Any]:
        query = select(*lines.columns(table).values())
        if table is history:
            expired = select(memories.c.session + memories.c.id).where(
                memories.c.expires <= self._now
            )
            query = query.where((history.c.session + history.c.successor).not_in(expired))
            query = query.order_by(history.c.session, history.c.id, history.c.version)
        else:
            query = query.order_by(*table.primary_key)
            if "expires" in table.c:
                query = query.where(or_(table.c.expires.is_(None), table.c.expires > self._now))
        if table is memories:
            query = query.add_columns(
                (memories.c.queued.is_not(None) | memories.c.facts.is_not(None)).label("in_graph")
            )
        if "session" in table.c:
            query = query.add_columns(table.c.session, sessions.c.name.label("session_name"))
            query = query.outerjoin_from(table, sessions, sessions.c.key == table.c.session)
        if self._scope:
            query = query.where(table.c.session == self._scope.key)
        if self._scope and table is runs:  # A run may quote the sessions that its own reads.
            foreign = (quotes.c.id == runs.c.id) & (quotes.c.session != self._scope.key)
            query = query.where(~exists().where(foreign))
        if self._scope and table is message_links:
            query = query.where(message_links.c.owner.is_(None))
        if table is messages:
            query = query.add_columns(self._withheld().label("withheld"))
        return query

    def _withheld(self) -> ColumnElement[bool]:
        """Whether a reply repeats a memory that has expired, or is another session's."""
        # What a user said never expires, and `history` holds it once it is replaced.
        hidden = HIDDEN & (messages.c.role != "user")
        link = (message_links.c.session == messages.c.session) & (
            message_links.c.digest == messages.c.digest
        )
        return (
            hidden | exists().where(link, message_links.c.owner.is_not(None))
            if self._scope
            else hidden
        )

    def many_users(self) -> bool:
        return bool(self._connection.scalar(select(store.c.many_users)))

    def size(self) -> int:
        """How many rows there are."""
        counts = (
            select(func.count()).select_from(query.order_by(None).subquery())
            for query in self._queries.values()
        )
        return sum(self._connection.scalar(each, {"now": self._now}) or 0 for each in counts)

    def rows(self) -> Iterator[tuple[Table, Values]]:
        for table, query in self._queries.items():
            streamed = query.execution_options(yield_per=_FETCH)
            with self._connection.execute(streamed, {"now": self._now}) as found:
                for columns in found:
                    row = columns._asdict()
                    yield table, row | REMOVED if row.get("withheld") else row


@contextmanager
def taken(db: Database, scope: Scope | None) -> Iterator[Snapshot]:
    with db.connect() as connection:
        try:
            connection.exec_driver_sql(db.dialect.begin_snapshot)
            yield Snapshot(connection, scope)
            connection.exec_driver_sql("COMMIT")
        except BaseException:
            connection.invalidate()  # It may be in the middle of a result.
            raise
