"""Upgrades a ledger from format 1, within one transaction.

The old tables are renamed, read into the new ones, and dropped. A program of release 0.1.0 that
is still running starts each write at the table `sessions`. Format 2 has no table of that name, so
that program gets an error and changes nothing.
"""

import time
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import Any

from sqlalchemy import Column, Connection, MetaData, Table, insert, inspect, select, update

from langgraph_memory.extraction.tables import model_usage
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.dialects import AnyText
from langgraph_memory.ledger.sessions import Change
from langgraph_memory.ledger.tables import metadata, sessions, store
from langgraph_memory.memories import queueing, rows, writing
from langgraph_memory.memories.rows import Values
from langgraph_memory.memories.tables import memories
from langgraph_memory.upgrade import format1
from langgraph_memory.upgrade.converting import Conversion
from langgraph_memory.upgrade.format1 import PREFIX
from langgraph_memory.worker.tables import workers

_PAGE = 100
# Each comes after those that refer to it.
_OLD_TABLES = (
    *format1.UNCHANGED,
    *("message_links", "messages", "history", "memories", "files"),
    *("requests", "workers", "sessions", "store"),
)


def upgrade(db: Database, connection: Connection) -> None:
    """Convert every row. The worker then builds the graph from the facts, with no model call."""
    run = connection.exec_driver_sql
    _set_aside(connection)
    db.dialect.create_tables(connection, metadata)
    _copy(connection, store)
    connection.execute(update(store).values(format=2, has_leftovers=True, error=None))
    if calls := run(f"SELECT model_calls FROM {PREFIX}store").scalar():
        connection.execute(insert(model_usage).values(model="", calls=calls))
    on_server = connection.scalar(select(store.c.engine)) not in (None, "embedded")
    for old in connection.execute(select(format1.sessions)).all():
        _convert_session(db, connection, old, on_server)
    for name in format1.UNCHANGED:
        _copy(connection, metadata.tables[name])
    # A worker that an app of the old release started reads this, and makes way for ours.
    _copy(connection, workers)
    connection.execute(update(workers).values(retire=True))
    for name in _OLD_TABLES:
        run(f"DROP TABLE {PREFIX}{name}")


def _set_aside(connection: Connection) -> None:
    """Free the old tables' names, and those of their indexes and their trigger."""
    run, inspector = connection.exec_driver_sql, inspect(connection)
    on_postgres = connection.dialect.name == "postgresql"
    run("DROP FUNCTION skill_unquote CASCADE" if on_postgres else "DROP TRIGGER skill_unquote")
    for name in _OLD_TABLES:
        for index in inspector.get_indexes(name, connection.schema_for_object(store)):
            run(f"DROP INDEX {index['name']}")
        run(f"ALTER TABLE {name} RENAME TO {PREFIX}{name}")
        if on_postgres and name not in ("history", "store"):
            run(f"ALTER INDEX {name}_pkey RENAME TO {PREFIX}{name}_pkey")
    for name in ("memories", "history"):
        run(f"CREATE INDEX {PREFIX}{name}_id ON {PREFIX}{name} (session, id)")


def _copy(connection: Connection, table: Table) -> None:
    """Copy the columns that a table has in both formats."""
    name, schema = PREFIX + table.name, connection.schema_for_object(table)
    had = {column["name"] for column in inspect(connection).get_columns(name, schema)}
    both = [
        Column(each.name, format1.UserText if each.type is AnyText else each.type)
        for each in table.c
        if each.name in had
    ]
    old = select(Table(name, MetaData(), *both))
    connection.execute(insert(table).from_select([each.name for each in both], old))


def _pages(values: Iterable[Values]) -> Iterator[list[Values]]:
    remaining = iter(values)
    while page := list(islice(remaining, _PAGE)):
        yield page


def _convert_session(db: Database, connection: Connection, old: Any, on_server: bool) -> None:
    connection.execute(insert(sessions), {"key": old.key, "name": old.name})
    change = Change(connection, old.key, time.time(), old.clock)
    queued = uploaded = False
    for table, group in groupby(Conversion(connection, old.key).rows(), lambda each: each[0]):
        for page in _pages(row for _, row in group):
            if table is not memories:
                statement = db.dialect.insert(table).on_conflict_do_nothing()
                connection.execute(statement, [row | {"session": old.key} for row in page])
                continue
            for row in page:
                position = rows.position_of(row["id"])
                # A cognee server keeps its graph, so only what it lacks is queued.
                sent = on_server and row["facts"] is not None
                row.update(queueing.job_columns(change, row.pop("graph") and not sent))
                row.update(position=position, stamp=position, changed=position)
                change.clock = max(change.clock, position or 0)
                queued, uploaded = queued or row["job"] is not None, uploaded or sent
            writing.insert_moved(change, page)
    change.set(clock=change.clock, due=change.now if queued else None)
    if on_server and (old.stale > old.rebuilt or old.torn):
        change.set(dataset=queueing.OUTDATED)
        queueing.purge(change, 0)
    elif uploaded:
        change.set(dataset=queueing.CURRENT)
