"""Reading all that a store, or one session, holds at one moment."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Select, Table, exists, func, or_, select

from langgraph_memory.conversations import forgetting
from langgraph_memory.conversations.tables import messages, promotions, readers
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import Scope
from langgraph_memory.ledger.tables import sessions, store
from langgraph_memory.memories.rows import Values, pages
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
            if scope is None or ("session" in table.c and table not in (quotes, readers))
        }
        # A session's export must not hold other sessions' memories, which its replies may quote.
        self._masked = forgetting.without_others(connection, scope.key) if scope else {}
        self._left_out = {
            position
            for page in pages(self._masked if scope else ())
            for position in connection.scalars(
                select(promotions.c.position).where(
                    promotions.c.session == (scope and scope.key), promotions.c.digest.in_(page)
                )
            )
        }

    def _query(self, table: Table) -> Select[Any]:
        query = select(*lines.columns(table).values())
        if table is history:
            query = query.order_by(history.c.session, history.c.id, history.c.version)
        else:
            query = query.order_by(*table.primary_key)
            if "expires" in table.c and table is not messages:
                query = query.where(or_(table.c.expires.is_(None), table.c.expires > self._now))
        if table is memories:
            in_graph = memories.c.job.is_not(None) | memories.c.facts.is_not(None)
            query = query.add_columns(in_graph.label("in_graph"), memories.c.position)
        if "session" in table.c:
            query = query.add_columns(table.c.session, sessions.c.name.label("session_name"))
            query = query.outerjoin_from(table, sessions, sessions.c.key == table.c.session)
        if self._scope:
            query = query.where(table.c.session == self._scope.key)
        if self._scope and table is runs:  # A run may quote the sessions that its own reads.
            foreign = (quotes.c.id == runs.c.id) & (quotes.c.session != self._scope.key)
            query = query.where(~exists().where(foreign))
        return query

    def many_users(self) -> bool:
        return bool(self._connection.scalar(select(store.c.many_users)))

    def size(self) -> int:
        """How many rows there are."""
        counts = (
            select(func.count()).select_from(query.order_by(None).subquery())
            for query in self._queries.values()
        )
        return sum(self._connection.scalar(each) or 0 for each in counts)

    def rows(self) -> Iterator[tuple[Table, Values]]:
        for table, query in self._queries.items():
            streamed = query.execution_options(yield_per=_FETCH)
            with self._connection.execute(streamed) as found:
                for columns in found:
                    row = columns._asdict()
                    if table is messages:
                        row["body"] = self._masked.get(row["digest"], row["body"])
                    if table not in (memories, promotions) or row["position"] not in self._left_out:
                        yield table, row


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
