"""The speed section: what an add and a search cost an agent, beside the peers."""

import asyncio
import gc
import statistics
import subprocess
import sys
from collections.abc import Mapping

from benchmarks import chart, cognee_peer, peers, texts
from benchmarks.peers import US, Subject
from benchmarks.report import Target, number, ratio, table, targets
from benchmarks.run import Run
from benchmarks.texts import Texts, query_for
from benchmarks.timing import Timing, asample
from langgraph_memory.agents.tools import NOTHING

PACKAGES = ("langmem", "mem0ai", "qdrant-client", "cognee", cognee_peer.INTEGRATION)
OPERATIONS = ("add", "search", "add, then search")
MODES = ("sync", "async")
Timings = dict[tuple[str, str], Timing]
"""By operation and mode."""

_IMPORT = """
import time
from langchain_core.tools import StructuredTool
start = time.perf_counter()
from langgraph_memory import get_sessionized_tools
print(time.perf_counter() - start)
"""


def time_subject(
    subject: Subject, work: Texts, calls: int, loop: asyncio.Runner | None = None
) -> Timings:
    """Searches go first, so that they meet the stated number of memories."""

    def both(text: str) -> None:
        subject.add(text)
        subject.search(query_for(text))

    async def aboth(text: str) -> None:
        await subject.aadd(text)
        await subject.asearch(query_for(text))

    found = subject.search(query_for(work.stored[-1]))
    assert found and found != NOTHING, "a search that finds nothing is not worth timing"
    timings = {}
    for operation, twins, inputs, most in (
        ("search", (subject.search, subject.asearch), work.queries, calls * 2),
        ("add, then search", (both, aboth), work.fresh, calls // 2),
        ("add", (subject.add, subject.aadd), work.fresh, calls),
    ):
        for mode, call in zip(MODES, twins, strict=True):
            subject.settle()
            gc.collect()
            timings[operation, mode] = (loop or asyncio).run(asample(call, inputs, most))
    return timings


def time_ours(run: Run, size: int, *, postgres: bool = False) -> Timings:
    """With default settings, and a worker that has started."""
    with run.store(postgres=postgres, worker=run.size("auto", "external")) as memory:
        work = Texts(run.data, size)
        memory.session("other").add("This starts the worker.")
        subject = peers.ours(memory, "user", work.stored)
        if run.quick:
            subject = subject._replace(settle=lambda: None)
        return time_subject(subject, work, run.size(100, 10))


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
        calls, work = run.size(100, 10), Texts(run.data, size)
        langmem = time_subject(peers.langmem(work.stored), work, calls)
        work = Texts(run.data, size)
        with run.folder() as folder, peers.mem0(work.stored, folder) as subject:
            mem0 = time_subject(subject, work, calls)
        peers.embedder.cache_clear()  # It now knows texts that the next size would time.
        at[size] = {US: time_ours(run, size), "LangMem": langmem, "mem0": mem0}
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
