"""All that differs between SQLite and Postgres."""

import hashlib
import os
import re
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import (
    Connection,
    Insert,
    NullPool,
    Table,
    Text,
    Tuple,
    TypeDecorator,
    create_engine,
    event,
)
from sqlalchemy.dialects import sqlite
from sqlalchemy.engine import URL, Dialect, ExceptionContext, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.sql import operators
from sqlalchemy.sql.compiler import SQLCompiler

from langgraph_memory.errors import InvalidArgumentError, StoreError

SCHEMA = "langgraph_memory"
BUSY_SECONDS = 120
_ENGINE: dict[str, Any] = {
    "poolclass": NullPool,
    "isolation_level": "AUTOCOMMIT",
    "hide_parameters": True,
}
_LIBPQ = {
    "connect_timeout": "10",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
# The keepalives free a vanished host's locks in half a minute, instead of two hours. A server's
# own defaults may drop an idle lock, or acknowledge a write that is not yet on disk.
_SETTINGS = f"""
    SET search_path = {SCHEMA}; SET default_transaction_isolation = 'read committed';
    SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET idle_session_timeout = 0; SET idle_in_transaction_session_timeout = '{BUSY_SECONDS}s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""
# Each statement is written for an index, and one plan must suit the smallest and largest sessions.
_PLANNING = """
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET cursor_tuple_fraction = 1;
    SET jit = off; SET max_parallel_workers_per_gather = 0
"""
_SAMPLED_TEXT = f"""
    SELECT attrelid::regclass::text, quote_ident(attname)
    FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
    WHERE relnamespace = '{SCHEMA}'::regnamespace AND relkind = 'r'
    AND atttypid IN ('text'::regtype, 'bytea'::regtype) AND attstattarget IS DISTINCT FROM 0
"""
_DOUBLED = """
    SELECT string_agg(oid::regclass::text, ',') FROM pg_class
    WHERE oid = ANY(%s::regclass[]) AND pg_has_role(relowner, 'USAGE')
    AND pg_stat_get_live_tuples(oid) + pg_stat_get_xact_tuples_inserted(oid) > 2 * reltuples + 200
"""
_BULK = 200
_NO_TABLE = "42P01"


class _Escaped(TypeDecorator[str]):
    """Postgres refuses NUL in text, so it is kept as a noncharacter and a digit."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\uffff", "\uffff1").replace("\0", "\uffff0")

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        if value is None or "\uffff" not in value:
            return value
        return re.sub("\uffff([01])", lambda found: "\0\uffff"[int(found[1])], value)


AnyText = Text().with_variant(_Escaped(), "postgresql")
"""The type of a column that holds a user's text."""


class _UnseenLists(SQLCompiler):
    """Hides the length of an IN list. For a long one, Postgres would scan the session instead."""

    def visit_in_op_binary(self, binary: Any, _: object, **options: Any) -> str:
        left, right = (self.process(side, **options) for side in (binary.left, binary.right))
        if not getattr(binary.right, "expanding", False) or isinstance(binary.left, Tuple):
            return f"{left} IN {right}"
        kind = binary.left.type.compile(self.dialect)
        return f"{left} = ANY(ARRAY(SELECT unnest(ARRAY[{right[1:-1]}]::{kind}[])))"

    def visit_empty_set_op_expr(self, type_: Any, expand_op: Any, **options: Any) -> Any:
        if expand_op is operators.in_op and len(type_) == 1:
            return ""
        return super().visit_empty_set_op_expr(type_, expand_op, **options)  # type: ignore[no-untyped-call]


