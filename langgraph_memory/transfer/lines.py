"""A row of the ledger as a line of an export, and back again, checked."""

import json
import re
from collections.abc import Mapping
from functools import cache
from math import isfinite
from typing import Any, NamedTuple, get_args

from pydantic import ValidationError
from sqlalchemy import BigInteger, Column, DefaultClause, Table

from langgraph_memory import checks
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.ledger import sessions
from langgraph_memory.ledger.dialects import AnyText
from langgraph_memory.ledger.sessions import DEFAULT, SHARED, Scope
from langgraph_memory.ledger.tables import metadata
from langgraph_memory.memories import rows
from langgraph_memory.memories.rows import Values
from langgraph_memory.memories.tables import VERSION, memories
from langgraph_memory.types import Extraction, Kind, Origin
from langgraph_memory.upgrade import format1

_EXPORTED = (
    *("memories", "history", "memory_citations", "messages", "promotions", "memory_readers"),
    *("tombstones", "files", "items"),
)
"""These tables, and those of skills. The others hold the queue, tokens, or what is made again."""
_MEMORY_COLUMNS = (*VERSION, "pinned", "superseded_by", "restored", "note", "facts")
_NOT_IN_OLD_EXPORTS = ("queued", "vectors")
_ORIGINS, _KINDS = get_args(Origin), get_args(Kind)
_TIMES = ("at", "expires", "replaced_at", "due", "created", "updated")
_NESTED = ("labels", "metadata", "facts")
_JSON_TEXT = (
    "items.key",
    "items.value",
    "skill_versions.tools",
    "skill_versions.files",
    "skill_runs.scores",
)
_RESERVED = re.compile("[a-z0-9_]{1,64}")
_BREAKS = re.compile("[\x7f-\x9f\u2028\u2029]")  # Editors and `splitlines` end a line at some.
_LAST_POSITION = 2**55  # The session's clock moves past an imported id, and must have room.


class Line(NamedTuple):
    """A checked row, without its `session` column."""

    table: Table
    scope: Scope | None
    values: Values


def tables() -> list[Table]:
    """The tables that an export holds, each after those that it refers to."""
    of_skills = [table for table in metadata.sorted_tables if table.name.startswith("skill")]
    return [*(metadata.tables[name] for name in _EXPORTED), *of_skills]


@cache
def columns(table: Table) -> dict[str, Column[Any]]:
    """The columns that an export holds. A memory's others are derived, or the queue's."""
    names = _MEMORY_COLUMNS if table is memories else table.c.keys()
    left_out = _NOT_IN_OLD_EXPORTS if table is format1.memories else ()
    return {name: table.c[name] for name in names if name not in ("session", *left_out)}


@cache
def _by_name(version: int) -> dict[str, Table]:
    if version > 1:
        return {table.name: table for table in tables()}
    changed = {_name(table): table for table in format1.CONVERTED}
    return changed | {name: metadata.tables[name] for name in format1.UNCHANGED}


def _name(table: Table) -> str:
    return table.name.removeprefix(format1.PREFIX)


def dump(value: Mapping[str, Any]) -> bytes:
    text = json.dumps(value, ensure_ascii=False)
    return _BREAKS.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode() + b"\n"


def encode(table: Table, row: Mapping[Any, Any]) -> bytes:
    """`row` also has `session_name`. A session is its id, or `{"reserved": key}` if it has none."""
    line: Values = {"table": table.name}
    if key := row.get("session"):
        line["session"] = row["session_name"] or {"reserved": key}
    for name, column in columns(table).items():
        if (value := row[name]) is None or (value is False and _is_off_by_default(column)):
            continue
        if name in _TIMES:
            value = rows.moment(value).isoformat()
        elif name in _NESTED and table.name in ("memories", "history"):
            value = json.loads(value)
        line[name] = value.hex() if isinstance(value, bytes) else value
    if table is memories and not row["in_graph"]:
        line["graph"] = False
    return dump(line)


def _is_off_by_default(column: Column[Any]) -> bool:
    default = column.server_default
    return isinstance(default, DefaultClause) and str(default.arg) == "false"


