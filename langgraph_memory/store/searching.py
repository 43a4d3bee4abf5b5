"""A store's search. The ledger decides which items match; a query only orders them."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from langgraph.store.base import SearchOp

from langgraph_memory import checks
from langgraph_memory.backend import Backend
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.items import filters, reading
from langgraph_memory.items.reading import Stored
from langgraph_memory.ledger.database import Database
from langgraph_memory.memories.conditions import Condition
from langgraph_memory.store.values import conditions_of, decode, labels_of, path_of

Page = list[tuple[Stored, float | None]]
"""Items, each with its score if it has one."""
Scores = dict[tuple[str, int | None], float]
"""By a memory's session and position, best first."""

EVERY = 2**31 - 1
_MOST_RANKED_ALONE = 5_000
"""Up to this many items get a search index of their own, which other namespaces do not slow."""


def bounds(limit: object, offset: object) -> tuple[int, int]:
    """Accept the limit and the offset of a page, as its start and its end."""
    if not (isinstance(limit, int) and isinstance(offset, int) and min(limit, offset) >= 0):
        raise InvalidArgumentError(
            f"limit and offset must be whole numbers of at least 0, not {limit!r} and {offset!r}"
        )
    return min(offset, EVERY), min(offset + limit, EVERY)


class Search(NamedTuple):
    """A checked search."""

    path: str
    conditions: list[Condition]
    start: int
    end: int
    query: str | None

    @classmethod
    def of(cls, op: SearchOp) -> Search:
        start, end = bounds(op.limit, op.offset)
        is_blank = not op.query or (isinstance(op.query, str) and op.query.isspace())
        query = None if is_blank or start == end else checks.query(op.query)
        return cls(path_of(op.namespace_prefix), conditions_of(op.filter), start, end, query)

    def passes(self, row: Any) -> bool:
        return row.path.startswith(self.path) and (
            not self.conditions or filters.passes(decode(row.value), self.conditions)
        )

    def matches(self, db: Database, *columns: str) -> Iterator[Any]:
        """Every matching item, in order: its address, path and tick, and these columns."""
        wanted = (*reading.STORED[:3], *columns, *(["value"] if self.conditions else []))
        expected = EVERY if self.query else self.end or 1
        found = reading.scan(db, self.path, self.conditions, tuple(dict.fromkeys(wanted)), expected)
        return filter(self.passes, found) if self.conditions else found

    def read(self, db: Database, scores: dict[str, float | None]) -> Page:
        """The items at these addresses. Rankings keep no values, as all may not fit in RAM."""
        rows = reading.several(db, list(scores))
        return [(rows[at], scores[at]) for at in scores if at in rows and self.passes(rows[at])]


def in_order(db: Database, search: Search) -> Page:
    """A page of a search that has no query."""
    if search.conditions:
        found = islice(search.matches(db, *reading.STORED), search.start, search.end)
        return [(row, None) for row in found]
    page = reading.page(db, search.path, search.end - search.start, search.start)
    return [(row, None) for row in page]


def by_words_and_meaning(backend: Backend, search: Search, query: str) -> Page:
    """A page in the order that `Session.search` would give."""
    db, best = backend.db, _ranking(backend, search.path, query)
    # Most pages are filled by the best few, with no look at the other items.
    few = min(search.end * 8 if search.conditions else search.end, EVERY)
    scores = best(few)
    found = list(islice(filter(search.passes, _items_of(db, scores, search.end)), search.end))
    if len(found) == search.end:
        return [(row, scores[row.session, row.position]) for row in found[search.start :]]

    matching = {
        row.address: (row.session, row.position)
        for row in search.matches(db, "session", "position")
    }
    if len(scores) == few and len(matching) > len(found):
        scores = best(EVERY)
    places = {memory: place for place, memory in enumerate(scores)}
    ordered = sorted(matching, key=lambda at: places.get(matching[at], EVERY))
    page = ordered[search.start : search.end]
    return search.read(db, {at: scores.get(matching[at]) for at in page})


def _ranking(backend: Backend, path: str, query: str) -> Callable[[int], Scores]:
    keys, label = reading.sessions(backend.db, path), labels_of(path)[-1] if path else None
    alone = reading.count(backend.db, path, _MOST_RANKED_ALONE) < _MOST_RANKED_ALONE
    best = backend.searcher.ranking(keys, query, label, alone=alone)
    return lambda limit: {(keys[each.source], each.position): each.score for each in best(limit)}


def _items_of(db: Database, scores: Scores, at_once: int) -> Iterator[Stored]:
    """The items of these memories, in their order."""
    memories = iter(scores)
    while page := list(islice(memories, at_once)):
        positions: dict[str, list[int | None]] = {}
        for session, position in page:
            positions.setdefault(session, []).append(position)
        rows = {
            (row.session, row.position): row
            for session, own in positions.items()
            for row in reading.of_memories(db, session, own)
        }
        yield from (rows[memory] for memory in page if memory in rows)
