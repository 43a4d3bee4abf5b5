"""Connections and transactions, safe across threads and forks."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from queue import Empty, SimpleQueue
from typing import Any

from sqlalchemy import Connection, Executable, Row, Select
from sqlalchemy.exc import DBAPIError

from langgraph_memory.errors import StoreError
from langgraph_memory.forking import ForkAware
from langgraph_memory.ledger.dialects import Postgres, Sqlite

CONNECTIONS = 8
Parameters = Mapping[str, Any] | None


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

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """Lend a connection, outside any transaction."""
        try:
            connection = self._borrow()
            try:
                yield connection
            finally:
                self._give_back(connection)
        except DBAPIError as error:
            raise self.failure(error) from error

    def _first(
        self, connection: Connection, statement: Executable | str, values: Parameters
    ) -> Any:
        """Run a statement that is safe to repeat, once more if the server had hung up."""
        run: Any = connection.exec_driver_sql if isinstance(statement, str) else connection.execute
        try:
            return run(statement, values)
        except DBAPIError as error:
            if not error.connection_invalidated:
                raise
            connection.rollback()
            return run(statement, values)

    def rows(self, statement: Executable, values: Parameters = None) -> Sequence[Row[Any]]:
        """Read."""
        with self.connect() as connection:
            rows: Sequence[Row[Any]] = self._first(connection, statement, values).all()
            return rows

    def prepared(self, statement: Select[Any]) -> Callable[[Mapping[str, Any]], Sequence[Any]]:
        """Compile a read once, for the few that cannot afford `rows`.

        It gives plain tuples and converts nothing, so it must not touch an `AnyText` column.
        """
        compiled = statement.compile(self.dialect.engine)
        sql, order = str(compiled), compiled.positiontup
        fixed = {
            name: bind.value for bind, name in compiled.bind_names.items() if not bind.required
        }

        def run(values: Mapping[str, Any]) -> Sequence[Any]:
            given = {**fixed, **values} if fixed else values
            try:
                connection = self._borrow()
                try:
                    driver: Any = connection.connection.dbapi_connection
                    found: Sequence[Any] = driver.execute(
                        sql, given if order is None else [given[name] for name in order]
                    ).fetchall()
                    return found
                finally:
                    self._give_back(connection)
            except Exception:  # The usual way reconnects, or says what is wrong.
                return self.rows(statement, values)

        return run

    def value(self, statement: Executable, values: Parameters = None) -> Any:
        """Read the first column of the first row, or None."""
        rows = self.rows(statement, values)
        return rows[0][0] if rows else None

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, which is on disk when the block ends."""
        if self.dialect.removed():
            raise StoreError(f"the store at {self.dialect.name} was removed; open a new Memory")
        with self._writer, self.connect() as connection:
            try:
                self._first(connection, self.dialect.begin, None)
                yield connection
                connection.exec_driver_sql("COMMIT")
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
