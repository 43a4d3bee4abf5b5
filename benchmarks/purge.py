"""The purge section: `delete` and `flush` in a large session, and in a large and busy ledger."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median

from benchmarks import loading, texts
from benchmarks.report import Target, targets
from benchmarks.run import Run
from benchmarks.texts import Texts
from benchmarks.timing import seconds
from langgraph_memory import Memory, Session

PACKAGES = ("sqlalchemy",)
DELETES = 8
CLONED = 100


def _forget(session: Session, gap: float) -> list[float]:
    """The seconds of each `delete` and `flush`."""
    spans = []
    for record in session.list(limit=DELETES):
        time.sleep(gap)
        spans.append(seconds(lambda id=record.id: (session.delete(id), session.flush())))
    return spans


def _write(run: Run, location: str, duration: float) -> float:
    """Add and search as another app would, and return the seconds of the slowest call."""
    work, slowest = Texts(run.data, CLONED), 0.0
    with Memory(location) as memory:
        session = memory.session("writer")
        session.add(next(work.fresh))
        session.search(next(work.queries))  # This loads the embedder.
        memory.session("writing").add("The writer is ready")
        end = time.monotonic() + duration
        while time.monotonic() < end:
            slowest = max(
                slowest,
                seconds(lambda: session.add(next(work.fresh))),
                seconds(lambda: session.search(next(work.queries))),
            )
            time.sleep(0.02)
    return slowest


def _measure(run: Run, location: str, size: int, ledger: int) -> tuple[float, float, float]:
    with Memory(location) as memory:
        loading.fill(memory.session("0"), Texts(run.data, CLONED).stored)
        loading.clone(memory, "0", [str(n) for n in range(1, (ledger - size) // CLONED)])
        session = memory.session("large")
        session.add_many(Texts(run.data, size).stored)
        session.ask("What happened?", only_context=True)  # So that the graph has its vectors too.
        alone = _forget(session, 0)
        with ProcessPoolExecutor(1, get_context("spawn")) as other_app:
            writer = other_app.submit(_write, run, location, DELETES + 1)
            while not (memory.session("writing").count() or writer.done()):
                time.sleep(0.05)
            return median(alone), max(_forget(session, 1)), writer.result()


def section(run: Run) -> list[str]:
    size, ledger = run.size((2_000, 150_000), (200, 2_000))
    found = []
    for place in run.places():
        with run.location(place) as location:
            alone, busy, other = _measure(run, location, size, ledger)
        found += [
            Target(f"{place}: `delete` and `flush`, the median", alone, "≤", 0.5, "s"),
            Target(f"{place}: the slowest of {DELETES}, beside a writer", busy, "≤", 1, "s"),
            Target(f"{place}: that writer's slowest call", other * 1000, "≤", 100, "ms"),
        ]
    return [
        targets(*found),
        f"In a session of {size:,} and a ledger of {ledger:,}, on {texts.source(run.data)}.",
    ]
