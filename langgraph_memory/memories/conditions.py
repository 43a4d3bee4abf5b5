"""The language of filters on JSON fields, such as `{"org.id": 7, "rank": {"$lt": 3}}`."""

import operator
from collections.abc import Iterator, Mapping
from math import isfinite
from typing import Any, NamedTuple

from langgraph_memory.errors import InvalidArgumentError

ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
OPERATORS = ("$eq", "$ne", "$in", *ORDERS)
_JOINS = {"$and", "$or", "$nor", "$not"}  # As names of fields, they would silently match nothing.


class Condition(NamedTuple):
    """One test of one field. A field that is missing counts as None."""

    path: tuple[str, ...]
    """The keys that lead to the field, as the filter wrote them. A key may hold dots."""
    operator: str
    operand: Any
    """For an order, a number or else text. For `$in`, a list."""


def parse(wanted: object, what: str) -> list[Condition]:
    """The conditions of a filter, all of which must hold."""
    if not isinstance(wanted, Mapping):
        raise InvalidArgumentError(f"{what} must be a dict, not {type(wanted).__name__}")
    if joined := wanted.keys() & _JOINS:
        raise InvalidArgumentError(
            f"unsupported operator {min(joined)!r} in {what}; list the fields that must all "
            "match, and use $in for several values of one"
        )
    return [each for name, inner in wanted.items() for each in _field((str(name),), inner, what)]


def number(value: Any) -> float | None:
    """The number that a value is or spells, if any."""
    try:
        spelled = float(value)
    except TypeError, ValueError, OverflowError:
        return None
    if not isfinite(spelled):
        return None
    return value if isinstance(value, int) else spelled


def _field(path: tuple[str, ...], wanted: object, what: str) -> Iterator[Condition]:
    if not isinstance(wanted, Mapping) or not wanted:
        yield Condition(path, "$eq", wanted)
    elif any(str(name).startswith("$") for name in wanted):
        for name, operand in wanted.items():
            yield Condition(path, name, _operand(name, operand, what))
    else:
        for name, inner in wanted.items():
            yield from _field((*path, str(name)), inner, what)


def _operand(name: object, operand: Any, what: str) -> Any:
    if name not in OPERATORS:
        known = ", ".join(OPERATORS)
        raise InvalidArgumentError(f"unsupported operator {name!r:.80} in {what}; use {known}")
    if name == "$in" and not isinstance(operand, list | tuple | set | frozenset):
        raise InvalidArgumentError(f"$in takes a list, not {operand!r:.80}")
    if name not in ORDERS:
        return list(operand) if name == "$in" else operand
    if (bound := number(operand)) is not None:
        return bound
    if not isinstance(operand, str):
        raise InvalidArgumentError(f"{name} takes a number or text, not {operand!r:.80}")
    return operand
