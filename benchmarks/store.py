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

import numpy as np
from langgraph.store.base import PutOp
from langgraph.store.sqlite import AsyncSqliteStore, SqliteStore

from langgraph_memory import Memory, MemoryRetriever, MemoryStore

Figure = tuple[str, float, str]
Call = Callable[[Any, int], Any]

WORDS = "tea bees rent train violin garden invoice dentist passport marathon recipe cousin".split()  # noqa: SIM905
ROUNDS = 10
VECTORS = np.random.default_rng(0).normal(size=(997, 384)).tolist()
INDEX: Any = {"dims": 384, "embed": lambda texts: [VECTORS[hash(each) % 997] for each in texts]}
"""An embedder that costs nothing, so that only the stores are timed."""


def _value(n: int) -> dict[str, Any]:
    text = " ".join(random.Random(n).sample(WORDS, 5)) + f" {n}"
    return {"text": text, "n": n, "tag": f"t{n}", "day": f"{n:07}-x", "done": n == 7}


def _query(n: int) -> str:
    return f"what about my {WORDS[n % len(WORDS)]} {n}"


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


class _Run:
    def __init__(self, memory: Memory, folder: Path, items: int, namespaces: int) -> None:
        self.memory, self.folder, self.items, self.namespaces = memory, folder, items, namespaces
        self.figures: list[Figure] = []

    def user(self, n: int, root: str = "users") -> tuple[str, str]:
        return root, f"u{n % self.namespaces}"

    def ops(self, root: str, numbers: range) -> list[PutOp]:
        return [PutOp(self.user(n, root), f"k{n}", _value(n)) for n in numbers]

    def fill(self, stores: list[Any], root: str) -> None:
        for store in stores:
            for start in range(0, self.items, 1_000):
                store.batch(self.ops(root, range(start, min(start + 1_000, self.items))))

    async def time(self, what: str, call: Call, subjects: list[Any], times: int) -> None:
        medians = await _medians(call, subjects, times)
        for name, median in zip(("", ", SqliteStore"), medians, strict=False):
            self.figures.append((f"{what}{name}", median, "µs"))

    async def without_index(self) -> None:
        """Neither store indexes anything."""
        user, last, file = self.user, self.items - 5, str(self.folder / "plain.sqlite")
        ours = MemoryStore(self.memory, index=False)
        filters = {
            "a filter": {"tag": f"t{last}"},
            "a range": {"n": {"$gte": last}},
            "a range of text": {"day": {"$gte": f"{last:07}-"}},
            "a flag": {"done": True},
        }
        with SqliteStore.from_conn_string(file) as peer:
            both = [ours, peer]
            self.fill(both, "users")
            await self.time("store get", lambda s, n: s.get(user(n), f"k{n}"), both, 1_000)
            await self.time("store search, a namespace", lambda s, n: s.search(user(n)), both, 200)
            for name, wanted in filters.items():
                await self.time(
                    f"store search, {name} over all",
                    lambda s, n, wanted=wanted: s.search(("users",), filter=wanted),
                    both,
                    20,
                )
            await self.time(
                "store search, a range in a namespace",
                lambda s, n: s.search(user(n), filter={"n": {"$gte": self.items // 2}}),
                both,
                200,
            )
            await self.time("store list_namespaces", lambda s, n: s.list_namespaces(), both, 50)
            await self.time("store put", lambda s, n: s.put(user(n), f"p{n}", _value(n)), both, 200)
            await self.time("store delete", lambda s, n: s.delete(user(n), f"p{n}"), both, 200)
            batches = [self.ops(f"batch{n}", range(100)) for n in range(20)]
            await self.time("store batch of 100 puts", lambda s, n: s.batch(batches[n]), both, 20)
        async with AsyncSqliteStore.from_conn_string(file) as async_peer:
            both = [ours, async_peer]
            await self.time("store aget", lambda s, n: s.aget(user(n), f"k{n}"), both, 500)
            await self.time(
                "store asearch, a namespace", lambda s, n: s.asearch(user(n)), both, 200
            )
            await self.time(
                "store aput", lambda s, n: s.aput(user(n), f"a{n}", _value(n)), both, 200
            )

    async def with_an_embedder(self) -> None:
        with SqliteStore.from_conn_string(str(self.folder / "cosine.sqlite"), index=INDEX) as peer:
            both = [MemoryStore(self.memory, index=INDEX), peer]
            self.fill(both, "cosine")
            calls: dict[str, tuple[Call, int]] = {
                "query, a namespace": (
                    lambda s, n: s.search(self.user(n, "cosine"), query="a"),
                    50,
                ),
                "query, all": (lambda s, n: s.search(("cosine",), query="a"), 10),
                "put": (lambda s, n: s.put(self.user(n, "cosine"), f"p{n}", _value(n)), 100),
            }
            for name, (call, times) in calls.items():
                await self.time(f"store with embed: {name}", call, both, times)

    async def by_words_and_meaning(self) -> None:
        """The default set-up, for which `SqliteStore` has no counterpart."""
        ours = [MemoryStore(self.memory)]
        self.fill(ours, "words")
        await self.memory.aflush()

        def query(store: MemoryStore, n: int) -> object:
            return store.search(self.user(n, "words"), query=_query(n))

        def after_a_delete(store: MemoryStore, n: int) -> float:
            store.delete(self.user(n + 1, "words"), f"k{n + 1}")
            began = time.perf_counter()
            query(store, n)
            return (time.perf_counter() - began) * 1e6

        await self.time("store query, a namespace's first", query, ours, 10)
        await self.time("store query, a namespace", lambda s, n: query(s, n * 10_000), ours, 50)
        spans = [after_a_delete(ours[0], n) for n in range(10)]
        self.figures.append(("store query, after another's delete", statistics.median(spans), "µs"))
        await self.time(
            "store query, all", lambda s, n: s.search(("words",), query=_query(n)), ours, 20
        )
        await self.time(
            "store put, indexed",
            lambda s, n: s.put(self.user(n, "words"), f"p{n}", _value(n)),
            ours,
            200,
        )

    async def retriever(self) -> None:
        self.memory.session("reader").add_many(_value(n)["text"] for n in range(1_000))
        list(self.memory._backend.embed(None, 2**62))  # `flush` would wait for the graph too.
        retriever = [MemoryRetriever(memory=self.memory, session_id="reader")]
        await self.time("retriever invoke", lambda r, n: r.invoke(_query(n)), retriever, 100)
        await self.time("retriever ainvoke", lambda r, n: r.ainvoke(_query(-n)), retriever, 100)


PARTS = ("without_index", "with_an_embedder", "by_words_and_meaning", "retriever")


def measure(
    location: str | None = None,
    items: int = 1_000,
    namespaces: int = 10,
    parts: tuple[str, ...] = PARTS,
) -> list[Figure]:
    """Return (what, median, unit) for each operation, on an empty store that it fills."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(location or Path(folder, "store"), worker="external") as memory,
    ):
        run = _Run(memory, Path(folder), items, namespaces)
        for part in parts:
            asyncio.run(getattr(run, part)())
        return run.figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("location", nargs="?")
    parser.add_argument("--large", action="store_true", help="100,000 items in 10,000 namespaces")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    arguments = parser.parse_args()
    items, namespaces = (100_000, 10_000) if arguments.large else (1_000, 10)
    for what, figure, unit in measure(arguments.location, items, namespaces, arguments.only):
        print(f"{what:<55} {figure:>12,.1f} {unit}")
