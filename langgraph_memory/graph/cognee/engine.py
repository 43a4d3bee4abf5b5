"""cognee in this process: our adapters plugged in, and its own database kept as scratch."""

import asyncio
import errno
import os
import shutil
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from cognee.infrastructure.databases.graph import use_graph_adapter
from cognee.infrastructure.databases.graph.get_graph_engine import (
    _get_create_graph_engine_optional_defaults,
)
from cognee.infrastructure.databases.relational import Base, get_relational_engine
from cognee.infrastructure.databases.vector import use_vector_adapter
from cognee.modules.data.models import Data
from cognee.modules.pipelines.models import PipelineRun
from cognee.modules.users.methods import get_default_user
from sqlalchemy import delete

from langgraph_memory.errors import GraphError
from langgraph_memory.graph.cognee import adapters, build, retrieval
from langgraph_memory.graph.cognee.environment import PROVIDER
from langgraph_memory.graph.engine import RefusedError, RejectedError
from langgraph_memory.graph.evidence import Lead
from langgraph_memory.graph.parts import Part
from langgraph_memory.graph.passages import Passage


async def _nothing(*_: Any, **__: Any) -> None:
    pass


async def _unchanged(value: int) -> int:
    return value


# The steps of cognee that we replace, because it has neither a setting nor an interface for them.
_PATCHES = {
    # The adapters compare vectors that the app made, so no embedder is loaded.
    "infrastructure.databases.vector.embeddings.get_embedding_engine.create_embedding_engine": (
        lambda *_: adapters.QuestionEmbedder()
    ),
    # cognee's own embeds every node and edge, and copies their text to its own database.
    "api.v1.cognify.cognify.add_data_points": build.store,
    # cognee's own imports its model client to look up a limit, which costs 2 s and 190 MB.
    "api.v1.cognify.cognify.resolve_chunk_size": _unchanged,
    # An error may quote a memory, and would be written to cognee's own database.
    "modules.pipelines.operations.run_tasks.log_pipeline_run_error": _nothing,
    # cognee's own needs a model, and refuses "last week".
    "modules.retrieval.temporal_hybrid_retriever.extract_query_interval": retrieval.period,
}
# The steps whose results nothing reads. Together they would double the time of a batch.
_SKIPPED = {
    "modules.pipelines.operations.run_tasks.log_pipeline_run_progress": _nothing,
    "tasks.documents.extract_chunks_from_documents.update_document_token_count": _nothing,
    "tasks.documents.extract_chunks_from_documents.hint_lines": lambda *_: ([], None),
    "tasks.graph.extract_graph_from_data._stamp_provenance_deep": lambda *_: None,
    "tasks.storage.add_data_points.ensure_default_edge_properties": lambda edges, **_: edges,
    "modules.graph.utils.get_graph_from_model._graph_node_from": lambda node, *_: node,
    "modules.graph.utils.get_graph_from_model._create_edge_properties": build.edge_text,
    "infrastructure.databases.graph.get_graph_engine._get_create_graph_engine_optional_defaults": (
        cache(_get_create_graph_engine_optional_defaults)
    ),
}

# A library's message is only searched for these causes, because the rest of it may quote text.
_CAUSES = (
    *map(os.strerror, (errno.ENOSPC, errno.EACCES, errno.EROFS, errno.EMFILE, errno.EFBIG)),
    *("disk is full", "out of memory", "malformed", "not a database"),
)


class EmbeddedEngine:
    """Builds parts and searches them. It never reads or writes the ledger itself."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._user: Any = None
        use_graph_adapter(PROVIDER, adapters.GraphAdapter)
        use_vector_adapter(PROVIDER, adapters.VectorAdapter)
        for path, replacement in (_PATCHES | _SKIPPED).items():
            module, _, name = path.rpartition(".")
            owner = import_module(f"cognee.{module}")
            getattr(owner, name)  # Fails at once if another version of cognee has moved it.
            setattr(owner, name, replacement)

    async def build(self, batch: Mapping[str, Sequence[Passage]]) -> dict[str, list[Part]]:
        """Return a part for each passage, by node_set. Only one call may run at a time.

        Raises:
            RefusedError: cognee cannot make its database.
            RejectedError: The batch failed, perhaps because of one passage.
        """
        if self._user is not None:
            with suppress(RejectedError):  # Its database may be damaged, so try a new one.
                return await self._build(batch)
        try:
            await self._make_database()
        except Exception as error:
            raise RefusedError(f"cognee could not start: {_describe(error)}") from None
        return await self._build(batch)

    async def _build(self, batch: Mapping[str, Sequence[Passage]]) -> dict[str, list[Part]]:
        try:
            # In a task of its own, so that what cognee leaves in the context ends with it.
            parts = await asyncio.create_task(build.build(batch, self._user))
            # Otherwise the next `cognify` would go through these documents again.
            async with get_relational_engine().engine.begin() as connection:
                for table in (Data, PipelineRun):
                    await connection.execute(delete(table))
        except Exception as error:
            self._user = None
            raise RejectedError(f"cognee could not build the graph: {_describe(error)}") from None
        finally:
            shutil.rmtree(self._scratch / "documents", ignore_errors=True)
        return parts

    async def _make_database(self) -> None:
        engine = get_relational_engine().engine
        await engine.dispose()
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir(exist_ok=True)  # Not its parents: the store may have been removed.
        (self._scratch / "system" / "databases").mkdir(parents=True, exist_ok=True)
        async with engine.begin() as connection:
            await connection.run_sync(Base.metadata.create_all)
        self._user = await get_default_user()

    async def retrieve(self, *arguments: Any) -> list[tuple[retrieval.Rank, Lead]]:
        """See `retrieval.retrieve`."""
        try:
            return await asyncio.create_task(retrieval.retrieve(*arguments))
        except Exception as error:
            raise GraphError(f"cognee could not search: {_describe(error)}") from None

    async def close(self) -> None:
        await get_relational_engine().engine.dispose()
        shutil.rmtree(self._scratch, ignore_errors=True)


def _describe(error: BaseException) -> str:
    """Name an error's type, place and cause, and quote no memory."""
    said = str(error).lower()
    while error.__cause__ is not None:
        error = error.__cause__
        said += str(error).lower()
    name = getattr(error, "error_class", None) or type(error).__name__
    frames = traceback.extract_tb(error.__traceback__)[-1:]
    where = [f" at {Path(frame.filename).name}:{frame.lineno}" for frame in frames]
    return "".join([name, *where, *(f", {cause}" for cause in _CAUSES if cause.lower() in said)])
