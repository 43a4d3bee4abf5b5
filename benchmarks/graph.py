"""The graph section: what building cognee's graph costs, and what the app feels of it."""

import os
from itertools import count, islice
from unittest.mock import patch

from benchmarks import cognee_peer, peers, texts
from benchmarks.loading import embed
from benchmarks.peers import US
from benchmarks.report import Target, ratio, table, targets
from benchmarks.run import Run
from benchmarks.texts import Texts
from benchmarks.timing import sample, seconds
from langgraph_memory import Memory, Session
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


def section(run: Run) -> list[str]:
    turns, large, searches, adds = run.size((400, 5_000, 300, 5), (40, 200, 20, 2))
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
        search, big = peers.ours(memory, "user", []).search, memory.session("large")
        idle = sample(search, work.queries, searches, gap=0.02)
        big.add_many(islice(work.fresh, large))
        embed(big)
        busy = sample(search, work.queries, searches, gap=0.02)
        assert run.quick or memory.status().pending, "the worker was done before the searches"
        memory.flush()

        empties = (memory.session(f"empty {n}") for n in count())
        small = memory.session("before user")
        into_empty, into_small, into_large = (
            sample(lambda text, to=to: _put(to(), [text]), work.fresh, adds).p50
            for to in (empties.__next__, lambda: small, lambda: big)
        )

    one_more = f"One more memory into the graph: a session of {large:,} against"
    return [
        targets(
            ratio("Build, faster than plain cognee: with a model", plain, modelled, "≥", 15),
            ratio("Build, faster than plain cognee: with none", plain, local, "≥", 15),
            Target("Model calls for 20 memories", calls * 20, "≤", 1),
            ratio("Search p95 while the worker builds, against idle", busy.p95, idle.p95, "≤", 2),
            ratio(f"{one_more} an empty one", into_large, into_empty, "≤", 3),
            ratio(f"{one_more} one whose small dataset exists", into_large, into_small, "≤", 3),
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
    ]
