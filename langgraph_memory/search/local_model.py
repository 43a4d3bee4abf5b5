"""A sentence model that runs in this process: loaded once, and downloaded in the background."""

import json
import os
import threading
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from langgraph_memory.errors import ModelError
from langgraph_memory.forking import ForkAware
from langgraph_memory.ledger.locks import FairSemaphore
from langgraph_memory.search import downloading
from langgraph_memory.search.entry import Vectors

_PIECE_TOKENS, _OVERLAP_TOKENS = 128, 24
_RETRY_SECONDS = 30

Between = Callable[[], None] | None
"""Called before each run of a local model. It may end the job by raising a `BaseException`."""


class _Cores(ForkAware):
    """More runs at once than there are cores only make each of them slower."""

    def _reset(self) -> None:
        self.free = FairSemaphore(os.cpu_count() or 1)


_cores = _Cores()


class DownloadingError(ModelError):
    """The model is on its way from the hub."""


class _Onnx:
    def __init__(self, weights: Path) -> None:
        # onnxruntime reports to its maker unless this is set at the moment that it starts.
        # `putenv` reaches it without changing `os.environ`.
        switch = "ORT_DISABLE_TELEMETRY"
        os.putenv(switch, os.environ.get(switch, "1"))
        try:
            import onnxruntime

            options = onnxruntime.SessionOptions()
            # A pool of threads would stall beside a busy core, and would not survive a fork.
            options.intra_op_num_threads = 1
            options.log_severity_level = 4
            self._session = onnxruntime.InferenceSession(
                str(weights), options, ["CPUExecutionProvider"]
            )
        finally:
            if switch not in os.environ:
                os.unsetenv(switch)
        self._inputs = [each.name for each in self._session.get_inputs()]

    def __call__(self, tokens: list[int]) -> Vectors:
        ids, ones, zeros = np.array([[tokens], [[1] * len(tokens)], [[0] * len(tokens)]], np.int64)
        inputs = {"input_ids": ids, "attention_mask": ones, "token_type_ids": zeros}
        output = self._session.run(None, {name: inputs[name] for name in self._inputs})[0]
        states: Vectors = np.atleast_2d(output[0])  # Some models pool their tokens themselves.
        return states


def _settings(file: Path) -> dict[str, Any]:
    return json.loads(file.read_bytes()) if file.is_file() else {}


class _Encoder:
    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        if not (weights := downloading.weights_in(folder)):
            wanted = ", ".join(downloading.WEIGHTS)
            raise FileNotFoundError(f"it needs a {downloading.TOKENIZER} and one of {wanted}")
        if not downloading.is_intact(weights):
            raise ValueError(f"{weights} is damaged")
        self.folder = folder
        self._tokenizer = Tokenizer.from_file(str(folder / downloading.TOKENIZER))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_PIECE_TOKENS, stride=_OVERLAP_TOKENS)
        self._first_token = _settings(folder / downloading.POOLING).get("pooling_mode_cls_token")
        prompts = _settings(folder / downloading.PROMPTS).get("prompts") or {}
        self.query_prompt: str = prompts.get("query", "")
        self.document_prompt: str = prompts.get("document") or prompts.get("passage", "")
        self._run: Callable[[list[int]], Vectors]
        if weights.suffix == ".onnx":
            self._run = _Onnx(weights)
        else:
            from langgraph_memory.search.bert import Bert

            self._run = Bert(weights)

    def pieces(self, text: str, between: Between) -> list[Vectors]:
        """Embed each piece alone, because a quantised model's answer depends on its batch."""
        first = self._tokenizer.encode(text)
        vectors = []
        for piece in (first, *first.overflowing):
            if between:
                between()
            with _cores.free:
                tokens = self._run(piece.ids)
            vectors.append(tokens[0] if self._first_token else tokens.sum(0))
        return vectors


class LocalModel(ForkAware):
    """A model of the hub, or one in a folder. Get it from `local_model`."""

    def __init__(self, source: str | Path) -> None:
        self._source = source
        self.encoder: _Encoder | None = None
        super().__init__()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._download: threading.Thread | None = None
        self._damaged: Path | None = None
        self._failure = ""
        self._failed_at = -float(_RETRY_SECONDS)

    def load(self, patience: float | None = None, progress: bool = False) -> _Encoder:
        """Return the model, waiting at most `patience` seconds for its download."""
        if self.encoder:
            return self.encoder
        with self._lock:
            if not self.encoder and not (self._download and self._download.is_alive()):
                # With no network, each attempt would cost a thread and the hub's time-outs.
                if self._failure and time.monotonic() < self._failed_at + _RETRY_SECONDS:
                    raise ModelError(self._failure)
                self._open_or_download(progress)
            download = self._download
        if download and not self.encoder:
            download.join(patience)
            if download.is_alive():
                raise DownloadingError(
                    f"the embedding model {self._source} is still being downloaded"
                )
            with self._lock:
                if not self.encoder and not self._failure:
                    self._open_or_download(progress, may_download=False)
        if not self.encoder:
            raise ModelError(self._failure)
        return self.encoder

    def _open_or_download(self, progress: bool, may_download: bool = True) -> None:
        source, self._failure = self._source, ""
        folder = source if isinstance(source, Path) else downloading.on_disk(source)
        try:
            if folder is None:
                raise FileNotFoundError("it is in no cache")
            self.encoder = _Encoder(folder)
        except Exception as error:
            if isinstance(source, Path) or not may_download or (folder and folder == self._damaged):
                self._fail(error)
                return
            self._download = threading.Thread(
                target=self._fetch,
                args=(source, progress, folder),
                name="langgraph-memory-download",
                daemon=True,
            )
            self._download.start()

    def _fetch(self, name: str, progress: bool, damaged: Path | None) -> None:
        """Only fetch: Python aborts if it ends while a daemon thread is in native code."""
        try:
            downloading.fetch(name, progress=progress, damaged=damaged)
            self._damaged = damaged  # If it fails again, another download will not mend it.
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        remedy = (
            "Its first use needs the model hub and a folder to write to. Run `langgraph-memory "
            "download` where it has both, set HF_HOME to a cache that holds it, or pass embeddings="
        )
        self._failed_at = time.monotonic()
        self._failure = f"cannot load the embedding model {self._source} ({cause})"
        if isinstance(self._source, str):
            self._failure += f". {remedy}"


@cache
def local_model(source: str | Path) -> LocalModel:
    """Return this process's one copy of a model, which is not loaded until it is used."""
    return LocalModel(source)
