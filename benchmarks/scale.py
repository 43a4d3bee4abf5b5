"""The scale section: one very large session, and a small one in a very large store."""

import resource
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

from benchmarks import loading, peers, texts
from benchmarks.report import Target, ratio, table, targets
from benchmarks.run import Run, isolated
from benchmarks.texts import Texts
from benchmarks.timing import Timing, sample
from langgraph_memory import Memory
from langgraph_memory.search.embedding import Embedder

PACKAGES = ("numpy", "sqlalchemy")
SMALL = 100


def _peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def _load_large(run: Run, place: Path, size: int) -> None:
    """Each memory is one of a few real ones, with two rarer words and noise on its vector."""
    real, random = Texts(run.data, run.size(2_000, 50)).stored, np.random.default_rng(0)
    embedder = Embedder()
    centres = np.stack([embedder.query(text) for text in real])
    with Memory(place, worker="external") as memory:
        memory.reembed()  # Records whose vectors these are.
        for numbers in np.array_split(np.arange(size), max(size // 10_000, 1)):
            vectors = centres[numbers % len(real)]
            vectors += random.normal(0, 0.02, vectors.shape)
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
            items = [
                {"text": f"{real[n % len(real)]} w{a} w{b}", "thread_id": str(n // 30)}
                for n, (a, b) in zip(numbers, random.zipf(1.3, (len(numbers), 2)), strict=True)
            ]
            blobs = [vector.tobytes() for vector in vectors.astype(np.float16)]
            loading.fill(memory.session("user"), items, blobs)


def _search_large(run: Run, place: Path) -> tuple[float, Timing, float]:
    queries = Texts(run.data, run.size(2_000, 50)).queries
    start = time.perf_counter()
    with Memory(place, worker="external") as memory:
        search = peers.ours(memory, "user", []).search
        search(next(queries))
        first = time.perf_counter() - start
        return first, sample(search, queries, run.size(200, 10)), _peak_megabytes()


def _load_small(run: Run, place: Path, sessions: int) -> None:
    with Memory(place, worker="external") as memory:
        loading.fill(memory.session("0"), Texts(run.data, SMALL).stored)
        if sessions > 1:
            loading.clone(memory, "0", [str(n) for n in range(1, sessions)])


def _time_small(run: Run, place: Path) -> tuple[Timing, Timing]:
    with Memory(place, worker="external") as memory:
        subject, work = peers.ours(memory, "0", []), Texts(run.data, SMALL)
        search = sample(subject.search, work.queries, run.size(200, 10))
        return sample(subject.add, work.fresh, run.size(100, 10)), search


def _visit(run: Run, place: Path, visits: int) -> dict[int, float]:
    """The app's megabytes, by how many sessions it has searched."""
    held = {}
    with Memory(place, worker="external") as memory:
        for n, query in enumerate(islice(Texts(run.data, SMALL).queries, visits), 1):
            memory.session(n).search(query)
            if n == 1 or n % (visits // 4) == 0:
                held[n] = psutil.Process().memory_info().rss / 1e6
    return held


def section(run: Run) -> list[str]:
    size, sessions, visits = run.size((100_000, 10_000, 4_000), (2_000, 50, 40))
    with run.folder() as folder:
        isolated(_load_large, run, folder / "large", size)
        first, search, peak = isolated(_search_large, run, folder / "large")
        isolated(_load_small, run, folder / "alone", 1)
        isolated(_load_small, run, folder / "crowd", sessions)
        alone = isolated(_time_small, run, folder / "alone")
        crowd = isolated(_time_small, run, folder / "crowd")
        held = isolated(_visit, run, folder / "crowd", visits)
    large = f"{size:,} memories in one session"
    among = f"{SMALL} memories among {SMALL * sessions:,} in {sessions:,} sessions, against alone"
    growth = held[visits] / held[visits * 3 // 4]
    return [
        targets(
            Target(f"{large}: search p95", search.p95, "≤", 50, "ms", f"p50 {search.p50:.1f} ms"),
            Target(f"{large}: first search after a restart", first, "≤", 3, "s"),
            Target(f"{large}: the app's peak RSS", peak, "≤", 600, "MB"),
            ratio(f"{among}: add p50", crowd[0].p50, alone[0].p50, "≤", 1.5),
            ratio(f"{among}: search p50", crowd[1].p50, alone[1].p50, "≤", 1.5),
            Target(f"Growth of RSS over the last {visits // 4:,} sessions", growth, "≤", 1.05, "×"),
        ),
        f"On {texts.source(run.data)}:",
        table(
            ["Sessions searched", *(f"{n:,}" for n in held)], [["App's RSS, MB", *held.values()]]
        ),
    ]
