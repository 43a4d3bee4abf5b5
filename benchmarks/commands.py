"""Editing, loading and moving memories at two sizes, and each command's wall time.

Run `python -m benchmarks.commands [location] [--no-graph]`. Peak memory is read from Linux's /proc.
"""

import argparse
import asyncio
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from langgraph_memory import Memory, Session

Figure = tuple[str, float, str]

SIZES = (1_000, 100_000)
MOVED = (10_000, 100_000)
FOLDER_MB = (1, 10)
CALLS = 200
WORDS = [f"{a}{b}{c}" for a in "bcdfglmnprst" for b in ("an", "el", "or", "iv") for c in "adeikosu"]
# A child's own `ru_maxrss` starts at its parent's size.
_COMMAND = """
import atexit, re, sys
from langgraph_memory.cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main(sys.argv[1:])
"""


def _sentence(n: int) -> str:
    return " ".join(random.Random(n).choices(WORDS, k=14)) + f" {n}."


class Shell:
    """Runs commands on one store, which starts no worker by itself."""

    def __init__(self, location: str, folder: Path) -> None:
        variables = {"LANGGRAPH_MEMORY_LOCATION": location, "LANGGRAPH_MEMORY_WORKER": "external"}
        self.folder, self.environment = folder, {**os.environ, **variables}
        self.printed = ""

    def run(self, line: str) -> tuple[float, float]:
        """Return the command's seconds and peak megabytes."""
        began = time.perf_counter()
        self.printed = subprocess.check_output(
            [sys.executable, "-c", _COMMAND, *line.split()],
            cwd=self.folder,
            env=self.environment,
            text=True,
        )
        return time.perf_counter() - began, int(self.printed.split()[-1]) / 1000

    def timed(self, line: str, times: int = 3) -> Figure:
        seconds = statistics.median(self.run(line)[0] for _ in range(times))
        return f"command: {line}", seconds, "s"

    def weighed(self, what: str, line: str) -> Iterator[Figure]:
        seconds, megabytes = self.run(line)
        yield f"{what}, by the command", seconds, "s"
        yield f"{what}, peak memory", megabytes, "MB"


def _commands(shell: Shell, graph: bool) -> Iterator[Figure]:
    (shell.folder / "note.md").write_text("Borealis Ltd pays Mara Voss in May.")
    for line in ("--help", "add bees", "ingest note.md", "list", "search bees", "sessions"):
        yield shell.timed(line)
    for line in ("search bees --words", "export small.jsonl", "import small.jsonl", "retry"):
        yield shell.timed(line)
    yield shell.timed("status --max-age 1e9")
    if graph:
        command = [sys.executable, "-m", "langgraph_memory", "worker"]
        with subprocess.Popen(command, env=shell.environment, stderr=subprocess.DEVNULL) as worker:
            try:
                yield "command: flush, with a cold worker", shell.run("flush")[0], "s"
                yield from map(shell.timed, ("ask Borealis --only-context", "graph", "rebuild"))
            finally:
                worker.terminate()
        yield shell.timed("demo", 1)
    yield shell.timed("forget --all --yes")


async def _edits(session: Session, ids: list[str]) -> list[Figure]:
    chosen, figures = iter(random.Random(0).sample(ids, 4 * CALLS)), []
    for name in ("get", "list", "update", "delete"):
        for prefix in ("", "a"):
            call, spans = getattr(session, prefix + name), []
            for _ in range(CALLS):
                each = next(chosen) if name in ("update", "delete") else random.choice(ids)
                began = time.perf_counter()
                if name == "list":
                    done = call(after=each)
                else:
                    done = call(each, f"Changed {each}") if name == "update" else call(each)
                if prefix:
                    await done
                spans.append(time.perf_counter() - began)
            what = f"{prefix}{name} at {len(ids):,} memories, p50"
            figures.append((what, statistics.median(spans) * 1000, "ms"))
    return figures


def _filled(memory: Memory, name: str, size: int) -> tuple[Session, list[str]]:
    """Half of the memories have an expiry."""
    session, ids = memory.session(name), list[str]()
    for start in range(0, size, 1_000):
        page = [
            {"text": _sentence(n), "ttl": n % 2 * 10**6 or None}
            for n in range(start, start + 1_000)
        ]
        ids += (each.id for each in session.add_many(page))
    return session, ids


def _moves(shell: Shell, memory: Memory, size: int) -> Iterator[Figure]:
    session, ids = _filled(memory, "from", size)
    for each in ids[::100]:
        session.update(each, f"Changed {each}")
    yield from shell.weighed(f"export of {size:,} memories", "export big.jsonl -s from")
    yield from shell.weighed(f"import of {size:,} memories", "import big.jsonl -s to")
    yield f"status at {2 * size:,} pending", shell.timed("status --max-age 1e9")[1], "s"
    session.erase()
    memory.session("to").erase()


def _ingest(shell: Shell, megabytes: int) -> Iterator[Figure]:
    (folder := shell.folder / f"docs-{megabytes}").mkdir()
    for number in range(megabytes * 10):
        text = "\n\n".join(_sentence(number * 2_000 + n) for n in range(1_500))
        (folder / f"{number}.md").write_text(f"{text[:100_000]}\n\nneedle{number}")
    what = f"ingest of {megabytes} MB"
    began = time.perf_counter()
    yield from shell.weighed(what, f"ingest {folder.name} -s {folder.name}")
    shell.run(f"search needle0 --words -s {folder.name}")
    assert "needle0" in shell.printed
    yield f"{what}, then a search of its words", time.perf_counter() - began, "s"


def measure(location: str | None = None, *, graph: bool = True) -> list[Figure]:
    """Return (what, figure, unit), on an empty store that it fills."""
    with tempfile.TemporaryDirectory() as folder:
        location = location or str(Path(folder, "store"))
        shell = Shell(location, Path(folder))
        figures = [*_commands(shell, graph)]
        with Memory(location, worker="external") as memory:
            memory._backend.background.stop()  # Embedding the filler would take the other core.
            for size in SIZES:
                session, ids = _filled(memory, "edits", size)
                figures += asyncio.run(_edits(session, ids))
                session.erase()
            for size in MOVED:
                figures += _moves(shell, memory, size)
        for megabytes in FOLDER_MB:
            figures += _ingest(shell, megabytes)
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("location", nargs="?")
    parser.add_argument("--no-graph", action="store_true", help="skip all that starts cognee")
    arguments = parser.parse_args()
    for what, figure, unit in measure(arguments.location, graph=not arguments.no_graph):
        print(f"{what:<55} {figure:>10,.2f} {unit}")
