"""Turns text into unit vectors, with a local model, a LangChain embedder or a function."""

from __future__ import annotations

import asyncio
import inspect
import os
import re
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from langgraph_memory.errors import InvalidArgumentError, ModelError
from langgraph_memory.forking import ForkAware
from langgraph_memory.search.downloading import MODEL, MULTILINGUAL, cache_dir
from langgraph_memory.search.entry import Vectors
from langgraph_memory.search.local_model import Between, LocalModel, local_model

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

__all__ = ["DIMENSIONS", "MODEL", "Between", "Embedder", "EmbeddingsLike", "cache_dir", "download"]

type EmbeddingsLike = "Embeddings | Callable[[list[str]], Any] | str | os.PathLike[str]"

DIMENSIONS = 384
"""The width of the default model's vectors."""
_NAMES = {"local": MODEL, "multilingual": MULTILINGUAL}
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_PROVIDER_NAME = re.compile(r"\w{2,}:.+")
# Within the smallest limits among common providers: 512 tokens a text, and 96 texts a call.
_CHARACTERS, _OVERLAP_CHARACTERS, _TEXTS = 1000, 100, 96
_RECENT_QUERIES = 1024

recent_queries: OrderedDict[tuple[object, int], Vectors] = OrderedDict()
"""Queries' pieces, by embedder and the hash of the text.

A question is searched for in each step of a tool loop, then as an earlier turn, and is stored.
"""


class _Ahead(ForkAware):
    """The queries that other threads are embedding; see `Embedder.start_query`."""

    def _reset(self) -> None:
        self.threads = ThreadPoolExecutor(os.process_cpu_count(), "langgraph-memory-query")
        self.running: dict[str, Future[Vectors]] = {}


_ahead = _Ahead()


class _Provider(Protocol):
    def embed_documents(self, texts: list[str]) -> Any: ...
    def embed_query(self, text: str) -> Any: ...


class _Function:
    """A function from texts to vectors, as LangGraph's stores take one. It may be async."""

    def __init__(self, function: Callable[[list[str]], Any]) -> None:
        self._function = function

    def embed_documents(self, texts: list[str]) -> Any:
        answer = self._function(texts)
        if not inspect.iscoroutine(answer):
            return answer
        with ThreadPoolExecutor(1) as thread:  # This thread may already run an event loop.
            return thread.submit(asyncio.run, answer).result()

    def embed_query(self, text: str) -> Any:
        return self.embed_documents([text])[0]


def _resolved(embeddings: Any) -> LocalModel | _Provider:
    if embeddings is None:
        return local_model(MODEL)
    if hasattr(embeddings, "embed_documents"):
        provider: _Provider = embeddings
        return provider
    if callable(embeddings):
        return _Function(embeddings)
    if isinstance(embeddings, str | os.PathLike) and (name := str(embeddings)):
        if name in _NAMES:
            return local_model(_NAMES[name])
        if os.path.isdir(os.path.expanduser(name)):  # noqa: PTH111, PTH112 - these never raise
            return local_model(Path(name).expanduser().resolve())
        if isinstance(embeddings, str) and _HUB_NAME.fullmatch(name):
            return local_model(name)
        if _PROVIDER_NAME.fullmatch(name):
            from langchain.embeddings import init_embeddings

            with _failing_as(f"cannot use the embedder {name!r}"):
                return init_embeddings(name)
    raise InvalidArgumentError(
        "embeddings must be a LangChain Embeddings object, a function from texts to vectors, "
        "'multilingual', a hub name such as 'owner/model', a name such as "
        f"'openai:text-embedding-3-small' or a folder that exists; not {embeddings!r:.80}"
    )


def download(embeddings: str | None = None, *, progress: bool = False) -> Path:
    """Fetch a local embedding model unless it is on disk, check it, and return its folder.

    Call it while building an image, so that the app never needs the hub.

    Args:
        embeddings: "multilingual" or a hub name. By default, the model that `Memory()` uses.
        progress: Show the download on standard error.
    """
    model = _resolved(embeddings)
    if not isinstance(model, LocalModel):
        raise InvalidArgumentError(f"{embeddings!r:.80} is not a model that runs locally")
    return model.load(progress=progress).folder


@contextmanager
def _failing_as(message: str) -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"{message}: {type(error).__name__}: {error}") from error


def _unit(rows: Any, count: int) -> Vectors:
    vectors = np.asarray(rows, np.float32)
    if vectors.ndim != 2 or len(vectors) != count or not vectors.size:
        raise ModelError(f"the embedder answered {count} texts with the shape {vectors.shape}")
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    if not np.isfinite(lengths).all():
        raise ModelError("the embedder answered with numbers that are not finite")
    unit: Vectors = vectors / np.maximum(lengths, 1e-12)[:, None]
    return unit


