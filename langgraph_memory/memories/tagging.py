"""The index of labels and metadata: writing a memory's tags, and finding memories by them."""

import json
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, bindparam, delete, insert, select

from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change
from langgraph_memory.memories import conditions, rows
from langgraph_memory.memories.conditions import Condition
from langgraph_memory.memories.tables import memories, tags

_LABEL = 0
"""The `field` of a node_set label."""
_ORDERED_CHARACTERS = 200
"""How much of a text takes part in `$lt` and the other orders."""
_DATE_CHARACTERS = len("2000-01-01")
_INSERT = Prepared(insert(tags))
_changed = select(memories.c.changed).where(
    memories.c.session == tags.c.session, memories.c.position == tags.c.position
)
_LABELLED = Prepared(
    select(tags.c.position, _changed.label("changed")).where(
        tags.c.session == bindparam("session"),
        tags.c.field == _LABEL,
        tags.c.value == bindparam("label"),
    )
)


def write(change: Change, stored: Iterable[Mapping[Any, Any]]) -> None:
    """Index the labels and metadata of rows that were just inserted."""
    if new := [tag for row in stored for tag in _tags_of(change.session, row)]:
        _INSERT(change.connection, new)


def rewrite(change: Change, old: Mapping[Any, Any], new: Mapping[Any, Any]) -> None:
    """Bring a row's tags in line with its new labels and metadata."""
    if (old["labels"], old["metadata"]) != (new["labels"], new["metadata"]):
        own = (tags.c.session == change.session) & (tags.c.position == old["position"])
        change.connection.execute(delete(tags).where(own))
        write(change, [new])


def _tags_of(session: str, row: Mapping[Any, Any]) -> Iterator[rows.Values]:
    owner = {"session": session, "position": row["position"]}
    owner |= dict.fromkeys(("number", "text", "text_order"))
    for label in rows.decode_labels(row["labels"]):
        yield owner | {"field": _LABEL, "value": _value_key(label)}
    for path, value in _fields(json.loads(row["metadata"])) if row["metadata"] else ():
        number = conditions.number(value)
        yield owner | {
            "field": rows.digest(path),
            "value": _value_key(value),
            "number": None if number is None else float(number),
            "text": value[:_ORDERED_CHARACTERS] if isinstance(value, str) else None,
            "text_order": _text_order(value) if isinstance(value, str) else None,
        }


def _fields(part: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every field at any depth that is not None, with its dotted path."""
    for name, value in part.items():
        if value is not None:
            yield prefix + name, value
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")


def _value_key(value: Any) -> int:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return rows.digest(json.dumps(value, sort_keys=True))


def _text_order(text: str) -> int:
    """A number that is never smaller for a later text, and tells ISO dates apart.

    It can be indexed, as the text cannot, since it shows nothing but leading digits.
    """
    start = text[: len(text) - len(text.lstrip("-0123456789")) + 1][:_DATE_CHARACTERS]
    ranks = (bisect_right("-.0123456789:", character) for character in start)
    return int("".join(f"{rank:x}" for rank in ranks).ljust(_DATE_CHARACTERS, "0"), 16)


class Tagged(NamedTuple):
    """The memories that one filter is about. The query needs the parameter `session`."""

    positions: Select[Any]
    passes: bool
    """Whether these are the ones that pass. If not, all the others do."""


def _tagged(field: int, *tests: ColumnElement[bool], passes: bool = True) -> Tagged:
    own = (tags.c.session == bindparam("session")) & (tags.c.field == field)
    return Tagged(select(tags.c.position).where(own, *tests), passes)


def _one_of(field: int, values: Sequence[Any]) -> Tagged:
    keys = [_value_key(value) for value in values if value is not None]
    if None in values:  # A field that is None has no tag.
        return _tagged(field, tags.c.value.not_in(keys), passes=False)
    return _tagged(field, tags.c.value.in_(keys))


def has_label(labels: Sequence[str]) -> Tagged:
    """The memories that have at least one of these labels."""
    return _one_of(_LABEL, labels)


def labelled(db: Database, session: str, label: str) -> dict[int, int]:
    """The positions of the rows that have a label, each with the tick of its last change."""
    return dict(db.rows(_LABELLED, {"session": session, "label": _value_key(label)}))


def meets(condition: Condition) -> list[Tagged]:
    """The filters that together leave the memories whose metadata meets a condition."""
    field, operand = rows.digest(".".join(condition.path)), condition.operand
    if not (compare := conditions.ORDERS.get(condition.operator)):
        positions, passes = _one_of(field, operand if condition.operator == "$in" else [operand])
        return [Tagged(positions, passes != (condition.operator == "$ne"))]
    if not isinstance(operand, str):
        return [_tagged(field, compare(tags.c.number, float(operand)))]
    order = _text_order(operand)
    is_tied = tags.c.text_order == order  # Only then must the text itself be read.
    return [
        _tagged(field, is_tied | compare(tags.c.text_order, order)),
        _tagged(field, is_tied, ~compare(tags.c.text, operand), passes=False),
    ]
