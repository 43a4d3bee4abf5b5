"""Reads an export of format 1, by putting its rows through the conversion of an old store."""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby

from sqlalchemy import create_engine, insert

from langgraph_memory.ledger.sessions import Scope
from langgraph_memory.memories.tables import memories
from langgraph_memory.transfer.lines import Line
from langgraph_memory.transfer.merging import pages
from langgraph_memory.upgrade import format1
from langgraph_memory.upgrade.converting import Conversion


def converted(lines: Iterable[Line]) -> Iterator[Line]:
    """The rows of the tables that have changed, in format 2."""
    # With an empty name, SQLite makes a temporary file that has no name, so a kill leaves nothing.
    engine = create_engine("sqlite://", creator=lambda: sqlite3.connect(""))
    with engine.connect() as connection:
        format1.metadata.create_all(connection)
        for table in format1.CONVERTED:
            order = "session, id" if "id" in table.c else "session"
            connection.exec_driver_sql(f"CREATE INDEX {table.name}_i ON {table.name} ({order})")
        scopes: dict[Scope, None] = {}
        for page in pages(line for line in lines if line.table in format1.CONVERTED):
            for scope, own in groupby(page, lambda line: line.scope):
                assert scope
                scopes[scope] = None
                connection.execute(insert(page[0].table), [_row(line, scope) for line in own])
        for scope in scopes:
            for table, row in Conversion(connection, scope.key).rows():
                if table is memories:
                    row = {"pinned": False, "superseded_by": None} | row
                yield Line(table, scope, row)
    engine.dispose()


def _row(line: Line, scope: Scope) -> dict[str, object]:
    row = line.values | {"session": scope.key}
    if line.table is format1.memories:
        in_graph = row.pop("graph")
        row.update(queued=0 if in_graph else None, facts=row["facts"] if in_graph else None)
    return row
