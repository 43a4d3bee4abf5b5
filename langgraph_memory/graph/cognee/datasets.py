"""Finds and removes datasets in cognee's relational tables, which never hold a memory's text."""

from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any
from uuid import NAMESPACE_OID, UUID, uuid5

from cognee.infrastructure.databases.relational import get_relational_engine
from cognee.infrastructure.databases.utils import (
    get_graph_dataset_database_handler,
    get_vector_dataset_database_handler,
)
from cognee.modules.data.models import Data, Dataset
from cognee.modules.migrations.startup import apply_all_migrations
from cognee.modules.pipelines.models import PipelineRun
from cognee.modules.users.methods import get_default_user
from cognee.modules.users.models import ACL, DatasetDatabase
from sqlalchemy import delete, select


async def set_up(*, migrate: bool) -> Any:
    """Bring the tables up to date, and return the user that owns every dataset."""
    if migrate:
        with redirect_stdout(None):  # Its migrations print.
            await apply_all_migrations()
    return await get_default_user()


def dataset_id(name: str, user: Any) -> UUID:
    """The id that cognee gives to a dataset, whether or not it exists."""
    return uuid5(NAMESPACE_OID, f"{name}{user.id}{user.tenant_id}")


async def existing(datasets: Sequence[str | UUID], _permission: str, user: Any) -> list[Any]:
    """The datasets that exist among these names or ids. The one user owns them all."""
    keys = [key if isinstance(key, UUID) else dataset_id(key, user) for key in datasets]
    async with get_relational_engine().get_async_session() as session:
        return list(await session.scalars(select(Dataset).where(Dataset.id.in_(keys))))


async def databases(key: UUID) -> Any:
    """Where a dataset's graph and vectors are, or None if it has none."""
    async with get_relational_engine().get_async_session() as session:
        return await session.get(DatasetDatabase, key)


async def forget_documents(key: UUID) -> None:
    """Forget a finished batch, or each `cognify` would go through all the earlier ones again."""
    await _delete(key, Data.dataset_id, PipelineRun.dataset_id)


async def delete_stores(key: UUID) -> None:
    """Close and delete a dataset's graph and vectors. `cognee.forget` has to open them first."""
    if row := await databases(key):
        for handler in (get_graph_dataset_database_handler, get_vector_dataset_database_handler):
            await handler(row)["handler_instance"].delete_dataset(row)


async def delete_rows(key: UUID) -> None:
    """Remove a dataset from the tables."""
    owned = (Data, PipelineRun, ACL, DatasetDatabase)
    await _delete(key, *(table.dataset_id for table in owned), Dataset.id)


async def _delete(key: UUID, *columns: Any) -> None:
    async with get_relational_engine().engine.begin() as connection:
        for column in columns:
            await connection.execute(delete(column.class_).where(column == key))
