"""A store's search. The ledger decides which items match; the ranking only orders them."""

from collections.abc import Callable, Iterator
from itertools import islice

from langgraph.store.base import SearchOp

from langgraph_memory import checks
from langgraph_memory.backend import Backend
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.items.storage import Items, Stored
from langgraph_memory.memories.filters import Filters
from langgraph_memory.store.item_filters import compile_filter, needle
from langgraph_memory.store.item_values import decode, labels_of, path_of

Scores = dict[tuple[str, int | None], float]
"""By a memory's session and position, best first."""

_EVERY = 2**31 - 1


def bounds(limit: object, offset: object) -> tuple[int, int]:
    """Accept the limit and the offset of a page."""
    if not (isinstance(limit, int) and isinstance(offset, int) and min(limit, offset) >= 0):
        raise InvalidArgumentError(
            f"limit and offset must be whole numbers of at least 0, not {limit!r} and {offset!r}"
        )
    return min(limit, _EVERY), min(offset, _EVERY)


def search(backend: Backend, items: Items, op: SearchOp) -> list[tuple[Stored, float | None]]:
    """One page of the matching items, each with its score if it has one."""
    path, (limit, offset) = path_of(op.namespace_prefix), bounds(op.limit, op.offset)
    test, end = compile_filter(op.filter or {}), offset + limit

    def passes(row: Stored) -> bool:
        return row.path.startswith(path) and (not op.filter or test(decode(row.value)))

    def matches() -> Iterator[Stored]:
        return filter(passes, items.scan(path, needle(op.filter or {})))

    if not limit or not op.query or (isinstance(op.query, str) and op.query.isspace()):
        page = islice(matches(), offset, end) if op.filter else items.page(path, limit, offset)
        return [(row, None) for row in page]

    best = _ranking(backend, items.sessions(path), path, checks.query(op.query))
    # Most pages are filled by the best few, with no look at the other items.
    few = min(end * 8 if op.filter else end, _EVERY)
    scores = best(few)
    found = list(islice(filter(passes, _items_of(items, scores, end)), end))
    if len(found) >= end:
        return [(row, scores[row.session, row.position]) for row in found[offset:]]

    # Only addresses are kept, since the values of all matches may not fit in RAM.
    matching = [((row.session, row.position), row.address) for row in matches()]
    if len(scores) == few and matching:
        scores = best(_EVERY)
    places = {memory: place for place, memory in enumerate(scores)}
    matching.sort(key=lambda pair: places.get(pair[0], _EVERY))
    read = {row.address: row for row in found}
    rows = ((read.get(at) or items.get(at), memory) for memory, at in matching[offset:end])
    return [(row, scores.get(memory)) for row, memory in rows if row and passes(row)]


def _ranking(backend: Backend, keys: list[str], path: str, text: str) -> Callable[[int], Scores]:
    labels = tuple(labels_of(path)[-1:])
    best = backend.searcher.ranking(keys, text, filters=Filters(labels=labels))
    return lambda limit: {(keys[each.source], each.position): each.score for each in best(limit)}


def _items_of(items: Items, scores: Scores, at_once: int) -> Iterator[Stored]:
    """The items of these memories, in their order."""
    memories = iter(scores)
    while page := list(islice(memories, at_once)):
        positions: dict[str, list[int | None]] = {}
        for session, position in page:
            positions.setdefault(session, []).append(position)
        rows = {
            (row.session, row.position): row
            for session, own in positions.items()
            for row in items.of_memories(session, own)
        }
        yield from (rows[memory] for memory in page if memory in rows)
