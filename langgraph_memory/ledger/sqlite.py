"""What is particular to a ledger in a folder."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import Connection, MetaData, NullPool, Table, create_engine, event
from sqlalchemy.dialects import sqlite
from sqlalchemy.engine import URL

from langgraph_memory.errors import StoreError
from langgraph_memory.ledger import slots
from langgraph_memory.ledger.locks import BUSY_SECONDS, FolderLock

_OLDEST_SQLITE = (3, 35)
_PRAGMAS = (
    "synchronous=FULL",
    "fullfsync=ON",
    "foreign_keys=ON",
    "secure_delete=ON",
    "temp_store=MEMORY",  # Temporary files would hold copies of users' text.
    "journal_size_limit=16000000",
)
_CHECKPOINT_WAIT_MS = 20
"""How long a checkpoint waits for readers to finish. Writers wait for it meanwhile."""


class Sqlite:
    """A ledger in a folder of one machine."""

    one_writer = True

    def __init__(self, location: str) -> None:
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise StoreError(
                f"a store in a folder needs SQLite 3.35 or later, and this Python has "
                f"{sqlite3.sqlite_version}; use another build of Python, or Postgres"
            )
        self.name = location
        self.folder = Path(location)
        self._file = str(self.folder / "ledger.sqlite")
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(self.folder.iterdir()):  # A folder with other files may be a project's own.
            (self.folder / ".gitignore").write_text("*\n")
        # Closing a descriptor drops the process's SQLite locks, so an old file is never opened.
        with suppress(FileExistsError):
            Path(self._file).touch(mode=0o600, exist_ok=False)
        self._inode = os.stat(self._file).st_ino  # noqa: PTH116
        self.engine = create_engine(
            URL.create("sqlite", database=self._file),
            connect_args={"timeout": BUSY_SECONDS, "check_same_thread": False},
            poolclass=NullPool,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
        )
        self.engine.dialect.statement_compiler = slots.SlotReading
        event.listen(self.engine, "connect", self._on_connect)
        event.listen(self.engine, "close", lambda _, record: record.info["lock"].close())

    def _on_connect(self, driver: sqlite3.Connection, record: Any) -> None:
        record.info["lock"] = FolderLock(self.folder / "ledger.sqlite-lock")
        for pragma in _PRAGMAS:
            driver.execute(f"PRAGMA {pragma}")

    def write_lock(self, connection: Connection) -> AbstractContextManager[None]:
        """Keep other processes from writing."""
        lock: FolderLock = connection.info["lock"]
        return lock

    def begin(self, connection: Connection) -> str:
        """The statement that starts a write."""
        return "BEGIN IMMEDIATE"

    begin_snapshot = "BEGIN"

    def removed(self) -> bool:
        """Whether the file has gone, so that a write to it would be lost."""
        try:
            return os.stat(self._file).st_ino != self._inode  # noqa: PTH116
        except OSError as error:  # On Windows, a virus scanner may deny access for a moment.
            return isinstance(error, FileNotFoundError | NotADirectoryError)

    def note_failure(self, error: BaseException | None) -> None:
        """Learn from an error that the store was removed. A folder is looked at instead."""

    def insert(self, table: Table) -> sqlite.Insert:
        """An insert that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
        return sqlite.insert(table)

    def is_set_up(self, connection: Connection) -> bool:
        """Whether `migrating` has nothing to set. A copy by VACUUM INTO has lost its WAL mode."""
        return str(connection.exec_driver_sql("PRAGMA journal_mode").scalar()) == "wal"

    @contextmanager
    def migrating(self, connection: Connection) -> Iterator[None]:
        """Keep other processes from migrating, for however long that takes."""
        with FileLock(self.folder / "migration.lock"):
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            yield

    def prepare_migration(self, connection: Connection) -> None:
        """The first step of the transaction that creates or migrates the store."""

    def create_tables(self, connection: Connection, metadata: MetaData) -> None:
        metadata.create_all(connection, checkfirst=False)
        slots.create(connection, metadata.tables.values())

    def replan(self, connection: Connection, tables: Iterable[str]) -> None:
        """Refresh the planner's statistics for tables that have grown. SQLite needs none."""

    def overwrite_deleted(self, connection: Connection) -> bool:
        """Overwrite some deleted values, in a transaction, and say whether more may be left."""
        return slots.zero_free_slots(connection)

    def drop_old_pages(self, connection: Connection, tables: Iterable[Table]) -> bool:
        """Empty the write-ahead log into the file. False means that a reader was in the way."""
        run = connection.exec_driver_sql
        run(f"PRAGMA busy_timeout={_CHECKPOINT_WAIT_MS}")
        try:
            return not run("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        finally:
            run(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")
