"""Imports cognee with its side effects turned off and its files in one folder."""

import gc
import importlib
import importlib.util
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

PROVIDER = "langgraph_memory"
"""The name under which cognee knows our graph and vector adapters."""

# cognee reads hundreds of variables. These are meant for a user's own cognee, not for this one.
_STRAY = (
    *("COGNEE_", "LLM_", "EMBEDDING_", "DB_", "DATABASE_", "DATASET_", "CACHE_", "STORAGE_"),
    *("FILE_ENCRYPTION_", "ONTOLOGY_", "LANGFUSE_", "OTEL_", "DEFAULT_USER_", "DEFAULT_FEEDBACK_"),
    *("GRAPH_", "VECTOR_", "SHARED_KUZU", "SHARED_LADYBUG", "USE_UNIFIED_PROVIDER"),
    *("PERSONALIZATION_", "PREFERENCE_", "PROVENANCE_", "MONITORING_TOOL", "USAGE_LOGGING"),
    *("ENABLE_LAST_ACCESSED", "TRIPLET_EMBEDDING", "CONTRADICTION_", "RAISE_INCREMENTAL_"),
    *("CHUNK_", "CHUNKS_", "SUMMARY_METHOD", "STRUCTURED_OUTPUT_", "BAML_"),
)
_FIXED = {
    "TELEMETRY_DISABLED": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",
    "GLINER_AUTO_INSTALL": "false",
    "LOG_LEVEL": "CRITICAL",
    "COGNEE_ENV_FILE": str(Path(__file__).with_name("empty.ini")),
    "COGNEE_LOG_FILE": "false",
    "COGNEE_LOG_SEARCH_HISTORY": "false",
    "COGNEE_TRACING_ENABLED": "false",
    "COGNEE_SKIP_CONNECTION_TEST": "true",
    "COGNEE_PROVENANCE_MODE": "disabled",
    "EDGE_EVIDENCE_ENABLED": "false",
    "CACHING": "false",
    "AUTO_FEEDBACK": "false",
    # cognee's access control gives each dataset its own databases. The adapters isolate instead.
    "ENABLE_BACKEND_ACCESS_CONTROL": "false",
    "ENABLE_AUTO_MIGRATIONS": "false",
    "GRAPH_DATABASE_PROVIDER": PROVIDER,
    "VECTOR_DB_PROVIDER": PROVIDER,
    # Never loaded, but a provider that needs a key would fail cognee's checks.
    "EMBEDDING_PROVIDER": "fastembed",
    "EMBEDDING_MODEL": "unused",
    "EMBEDDING_DIMENSIONS": "1",
    "POOL_ARGS": '{"pool_size": 2, "max_overflow": 2}',
}


def load_cognee(scratch: Path) -> None:
    """Set this process's environment for cognee, then import it."""
    _set_environment(scratch)
    with _logging_kept(), _without_litellm():
        importlib.import_module("cognee")
        import structlog

        def discard(*_: object) -> str:
            raise structlog.DropEvent

        # cognee's log lines quote stored text.
        structlog.configure(
            processors=[discard],
            wrapper_class=structlog.make_filtering_bound_logger(logging.CRITICAL),
            cache_logger_on_first_use=True,
        )
        logging.getLogger("cognee").setLevel(logging.CRITICAL + 1)
        importlib.import_module(f"{__package__}.engine")


def _set_environment(scratch: Path) -> None:
    for name in [name for name in os.environ if name.upper().startswith(_STRAY)]:
        del os.environ[name]
    litellm = importlib.util.find_spec("litellm")
    assert litellm and litellm.origin
    os.environ.update(
        _FIXED,
        TIKTOKEN_CACHE_DIR=str(Path(litellm.origin).parent / "litellm_core_utils" / "tokenizers"),
        SYSTEM_ROOT_DIRECTORY=str(scratch / "system"),
        DATA_ROOT_DIRECTORY=str(scratch / "documents"),
        CACHE_ROOT_DIRECTORY=str(scratch / "documents"),
        COGNEE_LOGS_DIR=str(scratch / "documents"),
    )


@contextmanager
def _logging_kept() -> Iterator[None]:
    """Undo cognee's changes to logging, and keep the garbage collector off its many objects."""
    root = logging.getLogger()
    handlers, level, hook = root.handlers[:], root.level, sys.excepthook
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        root.handlers[:], sys.excepthook = handlers, hook
        root.setLevel(level)


@contextmanager
def _without_litellm() -> Iterator[None]:
    """Skip a third of the import. cognee's model client is never called, but needs two names."""
    errors = {
        name: type(name, (Exception,), {}) for name in ("NotFoundError", "AuthenticationError")
    }
    litellm: Any = SimpleNamespace(exceptions=SimpleNamespace(**errors), __spec__=None)
    sys.modules.setdefault("litellm", litellm)
    try:
        yield
    finally:
        if sys.modules["litellm"] is litellm:
            del sys.modules["litellm"]
