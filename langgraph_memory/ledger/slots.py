"""Where SQLite keeps the values of `AnyText` and `AnyBytes` columns, so that they can be erased.

SQLite moves rows between pages as a table changes, and leaves copies behind that only a VACUUM of
the whole file removes. It never moves the rows of a table that is only appended to, and whose rows
keep their size. `slots` is such a table:

- Triggers move each value to a slot, and leave the slot's number in the column.
- `SlotReading` compiles each use of the column to a look-up of its slot.
- A deleted value's slot goes to `free_slots`, until `zero_free_slots` or a new value overwrites it.
"""

from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Table, literal_column
from sqlalchemy import column as column_clause
from sqlalchemy import table as table_clause
from sqlalchemy.dialects.sqlite.base import SQLiteCompiler
from sqlalchemy.sql import operators

from langgraph_memory.ledger.dialects import is_erasable

_SIZES = sorted({steps << shift for shift in range(4, 27) for steps in range(1, 17)})
"""A value is padded to one of these sizes, so that its slot will fit later values."""
_BIAS = 1 << 32
"""Added to a value's length, so that SQLite stores every length in the same number of bytes."""
_ZEROED_SLOTS, _ZEROED_BYTES = 500, 1_000_000
"""The most that one transaction overwrites, so that other writers hardly wait."""


def _size_for(value: str) -> str:
    return f"(SELECT min(size) FROM slot_sizes WHERE size >= length(CAST({value} AS BLOB)))"


def _is_value(column: str) -> str:
    """The condition that a column holds a value which is not yet in a slot. Numbers sort first."""
    return f"{column} >= ''"


# `slot_changes` is a procedure in the form of a view: the tables' triggers insert its arguments.
# The n-th erasable column of a table takes its free slots from pool n, so that one statement can
# choose slots for all of a row's columns.
_SCHEMA = (
    "CREATE TABLE slots (slot INTEGER PRIMARY KEY, slot_length INTEGER, slot_bytes BLOB)",
    "CREATE TABLE slot_sizes (size INTEGER PRIMARY KEY)",
    f"INSERT INTO slot_sizes VALUES {', '.join(f'({size})' for size in _SIZES)}",
    "CREATE TABLE free_slots (slot INTEGER PRIMARY KEY, pool INTEGER, size INTEGER, dirty INTEGER)",
    "CREATE INDEX free_slots_size ON free_slots (pool, size)",
    "CREATE INDEX free_slots_dirty ON free_slots (slot) WHERE dirty",
    "CREATE VIEW slot_changes (pool, freed, taken, value) AS SELECT 0, 0, 0, 0",
    """CREATE TRIGGER slot_freed INSTEAD OF INSERT ON slot_changes WHEN NEW.freed NOT NULL BEGIN
        INSERT INTO free_slots VALUES (
            NEW.freed, NEW.pool, (SELECT length(slot_bytes) FROM slots WHERE slot = NEW.freed), 1
        );
    END""",
    f"""CREATE TRIGGER slot_taken INSTEAD OF INSERT ON slot_changes WHEN NEW.taken NOT NULL BEGIN
        DELETE FROM free_slots WHERE slot = NEW.taken;
        INSERT INTO slots VALUES (
            NEW.taken,
            length(NEW.value) + {_BIAS},
            CAST(NEW.value || zeroblob({_size_for("NEW.value")} - length(NEW.value)) AS BLOB)
        ) ON CONFLICT (slot) DO UPDATE
        SET slot_length = excluded.slot_length, slot_bytes = excluded.slot_bytes;
    END""",
)


def create(connection: Connection, tables: Iterable[Table]) -> None:
    """Make the slots, and the triggers of these tables."""
    for statement in _SCHEMA:
        connection.exec_driver_sql(statement)
    for table in tables:
        if columns := [f'"{each.name}"' for each in table.c if is_kept_in_slots(each)]:
            for statement in _triggers(table.name, columns):
                connection.exec_driver_sql(statement)


def is_kept_in_slots(column: Column[Any]) -> bool:
    """A key or an index needs the value itself, which then cannot be erased."""
    keys = (*column.table.indexes, *column.table.constraints)
    return is_erasable(column.type) and not any(
        key.columns.contains_column(column)  # type: ignore[attr-defined]
        for key in keys
    )