class Sqlite:
    """A ledger in a folder of one machine."""

    begin = "BEGIN IMMEDIATE"
    one_writer = True

    def __init__(self, location: str) -> None:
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
            **_ENGINE,
        )
        event.listen(self.engine, "connect", self._prepare)

    @staticmethod
    def _prepare(connection: sqlite3.Connection, _: object) -> None:
        for pragma in ("synchronous=FULL", "fullfsync=ON", "secure_delete=ON", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    def removed(self) -> bool:
        """Whether the file has gone, so that a write to it would be lost."""
        try:
            return os.stat(self._file).st_ino != self._inode  # noqa: PTH116
        except OSError:
            return True

    def insert(self, table: Table) -> sqlite.Insert:
        """An insert that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
        return sqlite.insert(table)

    @contextmanager
    def migrating(self, connection: Connection) -> Iterator[None]:
        """Keep other processes from migrating."""
        with FileLock(self.folder / "migration.lock"):
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            yield

    @contextmanager
    def lock(self, name: str) -> Iterator[Callable[[], bool] | None]:
        """Hold a session for one worker. A folder has only one."""
        yield lambda: True

    def replan(self, connection: Connection, tables: Iterable[str]) -> None:
        """Have statements planned afresh if a table has outgrown them. SQLite's never are."""

    def scrub(self, connection: Connection) -> bool:
        """Remove deleted bytes from the files. False means that a reader was in the way."""
        # secure_delete misses the copies that a page keeps after its rows were moved.
        connection.exec_driver_sql("VACUUM")
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()


class Postgres:
    """A ledger in a schema of its own, for many hosts."""

    begin = "BEGIN"
    one_writer = False

    def __init__(self, location: str) -> None:
        url = _parse(location)
        self.name = url.set(query={}).render_as_string(hide_password=True)
        self._removed = False
        try:
            self.engine = create_engine(
                url.set(drivername="postgresql+psycopg", query={**_LIBPQ, **url.query}),
                client_encoding="utf8",
                use_native_hstore=False,
                **_ENGINE,
            )
        except ImportError:
            raise StoreError("Postgres needs this package's `postgres` extra") from None
        dialect = self.engine.dialect
        dialect.statement_compiler = type(
            "Compiler", (_UnseenLists, dialect.statement_compiler), {}
        )
        event.listen(self.engine, "connect", self._prepare, insert=True)
        event.listen(self.engine, "handle_error", self._note_removal)
        event.listen(self.engine, "after_execute", self._note_bulk)
        # Only this host's worker lock and scratch files. Others can read the folder's name.
        place = f"{Path.home()} {url.difference_update_query(['password'])!r}"
        digest = hashlib.sha256(place.encode()).hexdigest()[:16]
        self.folder = Path(tempfile.gettempdir(), f"langgraph-memory-{digest}")
        self.folder.mkdir(mode=0o700, exist_ok=True)
        if hasattr(os, "geteuid") and self.folder.lstat().st_uid != os.geteuid():
            raise StoreError(f"{self.folder} belongs to another user; set TMPDIR to your own")

    @staticmethod
    def _prepare(connection: Any, _: object) -> None:
        connection.autocommit = True
        connection.execute(f"{_PLANNING}; {_SETTINGS}")

    def _note_removal(self, context: ExceptionContext) -> None:
        error = context.original_exception
        # A refused connection carries no error code.
        no_database = re.search(r'FATAL: +database ".*" does not exist', str(error))
        if no_database or getattr(error, "sqlstate", None) == _NO_TABLE:
            self._removed = True

    def _note_bulk(self, connection: Connection, statement: Any, many: Sized, *_: object) -> None:
        # Each page of a load looks for repeats among the pages before it.
        if len(many) >= _BULK and isinstance(statement, Insert):
            self.replan(connection, [statement.table.name])

    def removed(self) -> bool:
        """Whether the database or the schema was found to have been dropped."""
        return self._removed

    def insert(self, table: Table) -> Any:
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)

    @contextmanager
    def migrating(self, connection: Connection) -> Iterator[None]:
        with self.engine.connect() as holder:
            holder.exec_driver_sql(f"SELECT pg_advisory_lock({_lock_number('migration')})")
            # Creating needs a right that the user of a ready-made schema may lack.
            if not holder.exec_driver_sql(f"SELECT to_regnamespace('{SCHEMA}')").scalar():
                holder.exec_driver_sql(f"CREATE SCHEMA {SCHEMA}")
            yield
            # The planner's statistics quote rows, and would keep a deleted one's text. They would
            # also let many small sessions talk it into scanning a large one.
            for table, column in holder.exec_driver_sql(_SAMPLED_TEXT).all():
                holder.exec_driver_sql(f"ALTER TABLE {table} ALTER {column} SET STATISTICS 0")

    @contextmanager
    def lock(self, name: str) -> Iterator[Callable[[], bool] | None]:
        """Yield a check that the lock is still held, or None if another worker has it."""

        def succeeds(statement: str) -> bool:
            with suppress(DBAPIError):
                return not holder.invalidated and bool(holder.exec_driver_sql(statement).scalar())
            return False

        try:
            holder = self.engine.connect()
        except DBAPIError:
            raise StoreError(f"cannot connect to {self.name} to lock a session") from None
        with holder:
            won = succeeds(f"SELECT pg_try_advisory_lock({_lock_number(name)})")
            try:
                yield partial(succeeds, "SELECT 1") if won else None
            finally:
                succeeds("SELECT pg_advisory_unlock_all()")  # Closing frees it a little later.

    def replan(self, connection: Connection, tables: Iterable[str]) -> None:
        # Autovacuum would do this too, but a minute later.
        if grown := connection.exec_driver_sql(_DOUBLED, (list(tables),)).scalar():
            connection.exec_driver_sql(f"ANALYZE (SKIP_LOCKED) {grown}")

    def scrub(self, connection: Connection) -> bool:
        """Free the deleted rows. The server's WAL and backups are out of a client's reach."""
        tables = connection.exec_driver_sql(
            f"SELECT string_agg(quote_ident(tablename), ',') FROM pg_tables "
            f"WHERE schemaname = '{SCHEMA}'"
        )
        # This reads only the pages that changed, and waits for nobody. Autovacuum does the rest.
        options = "SKIP_LOCKED, INDEX_CLEANUP OFF, TRUNCATE OFF"
        connection.exec_driver_sql(f"VACUUM ({options}) {tables.scalar() or 'store'}")
        return True


def _parse(location: str) -> URL:
    with suppress(ArgumentError, ValueError):
        url = make_url(location)
        # After a bare @ in the password, the rest of it would be shown as the host.
        if "@" not in f"{url.host} {url.database} {list(url.query)}":
            return url
    raise InvalidArgumentError(
        "location is not of the form postgresql://user:password@host:port/database; "
        "write an @ in the password as %40"
    )


def _lock_number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{SCHEMA} {name}".encode()).digest()[:7])
