"""What is particular to a ledger on Postgres.

A pooler such as PgBouncer lends each transaction another server connection, which the app's own
queries use too. So every name is qualified with the schema, and behind a pooler no setting, lock or
prepared statement outlives its transaction.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterable, Sized
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Insert, MetaData, NullPool, Table, Tuple, create_engine, event
from sqlalchemy.sql import operators
from sqlalchemy.sql.compiler import SQLCompiler

from langgraph_memory.errors import InvalidArgumentError, StoreError
from langgraph_memory.ledger.locks import BUSY_SECONDS

SCHEMA = "langgraph_memory"
BULK_ROWS = 200
"""After an insert of this many rows, the table may have outgrown its plans."""

_LIBPQ_DEFAULTS = {
    "connect_timeout": "10",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
_SETTINGS = {
    # A client that vanishes in a transaction must not keep its session locked.
    "idle_in_transaction_session_timeout": f"'{BUSY_SECONDS}s'",
    # Each statement is written for an index, and one plan must suit small and large sessions.
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "cursor_tuple_fraction": "1",
    "jit": "off",
    "max_parallel_workers_per_gather": "0",
}
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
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
_NO_TABLE = "42P01"


class _UnseenLists(SQLCompiler):
    """Hides the length of an IN list. For a long one, Postgres would scan the session instead."""

    def visit_in_op_binary(self, binary: Any, _: object, **options: Any) -> str:
        left, right = (self.process(side, **options) for side in (binary.left, binary.right))
        if not getattr(binary.right, "expanding", False) or isinstance(binary.left, Tuple):
            return f"{left} IN {right}"
        kind = binary.left.type.compile(self.dialect).partition(" COLLATE ")[0]
        return f"{left} = ANY(ARRAY(SELECT unnest(ARRAY[{right[1:-1]}]::{kind}[])))"

    def visit_empty_set_op_expr(self, type_: Any, expand_op: Any, **options: Any) -> Any:
        if expand_op is operators.in_op and len(type_) == 1:
            return ""
        return super().visit_empty_set_op_expr(type_, expand_op, **options)  # type: ignore[no-untyped-call]


class Postgres:
    """A ledger in a schema of its own, for many hosts. `Sqlite` describes the methods."""

    one_writer = False
    begin_snapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

    def __init__(self, location: str) -> None:
        options = _parse(location)
        self.name = _name(options)
        self._removed = False
        self.engine = create_engine(
            "postgresql+psycopg://",
            connect_args={**_LIBPQ_DEFAULTS, **options, "client_encoding": "utf8"},
            execution_options={"schema_translate_map": {None: SCHEMA}},
            use_native_hstore=False,
            poolclass=NullPool,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
        )
        dialect = self.engine.dialect
        dialect.statement_compiler = type(
            "Compiler", (_UnseenLists, dialect.statement_compiler), {}
        )
        event.listen(self.engine, "connect", self._on_connect, insert=True)
        event.listen(self.engine, "after_execute", self._after_execute)
        self.folder = _private_folder(options)
        """Holds only this host's worker lock and scratch files."""

    @staticmethod
    def _on_connect(driver: Any, record: Any) -> None:
        driver.autocommit = True
        probe = "SELECT pg_backend_pid(), current_setting('synchronous_commit')"
        process, commits = driver.execute(probe).fetchone()
        # A server may be set to acknowledge a write that is not yet on disk.
        settings = {**_SETTINGS, "synchronous_commit": "on" if commits == "off" else commits}
        assignments = [f"{name} = {value}" for name, value in settings.items()]
        if process == driver.info.backend_pid:  # A pooler gives its clients ids of its own.
            driver.execute("; ".join(f"SET {each}" for each in assignments))
            record.info["begin"] = _BEGIN
        else:
            driver.prepare_threshold = None
            record.info["begin"] = "; SET LOCAL ".join([_BEGIN, *assignments])

    def _after_execute(self, connection: Connection, statement: Any, many: Sized, *_: Any) -> None:
        # A bulk load queries the rows that it has just inserted, to find repeats. With stale
        # statistics, Postgres would plan those queries for a small table.
        if len(many) >= BULK_ROWS and isinstance(statement, Insert):
            self.replan(connection, [statement.table.name])

    def write_lock(self, connection: Connection) -> AbstractContextManager[None]:
        return nullcontext()

    def begin(self, connection: Connection) -> str:
        return str(connection.info["begin"])

    def removed(self) -> bool:
        """Whether the database or the schema was found to have been dropped."""
        return self._removed

    def note_failure(self, error: BaseException | None) -> None:
        # A refused connection carries no error code.
        no_database = re.search(r'FATAL: +database ".*" does not exist', str(error))
        if no_database or getattr(error, "sqlstate", None) == _NO_TABLE:
            self._removed = True

    def insert(self, table: Table) -> Any:
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)

    def is_set_up(self, connection: Connection) -> bool:
        return True

    def migrating(self, connection: Connection) -> AbstractContextManager[None]:
        return nullcontext()  # `prepare_migration` takes a lock that ends with its transaction.

    def prepare_migration(self, connection: Connection) -> None:
        run = connection.exec_driver_sql
        run("SET LOCAL statement_timeout = 0")
        run(f"SELECT pg_advisory_xact_lock({_lock_number('migration')})")
        # Creating needs a right that the user of a ready-made schema may lack.
        if not run(f"SELECT 1 FROM pg_namespace WHERE nspname = '{SCHEMA}'").scalar():
            run(f"CREATE SCHEMA {SCHEMA}")
        run(f"SET LOCAL search_path = {SCHEMA}")

    def create_tables(self, connection: Connection, metadata: MetaData) -> None:
        metadata.create_all(connection, checkfirst=False)
        # The planner's statistics quote rows, and would keep a deleted one's text. They would
        # also let many small sessions talk it into scanning a large one.
        for table, column in connection.exec_driver_sql(_SAMPLED_TEXT).all():
            connection.exec_driver_sql(f"ALTER TABLE {table} ALTER {column} SET STATISTICS 0")

    def replan(self, connection: Connection, tables: Iterable[str]) -> None:
        # Autovacuum would do this too, but a minute later.
        names = [f"{SCHEMA}.{name}" for name in tables]
        if grown := connection.exec_driver_sql(_DOUBLED, (names,)).scalar():
            connection.exec_driver_sql(f"ANALYZE (SKIP_LOCKED) {grown}")

    def overwrite_deleted(self, connection: Connection) -> bool:
        return False  # The server's files, log and backups are out of a client's reach.

    def drop_old_pages(self, connection: Connection, tables: Iterable[Table]) -> bool:
        """Free the deleted rows. This reads only the pages that changed, and waits for nobody."""
        names = ", ".join(f"{SCHEMA}.{table.name}" for table in tables)
        connection.exec_driver_sql(f"VACUUM (SKIP_LOCKED, INDEX_CLEANUP OFF, TRUNCATE OFF) {names}")
        return True


