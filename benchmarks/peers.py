"""Our tools, LangMem and mem0 behind one interface, all on the same embedder."""

import json
import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from langchain_core.embeddings import Embeddings

from benchmarks.loading import fill
from langgraph_memory import Memory, get_sessionized_tools
from langgraph_memory.search import embedding
from langgraph_memory.search.embedding import DIMENSIONS, Embedder

US = "langgraph_memory"
STOP_WORDS = """a about after all also am an and any are as at be been before being but by can did
do does for from had has have he her him his how i if in into is it its just me more my no not of on
or our out she so some than that the their them then there these they this to too up very was we
were what when where which who whom why will with you your""".split()  # noqa: SIM905


class Subject(NamedTuple):
    """A filled memory. A search gives texts, best first; `settle` waits for background work."""

    add: Callable[[str], Any]
    search: Callable[[str], list[str]]
    aadd: Callable[[str], Awaitable[Any]]
    asearch: Callable[[str], Awaitable[Any]]
    settle: Callable[[], Any] = lambda: None


class MiniLM(Embeddings):
    """Our default embedder, through the very code that embeds our own queries."""

    def __init__(self) -> None:
        self._model = Embedder()
        self._stored: dict[str, list[float]] = {}

    def prepare(self, texts: Sequence[str]) -> None:
        """Keep the vectors of texts that fill a store, which is not timed, for the next peer."""
        self._stored.update(zip(texts, self.embed_documents(list(texts)), strict=True))

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        return self._stored.get(text) or self._model.query(text).tolist()


embedder = cache(MiniLM)


def forget_recent_queries() -> None:
    """The embedder would otherwise hand one system the vectors that it made for another."""
    embedding.recent_queries.clear()


def ours(memory: Memory, session_id: str, texts: Sequence[str]) -> Subject:
    """The tools of a session that holds these texts."""
    if texts:
        fill(memory.session(session_id), texts)
    add, search = get_sessionized_tools(session_id, memory=memory)
    return Subject(
        lambda text: add.invoke({"data": text}),
        lambda query: search.invoke({"query_text": query}),
        lambda text: add.ainvoke({"data": text}),
        lambda query: search.ainvoke({"query_text": query}),
        memory.flush,
    )


def langmem_index() -> Any:
    return {"dims": DIMENSIONS, "embed": embedder(), "fields": ["content"]}


def langmem(texts: Sequence[str], store: Any = None) -> Subject:
    """LangMem's tools, by default on an `InMemoryStore`."""
    from langgraph.store.base import PutOp
    from langgraph.store.memory import InMemoryStore
    from langmem import create_manage_memory_tool, create_search_memory_tool

    store, namespace = store or InMemoryStore(index=langmem_index()), ("memories", "user")
    embedder().prepare(texts)
    puts = [PutOp(namespace, str(n), {"content": t}) for n, t in enumerate(dict.fromkeys(texts))]
    for start in range(0, len(puts), 500):
        store.batch(puts[start : start + 500])
    add = create_manage_memory_tool(namespace, store=store)
    search = create_search_memory_tool(namespace, store=store)
    return Subject(
        lambda text: add.invoke({"content": text}),
        lambda query: [e["value"]["content"] for e in json.loads(search.invoke({"query": query}))],
        lambda text: add.ainvoke({"content": text}),
        lambda query: search.ainvoke({"query": query}),
    )


@contextmanager
def mem0(
    texts: Sequence[str], folder: Path, *, bm25: bool = False, model: Any = None, hits: int = 10
) -> Iterator[Subject]:
    """mem0 on a local Qdrant, with no language model unless one is given."""
    import mem0
    from fastembed import SparseTextEmbedding
    from langchain_core.language_models import FakeListChatModel

    logging.getLogger("mem0").setLevel(logging.ERROR)

    chat = model or FakeListChatModel(responses=[])

    def config(name: str) -> dict[str, Any]:
        qdrant = {"path": str(folder / name), "embedding_model_dims": DIMENSIONS, "on_disk": True}
        return {
            "embedder": {"provider": "langchain", "config": {"model": embedder()}},
            "llm": {"provider": "langchain", "config": {"model": chat}},
            "vector_store": {"provider": "qdrant", "config": qdrant},
            "history_db_path": str(folder / f"{name}.db"),
        }

    memory = mem0.Memory.from_config(config("sync"))
    twin = mem0.AsyncMemory.from_config(config("async"))
    twin.vector_store.client.close()
    twin.vector_store = memory.vector_store  # A local Qdrant admits one client.
    # All that the BM25 model's download holds is lists of stop words.
    memory.vector_store._bm25_encoder = bm25 and SparseTextEmbedding(
        "Qdrant/bm25", str(folder), specific_model_path=str(folder), stopwords=set(STOP_WORDS)
    )
    write = {"user_id": "user", "infer": model is not None}
    read = {"filters": {"user_id": "user"}, "top_k": hits}
    embedder().prepare(texts)
    for text in texts:
        memory.add(text, **write)
    try:
        yield Subject(
            lambda text: memory.add(text, **write),
            lambda query: [each["memory"] for each in memory.search(query, **read)["results"]],
            lambda text: twin.add(text, **write),
            lambda query: twin.search(query, **read),
        )
    finally:
        memory.vector_store.client.close()
