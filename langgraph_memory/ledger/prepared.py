"""Statements on the paths of `add` and `search`, where SQLAlchemy costs more than the database."""

from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection, TypeDecorator
from sqlalchemy.exc import DBAPIError

from langgraph_memory.ledger.postgres import BULK_ROWS

Values = Mapping[str, Any]


class Prepared:
    """A Core statement that is compiled once, and run on the driver's own cursor.

    Its rows are named tuples, in which a Boolean may read as 0 or 1.
    """

    def __init__(self, statement: Any) -> None:
        self._statement = statement
        self._plans: dict[tuple[str, ...], Callable[..., Sequence[Any]]] = {}

    def __call__(self, connection: Connection, values: Values | list[Any]) -> Sequence[Any]:
        """Run it, once for each mapping of a list."""
        dialect, many = connection.dialect, isinstance(values, list)
        if many and len(values) >= BULK_ROWS and dialect.name != "sqlite":
            connection.execute(self._statement, values)  # This also has the table analysed.
            return []
        # The names given decide which columns an insert or an update sets.
        key = (dialect.name, *(values[0] if isinstance(values, list) else values))
        if not (plan := self._plans.get(key)):
            kind = _Positional if dialect.name == "sqlite" else _Named
            plan = self._plans[key] = kind(self._statement, connection, key[1:]).run
        driver = connection.connection.dbapi_connection
        try:
            return plan(driver, connection.info, values)
        except dialect.loaded_dbapi.Error as error:
            raise _as_sqlalchemy_error(connection, driver, error) from error


def run_sql(connection: Connection, sql: str) -> None:
    """Run a statement that takes no values and returns no rows, on the driver's own cursor."""
    driver: Any = connection.connection.dbapi_connection
    try:
        driver.execute(sql)
    except connection.dialect.loaded_dbapi.Error as error:
        raise _as_sqlalchemy_error(connection, driver, error) from error


def _as_sqlalchemy_error(connection: Connection, driver: Any, error: Any) -> Exception:
    if hung_up := connection.dialect.is_disconnect(error, driver, None):
        connection.invalidate()
    base = connection.dialect.loaded_dbapi.Error
    made: Exception = DBAPIError.instance(None, None, error, base, connection_invalidated=hung_up)
    return made


class _Plan:
    def __init__(self, statement: Any, connection: Connection, names: Sequence[str]) -> None:
        self._dialect = connection.dialect
        schemas = connection.get_execution_options().get("schema_translate_map")
        compiled = statement.compile(
            connection,
            column_keys=names,
            schema_translate_map=schemas,
            render_schema_translate=bool(schemas),
        )
        self._sql, self._order = str(compiled), compiled.positiontup
        self._binds = {name: bind for bind, name in compiled.bind_names.items()}
        self._fixed = {name: bind.value for name, bind in self._binds.items() if name not in names}
        self._lists = [name for name, bind in self._binds.items() if bind.expanding]
        self._columns: Any = getattr(statement, "exported_columns", {})
        kind: Any = namedtuple("Row", self._columns.keys(), rename=True)  # type: ignore[misc]
        self._row: Callable[[Any], Any] = partial(tuple.__new__, kind)


class _Positional(_Plan):
    """For sqlite3, which takes a list as one mark for each value."""

    def _ordered(self, values: Values) -> list[Any]:
        given = {**self._fixed, **values} if self._fixed else values
        return [given[name] for name in self._order]

    def run(self, driver: Any, _: object, values: Values | list[Any]) -> Sequence[Any]:
        if isinstance(values, list):
            driver.executemany(self._sql, map(self._ordered, values))
            return []
        sql, ordered = self._sql, self._ordered(values)
        for name in self._lists:
            sql = sql.replace(f"__[POSTCOMPILE_{name}]", ",".join("?" * len(values[name])))
        if self._lists:
            ordered = [v for each in ordered for v in (each if isinstance(each, list) else [each])]
        return list(map(self._row, driver.execute(sql, ordered)))


class _Named(_Plan):
    """For psycopg, which takes a list as an array, and needs `AnyText` escaped."""

    def __init__(self, statement: Any, connection: Connection, names: Sequence[str]) -> None:
        super().__init__(statement, connection, names)
        for name in self._lists:
            self._sql = self._sql.replace(f"ARRAY[__[POSTCOMPILE_{name}]]", f"%({name})s")
        self._going = self._escaping(self._binds.items())
        self._coming = self._escaping(enumerate(self._columns))

    def _escaping(self, typed: Any) -> list[tuple[Any, Any]]:
        kinds = [(place, each.type.dialect_impl(self._dialect)) for place, each in typed]
        return [pair for pair in kinds if isinstance(pair[1], TypeDecorator)]

    def _escaped(self, values: Values) -> Values:
        given = {**self._fixed, **values}
        for name, kind in self._going:
            escape = partial(kind.process_bind_param, dialect=self._dialect)
            value = given[name]
            given[name] = [*map(escape, value)] if name in self._lists else escape(value)
        return given

    def run(self, driver: Any, cursors: dict[Any, Any], values: Any) -> Sequence[Any]:
        # A cursor that runs one statement again keeps its adapters, which saves a third.
        if (cursor := cursors.get(self)) is None:
            cursor = cursors[self] = driver.cursor(binary=True)
        if isinstance(values, list):
            if len(values) > 1:
                cursor.executemany(self._sql, map(self._escaped, values))
                return []
            [values] = values
        if not cursor.execute(self._sql, self._escaped(values)).pgresult.nfields:
            return []
        found = [list(row) for row in cursor.fetchall()]
        cursor.pgresult.clear()
        for place, kind in self._coming:
            for row in found:
                row[place] = kind.process_result_value(row[place], self._dialect)
        return list(map(self._row, found))
