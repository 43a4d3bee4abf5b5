"""Deleting a LangGraph checkpointer's copies of threads."""

import asyncio
from collections.abc import Iterable
from typing import Any

from langgraph_memory.errors import InvalidArgumentError


def _check(checkpointer: object) -> None:
    if not hasattr(checkpointer, "delete_thread"):
        raise InvalidArgumentError(
            f"checkpointer must be a LangGraph checkpointer, not {type(checkpointer).__name__}"
        )


def delete_threads(checkpointer: Any, thread_ids: Iterable[str]) -> None:
    _check(checkpointer)
    try:
        for thread_id in thread_ids:
            checkpointer.delete_thread(thread_id)
    except NotImplementedError:
        raise InvalidArgumentError(
            f"{type(checkpointer).__name__} has no delete_thread; if it is async, await aerase"
        ) from None


async def adelete_threads(checkpointer: Any, thread_ids: Iterable[str]) -> None:
    _check(checkpointer)
    for thread_id in thread_ids:
        try:
            await checkpointer.adelete_thread(thread_id)
        except NotImplementedError:  # It has only the sync methods.
            await asyncio.to_thread(delete_threads, checkpointer, [thread_id])
