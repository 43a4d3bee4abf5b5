"""LangGraph's `BaseStore`, on the ledger."""

import time
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import takewhile

from langgraph.store.base import (
    BaseStore,
    GetOp,
    IndexConfig,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
)

from langgraph_memory import checks
from langgraph_memory.defaults import default_memory
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.items.storage import NO_SESSION, Items, Put, Stored, address
from langgraph_memory.memories.rows import moment
from langgraph_memory.memories.session_ids import scope_of
from langgraph_memory.memory import Memory
from langgraph_memory.store import item_values as values
from langgraph_memory.store.item_filters import fits
from langgraph_memory.store.item_search import bounds, search
from langgraph_memory.twins import twin

SWEEP_MINUTES = 1


class MemoryStore(BaseStore):
    """A durable LangGraph store whose `search` ranks by words and meaning.

    Args:
        memory: Where the items are kept; by default the store that `Memory()` opens.
        session_of: A function from a namespace to a session id. It makes the namespace's items
            that session's memories. Without it, or where it gives None, items belong to no session
            and stay out of the graph.
        index: The fields that a query searches, unless `put` names others: a list of paths,
            `{"fields": [...]}`, or False for none. By default, the whole value.
        ttl: LangGraph's `TTLConfig`. Times are in minutes.
    """

    supports_ttl = True

    def __init__(
        self,
        memory: Memory | None = None,
        *,
        session_of: Callable[[tuple[str, ...]], checks.Id | None] | None = None,
        index: IndexConfig | values.Fields | None = None,
        ttl: TTLConfig | None = None,
    ) -> None:
        if session_of is not None and not callable(session_of):
            raise InvalidArgumentError("session_of must be a function from a namespace to an id")
        if ttl is not None and not isinstance(ttl, dict):
            raise InvalidArgumentError('ttl must be a dict such as {"default_ttl": 60}, in minutes')
        if isinstance(index, dict):
            if index.get("embed") is not None:
                raise InvalidArgumentError(
                    "a store has one embedder; pass it as Memory(embeddings=...), not in index"
                )
            index = index.get("fields") or None
        self._fields = values.check_fields(["$"] if index is None else index)
        self._given, self._session_of = memory, session_of
        self.ttl_config = ttl
        self._next_sweep = 0.0

    @cached_property
    def _items(self) -> Items:
        backend = (self._given or default_memory())._backend
        return Items(backend.db, backend.settings)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Run the reads, and then all of the writes or none, as `InMemoryStore` orders them."""
        results: list[Result] = []
        writes: dict[str, Put | None] = {}
        used: list[Stored] = []
        for op in ops:
            if isinstance(op, GetOp):
                at = address(values.path_of(op.namespace), values.encode_key(op.key))
                row = self._items.get(at)
                results.append(row and _item(row, op))
                if row and row.ttl and op.refresh_ttl:
                    used.append(row)
            elif isinstance(op, PutOp):
                path, key = values.path_of(op.namespace), values.encode_key(op.key)
                writes[address(path, key)] = self._put(path, key, op)
                results.append(None)
            elif isinstance(op, SearchOp):
                found = search((self._given or default_memory())._backend, self._items, op)
                results.append([_search_item(*each) for each in found])
                used += (row for row, _ in found if row.ttl and op.refresh_ttl)
            elif isinstance(op, ListNamespacesOp):
                results.append(self._namespaces(op))
            else:
                raise InvalidArgumentError(f"a store has no operation {type(op).__name__}")
        if used:
            self._items.prolong(used)
        if writes:
            self._write(writes)
        return results

    def sweep_ttl(self) -> int:
        """Remove the expired items now, and count them. Writes do this by themselves."""
        minutes = (self.ttl_config or {}).get("sweep_interval_minutes") or SWEEP_MINUTES
        self._next_sweep = time.monotonic() + minutes * 60
        return self._items.sweep()

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """Run `batch` on a thread."""
        return await twin(self.batch)(ops)

    asweep_ttl = twin(sweep_ttl)

    def _put(self, path: str, key: str, op: PutOp) -> Put | None:
        if op.value is None:
            return None
        owner = self._session_of(values.namespace_of(path)) if self._session_of else None
        fields = self._fields if op.index is None else values.check_fields(op.index)
        return Put(
            NO_SESSION if owner is None else scope_of(owner),
            path,
            key,
            values.encode_value(op.value),
            _seconds(op.ttl),
            values.draft(path, key, op.value, fields),
        )

    def _write(self, writes: dict[str, Put | None]) -> None:
        if time.monotonic() >= self._next_sweep:
            self.sweep_ttl()
        puts = {at: put for at, put in writes.items() if put}
        self._items.write(puts, [at for at in writes if at not in puts])
        backend = (self._given or default_memory())._backend
        for scope in {put.scope for put in puts.values() if put.draft}:
            if scope == NO_SESSION:
                backend.background.embed_later(scope.key)
            else:
                backend.written(scope)
        if len(puts) < len(writes):
            backend._wake()

    def _namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        limit, offset = bounds(op.limit, op.offset)
        conditions, under = op.match_conditions or (), ""
        for condition in conditions:
            values.path_of(condition.path)
            if condition.match_type == "prefix":
                under = values.path_of([*takewhile(lambda label: label != "*", condition.path)])
            elif condition.match_type != "suffix":
                raise InvalidArgumentError("a match_type is 'prefix' or 'suffix'")
        found = {
            namespace[: op.max_depth]
            for namespace in map(values.namespace_of, self._items.paths(under))
            if all(fits(namespace, condition) for condition in conditions)
        }
        return sorted(found)[offset : offset + limit]


def _seconds(minutes: object) -> float | None:
    if minutes is None:
        return None
    if isinstance(minutes, bool) or not isinstance(minutes, int | float):
        raise InvalidArgumentError(f"ttl must be a number of minutes, not {minutes!r:.80}")
    return checks.duration(minutes * 60, "ttl")


def _item(row: Stored, op: GetOp) -> Item:
    return Item(
        namespace=op.namespace,
        key=str(op.key),
        value=values.decode(row.value),
        created_at=(created := moment(row.created)),
        updated_at=created if row.updated == row.created else moment(row.updated),
    )


def _search_item(row: Stored, score: float | None) -> SearchItem:
    key, value = values.decode(row.key), values.decode(row.value)
    namespace = values.namespace_of(row.path)
    return SearchItem(namespace, key, value, moment(row.created), moment(row.updated), score)
