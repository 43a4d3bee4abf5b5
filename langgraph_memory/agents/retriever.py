"""Memories as LangChain documents: a retriever, and recall as a retriever's run in a trace."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import get_callback_manager_for_config, merge_configs
from pydantic import ConfigDict

from langgraph_memory import checks
from langgraph_memory.agents import runs
from langgraph_memory.agents.identity import LEFT_OUT, Identity
from langgraph_memory.context.prompt import Context
from langgraph_memory.memories.filters import parse as parse_filters
from langgraph_memory.twins import twin
from langgraph_memory.types import Hit

RUN_NAME = "memory_recall"

_FILTERS = ("node_set", "since", "until", "author", "thread_id", "source", "kind", "metadata")
_OPTIONS = ("k", "cutoff", "filters", "verbose")  # LangChain reads `verbose`, and passes it on.


class MemoryRetriever(BaseRetriever):
    """Returns the `k` memories that best answer a query, as documents.

    `invoke` can override `k`, `cutoff` and any filter for one call.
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
    author: Any = None
    thread_id: Any = None
    source: Any = None
    kind: Any = None
    metadata: Any = None
    """Keep to memories with these values. To label the runs instead, use `with_config`."""
    filters: Any = None
    """The same filters as one dict, as the middleware takes them."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(**fields)
        if isinstance(self.reads, Iterator):
            self.reads = tuple(self.reads)
        self.node_set = checks.labels(self.node_set)
        self._filters({})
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
        # Resolved on each call, since a pydantic model's fields can be set and copied.
        session = Identity(self.session_id, self.memory, self.reads).session()
        hits = session.search(
            query,
            limit=checks.count(given.get("k", self.k), "k"),
            cutoff=given.get("cutoff", self.cutoff),
            **self._filters(given),
        )
        return [_document(hit) for hit in hits]

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: Any, **given: Any
    ) -> list[Document]:
        return await twin(self._get_relevant_documents)(query, run_manager=run_manager, **given)

    def _filters(self, given: dict[str, Any]) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in _FILTERS}
        # Any other name counts as a filter, so that a misspelt one is refused and widens nothing.
        per_call = {name: value for name, value in given.items() if name not in _OPTIONS}
        filters = {**fields, **(self.filters or {}), **per_call, **(given.get("filters") or {})}
        parse_filters(**filters)
        return filters


def _running(config: RunnableConfig | None) -> AbstractContextManager[None]:
    """Show `Identity` a call's config, which LangChain does not hand to a retriever."""
    config = config or {}
    given = RunnableConfig(
        configurable=config.get("configurable") or {}, metadata=config.get("metadata") or {}
    )
    return runs.using(merge_configs(runs.config(), given))


def as_retriever_run(query: Callable[[], str], recall: Callable[[], Context]) -> Context:
    """Call `recall`, and show the run's callbacks what it found, if there are any."""
    if not getattr(runs.config().get("callbacks"), "handlers", None):
        return recall()
    callbacks = get_callback_manager_for_config(runs.config())
    run = callbacks.on_retriever_start(None, query(), name=RUN_NAME)
    try:
        context = recall()
    except Exception as error:
        run.on_retriever_error(error)
        raise
    recalled = [_document(hit, shown_in="recall") for hit in context.hits]
    profile = [_document(hit, shown_in="profile") for hit in context.profile_hits]
    run.on_retriever_end([*recalled, *profile])
    return context


def _document(hit: Hit, **more: str) -> Document:
    own = hit.model_dump(mode="json", exclude={"text", "metadata", "facts"}, exclude_none=True)
    metadata = {**hit.metadata, **own, "facts": [*map(str, hit.facts)], **more}
    return Document(hit.text, id=hit.id, metadata=metadata)
