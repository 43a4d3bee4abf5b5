"""A session's memories as a LangChain retriever."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from pydantic import ConfigDict

from langgraph_memory import checks
from langgraph_memory.agents.identity import LEFT_OUT, Identity, configurable
from langgraph_memory.twins import twin
from langgraph_memory.types import Hit

_PER_CALL = ("k", "cutoff", "node_set", "since", "until")


class MemoryRetriever(BaseRetriever):
    """Returns the `k` memories that best answer a query, as documents.

    `invoke` can override `k`, `cutoff`, `node_set`, `since` and `until` for one call.
    """

    # A misspelt `session_id` must not fall back to the default session.
    model_config = ConfigDict(extra="forbid")

    # These are `Any` so that pydantic converts nothing, and our checks give the errors.
    session_id: Any = LEFT_OUT
    """Whose memory, as for `get_sessionized_tools`."""
    memory: Any = None
    """The store; by default the one that `Memory()` opens."""
    reads: Any = ()
    """Other sessions that it may search, or a function of the runtime that names them."""
    k: Any = 4
    """How many documents to return."""
    cutoff: bool = False
    """Leave out the memories that have nothing to do with the query, as `Session.search` does."""
    node_set: Any = ()
    """Keep to memories with at least one of these labels."""
    since: Any = None
    """Keep to memories from this time on."""
    until: Any = None
    """Keep to memories up to this time."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(**fields)
        if isinstance(self.reads, Iterator):
            self.reads = tuple(self.reads)
        self.node_set = checks.labels(self.node_set)
        checks.count(self.k, "k")
        who = Identity(self.session_id, self.memory, self.reads)
        if self.session_id is None:
            self.session_id = who.session_id

    def invoke(
        self, input: str, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Document]:
        """Search. `config` may name the user, as a graph's does."""
        with _running(config):
            return super().invoke(input, config, **kwargs)

    async def ainvoke(
        self, input: str, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Document]:
        """Search, on a thread."""
        with _running(config):
            return await super().ainvoke(input, config, **kwargs)

    def _get_relevant_documents(
        self, query: str, *, run_manager: Any, **given: Any
    ) -> list[Document]:
        k, cutoff, *filters = (given.get(name, getattr(self, name)) for name in _PER_CALL)
        # Resolved on each call, since a pydantic model's fields can be set and copied.
        session = Identity(self.session_id, self.memory, self.reads).session()
        hits = session._backend.searcher.search(
            session._keys,
            checks.query(query),
            checks.count(k, "k"),
            cutoff=cutoff,
            labels=checks.labels(filters[0]),
            since=checks.moment(filters[1], "since"),
            until=checks.moment(filters[2], "until", day_end=True),
        )
        return [_document(hit) for hit in hits]

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: Any, **given: Any
    ) -> list[Document]:
        return await twin(self._get_relevant_documents)(query, run_manager=run_manager, **given)


@contextmanager
def _running(config: RunnableConfig | None) -> Iterator[None]:
    """Show `Identity` a call's `configurable`, which LangChain does not hand to a retriever."""
    outer = var_child_runnable_config.get() or {}
    merged = {**configurable(), **((config or {}).get("configurable") or {})}
    token = var_child_runnable_config.set({**outer, "configurable": merged})
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def _document(hit: Hit) -> Document:
    own = hit.model_dump(mode="json", exclude={"text", "metadata", "facts"}, exclude_none=True)
    metadata = {**hit.metadata, **own, "facts": [*map(str, hit.facts)]}
    return Document(hit.text, id=hit.id, metadata=metadata)
