"""The speed section: what an add and a search cost an agent, beside the peers."""

import asyncio
import gc
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from typing import Any

from benchmarks import chart, cognee_peer, peers, texts
from benchmarks.peers import US, Subject
from benchmarks.report import Target, number, ratio, table, targets
from benchmarks.run import Run
from benchmarks.texts import Texts, query_for
from benchmarks.timing import Timing, spans_of
from langgraph_memory.agents.toolkit import NOTHING

PACKAGES = ("langmem", "mem0ai", "qdrant-client", "cognee", cognee_peer.INTEGRATION)
OPERATIONS = ("add", "search", "add, then search")
MODES = ("sync", "async")
TURNS = 8
CALLS_A_TURN = {"search": 20, "add, then search": 6, "add": 12}
Timings = dict[tuple[str, str], Timing]
"""By operation and mode."""

_IMPORT = """
import time
from langchain_core.tools import StructuredTool
start = time.perf_counter()
from langgraph_memory import get_sessionized_tools
print(time.perf_counter() - start)
"""


def _call(subject: Subject, operation: str, mode: str) -> Callable[[str], Any]:
    def both(text: str) -> None:
        subject.add(text)
        subject.search(query_for(text))

    async def aboth(text: str) -> None:
        await subject.aadd(text)
        await subject.asearch(query_for(text))

    twins = (subject.add, subject.aadd), (subject.search, subject.asearch), (both, aboth)
    return twins[OPERATIONS.index(operation)][MODES.index(mode)]


def time_in_turns(
    run: Run, size: int, subjects: Mapping[str, Subject], loop: asyncio.Runner | None = None
) -> dict[str, Timings]:
    """The systems take short turns on the same texts, so that a slow spell falls on them all.

    Searches go first, so that they meet the stated number of memories.
    """
    work = {name: Texts(run.data, size) for name in subjects}
    for name, subject in subjects.items():
        found = subject.search(query_for(work[name].stored[-1]))
        assert found and found != NOTHING, "a search that finds nothing is not worth timing"
    gc.collect()
    gc.freeze()  # One system's objects must not lengthen another's collections.
    timings: dict[str, Timings] = {name: {} for name in subjects}
    for (operation, calls), mode in product(CALLS_A_TURN.items(), MODES):
        spans: dict[str, list[float]] = {name: [] for name in subjects}
        for _, (name, subject) in product(range(run.size(TURNS, 1)), subjects.items()):
            inputs = work[name].queries if operation == "search" else work[name].fresh
            peers.forget_recent_queries()
            turn = spans_of(_call(subject, operation, mode), inputs, calls)
            spans[name] += (loop or asyncio).run(turn)
            subject.settle()
        for name in subjects:
            timings[name][operation, mode] = Timing.of(spans[name])
    return timings


@contextmanager
def ours(run: Run, stored: Sequence[str], *, postgres: bool = False) -> Iterator[Subject]:
    """With default settings, and a worker that has started."""
    with run.store(postgres=postgres, worker=run.size("auto", "external")) as memory:
        memory.session("other").add("This starts the worker.")
        subject = peers.ours(memory, "user", stored)
        subject = subject._replace(settle=run.size(subject.settle, lambda: None))
        subject.settle()
        yield subject


def timing_table(systems: Mapping[str, Timings]) -> str:
    columns = [(operation, mode) for operation in OPERATIONS for mode in MODES]

    def cell(timing: Timing | None) -> str | None:
        if timing and timing.calls < 20:
            return number(timing.p50)
        return timing and f"{number(timing.p50)} / {number(timing.p95)}"

    return table(
        ["p50 / p95, ms", *(f"{operation} ({mode})" for operation, mode in columns)],
        [[name, *(cell(own.get(column)) for column in columns)] for name, own in systems.items()],
    )


def against_fastest(
    systems: Mapping[str, Timings], operation: str, size: int, bound: float
) -> list[Target]:
    """How many times faster we are than the fastest peer, at the median, in each mode."""
    found = []
    for mode in MODES:
        times = {
            n: own[operation, mode].p50 for n, own in systems.items() if (operation, mode) in own
        }
        mine = times.pop(US)
        peer = min(times, key=times.__getitem__)
        what = f"Faster than the fastest peer: {operation}, {size:,} memories, {mode}"
        found.append(ratio(what, times[peer], mine, "≥", bound, peer))
    return found


def _import_seconds(times: int) -> float:
    outputs = (subprocess.check_output([sys.executable, "-c", _IMPORT]) for _ in range(times))
    return statistics.median(map(float, outputs))


def section(run: Run) -> list[str]:
    small, large = run.size((400, 6_000), (40, 120))
    at: dict[int, dict[str, Timings]] = {}
    for size in (small, large):
        stored = Texts(run.data, size).stored
        with run.folder() as folder, peers.mem0(stored, folder) as mem0, ours(run, stored) as us:
            systems = {US: us, "LangMem": peers.langmem(stored), "mem0": mem0}
            at[size] = time_in_turns(run, size, systems)
        peers.embedder.cache_clear()  # It now knows texts that the next size would time.
    cognee = cognee_peer.figures(run)
    for name, own in cognee.timings.items():
        timings = {(operation, "async"): timing for operation, timing in own.items()}
        at[small][f"{name} ({cognee.memories} memories)"] = timings

    def medians(operation: str, size: int) -> dict[str, float]:
        """Each system in its faster mode."""
        return {
            name: min(times)
            for name, own in at[size].items()
            if (times := [timing.p50 for key, timing in own.items() if key[0] == operation])
        }

    shown = [*((operation, small) for operation in OPERATIONS), ("search", large)]
    panels = {
        f"{what.capitalize()}\n{size:,} memories": medians(what, size) for what, size in shown
    }
    chart.draw(panels, run.docs / "benchmarks.png")
    mine = at[small][US]
    return [
        "![Median times of each system, in its faster mode](benchmarks.png)",
        targets(
            *against_fastest(at[small], "add", small, 5),
            *against_fastest(at[large], "add", large, 5),
            *against_fastest(at[small], "search", small, 2),
            *against_fastest(at[large], "search", large, 10),
            *against_fastest(at[small], "add, then search", small, 1),
            *against_fastest(at[large], "add, then search", large, 1),
            Target(f"`add_tool` p50, {small} memories", mine["add", "sync"].p50, "≤", 2, "ms"),
            Target(
                f"`search_tool` p50, {small} memories", mine["search", "sync"].p50, "≤", 6, "ms"
            ),
            Target(
                "Importing the tools, after `langchain_core.tools`",
                _import_seconds(run.size(5, 1)),
                "≤",
                0.4,
                "s",
            ),
        ),
        f"At {small:,} memories, on {texts.source(run.data)}:",
        timing_table(at[small]),
        f"At {large:,} memories:",
        timing_table(at[large]),
    ]
