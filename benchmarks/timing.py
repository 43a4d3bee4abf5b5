"""Times calls, sync or async."""

import asyncio
import inspect
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

PATIENCE = 2.5
"""Seconds after which a slow call is sampled no further, once it has `ENOUGH` samples."""
ENOUGH = 30


class Timing(NamedTuple):
    """Milliseconds."""

    p50: float
    p95: float
    calls: int

    @classmethod
    def of(cls, seconds: Sequence[float]) -> "Timing":
        p50, p95 = np.percentile(seconds, [50, 95]) * 1000
        return cls(float(p50), float(p95), len(seconds))


async def spans_of(
    call: Callable[[Any], Any], inputs: Iterable[Any], calls: int, *, gap: float = 0, warm: int = 1
) -> list[float]:
    """Time `call` on one input after another, awaiting it if it is async.

    The first `warm` calls are not counted, and `gap` seconds pass between calls.
    """
    spans = []
    for each in islice(inputs, warm + calls):
        start = time.perf_counter()
        if inspect.isawaitable(outcome := call(each)):
            await outcome
        spans.append(time.perf_counter() - start)
        if gap:
            await asyncio.sleep(gap)
        elif len(spans) - warm >= ENOUGH and sum(spans[warm:]) > PATIENCE:
            break
    return spans[warm:]


async def asample(
    call: Callable[[Any], Any], inputs: Iterable[Any], calls: int, **options: Any
) -> Timing:
    """`spans_of`, summed up."""
    return Timing.of(await spans_of(call, inputs, calls, **options))


def sample(call: Callable[[Any], Any], inputs: Iterable[Any], calls: int, **options: Any) -> Timing:
    """`asample`, in an event loop of its own."""
    return asyncio.run(asample(call, inputs, calls, **options))


def seconds(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
