"""How long a window takes, in a short thread and in a long one.

Run `python -m benchmarks.automatic [LOCATION]`.
"""

import asyncio
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from langchain_core.messages import AIMessage, HumanMessage

from langgraph_memory import Memory

Figure = tuple[str, float, str]

ROUNDS = 150
WARM_UP = 10


def _figures(what: str, seconds: Sequence[float]) -> list[Figure]:
    return [(f"{what}, p{q}", float(np.percentile(seconds, q)) * 1000, "ms") for q in (50, 95)]


def _timed(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _windows(memory: Memory, loop: asyncio.Runner, turns: int) -> list[Figure]:
    chat = memory.session(uuid.uuid4()).conversation("t", promote="never")
    for start in range(0, turns, 5_000):
        chat.append(
            message
            for n in range(start, min(start + 5_000, turns))
            for message in (HumanMessage(f"Question {n}?", id=f"q{n}"), AIMessage(f"Answer {n}."))
        )

    async def awindow() -> float:
        start = time.perf_counter()
        await chat.awindow()
        return time.perf_counter() - start

    what, rounds = f"window of a thread of {turns:,} turns", range(ROUNDS + WARM_UP)
    return [
        *_figures(f"{what}, sync", [_timed(chat.window) for _ in rounds][WARM_UP:]),
        *_figures(f"{what}, async", [loop.run(awindow()) for _ in rounds][WARM_UP:]),
    ]


def measure(location: str | None = None) -> list[Figure]:
    """Return (what, figure, unit), from a new folder or from the scratch store at `location`."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(location or folder, worker="external") as memory,
        asyncio.Runner() as loop,
    ):
        return [*_windows(memory, loop, 10), *_windows(memory, loop, 100_000)]


if __name__ == "__main__":
    for what, figure, unit in measure(*sys.argv[1:2]):
        print(f"{what:<62}{figure:8.2f} {unit}")
