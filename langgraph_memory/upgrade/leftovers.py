"""Removes what format 1 kept outside its tables: a cognee database for each session.

They may hold deleted text, and so may the free pages of an old SQLite file. Each step can be done
again, so a process that is killed here leaves the rest to the next.
"""

import shutil
from contextlib import suppress

from sqlalchemy import select, update

from langgraph_memory.errors import StoreError
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.tables import sessions, store

_COGNEE_SCHEMA = "langgraph_memory_cognee"
_SCHEMAS_AT_ONCE = 10
"""A transaction locks each table that it drops, and Postgres has only so many locks."""
_DATASET_SCHEMAS = f"""
    SELECT nspname FROM pg_namespace JOIN {_COGNEE_SCHEMA}.datasets
    ON nspname = 'ds_' || replace(datasets.id::text, '-', '') LIMIT {_SCHEMAS_AT_ONCE}
"""


def remove(db: Database) -> None:
    """Do nothing, unless the store was upgraded."""
    # Each time, because a worker of the old release may have written there since the upgrade.
    shutil.rmtree(db.dialect.folder / "cognee-data", ignore_errors=True)
    if not db.value(select(store.c.has_leftovers)):
        return
    with suppress(StoreError):  # Such as a full disk. The store works, and the next try may do.
        if db.dialect.one_writer:
            with db.between_writes() as connection:
                connection.exec_driver_sql("PRAGMA temp_store=FILE")  # It may not fit in RAM.
                connection.exec_driver_sql("VACUUM")
                connection.exec_driver_sql("PRAGMA temp_store=MEMORY")
        else:
            while _drop_some_schemas(db):
                pass
        with db.write() as connection:
            connection.execute(update(store).values(has_leftovers=False))
            # The next scrub, of any session, empties the write-ahead log.
            connection.execute(update(sessions).values(scrub=sessions.c.clock))


def _drop_some_schemas(db: Database) -> bool:
    with db.write() as connection:
        db.dialect.prepare_migration(connection)
        run = connection.exec_driver_sql
        listed = run(f"SELECT to_regclass('{_COGNEE_SCHEMA}.datasets')").scalar()
        schemas = run(_DATASET_SCHEMAS).scalars().all() if listed else []
        run(f"DROP SCHEMA IF EXISTS {', '.join(schemas) or _COGNEE_SCHEMA} CASCADE")
    return bool(schemas)
