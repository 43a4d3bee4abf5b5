"""Sync and async forms of one piece of logic. No event loop is ever captured."""

import asyncio
import inspect
import threading
import time
from collections.abc import Callable, Coroutine, Generator
from contextlib import closing, suppress
from functools import wraps
from typing import Any, get_args

from langgraph_memory.errors import LangGraphMemoryError

type Steps[T] = Generator[float, None, T]
"""Work that yields the seconds for which it wants to sleep."""


def blocking[**P, T](work: Callable[P, Steps[T]]) -> Callable[P, T]:
    """Decorate work that waits, to make it an ordinary call."""

    @wraps(work)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        with closing(work(*args, **kwargs)) as steps:
            while not isinstance(outcome := _step(steps), tuple):
                time.sleep(outcome)
            return outcome[0]

    # `help` and `inspect` should show what the caller gets, which is not a generator.
    signature = inspect.signature(work)
    result = get_args(signature.return_annotation)[-1]
    result = None if result is type(None) else result
    run.__annotations__ = {**work.__annotations__, "return": result}
    vars(run).update(__signature__=signature.replace(return_annotation=result), steps=work)
    return run


def twin[**P, T](call: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """The async form of a call, named with a leading `a`.

    The call runs on a thread. If it is `blocking` work, it holds no thread while it sleeps.
    """
    work = getattr(call, "steps", None)

    @wraps(call)
    async def run(*args: P.args, **kwargs: P.kwargs) -> T:
        if work is None:
            return await asyncio.to_thread(call, *args, **kwargs)
        result: T = await _finish(work(*args, **kwargs))
        return result

    run.__name__ = f"a{call.__name__}"
    run.__qualname__ = call.__qualname__.removesuffix(call.__name__) + run.__name__
    return run


async def _finish[T](steps: Steps[T]) -> T:
    turn = threading.Lock()

    def alone[R](action: Callable[[Steps[T]], R]) -> R:
        with turn:
            return action(steps)

    try:
        while not isinstance(outcome := await asyncio.to_thread(alone, _step), tuple):
            await asyncio.sleep(outcome)
    except asyncio.CancelledError:
        # Close the generator now. Left to the garbage collector, its clean-up could run on any
        # thread, in the middle of another transaction.
        asyncio.get_running_loop().run_in_executor(None, alone, _close)
        raise
    return outcome[0]


def _step[T](steps: Steps[T]) -> float | tuple[T]:
    try:
        return next(steps)
    except StopIteration as stop:
        return (stop.value,)


def _close[T](steps: Steps[T]) -> None:
    with suppress(LangGraphMemoryError):
        steps.close()
