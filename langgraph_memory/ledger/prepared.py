"""Statements on the paths of `add` and `search`, where SQLAlchemy would cost more than SQLite."""

import sqlite3
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

Values = Mapping[str, Any]


class Prepared:
    """A Core statement. On SQLite it is compiled once and run on the driver's own cursor.

    Its rows are named tuples there, with SQLAlchemy's `_mapping`, and a Boolean reads as 0 or 1.
    """

    def __init__(self, statement: Any) -> None:
        self._statement = statement
        self._plans: dict[tuple[str, ...], _Plan] = {}

    def __call__(self, connection: Connection, values: Values | list[Any]) -> Sequence[Any]:
        """Run it, once for each mapping of a list."""
        if connection.dialect.name != "sqlite":
            result = connection.execute(self._statement, values)
            return result.all() if result.returns_rows else []
        # The names given decide which columns an insert or an update sets.
        names = tuple(values[0] if isinstance(values, list) else values)
        if not (plan := self._plans.get(names)):
            plan = self._plans[names] = _Plan(self._statement, connection, names)
        driver: Any = connection.connection.dbapi_connection
        try:
            return plan.run(driver, values)
        except sqlite3.Error as error:
            raise DBAPIError(None, None, error) from error


class _Plan:
    def __init__(self, statement: Any, connection: Connection, names: Sequence[str]) -> None:
        compiled = statement.compile(connection, column_keys=names)
        self._sql, self._order = str(compiled), compiled.positiontup
        binds = {name: bind for bind, name in compiled.bind_names.items()}
        self._fixed = {name: bind.value for name, bind in binds.items() if name not in names}
        self._lists = [name for name, bind in binds.items() if bind.expanding]
        columns = getattr(statement, "exported_columns", {}).keys()
        kind: Any = namedtuple("Row", columns, rename=True)  # type: ignore[misc]
        kind._mapping = property(kind._asdict)  # type: ignore[attr-defined]
        self._row: Callable[[Any], Any] = partial(tuple.__new__, kind)

    def _ordered(self, values: Values) -> list[Any]:
        given = {**self._fixed, **values} if self._fixed else values
        return [given[name] for name in self._order]

    def run(self, driver: sqlite3.Connection, values: Values | list[Any]) -> Sequence[Any]:
        if isinstance(values, list):
            driver.executemany(self._sql, map(self._ordered, values))
            return []
        sql, ordered = self._sql, self._ordered(values)
        for name in self._lists:
            sql = sql.replace(f"__[POSTCOMPILE_{name}]", ",".join("?" * len(values[name])))
        if self._lists:
            ordered = [v for each in ordered for v in (each if isinstance(each, list) else [each])]
        return list(map(self._row, driver.execute(sql, ordered)))
