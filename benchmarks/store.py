"""`MemoryStore` beside LangGraph's `SqliteStore`, and the retriever.

Run `python -m benchmarks.store [location] [--large]`.
"""

import argparse
import asyncio
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from langgraph.store.base import PutOp
from langgraph.store.sqlite import AsyncSqliteStore, SqliteStore

from langgraph_memory import Memory, MemoryRetriever, MemoryStore

Figure = tuple[str, float, str]
Call = Callable[[Any, int], Any]

WORDS = "tea bees rent train violin garden invoice dentist passport marathon recipe cousin".split()  # noqa: SIM905
ROUNDS = 10


def _value(n: int) -> dict[str, Any]:
    return {"text": " ".join(random.Random(n).sample(WORDS, 5)) + f" {n}", "n": n, "tag": f"t{n}"}


def _ops(items: int, namespaces: int) -> list[PutOp]:
    return [PutOp(("users", f"u{n % namespaces}"), f"k{n}", _value(n)) for n in range(items)]


async def _medians(call: Call, subjects: list[Any], times: int) -> list[float]:
    """Microseconds for each subject. They take turns, so that noise falls on all alike."""
    spans: list[list[float]] = [[] for _ in subjects]
    for start in range(0, times, times // ROUNDS):
        for subject, own in zip(subjects, spans, strict=True):
            for n in range(start, start + times // ROUNDS):
                began = time.perf_counter()
                if asyncio.iscoroutine(outcome := call(subject, n)):
                    await outcome
                own.append(time.perf_counter() - began)
    return [statistics.median(own) * 1e6 for own in spans]


def _query(n: int) -> str:
    return f"what about my {WORDS[n % len(WORDS)]} {n}"


async def _measure(memory: Memory, folder: Path, items: int, namespaces: int) -> list[Figure]:
    def user(n: int) -> tuple[str, str]:
        return "users", f"u{n % namespaces}"

    def rare(n: int) -> dict[str, str]:
        return {"tag": f"t{items - 1 - n}"}

    figures: list[Figure] = []
    ours, file, ops = MemoryStore(memory), str(folder / "peer.sqlite"), _ops(items, namespaces)

    async def time_it(what: str, call: Call, subjects: list[Any], times: int) -> None:
        medians = await _medians(call, subjects, times)
        for name, median in zip(("", ", SqliteStore"), medians, strict=False):
            figures.append((f"{what}{name}", median, "µs"))

    with SqliteStore.from_conn_string(file) as peer:
        for store in (ours, peer):
            for start in range(0, items, 1_000):
                store.batch(ops[start : start + 1_000])
        await memory.aflush()
        both = [ours, peer]
        await time_it("store get", lambda s, n: s.get(user(n), f"k{n}"), both, 1_000)
        await time_it("store search, a namespace", lambda s, n: s.search(user(n)), both, 200)
        await time_it(
            "store search, a filter over all",
            lambda s, n: s.search(("users",), filter=rare(n)),
            both,
            20,
        )
        await time_it(
            "store search, a range over all",
            lambda s, n: s.search(("users",), filter={"n": {"$gte": items - 5}}),
            both,
            10,
        )
        await time_it("store list_namespaces", lambda s, n: s.list_namespaces(), both, 10)
        # SqliteStore ranks only with a SQLite extension, which many builds of Python cannot load.
        await time_it(
            "store query, a namespace", lambda s, n: s.search(user(n), query=_query(n)), [ours], 50
        )
        await time_it("store query, all", lambda s, n: s.search((), query=_query(n)), [ours], 20)
        await time_it(
            "store query with a filter, all",
            lambda s, n: s.search((), query=_query(n), filter=rare(n)),
            [ours],
            10,
        )
        await time_it("store put", lambda s, n: s.put(user(n), f"new{n}", _value(n)), both, 200)
    await memory.aflush()
    async with AsyncSqliteStore.from_conn_string(file) as async_peer:
        both = [ours, async_peer]
        await time_it("store aget", lambda s, n: s.aget(user(n), f"k{n}"), both, 500)
        await time_it("store asearch, a namespace", lambda s, n: s.asearch(user(n)), both, 200)
        await time_it("store aput", lambda s, n: s.aput(user(n), f"more{n}", _value(n)), both, 200)

    memory.session("reader").add_many(_value(n)["text"] for n in range(1_000))
    list(memory._backend.embed(None, 2**62))  # `flush` would wait for the graph too.
    retriever = [MemoryRetriever(memory=memory, session_id="reader")]
    await time_it("retriever invoke", lambda r, n: r.invoke(_query(n)), retriever, 100)
    await time_it("retriever ainvoke", lambda r, n: r.ainvoke(_query(n + 100)), retriever, 100)
    return figures


def measure(location: str | None = None, items: int = 1_000, namespaces: int = 10) -> list[Figure]:
    """Return (what, median, unit) for each operation, on an empty store that it fills."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(location or Path(folder, "store"), worker="external") as memory,
    ):
        return asyncio.run(_measure(memory, Path(folder), items, namespaces))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("location", nargs="?")
    parser.add_argument("--large", action="store_true", help="100,000 items in 10,000 namespaces")
    arguments = parser.parse_args()
    size = (100_000, 10_000) if arguments.large else ()
    for what, figure, unit in measure(arguments.location, *size):
        print(f"{what:<50} {figure:>12,.1f} {unit}")
