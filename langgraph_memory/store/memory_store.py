"""LangGraph's `BaseStore`, on the ledger."""

import asyncio
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import Future
from functools import cached_property
from os import PathLike
from tempfile import TemporaryDirectory
from typing import Any, Self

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
    ensure_embeddings,
)

from langgraph_memory import checks
from langgraph_memory.backend import Backend
from langgraph_memory.calls import Calls, ainvoking, invoking
from langgraph_memory.defaults import default_memory
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.items import reading, writing
from langgraph_memory.items.reading import Stored, namespace_of
from langgraph_memory.items.tables import NO_SESSION
from langgraph_memory.items.writing import Put
from langgraph_memory.memories.rows import moment
from langgraph_memory.memories.session_ids import scope_of
from langgraph_memory.memory import Memory
from langgraph_memory.store import cosine, searching, values
from langgraph_memory.store.namespaces import list_namespaces
from langgraph_memory.twins import twin


class MemoryStore(BaseStore):
    """A durable LangGraph store, for sync and async code.

    Args:
        memory: Where the items are kept; by default the store that `Memory()` opens.
        session_of: A function from a namespace to a session id. It makes the namespace's items
            that session's memories. Without it, or where it gives None, items belong to no session
            and stay out of the graph.
        index: LangGraph's `IndexConfig`, or only its list of fields, or False for no fields. With
            `embed`, a query is scored by that embedder's cosine. Without, by words and meaning.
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
        if memory is not None and not isinstance(memory, Memory):
            raise InvalidArgumentError(
                f"memory must be a Memory, not {type(memory).__name__}; for a folder or a URL, "
                "use MemoryStore.from_conn_string"
            )
        if session_of is not None and not callable(session_of):
            raise InvalidArgumentError("session_of must be a function from a namespace to an id")
        if ttl is not None and not isinstance(ttl, dict):
            raise InvalidArgumentError('ttl must be a dict such as {"default_ttl": 60}, in minutes')
        config: dict[str, Any] = {**index} if isinstance(index, dict) else {"fields": index}
        if config.get("distance_type", "cosine") != "cosine":
            raise InvalidArgumentError("distance_type must be 'cosine'")
        self._fields = _fields_of(config)
        self._memory, self._session_of = memory, session_of
        self._location: str | PathLike[str] | None = None
        self.embeddings = (
            None if config.get("embed") is None else ensure_embeddings(config["embed"])
        )
        self.index_config = config if isinstance(index, dict) else None
        self.ttl_config = ttl

    @classmethod
    def from_conn_string(cls, conn_string: str | PathLike[str], **options: Any) -> Self:
        """Return a store in a folder or a Postgres database, for `with` or `async with`.

        Args:
            conn_string: A location as for `Memory`, or `":memory:"` for a temporary folder.
            options: `index`, `ttl` and `session_of`. `pipeline` and `pool_config` are ignored.
        """
        ignored = ("pipeline", "pool_config")
        store = cls(**{name: value for name, value in options.items() if name not in ignored})
        store._location = conn_string
        return store

    @cached_property
    def _folder(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(ignore_cleanup_errors=True)

    @cached_property
    def _backend(self) -> Backend:
        if self._location is not None:
            temporary = self._location == ":memory:"
            self._memory = Memory(self._folder.name if temporary else self._location)
        return (self._memory or default_memory())._backend  # noqa: SLF001 - Items are rows of the same ledger.

    def __enter__(self) -> Self:
        self.setup()
        return self

    def __exit__(self, *_: object) -> None:
        if self._location is not None:
            self._backend.close()
        if self._location == ":memory:":
            self._folder.cleanup()

    async def __aenter__(self) -> Self:
        return await asyncio.to_thread(self.__enter__)

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.__exit__)

    def __deepcopy__(self, memo: object) -> Self:
        """A copy of an agent works on the same store."""
        return self

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Run the reads, and then all of the writes or none, as `InMemoryStore` orders them."""
        return self._run(ops)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """Run `batch` without blocking the event loop."""
        return await self._arun(ops)

    def setup(self) -> Any:
        """Open the store, as its first use would. In async code this does nothing."""
        if not _in_event_loop():
            _ = self._backend
        return _maybe_awaited(None)

    def sweep_ttl(self) -> Any:
        """Remove the expired items now, and count them. The store also does this by itself."""
        return _maybe_awaited(writing.sweep(self._backend.db))

    def start_ttl_sweeper(self, sweep_interval_minutes: float | None = None) -> Any:
        """Return a finished future: the store's background thread is already sweeping."""
        future: Any = asyncio.get_running_loop().create_future() if _in_event_loop() else Future()
        future.set_result(None)
        return future

    def stop_ttl_sweeper(self, timeout: float | None = None) -> Any:
        """Return True: the background thread stops when the `Memory` is closed."""
        return _maybe_awaited(True)

    asweep_ttl = twin(sweep_ttl)

    def _batch(self, ops: Iterable[Op]) -> Calls[list[Result]]:
        db = self._backend.db
        results: list[Result] = []
        writes: dict[str, PutOp] = {}
        used: list[Stored] = []
        for op in ops:
            if isinstance(op, GetOp):
                row = reading.get(db, _address(op))
                results.append(row and _item(row, op))
                if row and row.ttl and op.refresh_ttl:
                    used.append(row)
            elif isinstance(op, PutOp):
                writes[_address(op)] = op
                results.append(None)
            elif isinstance(op, SearchOp):
                found = yield from self._search(searching.Search.of(op))
                results.append([_search_item(*each) for each in found])
                used += (row for row, _ in found if row.ttl and op.refresh_ttl)
            elif isinstance(op, ListNamespacesOp):
                results.append(list_namespaces(db, op))
            else:
                raise InvalidArgumentError(f"a store has no operation {type(op).__name__}")
        if used:
            writing.prolong(db, used)
        if writes:
            yield from self._write(writes)
        return results

    _run, _arun = invoking(_batch), ainvoking(_batch)

    def _search(self, search: searching.Search) -> Calls[searching.Page]:
        if search.query is None:
            return searching.in_order(self._backend.db, search)
        if self.embeddings is None:
            return searching.by_words_and_meaning(self._backend, search, search.query)
        embedder = cosine.Embedder(self.embeddings)
        return (yield from cosine.by_cosine(self._backend.db, embedder, search, search.query))

    def _write(self, ops: Mapping[str, PutOp]) -> Calls[None]:
        puts: dict[str, Put] = {}
        texts: dict[str, list[str]] = {}
        for at, op in ops.items():
            if op.value is None:
                continue
            path, encoded = values.path_of(op.namespace), values.encode_value(op.value)
            owner = self._session_of(namespace_of(path)) if self._session_of else None
            fields = self._fields if op.index is None else values.check_fields(op.index)
            value, draft = values.decode(encoded) if fields else {}, None
            if self.embeddings is not None and (own := cosine.texts_of(value, fields)):
                texts[at] = own
            if fields and (self.embeddings is None or owner is not None):
                draft = values.draft(path, at, value, fields)
            scope = NO_SESSION if owner is None else scope_of(owner)
            puts[at] = Put(scope, path, values.encode_key(op.key), encoded, _seconds(op.ttl), draft)
        if texts and self.embeddings is not None:
            embedder = cosine.Embedder(self.embeddings)
            dims, vectors = yield from cosine.embed_items(embedder, list(texts.values()))
            for at, made in zip(texts, vectors, strict=True):
                puts[at] = puts[at]._replace(dims=dims, vectors=made)
        backend = self._backend
        writing.write(backend.db, backend.settings, {at: puts.get(at) for at in ops})
        for scope in {put.scope for put in puts.values() if put.draft}:
            if scope == NO_SESSION:
                backend.background.embed_later(scope.key)
            else:
                backend.written(scope)
        if len(puts) < len(ops):
            backend.removed()


def _fields_of(config: Mapping[str, Any]) -> values.Fields:
    fields = config.get("fields", config.get("text_fields"))  # `SqliteStore` has the second name.
    if fields is None or (fields == [] and "embed" in config):
        return ["$"]
    return values.check_fields(
        [fields] if isinstance(fields, str) and "embed" in config else fields
    )


def _in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


class _Awaitable(int):
    """A finished call's result, which its caller may use as it is or await."""

    result: Any

    def __await__(self) -> Generator[None, None, Any]:
        yield from ()
        return self.result


def _maybe_awaited(result: int | None) -> Any:
    """LangGraph's sync and async stores use the same names for `setup` and for sweeping."""
    if not _in_event_loop():
        return result
    awaitable = _Awaitable(result or 0)
    awaitable.result = result
    return awaitable


def _address(op: GetOp | PutOp) -> str:
    return values.address(values.path_of(op.namespace), values.encode_key(op.key))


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
    key, value, created = values.decode(row.key), values.decode(row.value), moment(row.created)
    updated = created if row.updated == row.created else moment(row.updated)
    return SearchItem(namespace_of(row.path), key, value, created, updated, score)
