"""Connections and transactions, safe across threads and forks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any

from sqlalchemy import Connection, Executable
from sqlalchemy.exc import DBAPIError

from langgraph_memory.errors import StoreError
from langgraph_memory.forking import ForkAware
from langgraph_memory.ledger.locks import FairSemaphore
from langgraph_memory.ledger.postgres import Postgres
from langgraph_memory.ledger.prepared import Prepared, run_sql
from langgraph_memory.ledger.sqlite import Sqlite
from langgraph_memory.ledger.tables import metadata
from langgraph_memory.settings import is_postgres

CONNECTIONS = 8
Parameters = Mapping[str, Any] | None


class Database(ForkAware):
    """The ledger's database. A thread uses one connection at a time: never nest two uses.

    It keeps its own few connections, because SQLite corrupts a file whose connections cross a
    fork, and SQLAlchemy's pools cannot wait for those in use to come back.
    """

    def __init__(self, location: str) -> None:
        try:
            kind = Postgres if is_postgres(location) else Sqlite
            self.dialect: Postgres | Sqlite = kind(location)
        except OSError as error:
            raise StoreError(f"cannot open the store: {error}") from error
        self.closed = False
        super().__init__()

    def _reset(self) -> None:
        self._idle: list[Connection] = []
        self._permits = FairSemaphore(CONNECTIONS)
        self._withheld = 0
        # A writer waits here without a connection, so that readers always get one.
        self._writer = FairSemaphore(1 if self.dialect.one_writer else CONNECTIONS - 2)

    def _pause(self) -> None:
        while self._withheld < CONNECTIONS and self._permits.acquire(timeout=30):
            self._withheld += 1
        self._hang_up()

    def _resume(self) -> None:
        while self._withheld:
            self._withheld -= 1
            self._permits.release()

    def _hang_up(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def close(self) -> None:
        """Refuse further use, and close each connection as it comes back."""
        self.closed = True
        self._hang_up()

    def failure(self, error: DBAPIError) -> StoreError:
        """Say what went wrong, without the statement or its values."""
        self.dialect.note_failure(error.orig)
        cause = str(error.orig).partition("\n")[0]
        hint = " (is the disk full?)" if "I/O error" in cause else ""
        return StoreError(f"the store at {self.dialect.name} failed: {cause}{hint}")

    def borrow(self) -> Connection:
        """Take a connection, which must be given back. `connect` does both."""
        if self.closed:
            raise StoreError("this Memory is closed; open a new one")
        self._permits.acquire()
        try:
            return self._idle.pop()
        except IndexError:
            pass
        try:
            return self.dialect.engine.connect()
        except BaseException:
            self._permits.release()
            raise

    def give_back(self, connection: Connection) -> None:
        if connection.invalidated or self.closed:
            connection.close()
        else:
            self._idle.append(connection)
        self._permits.release()

    def connect(self) -> AbstractContextManager[Connection]:
        """Lend a connection, outside any transaction."""
        return _Loan(self)

    def rows(self, statement: Executable | Prepared, values: Parameters = None) -> Sequence[Any]:
        """Read."""
        with _Loan(self) as connection:
            read = statement if isinstance(statement, Prepared) else partial(_all, statement)
            return _reconnecting(read, connection, values or {})

    def value(self, statement: Executable | Prepared, values: Parameters = None) -> Any:
        """Read the first column of the first row, or None."""
        rows = self.rows(statement, values)
        return rows[0][0] if rows else None

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, which is on disk when the block ends."""
        if self.dialect.removed():
            raise StoreError(f"the store at {self.dialect.name} was removed; open a new Memory")
        with self._writer, _Loan(self) as connection, self.dialect.write_lock(connection):
            try:
                _reconnecting(self._begin, connection, None)
                yield connection
                run_sql(connection, "COMMIT")
            except BaseException:
                try:
                    if not connection.invalidated:
                        connection.exec_driver_sql("ROLLBACK")
                except DBAPIError:
                    connection.invalidate()
                raise

    def _begin(self, connection: Connection, _: object) -> Sequence[Any]:
        run_sql(connection, self.dialect.begin(connection))
        return []

    @contextmanager
    def between_writes(self) -> Iterator[Connection]:
        """Lend a connection outside any transaction, while no other writes to a SQLite ledger."""
        with self._writer, _Loan(self) as connection, self.dialect.write_lock(connection):
            yield connection

    def change(self, statement: Executable, values: Parameters = None) -> int:
        """Write with one statement, and count the rows that it changed."""
        with self.write() as connection:
            return connection.execute(statement, values).rowcount

    def replan(self) -> None:
        """Keep the plans that were made for small tables from running on large ones."""
        with _Loan(self) as connection:
            self.dialect.replan(connection, metadata.tables)


class _Loan:
    """A class, because a generator would cost more than many a read."""

    __slots__ = ("_connection", "_db")

    def __init__(self, db: Database) -> None:
        self._db = db

    def __enter__(self) -> Connection:
        try:
            self._connection = self._db.borrow()
        except DBAPIError as error:
            raise self._db.failure(error) from error
        return self._connection

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._db.give_back(self._connection)
        if isinstance(error, DBAPIError):
            raise self._db.failure(error) from error


def _all(statement: Executable, connection: Connection, values: Any) -> Sequence[Any]:
    return connection.execute(statement, values).all()


def _reconnecting(
    run: Callable[[Connection, Any], Sequence[Any]], connection: Connection, values: Any
) -> Sequence[Any]:
    """Run a statement that is safe to repeat, once more if the server had hung up."""
    try:
        return run(connection, values)
    except DBAPIError as error:
        if not error.connection_invalidated:
            raise
        connection.rollback()
        return run(connection, values)
