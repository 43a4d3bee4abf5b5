"""Imports cognee with its side effects turned off and its files in one folder."""

import gc
import importlib
import importlib.util
import logging
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from langgraph_memory.search.embedding import DIMENSIONS, MODEL

STAND_IN_HOST = "postgres.invalid"
"""What cognee is told. `postgres.py` puts the real URL in its place for each connection."""

# cognee reads hundreds of variables. These are meant for a user's own cognee, not for this one.
_STRAY = (
    *("COGNEE_", "LLM_", "EMBEDDING_", "DB_", "DATABASE_", "DATASET_", "CACHE_", "STORAGE_"),
    *("FILE_ENCRYPTION_", "ONTOLOGY_", "LANGFUSE_", "OTEL_", "DEFAULT_USER_", "DEFAULT_FEEDBACK_"),
    *("GRAPH_FILE", "GRAPH_EXTRACTOR", "SHARED_KUZU", "SHARED_LADYBUG", "USE_UNIFIED_PROVIDER"),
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
    "ENABLE_BACKEND_ACCESS_CONTROL": "true",
    "ENABLE_AUTO_MIGRATIONS": "false",
    "GRAPH_DATABASE_SUBPROCESS_ENABLED": "false",
    "VECTOR_DB_SUBPROCESS_ENABLED": "false",
    "DATABASE_MAX_LRU_CACHE_SIZE": "4",
    "EMBEDDING_PROVIDER": "fastembed",
    "EMBEDDING_MODEL": MODEL,
    "EMBEDDING_DIMENSIONS": str(DIMENSIONS),
    "POOL_ARGS": '{"pool_size": 2, "max_overflow": 2}',
}
# For each store: the prefix of its settings, and its provider and handler on Postgres.
_STORES = {
    "GRAPH": ("GRAPH_DATABASE", "postgres_demo", "postgres_graph_shared"),
    "VECTOR": ("VECTOR_DB", "pgvector", "pgvector_shared"),
}


def search_path(asked: str, extension_schema: str) -> str:
    """The search path for one that cognee asks for: a dataset's schema, then pgvector's.

    A table is created in the first schema that exists. Once another worker has dropped the
    dataset's, that would be pgvector's, where every session would find the table and write to it.
    Postgres refuses to create one in pg_catalog.
    """
    return asked.replace(", public", f", pg_catalog, {extension_schema}")


def load_cognee(folder: Path, *, postgres: bool) -> None:
    """Set this process's environment for cognee, then import it."""
    if f"{__package__}.engine" in sys.modules:
        return
    _set_environment(folder, postgres)
    with _host_kept(), _without_litellm():
        importlib.import_module("cognee")
        import structlog

        def discard(*_: object) -> str:
            raise structlog.DropEvent

        # cognee's log lines quote stored text.
        structlog.configure(processors=[discard])
        logging.getLogger("cognee").setLevel(logging.CRITICAL + 1)
        # cognee would import these during the first batch, and hold up the event loop.
        importlib.import_module("cognee.infrastructure.databases.vector.embeddings.input_limit")
        if not postgres:
            importlib.import_module("lancedb")
        importlib.import_module(f"{__package__}.patches").apply()
        importlib.import_module(f"{__package__}.engine")


def _unset(*prefixes: str) -> None:
    for name in [name for name in os.environ if name.upper().startswith(prefixes)]:
        del os.environ[name]


def _stand_in(prefix: str, provider: str) -> None:
    names = dict.fromkeys(("NAME", "USERNAME", "PASSWORD"), "cognee")
    for name, value in {"PROVIDER": provider, "HOST": STAND_IN_HOST, "PORT": "1", **names}.items():
        os.environ[f"{prefix}_{name}"] = value


def _set_environment(folder: Path, postgres: bool) -> None:
    _unset(*_STRAY)
    if postgres:
        _stand_in("DB", "postgres")
    else:
        # LanceDB leaves a temporary folder behind, and what it spills there is the store's.
        spill = folder / "tmp"
        shutil.rmtree(spill, ignore_errors=True)
        spill.mkdir(parents=True, exist_ok=True)
        os.environ["TMPDIR"] = os.environ["TMP"] = str(spill)
    for store, (prefix, provider, handler) in _STORES.items():
        if os.environ.get(f"{prefix}_PROVIDER", "").lower() in ("", "ladybug", "kuzu", "lancedb"):
            _unset(f"{prefix}_", f"{store}_DATASET_")
            if postgres:
                _stand_in(prefix, provider)
                os.environ[f"{store}_DATASET_DATABASE_HANDLER"] = handler
    litellm = importlib.util.find_spec("litellm")
    assert litellm and litellm.origin
    os.environ.update(
        _FIXED,
        TIKTOKEN_CACHE_DIR=str(Path(litellm.origin).parent / "litellm_core_utils" / "tokenizers"),
        SYSTEM_ROOT_DIRECTORY=str(folder / "system"),
        DATA_ROOT_DIRECTORY=str(folder / "scratch"),
        CACHE_ROOT_DIRECTORY=str(folder / "scratch"),
        COGNEE_LOGS_DIR=str(folder / "scratch"),
    )
    # One core is left to the app.
    for name in ("KUZU_NUM_THREADS", "LANCE_CPU_THREADS"):
        os.environ.setdefault(name, "1")
    # cognee's 32 GB costs 60 MB for each open graph, however small it is.
    os.environ.setdefault("KUZU_BUFFER_POOL_SIZE", str(1 << 32))
    os.environ.setdefault("LANCEDB_LOG", "off")


@contextmanager
def _host_kept() -> Iterator[None]:
    """Undo cognee's hold on logging, and keep the collector off its million new objects."""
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
