"""Imports cognee with its side effects turned off and its files in one folder."""

import gc
import importlib
import importlib.util
import logging
import os
import sys
from pathlib import Path

from langgraph_memory.search.embedding import DIMENSIONS, MODEL

# cognee reads hundreds of variables. These belong to a user's own cognee, not to this one.
_STRAY = (
    *("COGNEE_", "LLM_", "EMBEDDING_", "DB_", "DATABASE_", "DATASET_", "POOL_ARGS", "CACHE_"),
    *("STORAGE_", "FILE_ENCRYPTION_", "ONTOLOGY_", "LANGFUSE_", "OTEL_", "DEFAULT_USER_"),
    *("GRAPH_FILE", "GRAPH_EXTRACTOR", "SHARED_KUZU", "SHARED_LADYBUG", "USE_UNIFIED_PROVIDER"),
    *("PERSONALIZATION_", "PREFERENCE_", "DEFAULT_FEEDBACK_", "PROVENANCE_", "MONITORING_TOOL"),
    *("ENABLE_LAST_ACCESSED", "TRIPLET_EMBEDDING", "CONTRADICTION_", "RAISE_INCREMENTAL_"),
    *("CHUNK_", "CHUNKS_", "SUMMARY_METHOD", "USAGE_LOGGING", "STRUCTURED_OUTPUT_", "BAML_"),
)
_FIXED = {
    "TELEMETRY_DISABLED": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",
    "PYTHON_DOTENV_DISABLED": "1",
    "GLINER_AUTO_INSTALL": "false",
    "LOG_LEVEL": "CRITICAL",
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
    "EMBEDDING_PROVIDER": "fastembed",
    "EMBEDDING_MODEL": MODEL,
    "EMBEDDING_DIMENSIONS": str(DIMENSIONS),
    "POOL_ARGS": '{"pool_size": 2, "max_overflow": 8}',
}


def load_cognee(folder: Path, postgres_url: str | None) -> None:
    """Set this process's environment for cognee, then import it."""
    for name in [name for name in os.environ if name.upper().startswith(_STRAY)]:
        del os.environ[name]
    folder.mkdir(parents=True, exist_ok=True)
    litellm = importlib.util.find_spec("litellm")
    assert litellm and litellm.origin
    os.environ.update(
        _FIXED,
        COGNEE_ENV_FILE=__file__,
        TIKTOKEN_CACHE_DIR=str(Path(litellm.origin).parent / "litellm_core_utils" / "tokenizers"),
        SYSTEM_ROOT_DIRECTORY=str(folder / "system"),
        DATA_ROOT_DIRECTORY=str(folder / "scratch"),
        CACHE_ROOT_DIRECTORY=str(folder / "scratch"),
        COGNEE_LOGS_DIR=str(folder / "scratch"),
    )
    os.environ.setdefault("KUZU_NUM_THREADS", "1")
    root, hook = logging.getLogger(), sys.excepthook
    handlers, level = root.handlers[:], root.level
    gc.disable()
    try:
        importlib.import_module("cognee")
        import structlog

        # cognee's log lines quote stored text.
        structlog.configure(processors=[_discard])
        logging.getLogger("cognee").setLevel(logging.CRITICAL + 1)
        importlib.import_module("langgraph_memory.graph.embedded.engine")
    finally:
        gc.freeze()
        gc.enable()
        root.handlers[:], sys.excepthook = handlers, hook
        root.setLevel(level)


def _discard(*_: object) -> str:
    import structlog

    raise structlog.DropEvent
