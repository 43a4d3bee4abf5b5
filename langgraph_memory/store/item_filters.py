"""Which items a search's filter lets through, and which namespaces a listing does."""

import json
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from langgraph.store.base import MatchCondition

from langgraph_memory.errors import InvalidArgumentError

Test = Callable[[Any], bool]

_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}
_ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def compile_filter(wanted: object) -> Test:
    """Turn a filter into a test of an item's value. A missing field counts as None."""
    if not isinstance(wanted, Mapping):
        raise InvalidArgumentError(f"filter must be a dict, not {type(wanted).__name__}")
    fields = [(name, _compile(inner)) for name, inner in wanted.items()]

    def passes(value: Any) -> bool:
        for name, test in fields if isinstance(value, dict) else ():
            if not test(value.get(name)):
                return False
        return isinstance(value, dict)

    return passes


def _has_operators(wanted: Mapping[Any, Any]) -> bool:
    return any(str(name).startswith("$") for name in wanted)


def _compile(wanted: object) -> Test:
    if isinstance(wanted, Mapping):
        if not _has_operators(wanted):
            return compile_filter(wanted)
        tests = [_operation(name, operand) for name, operand in wanted.items()]
        return tests[0] if len(tests) == 1 else lambda value: all(test(value) for test in tests)
    if isinstance(wanted, list | tuple):
        tests = [_compile(inner) for inner in wanted]
        return lambda value: (
            isinstance(value, list)
            and len(value) == len(tests)
            and all(map(operator.call, tests, value))
        )
    return lambda value: value == wanted


def _number(value: Any) -> float | None:
    try:
        return value if isinstance(value, int) else float(value)
    except TypeError, ValueError:
        return None


def _as_stored(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _as_stored(inner) for name, inner in value.items()}
    return [*map(_as_stored, value)] if isinstance(value, list | tuple) else value


def _operation(name: str, operand: Any) -> Test:
    if name in _EQUALITIES:
        stored = _as_stored(operand)
        return lambda value: _EQUALITIES[name](value, stored)
    if name not in _ORDERS:
        known = ", ".join([*_EQUALITIES, *_ORDERS])
        raise InvalidArgumentError(f"unsupported operator {name!r:.80} in filter; use {known}")
    compare, bound = _ORDERS[name], _number(operand)
    if bound is not None:
        return lambda value: (number := _number(value)) is not None and compare(number, bound)
    if not isinstance(operand, str):
        raise InvalidArgumentError(f"{name} takes a number or text, not {operand!r:.80}")
    return lambda value: isinstance(value, str) and compare(value, operand)


def needle(wanted: Mapping[str, Any]) -> str:
    """Text that the JSON of every matching value holds, so that the database can skip the rest."""
    return max(_needles(wanted), key=len, default="")


def _needles(fields: Mapping[str, Any]) -> Iterator[str]:
    for name, wanted in fields.items():
        if isinstance(wanted, Mapping) and not _has_operators(wanted):
            yield from _needles(wanted)
            continue
        equal = wanted.get("$eq") if isinstance(wanted, Mapping) else wanted
        # 0 and 1 also equal false and true, and a larger number may be written with an exponent.
        if isinstance(equal, str) or (type(equal) is int and 1 < abs(equal) < 10**15):
            yield f"{json.dumps(str(name))}:{json.dumps(equal)}"


def fits(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    """Whether a namespace starts or ends as the condition says. `*` stands for any one label."""
    spare = len(namespace) - len(condition.path)
    part = namespace if condition.match_type == "prefix" else namespace[spare:]
    return spare >= 0 and all(
        wanted in ("*", label) for wanted, label in zip(condition.path, part, strict=False)
    )
