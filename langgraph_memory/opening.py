"""Opens a ledger: creates its tables, or brings them up to this version's format."""

import secrets
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, insert, inspect, select

from langgraph_memory.errors import StoreError
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.tables import store
from langgraph_memory.schema import metadata
from langgraph_memory.settings import is_postgres
from langgraph_memory.upgrade import leftovers

FORMAT = 2
"""The format that this version writes."""


def open_database(location: str) -> Database:
    """Open a ledger. An upgrade is one transaction, so a kill leaves the old format whole."""
    db = Database(location)
    try:
        with db.connect() as connection:
            is_current = _format(connection) == FORMAT and db.dialect.is_set_up(connection)
        if not is_current:
            with db.connect() as holder, db.dialect.migrating(holder), db.write() as connection:
                db.dialect.prepare_migration(connection)
                _make_current(db, connection)
        leftovers.remove(db)
    except BaseException:
        db.close()
        raise
    return db


def require_store(location: str) -> None:
    """Raise unless there is a store at this location. Nothing is created."""
    if is_postgres(location):
        with closing(Database(location)) as db, db.connect() as connection:
            place, exists = db.dialect.name, _format(connection) > 0
    else:
        place, exists = location, Path(location, "ledger.sqlite").is_file()
    if not exists:
        raise StoreError(
            f"there is no store at {place}; pass --location, or set LANGGRAPH_MEMORY_LOCATION"
        )


def _format(connection: Connection) -> int:
    """The store's format, or 0 if it has no tables yet."""
    exists = inspect(connection).has_table(store.name, connection.schema_for_object(store))
    found: int = connection.execute(select(store.c.format)).scalar_one() if exists else 0
    if found > FORMAT:
        raise StoreError(
            f"the store has format {found}, and this version reads up to {FORMAT}; "
            "upgrade the package"
        )
    return found


def _make_current(db: Database, connection: Connection) -> None:
    found = _format(connection)  # Another process may have done the work meanwhile.
    if found == 0:
        db.dialect.create_tables(connection, metadata)
        connection.execute(insert(store).values(format=FORMAT, id=secrets.token_hex(16)))
    elif found == 1:
        from langgraph_memory.upgrade.in_place import upgrade

        upgrade(db, connection)
