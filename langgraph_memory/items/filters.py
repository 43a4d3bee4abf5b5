"""A search's filter: the exact test of a value, and SQL that skips most rows that fail it."""

import json
import math
import re
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, LargeBinary, Text, bindparam, cast, func

from langgraph_memory.items.tables import items
from langgraph_memory.ledger import slots
from langgraph_memory.memories.conditions import ORDERS, Condition, number

_PLAIN_KEY = re.compile(r"[\w .-]+", re.ASCII)
_PLAIN_TEXT = re.compile(r"(?![\[{])[ -~]*")
"""SQLite gives a list or a dict as its JSON text, which must not be taken for such a string."""
_READS_NAN = sqlite3.sqlite_version_info >= (3, 42)
_MOST_HINTS = 4


def passes(value: dict[str, Any], conditions: Sequence[Condition]) -> bool:
    """Whether an item's value meets every condition. A nested filter needs its dict to be there."""
    for each in conditions:
        parent = _field(value, each.path[:-1])
        if not (isinstance(parent, dict) and _meets(_field(parent, each.path[-1:]), each)):
            return False
    return True


def _field(value: Any, path: Sequence[str]) -> Any:
    """The value at a path, or None. A key with dots is a path, unless there is such a key."""
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key) if key in value or "." not in key else _field(value, key.split("."))
    return value


def _meets(value: Any, condition: Condition) -> bool:
    _, operator, operand = condition
    if compare := ORDERS.get(operator):
        if isinstance(operand, str):
            return isinstance(value, str) and compare(value, operand)
        return (spelled := number(value)) is not None and compare(spelled, operand)
    if operator == "$in":
        return value in operand
    return bool(value == operand) == (operator == "$eq")


class Hint(NamedTuple):
    """A test that every matching row passes, and that the database can make."""

    test: str
    """One of the cases of `sql`. "holds" looks for a text in the value's JSON."""
    first: Any
    second: Any = None
    path: str | None = None
    """The field, as a JSON path of SQLite's."""
    literal_path: str | None = None
    """The same for a key that has dots of its own."""

    @property
    def shape(self) -> tuple[str, bool]:
        """All that its SQL depends on."""
        return self.test, self.literal_path is not None


def hints(conditions: Sequence[Condition], on_sqlite: bool) -> list[Hint]:
    """Tests for some of these conditions. Postgres refuses to read JSON that holds NUL or NaN."""
    found = []
    for each in conditions:
        path, operator, operand = each
        readable = on_sqlite and _READS_NAN and all(map(_PLAIN_KEY.fullmatch, path))
        key = f"{json.dumps(path[-1].rpartition('.')[2])[1:]}:"
        if operator == "$eq" and _is_spelled_one_way(operand):
            found.append(Hint("holds", key + json.dumps(operand)))
        elif readable and (hint := _field_hint(each)):
            found.append(hint._replace(**_paths(path)))
        elif not _meets(None, each):
            found.append(Hint("holds", key))
    return found[:_MOST_HINTS]


def _is_spelled_one_way(value: object) -> bool:
    # 0 and 1 also equal false and true, and a larger number may be written with an exponent.
    return isinstance(value, str) or (type(value) is int and 1 < abs(value) < 10**15)


def _paths(path: Sequence[str]) -> dict[str, Any]:
    literal = "$" + "".join(f'."{key}"' for key in path)
    nested = "$" + "".join(f'."{part}"' for key in path for part in key.split("."))
    return {"path": nested, "literal_path": None if literal == nested else literal}


def _field_hint(condition: Condition) -> Hint | None:
    path, operator, operand = condition
    above = operator in ("$gt", "$gte")
    if len(path) > 1 and "." in "".join(path):
        return None
    if operand is None:  # SQLite reads NaN as null too, so it cannot test for "not None".
        return Hint("is", None) if operator == "$eq" else None
    if isinstance(operand, str) and _PLAIN_TEXT.fullmatch(operand):
        return Hint("is not" if operator == "$ne" else "from" if above else "up to", operand)
    if not (isinstance(operand, int | float) and abs(operand) < 10**15):
        return None
    if operator == "$ne":
        return Hint("is not", operand) if isinstance(operand, int) else None
    slack = abs(operand) * 1e-12 + 1e-300  # SQLite may read a fraction a little differently.
    if operator == "$eq":
        return Hint("between", operand - slack, operand + slack)
    # Any text passes these two, as it must: it may spell a number.
    return (
        Hint("from", operand - slack) if above else Hint("not between", operand + slack, math.inf)
    )


def sql(shapes: Sequence[tuple[str, bool]], on_sqlite: bool) -> Iterator[ColumnElement[bool]]:
    """The SQL of hints that have these shapes. `values` gives its parameters."""
    join, stored = slots.joined(items.c.value)
    if shapes and on_sqlite:
        yield join
    text = cast(stored, Text)
    for place, (test, has_dots) in enumerate(shapes):
        parameters: list[Any] = [bindparam(f"{name}{place}") for name in Hint._fields[1:]]
        first, second, path, literal_path = parameters
        field: ColumnElement[Any] = func.json_extract(text, path)
        if has_dots:
            has_key = func.json_type(text, literal_path).is_not(None)
            field = func.iif(has_key, func.json_extract(text, literal_path), field)
        if on_sqlite:
            holds = func.instr(stored, cast(first, LargeBinary))
        else:
            holds = func.strpos(items.c.value, first)
        yield {
            "holds": holds > 0,
            "is": field.is_not_distinct_from(first),
            "is not": field.is_distinct_from(first),
            "from": field >= first,
            "up to": field <= first,
            "between": field.between(first, second),
            "not between": ~field.between(first, second),
        }[test]


def values(found: Sequence[Hint]) -> dict[str, Any]:
    """The parameters of these hints' SQL."""
    return {
        f"{name}{place}": value
        for place, hint in enumerate(found)
        for name, value in zip(Hint._fields[1:], hint[1:], strict=True)
    }
