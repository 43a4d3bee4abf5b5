"""The graph section: what building cognee's graph costs, and what the app feels of it."""

import os
from functools import partial
from itertools import count, islice
from typing import get_args
from unittest.mock import patch

from benchmarks import cognee_peer, peers, texts
from benchmarks.peers import US
from benchmarks.report import Target, ratio, table, targets
from benchmarks.run import Run
from benchmarks.texts import Texts
from benchmarks.timing import sample, seconds
from langgraph_memory import Memory, Session
from langgraph_memory.types import AskMode
from tests.model_server import ModelServer

PACKAGES = ("cognee",)


def _put(session: Session, memories: list[str]) -> None:
    session.add_many(memories)
    session.flush()


def _build(memory: Memory, session_id: str, work: Texts) -> tuple[float, float]:
    """The milliseconds and model calls of each memory, on a worker that has started."""
    _put(memory.session(f"before {session_id}"), [next(work.fresh)])
    calls = memory.status().model_calls
    spent = seconds(lambda: _put(memory.session(session_id), work.stored))
    return spent * 1000 / len(work.stored), (memory.status().model_calls - calls) / len(work.stored)


def _ask(session: Session, work: Texts, calls: int) -> dict[str, float]:
    """The median milliseconds of a warm `ask`, in each mode."""
    return {
        mode: sample(partial(session.ask, mode=mode, only_context=True), work.queries, calls).p50
        for mode in get_args(AskMode)
    }


def section(run: Run) -> list[str]:
    turns, large, searches, adds = run.size((400, 10_000, 300, 5), (40, 200, 20, 2))
    cognee = cognee_peer.figures(run)
    plain = cognee.build_seconds * 1000 / cognee.memories
    with (
        ModelServer() as server,
        patch.dict(os.environ, server.env),
        run.store(model="openai:gpt-4o-mini") as memory,
    ):
        modelled, calls = _build(memory, "user", Texts(run.data, turns))

    with run.store() as memory:
        work = Texts(run.data, turns)
        local, _ = _build(memory, "user", work)
        user, big = memory.session("user"), memory.session("large")
        search = peers.ours(memory, "user", []).search
        idle = sample(search, work.queries, searches, gap=0.02)
        big.add_many(islice(work.fresh, large))
        busy = sample(search, work.queries, searches, gap=0.02)
        assert run.quick or memory.status().pending, "the worker was done before the searches"
        memory.flush()
        first_ask = seconds(lambda: big.ask(next(work.queries), only_context=True))
        asks = {size: _ask(each, work, 15) for size, each in ((turns, user), (large, big))}

        empties = (memory.session(f"empty {n}") for n in count())
        into_empty, into_large = (
            sample(lambda text, to=to: _put(to(), [text]), work.fresh, adds).p50
            for to in (empties.__next__, lambda: big)
        )

    one_more = f"One more memory into the graph: a session of {large:,} against"
    return [
        targets(
            ratio("Build, faster than plain cognee: with a model", plain, modelled, "≥", 15),
            ratio("Build, faster than plain cognee: with none", plain, local, "≥", 100),
            Target("Model calls for 20 memories", calls * 20, "≤", 1),
            ratio("Search p95 while the worker builds, against idle", busy.p95, idle.p95, "≤", 2),
            ratio(f"{one_more} an empty one", into_large, into_empty, "≤", 3),
            *(
                Target(
                    f"Warm `ask` at {size:,}: the slowest mode",
                    max(times.values()),
                    "≤",
                    most,
                    "ms",
                )
                for (size, times), most in zip(asks.items(), (50, 250), strict=True)
            ),
        ),
        f"On {texts.source(run.data)}:",
        table(
            ["Build", "Memories", "ms for each", "Model calls for each"],
            [
                [f"{US}, stand-in model", turns, modelled, calls],
                [f"{US}, no model", turns, local, 0],
                [
                    "cognee, stand-in model",
                    cognee.memories,
                    plain,
                    cognee.model_calls / cognee.memories,
                ],
            ],
        ),
        table(
            ["`ask(only_context=True)`, ms", *(f"{size:,} memories" for size in asks)],
            [[mode, *(times[mode] for times in asks.values())] for mode in get_args(AskMode)],
        ),
        f"The first `ask` at {large:,} embeds the entities and facts, and took {first_ask:.1f} s.",
    ]