def _triggers(table: str, columns: list[str]) -> list[str]:
    this_row = "WHERE rowid = NEW.rowid"
    choices, fills, frees, replacements = [], [], [], []
    for pool, column in enumerate(columns):
        new, old = f"NEW.{column}", f"OLD.{column}"
        free = f"SELECT slot FROM free_slots WHERE pool = {pool} AND size = {_size_for(new)}"
        unused = f"SELECT coalesce(max(slot), 0) + {pool + 1} FROM slots"
        choices.append(f"{column} = iif({_is_value(new)}, coalesce(({free}), ({unused})), {new})")
        taken = f"iif({_is_value(new)}, (SELECT {column} FROM {table} {this_row}), NULL)"
        replaced = f"iif({old} IS {new} OR {_is_value(old)}, NULL, {old})"
        call = f"INSERT INTO slot_changes VALUES ({pool}, {{}}, {{}}, CAST({{}} AS BLOB));"
        fills.append(call.format("NULL", taken, new))
        replacements.append(call.format(replaced, taken, new))
        frees.append(call.format(old, "NULL", "NULL"))
    # All values leave the row in one statement, before SQLite has any reason to move it.
    choose = f"UPDATE {table} SET {', '.join(choices)} {this_row};"
    # This is false for the update that `choose` makes.
    changed = " OR ".join(
        f"{_is_value(f'NEW.{each}')} OR (NEW.{each} IS NULL AND OLD.{each} NOT NULL)"
        for each in columns
    )
    return [
        f"CREATE TRIGGER {table}_inserted AFTER INSERT ON {table} "
        f"BEGIN {choose} {' '.join(fills)} END",
        f"CREATE TRIGGER {table}_updated AFTER UPDATE OF {', '.join(columns)} ON {table} "
        f"WHEN {changed} BEGIN {choose} {' '.join(replacements)} END",
        f"CREATE TRIGGER {table}_deleted AFTER DELETE ON {table} BEGIN {' '.join(frees)} END",
    ]


def zero_free_slots(connection: Connection) -> bool:
    """Overwrite some of the deleted values, and say whether more may be left."""
    run = connection.exec_driver_sql
    dirty = run(f"SELECT slot, size FROM free_slots WHERE dirty LIMIT {_ZEROED_SLOTS}").all()
    fit = sum(total <= _ZEROED_BYTES for total in accumulate(size for _, size in dirty))
    chosen = dirty[: max(fit, 1)]
    which = f"WHERE slot IN ({', '.join(str(slot) for slot, _ in chosen)})"
    zeros = f"slot_length = {_BIAS}, slot_bytes = zeroblob(length(slot_bytes))"
    run(f"UPDATE slots SET {zeros} {which}")
    run(f"UPDATE free_slots SET dirty = 0 {which}")
    return len(chosen) < len(dirty) or len(dirty) == _ZEROED_SLOTS


def joined(column: Column[Any]) -> tuple[ColumnElement[bool], ColumnElement[bytes]]:
    """For a quick scan: a join of a column to its slot, and its bytes with zeros after them."""
    slots = table_clause("slots", column_clause("slot"), column_clause("slot_bytes"))
    number: ColumnElement[int] = literal_column(f'{column.table.name}."{column.name}"')
    return slots.c.slot == number, slots.c.slot_bytes


class SlotReading(SQLiteCompiler):
    """Compiles an erasable column to its value, wherever a statement reads it."""

    def visit_column(self, column: Any, *args: Any, in_slot: bool = True, **options: Any) -> str:
        name: str = super().visit_column(column, *args, **options)
        if not (in_slot and isinstance(column, Column) and is_erasable(column.type)):
            return name
        value = f"substr(slot_bytes, 1, slot_length - {_BIAS})"
        if column.type.python_type is str:
            value = f"CAST({value} AS TEXT)"
        look_up = f"(SELECT {value} FROM slots WHERE slot = {name})"
        # RETURNING and `excluded` see a new value before its trigger has moved it.
        return f"iif(typeof({name}) = 'integer', {look_up}, {name})"

    def visit_binary(self, binary: Any, *args: Any, **options: Any) -> str:
        # A test for NULL needs no look-up, and must match the condition of a partial index.
        if binary.operator in (operators.is_, operators.is_not) and isinstance(binary.left, Column):
            options["in_slot"] = binary.right.__visit_name__ != "null"
        return super().visit_binary(binary, *args, **options)  # type: ignore[no-any-return, no-untyped-call]
