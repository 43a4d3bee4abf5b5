"""The engine that runs cognee in this process."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cognee
from cognee.context_global_variables import set_database_global_context_variables
from cognee.infrastructure.databases.graph import get_graph_engine
from cognee.infrastructure.databases.relational import get_relational_engine
from cognee.modules.data.methods import delete_dataset
from cognee.modules.data.models import Data, Dataset
from cognee.modules.migrations.startup import apply_all_migrations
from cognee.modules.users.methods import get_default_user
from sqlalchemy import delete, select

from langgraph_memory.errors import GraphError
from langgraph_memory.graph.embedded.build import adapt_cognee, build
from langgraph_memory.graph.engine import Reply
from langgraph_memory.types import AskMode, Edge, Extraction, Graph, Node, Record


class EmbeddedEngine:
    """See `Engine`."""

    extracts = False
    worn_out = False

    def __init__(self, user: Any) -> None:
        self._user = user

    @classmethod
    async def open(cls, folder: Path, postgres_url: str | None) -> "EmbeddedEngine":
        adapt_cognee()
        ready = folder / "ready"
        if not ready.exists():
            shutil.rmtree(folder / "system", ignore_errors=True)
            (folder / "system" / "databases").mkdir(parents=True)
            await apply_all_migrations()
        user = await get_default_user()
        ready.write_text(cognee.__version__)
        return cls(user)

    async def _find(self, name: str) -> Any:
        async with get_relational_engine().get_async_session() as session:
            return await session.scalar(select(Dataset).where(Dataset.name == name))

    async def add(
        self, dataset: str, memories: Sequence[tuple[Record, Extraction]]
    ) -> Mapping[str, Extraction]:
        if memories:
            await build(dataset, memories, self._user)
            found = await self._find(dataset)
            async with get_relational_engine().engine.begin() as connection:
                await connection.execute(delete(Data).where(Data.dataset_id == found.id))
        return {}

    async def drop(self, dataset: str) -> None:
        if found := await self._find(dataset):
            await delete_dataset(found)

    async def ask(
        self,
        datasets: Sequence[str],
        question: str,
        mode: AskMode,
        model: str | None,
        only_context: bool,
    ) -> Reply:
        raise GraphError("ask is not built yet")

    async def graph(self, dataset: str) -> Graph:
        if not (found := await self._find(dataset)):
            return Graph()
        async with set_database_global_context_variables(found.id, found.owner_id):
            nodes, edges = json.loads(
                json.dumps(await (await get_graph_engine()).get_graph_data(), default=str)
            )
        return Graph(
            nodes=tuple(
                Node(
                    id=key,
                    label=p.get("name") or p.get("text", "")[:80],
                    type=p["type"],
                    properties=p,
                )
                for key, p in nodes
            ),
            edges=tuple(
                Edge(source=s, target=t, label=name, properties=p) for s, t, name, p in edges
            ),
        )

    async def close(self) -> None:
        await get_relational_engine().engine.dispose()
