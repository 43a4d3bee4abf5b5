"""Numbered migrations, which run when a store is opened."""

import secrets
from collections.abc import Callable

from sqlalchemy import Connection, insert, inspect, select, update

from langgraph_memory.errors import StoreError
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.tables import store
from langgraph_memory.schema import metadata

MIGRATIONS: dict[int, Callable[[Connection], None]] = {}
"""Entry n takes a store from format n - 1 to n. A new store starts at the newest format."""


def newest() -> int:
    """The format that this version writes."""
    return max(MIGRATIONS, default=1)


def _format(connection: Connection) -> int:
    exists = inspect(connection).has_table(store.name, connection.schema_for_object(store))
    found: int = connection.execute(select(store.c.format)).scalar_one() if exists else 0
    if found > newest():
        raise StoreError(
            f"the store has format {found}, and this version reads up to {newest()}; "
            "upgrade the package"
        )
    return found


def open_database(location: str) -> Database:
    """Open a ledger, creating it or bringing it up to date."""
    db = Database(location)
    try:
        with db.connect() as connection:
            if _format(connection) == newest():
                return db
        with db.connect() as holder, db.dialect.migrating(holder), db.write() as connection:
            db.dialect.prepare_migration(connection)
            if not (found := _format(connection)):
                db.dialect.create_tables(connection, metadata)
                connection.execute(insert(store).values(format=newest(), id=secrets.token_hex(16)))
                return db
            for number in range(found + 1, newest() + 1):
                MIGRATIONS[number](connection)
            connection.execute(update(store).values(format=newest()))
            return db
    except BaseException:
        db.close()
        raise
