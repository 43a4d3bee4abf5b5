"""Finds an embedding model's files on disk, and fetches them from the Hugging Face hub."""

import hashlib
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

MODEL = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_REVISIONS = {
    MODEL: "751bff37182d3f1213fa05d7196b954e230abad9",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}
TOKENIZER = "tokenizer.json"
WEIGHTS = (
    "onnx/model_quantized.onnx",
    "onnx/model_quint8_avx2.onnx",
    "onnx/model.onnx",
    "model_quantized.onnx",
    "model.onnx",
    "model.safetensors",
)
"""The files that may hold a model's weights, the fastest first."""
CONFIG, POOLING, PROMPTS = (
    "config.json",
    "1_Pooling/config.json",
    "config_sentence_transformers.json",
)


def cache_dir() -> Path:
    """Return the per-user folder that keeps models, unless `HF_HOME` names another."""
    return user_cache_path("langgraph_memory") / "models"


def _hub_cache() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


def weights_in(folder: Path) -> Path | None:
    """Return the file of weights in a model's folder, if the folder is complete."""
    if not (folder / TOKENIZER).is_file():
        return None
    return next((folder / name for name in WEIGHTS if (folder / name).is_file()), None)


def _snapshot(cache: Path, name: str) -> Path | None:
    root = cache / f"models--{name.replace('/', '--')}"
    with suppress(OSError):
        folder = root / "snapshots" / (_REVISIONS.get(name) or (root / "refs/main").read_text())
        if weights_in(folder):
            return folder
    return None


def on_disk(name: str) -> Path | None:
    """Return a hub model's folder if it is in our cache or the hub's. Nothing is written."""
    return _snapshot(cache_dir(), name) or _snapshot(_hub_cache(), name)


def is_intact(weights: Path) -> bool:
    """Tell whether a file matches the checksum that the hub's cache names it by, if any."""
    checksum = weights.resolve().name
    if len(checksum) != 64:
        return True
    with weights.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == checksum


@contextmanager
def _silenced() -> Iterator[None]:
    """Keep the hub's client from printing its retries and bars for this download."""
    from huggingface_hub.utils.tqdm import progress_bar_states

    thread, bars = threading.get_ident(), dict(progress_bar_states)
    loggers = [logging.getLogger(f"huggingface_hub.{n}") for n in ("file_download", "utils._http")]

    def from_another_thread(record: logging.LogRecord) -> bool:
        return record.thread != thread

    progress_bar_states["huggingface_hub"] = False
    for logger in loggers:
        logger.addFilter(from_another_thread)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(from_another_thread)
        progress_bar_states.clear()
        progress_bar_states.update(bars)


def fetch(name: str, *, progress: bool = False, damaged: Path | None = None) -> Path:
    """Download a model, or a `damaged` folder of it afresh, and return its folder."""
    if not progress:
        with _silenced():
            return fetch(name, progress=True, damaged=damaged)
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    chosen = os.environ.get("HF_HOME") or os.environ.get("HF_HUB_CACHE")
    cache = damaged.parents[2] if damaged else _hub_cache() if chosen else cache_dir()

    def get(file: str) -> Path | None:
        try:
            path = hf_hub_download(
                name,
                file,
                revision=_REVISIONS.get(name),
                cache_dir=cache,
                force_download=damaged is not None,
            )
        except LocalEntryNotFoundError as error:
            # A mirror's plain 404 is reported like a hub that cannot be reached.
            response = getattr(error.__cause__, "response", None)
            if response is not None and response.status_code == 404:
                return None
            raise
        except EntryNotFoundError:
            return None
        return Path(path)

    # The weights come last, so a folder that has them is complete.
    for file in () if name == MODEL else (CONFIG, POOLING, PROMPTS):
        get(file)
    if not (tokenizer := get(TOKENIZER)) or not any(map(get, WEIGHTS)):
        raise FileNotFoundError(f"it needs a {TOKENIZER} and one of {', '.join(WEIGHTS)}")
    return tokenizer.parent
