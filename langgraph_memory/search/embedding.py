"""Turns text into unit vectors, with the local model or with any LangChain embedder."""

from __future__ import annotations

import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from platformdirs import user_cache_path

from langgraph_memory.errors import ModelError
from langgraph_memory.search.entry import Vectors

if TYPE_CHECKING:
    from fastembed import TextEmbedding
    from langchain_core.embeddings import Embeddings

MODEL = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 384
_WEIGHTS = "onnx/model_quantized.onnx"
_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", _WEIGHTS)
_TOKENS, _SHARED_TOKENS = 128, 24
# Within the smallest limits among common providers: 512 tokens a text, and 96 texts a call.
_CHARACTERS, _SHARED_CHARACTERS, _TEXTS = 1000, 100, 96
_RETRY_SECONDS = 30
_RECENT = 64

Between = Callable[[], None] | None
"""Called before each run of the local model. It may end the job by raising a `BaseException`."""


def cache_dir() -> Path:
    """Return the per-user folder that keeps the local model."""
    return user_cache_path("langgraph_memory") / "models"


@contextmanager
def _failing_as(message: str) -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"{message}: {type(error).__name__}: {error}") from error


@contextmanager
def _loading() -> Iterator[None]:
    # onnxruntime reports to its maker unless this is set at the moment that it starts.
    # putenv reaches it without showing in os.environ.
    switch = "ORT_DISABLE_TELEMETRY"
    os.putenv(switch, os.environ.get(switch, "1"))
    try:
        with _failing_as(
            f"cannot load the embedding model {MODEL} from {cache_dir()}; its first use needs "
            "the model hub, or pass embeddings= to use another"
        ):
            yield
    finally:
        if switch not in os.environ:
            os.unsetenv(switch)


def _folder(progress: bool) -> Path:
    """Return the model's files, downloading them the first time."""
    for folder in cache_dir().glob(f"models--{MODEL.replace('/', '--')}/snapshots/*"):
        if all((folder / name).exists() for name in _FILES):
            return folder
    # fastembed's own download logs, draws bars, and sleeps for 39 s when there is no network.
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import progress_bar_states

    before = dict(progress_bar_states)
    progress_bar_states["huggingface_hub"] = progress
    try:
        paths = [hf_hub_download(MODEL, name, cache_dir=cache_dir()) for name in _FILES]
    finally:
        progress_bar_states.clear()
        progress_bar_states.update(before)
    return Path(paths[0]).parent


def local_model(threads: int | None = None) -> TextEmbedding:
    """Register the local model with fastembed, which is how cognee reaches it, and load it."""
    with _loading():
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType

        if all(known["model"] != MODEL for known in TextEmbedding.list_supported_models()):
            TextEmbedding.add_custom_model(
                MODEL, PoolingType.MEAN, True, ModelSource(hf=MODEL), DIMENSIONS, _WEIGHTS
            )
        return TextEmbedding(
            MODEL,
            cache_dir=str(cache_dir()),
            threads=threads,
            providers=["CPUExecutionProvider"],
            specific_model_path=str(_folder(progress=False)),
        )


