"""Turns text into unit vectors, with the local model or with any LangChain embedder."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Sequence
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
_PIECE = 1000
_OVERLAP = 100
_QUERY_PIECES = 4

_lock = threading.Lock()
_model: TextEmbedding | None = None


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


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
def _no_telemetry() -> Iterator[None]:
    # onnxruntime reports to its maker unless this is set at the moment that it starts.
    name = "ORT_DISABLE_TELEMETRY"
    if name in os.environ:
        yield
        return
    os.putenv(name, "1")
    try:
        yield
    finally:
        os.unsetenv(name)


def _download(progress: bool) -> Path:
    # fastembed's own download logs, draws bars, and sleeps for 39 s when there is no network.
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.utils.tqdm import progress_bar_states

    paths = [try_to_load_from_cache(MODEL, name, cache_dir()) for name in _FILES]
    if not all(isinstance(path, str) for path in paths):
        before = dict(progress_bar_states)
        progress_bar_states["huggingface_hub"] = progress
        try:
            paths = [hf_hub_download(MODEL, name, cache_dir=cache_dir()) for name in _FILES]
        finally:
            progress_bar_states.clear()
            progress_bar_states.update(before)
    return Path(str(paths[0])).parent


def local_model(threads: int | None = None, *, progress: bool = False) -> TextEmbedding:
    """Register the local model with fastembed and load it, downloading it the first time."""
    with (
        _no_telemetry(),
        _failing_as(
            f"cannot load the embedding model {MODEL} into {cache_dir()}; its first use needs "
            "the model hub, or pass embeddings= to use another"
        ),
    ):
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
            specific_model_path=str(_download(progress)),
        )


def _pieces(text: str) -> list[str]:
    return [text[i : i + _PIECE] for i in range(0, max(len(text) - _OVERLAP, 1), _PIECE - _OVERLAP)]


def _unit(rows: Any) -> Vectors:
    vectors = np.asarray(rows, np.float32)
    unit: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return unit


class Embedder:
    """Embeds queries and memories. Every failure is a `ModelError`."""

    def __init__(self, embeddings: Embeddings | None = None) -> None:
        self._embeddings = embeddings
        self.is_default = embeddings is None

    @property
    def loaded(self) -> bool:
        """Whether the next call can embed without loading a model first."""
        return not self.is_default or _model is not None

    def load(self, progress: bool = False) -> None:
        """Load the local model, if it is the one in use."""
        global _model
        if not self.loaded:
            with _lock:
                _model = _model or local_model(1, progress=progress)

    def _local(self, pieces: Sequence[str]) -> Vectors:
        self.load()
        assert _model is not None
        return _unit(list(_model.embed(pieces, batch_size=1)))

    def query(self, text: str) -> Vectors:
        """Return a query's unit vector."""
        with _failing_as("the embedder failed"):
            if self._embeddings is not None:
                return _unit(self._embeddings.embed_query(text[:_PIECE]))
            return _unit(self._local(_pieces(text)[:_QUERY_PIECES]).sum(0))

    def documents(self, texts: Sequence[str]) -> list[bytes]:
        """Return each text's unit vectors as float16, one for each piece of it."""
        cut = [_pieces(text) for text in texts]
        pieces = [piece for parts in cut for piece in parts]
        if not pieces:
            return []
        with _failing_as("the embedder failed"):
            if self._embeddings is not None:
                vectors = _unit(self._embeddings.embed_documents(pieces))
            else:
                vectors = self._local(pieces)
        rows = (row.tobytes() for row in vectors.astype(np.float16))
        return [b"".join(islice(rows, len(parts))) for parts in cut]
