"""The steps of cognee that we replace, because it has no setting for them."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

from cognee.infrastructure.llm.LLMGateway import LLMGateway

from langgraph_memory.graph.cognee import answer, build, datasets, retrieval
from langgraph_memory.graph.cognee.vectors import Embedder


async def _nothing(*_: Any, **__: Any) -> None:
    pass


def apply() -> None:
    """Replace each name. One that a new cognee has moved raises `AttributeError` at once."""
    embedder = Embedder()
    for module, name, value in [
        (
            "infrastructure.databases.vector.embeddings.get_embedding_engine",
            "create_embedding_engine",
            lambda *_: embedder,
        ),
        # These go only into an extraction prompt, and cost more than all the rest of a chunk.
        ("tasks.documents.extract_chunks_from_documents", "hint_lines", lambda *_: ([], None)),
        # This walks the graph once from each entity, to note the name of a task.
        ("tasks.graph.extract_graph_from_data", "_stamp_provenance_deep", lambda *_: None),
        ("api.v1.cognify.cognify", "add_data_points", build.store),
        ("api.v1.cognify.cognify", "compact_vector_store", build.compact),
        ("api.v1.cognify.cognify", "reconcile_document_structure", _nothing),
        # The worker rebuilds a dataset after a failure.
        ("api.v1.cognify.cognify", "cognify_rollback_handler", _nothing),
        # An error may quote a memory, and would stay in the database that all datasets share.
        ("modules.pipelines.operations.run_tasks", "log_pipeline_run_error", _nothing),
        ("modules.pipelines.operations.run_tasks", "log_pipeline_run_progress", _nothing),
        # cognee's own loads every dataset of the store, four times for each batch.
        (
            "modules.pipelines.layers.resolve_authorized_user_datasets",
            "get_authorized_existing_datasets",
            datasets.existing,
        ),
        # cognee's own needs a model, and refuses "last week".
        ("modules.retrieval.temporal_hybrid_retriever", "extract_query_interval", retrieval.period),
    ]:
        _replace(import_module(f"cognee.{module}"), name, value)
    helpers = import_module("cognee_db_workers._kuzu_helpers")
    load = helpers.load_json_extension

    def load_in_folder(execute: Callable[[str], object]) -> None:
        # Ladybug would make a folder in the user's home.
        home = os.environ["SYSTEM_ROOT_DIRECTORY"].replace("\\", "/").replace("'", "\\'")
        execute(f"CALL home_directory='{home}';")
        load(execute)

    _replace(helpers, "load_json_extension", load_in_folder)
    _replace(LLMGateway, "acreate_structured_output", staticmethod(answer.complete))


def _replace(owner: Any, name: str, value: Any) -> None:
    getattr(owner, name)
    setattr(owner, name, value)