class _Local:
    """The local model, one for the process.

    It runs on fastembed's own two libraries. fastembed itself takes five times as long to load,
    and its batch tokenizer starts threads that print a warning in every forked child.
    """

    def __init__(self) -> None:
        self.session: Any = None
        self._failure: tuple[float, str] | None = None
        self.recent: OrderedDict[int, list[Vectors]] = OrderedDict()
        self.renew_lock()

    def renew_lock(self) -> None:
        self._lock = threading.Lock()

    def load(self, progress: bool) -> None:
        with self._lock:
            if self.session is not None:
                return
            # With no network, each try would hold a search up.
            if self._failure and time.monotonic() < self._failure[0] + _RETRY_SECONDS:
                raise ModelError(self._failure[1])
            try:
                self._open(progress)
            except ModelError as error:
                self._failure = time.monotonic(), str(error)
                raise

    @_loading()
    def _open(self, progress: bool) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        folder = _folder(progress)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_TOKENS, stride=_SHARED_TOKENS)
        options = onnxruntime.SessionOptions()
        # A pool of threads would stall beside a busy core, and would not survive a fork.
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self.session = onnxruntime.InferenceSession(
            str(folder / _WEIGHTS), options, ["CPUExecutionProvider"]
        )

    def pieces(self, text: str, between: Between = None) -> list[Vectors]:
        """Embed each piece alone: the int8 model's answer for a text depends on its batch."""
        first = self._tokenizer.encode(text)
        vectors = []
        for piece in (first, *first.overflowing):
            if between:
                between()
            ids, mask, kinds = np.array([[piece.ids], [piece.attention_mask], [piece.type_ids]])
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": kinds}
            vectors.append(self.session.run(None, inputs)[0][0].sum(0))
        return vectors

    def document(self, text: str, between: Between) -> list[Vectors]:
        """Embed a memory. A question that was just searched for is often stored next, as a turn."""
        return self.recent.pop(hash(text), None) or self.pieces(text, between)

    def query(self, text: str, between: Between) -> Vectors:
        """Embed a query, and keep its vectors for a little while, by its hash."""
        vectors = self.recent[hash(text)] = self.pieces(text, between)
        while len(self.recent) > _RECENT:
            self.recent.popitem(last=False)
        return sum(vectors[1:], vectors[0])


_local = _Local()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_local.renew_lock)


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
        chunk_size=_CHARACTERS, chunk_overlap=_SHARED_CHARACTERS
    ).split_text(text)


class Embedder:
    """Embeds queries and memories, from any thread. Every failure is a `ModelError`.

    Args:
        embeddings: A LangChain embedder, or None for the local model.
    """

    def __init__(self, embeddings: Embeddings | None = None) -> None:
        self._embeddings = embeddings
        self.is_default = embeddings is None

    @property
    def loaded(self) -> bool:
        """Whether the next call can embed without loading a model first."""
        return not self.is_default or _local.session is not None

    def load(self, progress: bool = False) -> None:
        """Load the local model if it is the one in use, showing its download if asked."""
        if not self.loaded:
            _local.load(progress)

    def query(self, text: str, between: Between = None) -> Vectors:
        """Return a query's unit vector. A long query is read by its beginning and its end."""
        if len(text) > _CHARACTERS:
            text = f"{text[: _CHARACTERS // 2]} {text[1 - _CHARACTERS // 2 :]}"
        self.load()
        with _failing_as("the embedder failed"):
            embed = self._embeddings
            vector = _local.query(text, between) if embed is None else embed.embed_query(text)
            unit: Vectors = _unit([vector], 1)[0]
        return unit

    def at_hand(self, text: str) -> bool:
        """Whether this text was just searched for, so that its vectors cost nothing."""
        return self.is_default and hash(text) in _local.recent

    def documents(self, texts: Sequence[str], between: Between = None) -> list[bytes]:
        """Return each text's unit vectors as float16, one for each piece of it."""
        self.load()
        with _failing_as("the embedder failed"):
            if self._embeddings is None:
                embedded = (_local.document(text, between) for text in texts)
                found = [_unit(pieces, len(pieces)) for pieces in embedded]
            else:
                found = self._provided(self._embeddings, texts)
        return [vectors.astype(np.float16).tobytes() for vectors in found]

    @staticmethod
    def _provided(embeddings: Embeddings, texts: Sequence[str]) -> list[Vectors]:
        cut = [_cut(text) for text in texts]
        pieces = (piece for parts in cut for piece in parts)
        vectors: list[Vectors] = []
        while batch := list(islice(pieces, _TEXTS)):
            vectors.extend(_unit(embeddings.embed_documents(batch), len(batch)))
        rows = iter(vectors)
        return [np.array(list(islice(rows, len(parts)))) for parts in cut]
