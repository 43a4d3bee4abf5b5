"""Sync and async forms of one piece of logic that calls models, as `twins` has for waits."""

import asyncio
from collections.abc import Callable, Coroutine, Generator
from functools import wraps
from typing import Any, Protocol


class Invocable(Protocol):
    """Something that can be called in both ways, as a LangChain `Runnable` can."""

    def invoke(self, input: Any, /) -> Any: ...
    async def ainvoke(self, input: Any, /) -> Any: ...


type Calls[T] = Generator[tuple[Invocable, Any], Any, T]
"""Work that yields a model and its input, and gets back the output or the exception."""


def _step(resume: Callable[[Any], Any], value: object) -> tuple[Any, Any]:
    try:
        runnable, given = resume(value)
    except StopIteration as stop:
        return None, stop.value
    return runnable, given


def invoking[**P, T](work: Callable[P, Calls[T]]) -> Callable[P, T]:
    """The sync form."""

    @wraps(work)
    def run(*args: P.args, **kwargs: P.kwargs) -> Any:
        calls = work(*args, **kwargs)
        runnable, value = _step(calls.send, None)
        while runnable is not None:
            try:
                outcome = calls.send, runnable.invoke(value)
            except Exception as error:
                outcome = calls.throw, error
            runnable, value = _step(*outcome)
        return value

    return run


def ainvoking[**P, T](work: Callable[P, Calls[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """The async form. The work's own code runs on a thread, and a model's call holds none."""

    @wraps(work)
    async def run(*args: P.args, **kwargs: P.kwargs) -> Any:
        calls = work(*args, **kwargs)
        runnable, value = await asyncio.to_thread(_step, calls.send, None)
        while runnable is not None:
            try:
                outcome = calls.send, await runnable.ainvoke(value)
            except Exception as error:
                outcome = calls.throw, error
            runnable, value = await asyncio.to_thread(_step, *outcome)
        return value

    return run
