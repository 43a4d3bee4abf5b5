"""Turns cognee's failures into errors that name the cause and quote no memory."""

import asyncio
import errno
import os
import traceback
from collections.abc import Callable, Coroutine
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from langgraph_memory.errors import GraphError, LangGraphMemoryError

P = ParamSpec("P")
T = TypeVar("T")
Call = Callable[P, Coroutine[Any, Any, T]]

# The stores' own messages are searched for these, because the rest of them may quote text.
_CAUSES = (
    *map(os.strerror, (errno.ENOSPC, errno.EACCES, errno.EROFS, errno.EMFILE, errno.EFBIG)),
    *("disk is full", "could not set lock", "connect call failed", "connection was closed"),
    *("password authentication failed", "too many clients", "shutting down", "starting up"),
    *("dataset to database handler", "out of memory", "corrupt", "does not exist"),
)


def guarded(action: str, kind: type[GraphError] = GraphError) -> Callable[[Call[P, T]], Call[P, T]]:
    """Run a call in a task of its own, and raise `kind` in place of another library's error.

    cognee leaves a dataset's databases in the context, where the next call would find them.
    """

    def decorate(call: Call[P, T]) -> Call[P, T]:
        @wraps(call)
        async def run(*args: P.args, **kwargs: P.kwargs) -> T:
            try:
                return await asyncio.create_task(call(*args, **kwargs))
            except LangGraphMemoryError:
                raise
            except Exception as error:
                message = f"cognee could not {action}: {_describe(error)}"
            # Out here, so that the first error is not kept as this one's context.
            raise kind(message)

        return run

    return decorate


def _describe(error: BaseException) -> str:
    said = ""
    while True:
        said += str(error).lower()
        if error.__cause__ is None:
            break
        error = error.__cause__
    if isinstance(error, ImportError):
        return f"{error.name} is not installed; Postgres needs the postgres extra"
    place = traceback.extract_tb(error.__traceback__)[-1:]
    name = getattr(error, "error_class", None) or type(error).__name__
    where = [f" at {Path(frame.filename).name}:{frame.lineno}" for frame in place]
    return "".join([name, *where, *(f", {cause}" for cause in _CAUSES if cause.lower() in said)])
