"""Listing a store's namespaces."""

from itertools import takewhile

from langgraph.store.base import ListNamespacesOp, MatchCondition

from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.items import reading
from langgraph_memory.ledger.database import Database
from langgraph_memory.store.searching import EVERY, bounds
from langgraph_memory.store.values import path_of


def list_namespaces(db: Database, op: ListNamespacesOp) -> list[tuple[str, ...]]:
    start, end = bounds(op.limit, op.offset)
    conditions = [*(op.match_conditions or ())]
    prefix: tuple[str, ...] = ()
    for condition in conditions:
        path_of(condition.path)
        if condition.match_type == "prefix":
            prefix = tuple(takewhile(lambda label: label != "*", condition.path))
        elif condition.match_type != "suffix":
            raise InvalidArgumentError("a match_type is 'prefix' or 'suffix'")
    conditions = [each for each in conditions if each != ("prefix", prefix)]
    if not conditions and op.max_depth is None:
        return reading.namespaces(db, path_of(prefix), end)[start:]
    found = reading.namespaces(db, path_of(prefix), EVERY)
    for condition in conditions:
        found = [namespace for namespace in found if _fits(namespace, condition)]
    return list(dict.fromkeys(namespace[: op.max_depth] for namespace in found))[start:end]


def _fits(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    """Whether a namespace starts or ends as the condition says. `*` stands for any one label."""
    size = len(condition.path)
    part = namespace[:size] if condition.match_type == "prefix" else namespace[-size:]
    if "*" not in condition.path:
        return not size or part == tuple(condition.path)
    return len(part) == size and all(
        wanted in ("*", label) for wanted, label in zip(condition.path, part, strict=True)
    )
