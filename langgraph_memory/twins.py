"""Sync and async forms of one piece of logic. No event loop is ever captured."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine, Generator
from contextlib import closing, suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from langgraph_memory.errors import LangGraphMemoryError

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

Steps = Generator[float, None, T]
"""Work that yields the seconds for which it wants to sleep."""


def twin(call: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """The async form of a blocking call."""

    @wraps(call)
    async def on_thread(*args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(call, *args, **kwargs)

    return on_thread


def _step(steps: Steps[T]) -> float | tuple[T]:
    try:
        return next(steps)
    except StopIteration as stop:
        return (stop.value,)


def _close(steps: Steps[T]) -> None:
    with suppress(LangGraphMemoryError):
        steps.close()


def blocking(work: Callable[P, Steps[T]]) -> Callable[P, T]:
    """The sync form of work that waits."""

    @wraps(work)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        with closing(work(*args, **kwargs)) as steps:
            while not isinstance(outcome := _step(steps), tuple):
                time.sleep(outcome)
            return outcome[0]

    return run


def awaitable(work: Callable[P, Steps[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """The async form of work that waits. It sleeps on the loop, and holds no thread meanwhile."""

    @wraps(work)
    async def run(*args: P.args, **kwargs: P.kwargs) -> T:
        steps, turn = work(*args, **kwargs), threading.Lock()

        def alone(action: Callable[[Steps[T]], R]) -> R:
            with turn:
                return action(steps)

        try:
            while not isinstance(outcome := await asyncio.to_thread(alone, _step), tuple):
                await asyncio.sleep(outcome)
        except asyncio.CancelledError:
            # The garbage collector would run the work's clean-up inside any other transaction.
            asyncio.get_running_loop().run_in_executor(None, alone, _close)
            raise
        return outcome[0]

    return run
