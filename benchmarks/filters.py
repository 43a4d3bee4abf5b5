"""Filters in a session of 100,000 memories, and pages of 10,000 sessions.

Run `python -m benchmarks.filters [location]`. A store that it has filled before is used again.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from langgraph_memory import Memory
from langgraph_memory.ledger import sessions
from langgraph_memory.memories import rows, writing

WORDS = "tea bees rent train violin garden invoice dentist passport marathon recipe cousin".split()  # noqa: SIM905
FILTERS: dict[str, dict[str, Any]] = {
    "none": {},
    "a rare label": {"node_set": "team-7"},
    "a label that all have": {"node_set": "support"},
    "an author": {"author": "agent-7"},
    "a kind": {"kind": "instruction"},
    "the latest tenth": {"since": "2019-01-01"},
    "a rare value": {"metadata": {"org.id": 7}},
    "a value that half have": {"metadata": {"plan": "pro"}},
    "an unequal value": {"metadata": {"org.id": {"$ne": 7}}},
    "a range": {"metadata": {"rank": {"$lt": 3}}},
    "a range of dates": {"metadata": {"due": {"$gte": "2026-12-01"}}},
    "three at once": {"node_set": "support", "metadata": {"plan": "pro", "rank": {"$lt": 3}}},
}


def _draft(n: int, size: int, vector: Any) -> rows.Values:
    metadata = {"org": {"id": n % 1_000}, "rank": n % 10, "plan": ("free", "pro")[n % 2]}
    draft = rows.draft(
        f"Customer {n} asked about the {WORDS[n % 12]} and the {WORDS[n // 12 % 12]}",
        at=f"{2010 + n * 10 // size}-01-{1 + n % 28:02}",
        author=f"agent-{n % 50}",
        node_set=["support", f"team-{n % 100}"],
        metadata=metadata | {"due": f"2026-{1 + n % 12:02}-{1 + n % 28:02}T12:00"},
    )
    kind = "fact" if n % 1_000 else "instruction"
    return draft | {"vectors": vector.tobytes(), "traits": b"", "kind": kind, "facts": "{}"}


def _fill(memory: Memory, size: int, users: int) -> None:
    """Write rows with random vectors, as embedding them would take many minutes."""
    db, random = memory._backend.db, np.random.default_rng(0)
    for page in rows.pages(range(size)):
        vectors = (random.normal(size=(len(page), 384)) / 384**0.5).astype(np.float16)
        drafts = [_draft(n, size, vector) for n, vector in zip(page, vectors, strict=True)]
        with sessions.changing(db, sessions.named("large"), len(page)) as change:
            writing.add(change, drafts, None, graph=False)
    for page in rows.pages(range(users)):
        with db.write() as connection:
            for n in page:
                change = sessions.lock(db, connection, sessions.named(f"org-{n % 100}/user-{n}"))
                writing.add(change, [_draft(n, users, vectors[0])], None, graph=False)


def _milliseconds(call: Callable[[], object], times: int = 7) -> float:
    spans = []
    for _ in range(times):
        began = time.perf_counter()
        call()
        spans.append(time.perf_counter() - began)
    return statistics.median(spans) * 1e3


def measure(
    location: str | None = None, size: int = 100_000, users: int = 10_000, search: bool = True
) -> list[tuple[str, float, str]]:
    """Return (what, median, unit) for each call."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(location or folder, worker="external", background=False) as memory,
    ):
        session = memory.session("large")
        if not session.list(limit=1):
            _fill(memory, size, users)
        calls: dict[str, Callable[[], object]] = {
            "sessions, a page": partial(memory.sessions, limit=100, after="org-5"),
            "sessions, a prefix": partial(memory.sessions, prefix="org-7/"),
            "sessions, all": memory.sessions,
        }
        for name, filters in FILTERS.items():
            calls[f"count, {name}"] = partial(session.count, **filters)
            calls[f"page, {name}"] = partial(session.list, **filters)
            if search:
                calls[f"search, {name}"] = partial(session.search, "the violin invoice", **filters)
        return [(name, _milliseconds(call), "ms") for name, call in sorted(calls.items())]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("location", nargs="?")
    parser.add_argument("--no-search", action="store_true", help="only counts and pages")
    arguments = parser.parse_args()
    for what, figure, unit in measure(arguments.location, search=not arguments.no_search):
        print(f"{what:<40} {figure:>10,.1f} {unit}")