def _parse(location: str) -> dict[str, Any]:
    """Read a URL or a key=value string as libpq does. No error may quote it."""
    try:
        from psycopg import ProgrammingError
        from psycopg.conninfo import conninfo_to_dict
    except ImportError:
        raise StoreError("Postgres needs this package's `postgres` extra") from None
    with suppress(ProgrammingError, UnicodeError):
        options: dict[str, Any] = conninfo_to_dict(location)
        # After a bare @ or / in a URL's password, the rest of it is read as the host or the port.
        spilled = re.match(r"postgresql://([^?@]*@[^?]*@|[^?@]*/[^?]*@)", location)
        if not spilled and re.fullmatch(r"[\d,\s]*", options.get("port", "")):
            return options
    raise InvalidArgumentError(
        "location is not a connection string that libpq accepts, such as "
        "postgresql://user:password@host:port/database or 'host=db user=app dbname=app'; "
        "check the names of its options, and write an @ in a URL's password as %40"
    )


def _name(options: dict[str, Any]) -> str:
    """How messages name the store."""
    host = options.get("host") or options.get("hostaddr") or options.get("service", "")
    user = f"{options['user']}@" if "user" in options else ""
    port = f":{options['port']}" if options.get("port", "").strip(",") else ""
    return f"postgresql://{user}{host}{port}/{options.get('dbname', '')}"


def _private_folder(options: dict[str, Any]) -> Path:
    # Other users can read the folder's name, and could test guesses of a password against it.
    public = sorted(pair for pair in options.items() if not re.search("password|secret", pair[0]))
    user = os.geteuid() if hasattr(os, "geteuid") else None  # On Windows, %TEMP% is the user's own.
    digest = hashlib.sha256(f"{user} {public}".encode()).hexdigest()[:16]
    folder = Path(tempfile.gettempdir(), f"langgraph-memory-{digest}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if user is not None and folder.lstat().st_uid != user:
        raise StoreError(f"{folder} belongs to another user; set TMPDIR to your own")
    return folder


def _lock_number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{SCHEMA} {name}".encode()).digest()[:7])
