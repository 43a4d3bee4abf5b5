"""The crowd section: 10,000 new sessions go into the graph, and what the store then takes."""

import sqlite3
import time
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks import report, texts
from benchmarks.report import Target, table, targets
from benchmarks.run import Run
from benchmarks.texts import Texts
from langgraph_memory import Memory
from tests.servers.postgres import ending, sql, start_worker

PACKAGES = ("cognee",)
ROUNDS, USERS = 4, 100_000
_RELATIONS = """
    SELECT count(*), sum(pg_relation_size(oid))::bigint FROM pg_class
    WHERE relkind IN ('r', 'i', 't') AND oid >= 16384
"""


class Room(NamedTuple):
    """What a store takes: its files, or its tables and indexes, and their bytes."""

    things: int
    size: int


def room(location: str) -> Room:
    if location.startswith("postgresql://"):
        sql(location, "VACUUM")
        return Room(*sql(location, _RELATIONS)[0])
    files = [path for path in Path(location).rglob("*") if path.is_file()]
    # The ledger's pages count wherever they are now, in its file or in its write-ahead log.
    with closing(sqlite3.connect(Path(location, "ledger.sqlite"))) as ledger:
        pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return Room(len(files), ledger.execute(pages).fetchone()[0])


class Figures(NamedTuple):
    rate: float
    megabytes: list[float]
    """The worker's, after each round."""
    things: tuple[int, int]
    session_bytes: float
    memory_bytes: float
    asked_bytes: float
    turn_bytes: float
    """Of a recorded message and its reply."""


def _measure(run: Run, location: str, sessions: int, further: int) -> Figures:
    fresh = Texts(run.data, 0).fresh
    # Nothing is due before a flush, so the time of a flush is the worker's for all that was added.
    with (
        Memory(location, worker="external", debounce=3600, max_delay=3600) as memory,
        ending([start_worker(location)]) as [worker],
    ):

        def build(names: Iterable[object], each: int) -> float:
            for name in names:
                memory.session(str(name)).add_many(islice(fresh, each))
            began = time.perf_counter()
            memory.flush()
            return time.perf_counter() - began

        build((f"early {n}" for n in range(10)), 1)
        few, seconds, megabytes = room(location), 0.0, []
        for start in range(ROUNDS):
            seconds += build(range(start, sessions, ROUNDS), 1)
            megabytes.append(psutil.Process(worker.pid).memory_info().rss / 1e6)
        many = room(location)
        grown = range(further // 100)
        build(grown, 100)
        full = room(location)
        for name in grown:
            memory.session(name).ask("What happened?", only_context=True)
        asked = room(location)
        for turn in range(further // 5):
            said = [("user", next(fresh)), ("assistant", next(fresh))]
            memory.session(turn % len(grown)).conversation("chat").append(said)
        memory.flush()
        chatted = room(location)
    return Figures(
        sessions / seconds,
        megabytes,
        (few.things, many.things),
        (many.size - few.size) / sessions,
        (full.size - many.size) / further,
        (asked.size - many.size) / further,
        (chatted.size - asked.size) / (further // 5),
    )


def _sizing(sessions: int, measured: dict[str, Figures]) -> str:
    """What 100,000 users would take, for docs/deployment.md."""

    def gigabytes(each: Figures, turns: int) -> float:
        return USERS * (each.session_bytes + turns * each.turn_bytes) / 1e9

    rows = {
        "A session with one memory, kB": lambda each: each.session_bytes / 1e3,
        "Each further memory, kB": lambda each: each.memory_bytes / 1e3,
        "The same after an `ask`, kB": lambda each: each.asked_bytes / 1e3,
        "Each recorded turn with its reply, kB": lambda each: each.turn_bytes / 1e3,
        "The worker's memory, MB": lambda each: each.megabytes[-1],
        **{
            f"{USERS:,} users with {turns:,} turns each, GB": partial(gigabytes, turns=turns)
            for turns in (10, 100, 1_000)
        },
    }
    head = [f"In a store of {sessions:,} sessions", *measured]
    return table(head, [[name, *map(figure, measured.values())] for name, figure in rows.items()])


def section(run: Run) -> list[str]:
    sessions, further = run.size((10_000, 5_000), (400, 1_000))
    found, rows, measured = [], [], {}
    for place in run.places():
        with run.location(place) as location:
            each = _measure(run, location, sessions, further)
        least_rate, things = (20, "tables and indexes") if place == "Postgres" else (30, "files")
        counts = f"{each.things[0]} and {each.things[1]}"
        added = each.things[1] - each.things[0]
        found += [
            Target(f"{place}: new sessions into the graph", each.rate, "≥", least_rate, "a second"),
            Target(f"{place}: a session of one memory", each.session_bytes / 1e3, "≤", 30, "kB"),
            Target(f"{place}: each further memory", each.memory_bytes / 1e3, "≤", 12, "kB"),
            Target(f"{place}: the same after an `ask`", each.asked_bytes / 1e3, "≤", 12, "kB"),
            Target(f"{place}: more {things} than at 10 sessions", added, "≤", 0, "", counts),
            Target(f"{place}: the worker's RSS", each.megabytes[-1], "≤", 600, "MB"),
        ]
        rows.append([f"{place}: the worker's RSS, MB", *each.megabytes])
        measured[place] = each
    sizing = _sizing(sessions, measured)
    if not run.quick:
        report.write(run.docs / "deployment.md", "sizing", sizing)
    head = [f"{sessions * (n + 1) // ROUNDS:,}" for n in range(ROUNDS)]
    return [
        targets(*found),
        f"With {sessions:,} sessions, one worker and no model, on {texts.source(run.data)}:",
        table(["Sessions", *head], rows),
        *([sizing] if run.quick else []),
    ]