def _cut(text: str) -> list[str]:
    if len(text) <= _CHARACTERS:
        return [text]
    from langchain_text_splitters import RecursiveCharacterTextSplitter

    return RecursiveCharacterTextSplitter(
        chunk_size=_CHARACTERS, chunk_overlap=_OVERLAP_CHARACTERS
    ).split_text(text)


class Embedder:
    """Embeds queries and memories, from any thread. Every failure is a `ModelError`.

    Args:
        embeddings: What `Memory(embeddings=)` takes. None is the default local model.
    """

    def __init__(self, embeddings: EmbeddingsLike | None = None) -> None:
        self._model = _resolved(embeddings)
        self.is_local = isinstance(self._model, LocalModel)
        self.is_default = self._model is local_model(MODEL)
        self._identity = self._model if self.is_local else object()

    @property
    def loaded(self) -> bool:
        """Whether the next call can embed without loading a model first."""
        return not isinstance(self._model, LocalModel) or self._model.encoder is not None

    def load(self, progress: bool = False, patience: float | None = None) -> None:
        """Load a local model. After `patience` seconds of download, raise `DownloadingError`."""
        if isinstance(self._model, LocalModel):
            self._model.load(patience, progress)

    def start_query(self, text: str) -> None:
        """Have another core embed a query, while the caller does what needs no vector."""
        is_known = text in _ahead.running or (self._identity, hash(text)) in recent_queries
        if self.is_local and self.loaded and not is_known:
            with suppress(RuntimeError):  # The interpreter is shutting down.
                job = _ahead.running[text] = _ahead.threads.submit(self._query, text)
                job.add_done_callback(lambda _: _ahead.running.pop(text, None))

    def query(self, text: str) -> Vectors:
        """Return a query's unit vector. A long query is read by its beginning and its end."""
        if job := _ahead.running.get(text):
            job.exception()  # This only waits. A job that succeeds fills `recent_queries`.
        return self._query(text)

    def _query(self, text: str) -> Vectors:
        if len(text) > _CHARACTERS:
            text = f"{text[: _CHARACTERS // 2]} {text[1 - _CHARACTERS // 2 :]}"
        with _failing_as("the embedder failed"):
            if (pieces := recent_queries.get(key := (self._identity, hash(text)))) is None:
                pieces = np.array(self._query_pieces(text), np.float32)
            vector: Vectors = _unit(pieces.sum(0, keepdims=True), 1)[0]
        recent_queries[key] = pieces
        if len(recent_queries) > _RECENT_QUERIES:
            recent_queries.popitem(last=False)
        return vector

    def _query_pieces(self, text: str) -> list[Vectors]:
        if not isinstance(self._model, LocalModel):
            return [self._model.embed_query(text)]
        encoder = self._model.load()
        return encoder.pieces(encoder.query_prompt + text, None)

    def recent(self, text: str) -> Vectors | None:
        """Return the vector of a text that was searched for lately."""
        pieces = recent_queries.get((self._identity, hash(text)))
        return None if pieces is None else _unit(pieces.sum(0, keepdims=True), 1)[0]

    def at_hand(self, text: str) -> bool:
        """Whether this text was just searched for, so that its vectors cost nothing."""
        return self.is_default and (self._identity, hash(text)) in recent_queries

    def documents(self, texts: Sequence[str], between: Between = None) -> list[bytes]:
        """Return each text's unit vectors as float16, one for each piece of it."""
        with _failing_as("the embedder failed"):
            if isinstance(self._model, LocalModel):
                found = [self._local(self._model, text, between) for text in texts]
            else:
                found = self._provided(self._model, texts)
        return [vectors.astype(np.float16).tobytes() for vectors in found]

    def _local(self, model: LocalModel, text: str, between: Between) -> Vectors:
        # Other models may embed a query and a document differently.
        pieces: Any = recent_queries.get((model, hash(text))) if self.is_default else None
        if pieces is None:
            encoder = model.load()
            pieces = encoder.pieces(encoder.document_prompt + text, between)
        return _unit(pieces, len(pieces))

    @staticmethod
    def _provided(provider: _Provider, texts: Sequence[str]) -> list[Vectors]:
        cut = [_cut(text) for text in texts]
        pieces = (piece for parts in cut for piece in parts)
        vectors: list[Vectors] = []
        while batch := list(islice(pieces, _TEXTS)):
            vectors.extend(_unit(provider.embed_documents(batch), len(batch)))
        rows = iter(vectors)
        return [np.array(list(islice(rows, len(parts)))) for parts in cut]
