"""What automatic memory adds to a turn, and how long a window takes.

Run `python -m benchmarks.automatic [LOCATION]`. The chat model is scripted, and answers at once.
"""

import asyncio
import itertools
import random
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage

from langgraph_memory import Memory, MemoryMiddleware
from langgraph_memory.testing import ScriptedChatModel

Figure = tuple[str, float, str]

MEMORIES = 1_000
ROUNDS = 150
WARM_UP = 10
PEOPLE = ["Mara", "Jonas", "Priya", "Tomas", "Ines", "Kofi", "Yuki", "Lena", "Omar", "Sofia"]
TOPICS = ["budget", "garden", "contract", "holiday", "roof", "recital", "audit", "launch"]
PLACES = ["Graz", "Porto", "Lyon", "Osaka", "Accra", "Quito", "Tartu", "Leeds"]


def _sentences(template: str, seed: int) -> Callable[[], str]:
    pick, numbers = random.Random(seed).choice, itertools.count()
    return lambda: template.format(pick(PEOPLE), pick(TOPICS), pick(PLACES), next(numbers))


def _figures(what: str, seconds: Sequence[float]) -> list[Figure]:
    return [(f"{what}, p{q}", float(np.percentile(seconds, q)) * 1000, "ms") for q in (50, 95)]


def _timed(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _turns(memory: Memory, loop: asyncio.Runner) -> list[Figure]:
    """Each turn is run by an agent with the middleware and by one without, side by side."""
    figures: list[Figure] = []
    for way in ("sync", "async"):
        user = str(uuid.uuid4())
        fact = _sentences("{} discussed the {} in {} and filed note {}.", 1)
        memory.session(user).add_many(fact() for _ in range(MEMORIES))
        for _ in memory._backend.embed([memory.session(user)._scope.key], 2**62):
            pass
        question = _sentences("What did {} say about the {} in {}, around note {}?", 2)
        replies = ["They talked it over in Graz, and agreed."] * (ROUNDS + WARM_UP)
        agents = [
            create_agent(ScriptedChatModel(replies), middleware=middleware)
            for middleware in ([MemoryMiddleware(user, memory=memory)], [])
        ]

        def turn(agent: Any, text: str, way: str = way) -> float:
            given = ({"messages": [("user", text)]}, {"configurable": {"thread_id": "t"}})
            if way == "sync":
                return _timed(lambda: agent.invoke(*given))
            return _timed(lambda: loop.run(agent.ainvoke(*given)))

        asked = [question() for _ in replies]
        added = [turn(agents[0], text) - turn(agents[1], text) for text in asked][WARM_UP:]
        figures += _figures(f"middleware adds to a turn at {MEMORIES:,} memories, {way}", added)
    return figures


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
        turns = _turns(memory, loop)
        return [*turns, *_windows(memory, loop, 10), *_windows(memory, loop, 100_000)]


if __name__ == "__main__":
    for what, figure, unit in measure(*sys.argv[1:2]):
        print(f"{what:<62}{figure:8.2f} {unit}")