def decode(line: Values, version: int) -> Line:
    """Check a line of an export of this format version against its table and the limits."""
    name = line.pop("table", None)
    if not isinstance(name, str) or (table := _by_name(version).get(name)) is None:
        raise InvalidArgumentError(f"there is no table {name!r:.80}")
    scope = None
    if "session" in table.c and ("session" in line or not table.c.session.nullable):
        scope = _scope(line.pop("session", None))
    values = _version(line, "facts" in table.c) if name in ("memories", "history") else {}
    if name == "memories":
        readable = scope and (scope.name is not None or scope in (SHARED, DEFAULT))
        wanted = line.pop("graph", True) is not False and line.get("kind") != "reply"
        values["graph"] = wanted and bool(readable)
    if name == "messages":
        _check_body(line.get("body"))
    for each, column in columns(table).items():
        if each not in values:
            values[each] = _value(column, line.pop(each, None))
    if line:
        raise InvalidArgumentError(f"{name} has no column {next(iter(line))!r:.80}")
    return Line(table, scope, values)


def _check_body(body: object) -> None:
    fields = json.loads(body) if isinstance(body, str) else {"id": "", "text": ""}
    if not isinstance(fields, dict) or {type(fields.get(each)) for each in ("id", "text")} != {str}:
        raise InvalidArgumentError("body must be a JSON object with an id and a text")


def _scope(value: object) -> Scope:
    if not isinstance(value, dict):
        return sessions.named(checks.name(value, "session"))
    if isinstance(key := value.get("reserved"), str) and _RESERVED.fullmatch(key):
        return Scope(key)
    raise InvalidArgumentError('session must be an id, or such as {"reserved": "shared"}')


def _version(line: Values, has_facts: bool) -> Values:
    """Take out the columns of a memory that have limits of their own."""
    if not 0 < (rows.position_of(line.get("id")) or 0) < _LAST_POSITION:
        raise InvalidArgumentError(f"id is not a memory's id: {line.get('id')!r:.80}")
    if not isinstance(line.get("labels", []), list):
        raise InvalidArgumentError("labels must be a list")
    values = {
        "text": checks.text(line.pop("text", None), "text"),
        "labels": rows.encode_labels(checks.labels(line.pop("labels", None))),
        "metadata": checks.metadata(line.pop("metadata", None)),
    }
    for name in ("author", "thread", "key"):
        if line.get(name) is not None:
            values[name] = checks.name(line.pop(name), name)
    if line.get("origin", "add") not in _ORIGINS or line.get("kind", "fact") not in _KINDS:
        raise InvalidArgumentError("origin or kind is not one that this version knows")
    if not isinstance(offset := line.get("utc_offset", 0), int) or abs(offset) >= 86_400:
        raise InvalidArgumentError("utc_offset must be less than a day, in seconds")
    if not has_facts:
        return values
    try:
        found = line.pop("facts", None)
        facts = None if found is None else Extraction.model_validate(found)
        values["facts"] = facts.model_dump_json(exclude_defaults=True) if facts else None
    except ValidationError as error:
        raise InvalidArgumentError(f"facts: {checks.explain(error)}") from None
    return values


def _takes_nul(column: Column[Any]) -> bool:
    return column.type is AnyText or column.type is format1.UserText


def _value(column: Column[Any], value: Any) -> Any:
    name, kind = column.name, column.type.python_type
    if value is None:
        if isinstance(default := column.server_default, DefaultClause):
            spelled = str(default.arg)
            return spelled == "true" if kind is bool else kind(spelled)
        if not column.nullable:
            raise InvalidArgumentError(f"{name} is missing")
        return None
    if name in _TIMES:
        return checks.moment(value, name)
    if kind is bytes and isinstance(value, str):
        return bytes.fromhex(value)
    if kind is float and type(value) in (int, float) and isfinite(value):
        return float(value)
    if kind is int and type(value) is int:
        if -(limit := 2 ** (63 if isinstance(column.type, BigInteger) else 30)) <= value < limit:
            return value
    elif kind is bool and isinstance(value, bool):
        return value
    elif kind is str and isinstance(value, str) and (_takes_nul(column) or "\0" not in value):
        value.encode()  # A lone surrogate raises.
        if f"{column.table.name}.{name}" in _JSON_TEXT:
            json.loads(value)
        return value
    raise InvalidArgumentError(f"{name} is not a valid {kind.__name__}: {value!r:.80}")
