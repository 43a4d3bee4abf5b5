"""Connections and transactions, safe across threads and forks."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from sqlalchemy import Connection, Executable, text
from sqlalchemy.exc import DBAPIError

from langgraph_memory.errors import StoreError
from langgraph_memory.forking import ForkAware
from langgraph_memory.ledger.dialects import Postgres, Sqlite
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.tables import metadata

CONNECTIONS = 8
Parameters = Mapping[str, Any] | None
_COMMIT = Prepared(text("COMMIT"))


class Database(ForkAware):
    """The ledger's database. A thread uses one connection at a time: never nest two uses.

    It keeps its own few connections, because SQLite corrupts a file whose connections cross a
    fork, and SQLAlchemy's pools cannot wait for those in use to come back.
    """

    def __init__(self, location: str) -> None:
        try:
            kind = Postgres if location.startswith("postgresql://") else Sqlite
            self.dialect: Postgres | Sqlite = kind(location)
        except OSError as error:
            raise StoreError(f"cannot open the store: {error}") from error
        self.closed = False
        self._begin = Prepared(text(self.dialect.begin))
        super().__init__()

    def _reset(self) -> None:
        self._idle: list[Connection] = []
        self._permits: SimpleQueue[None] = SimpleQueue()
        # Threads queue here, because SQLite makes a waiting writer poll.
        self._writer = threading.Lock() if self.dialect.one_writer else nullcontext()
        self._taken = CONNECTIONS
        self._resume()

    def _pause(self) -> None:
        with suppress(Empty):
            while self._taken < CONNECTIONS:
                self._permits.get(timeout=30)
                self._taken += 1
        self._hang_up()

    def _resume(self) -> None:
        while self._taken:
            self._taken -= 1
            self._permits.put(None)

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
        cause = str(error.orig).partition("\n")[0]
        hint = " (is the disk full?)" if "I/O error" in cause else ""
        return StoreError(f"the store at {self.dialect.name} failed: {cause}{hint}")

    def _borrow(self) -> Connection:
        if self.closed:
            raise StoreError("this Memory is closed; open a new one")
        self._permits.get()
        try:
            return self._idle.pop()
        except IndexError:
            pass
        try:
            return self.dialect.engine.connect()
        except BaseException:
            self._permits.put(None)
            raise

    def _give_back(self, connection: Connection) -> None:
        if connection.invalidated or self.closed:
            connection.close()
        else:
            self._idle.append(connection)
        self._permits.put(None)

    def connect(self) -> AbstractContextManager[Connection]:
        """Lend a connection, outside any transaction."""
        return _Loan(self)

    def rows(self, statement: Executable | Prepared, values: Parameters = None) -> Sequence[Any]:
        """Read."""
        with _Loan(self) as connection:
            read = statement if isinstance(statement, Prepared) else partial(_all, statement)
            return _insisting(read, connection, values or {})

    def value(self, statement: Executable | Prepared, values: Parameters = None) -> Any:
        """Read the first column of the first row, or None."""
        rows = self.rows(statement, values)
        return rows[0][0] if rows else None

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, which is on disk when the block ends."""
        if self.dialect.removed():
            raise StoreError(f"the store at {self.dialect.name} was removed; open a new Memory")
        with self._writer, _Loan(self) as connection:
            try:
                _insisting(self._begin, connection, {})
                yield connection
                _COMMIT(connection, {})
            except BaseException:
                try:
                    if not connection.invalidated:
                        connection.exec_driver_sql("ROLLBACK")
                except DBAPIError:
                    connection.invalidate()
                raise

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
            self._connection = self._db._borrow()
        except DBAPIError as error:
            raise self._db.failure(error) from error
        return self._connection

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._db._give_back(self._connection)
        if isinstance(error, DBAPIError):
            raise self._db.failure(error) from error


def _all(statement: Executable, connection: Connection, values: Any) -> Sequence[Any]:
    return connection.execute(statement, values).all()


def _insisting(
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
