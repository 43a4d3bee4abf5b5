"""Four apps and two workers share 200 sessions on Postgres, while all that they use keeps failing.

Workers are killed, Postgres is restarted and crashed, and the model (a stand-in) answers 429 and
500. Run it as `python -m benchmarks.soak`. It exits with 1 if a promise was broken.
"""

import argparse
import random
import re
import sys
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from multiprocessing import get_context

from langgraph_memory import Memory
from langgraph_memory.errors import GraphError, StoreError
from langgraph_memory.twins import blocking
from langgraph_memory.worker import asking
from tests.model_server import ModelServer
from tests.servers.postgres import OwnPostgres, ending, sql, start_worker

APPS, WORKERS = 4, 2
CODE = re.compile(r"Code\d+x\d+")
PATIENCE = 180
"""Seconds that one call may keep failing."""

_memory = None


def open_store(url):
    return Memory(url, model="openai:stand-in", worker="external")


def _start_app(url):
    global _memory
    _memory = open_store(url)


def _call(session, method, arguments, options):
    return getattr(_memory.session(session), method)(*arguments, **options)


class Soak:
    """Knows what each session must hold, and notes each time that the store disagrees."""

    def __init__(self, postgres, model, apps, workers, sessions):
        self.postgres, self.model, self.apps, self.workers = postgres, model, apps, workers
        self.sessions = sessions
        self.began = datetime.now(UTC)
        self.stop = threading.Event()
        self.counts, self.violations = Counter(), []
        self.owner, self.live = {}, defaultdict(set)
        self.up_since = 0.0

    def violation(self, what):
        self.violations.append(what)
        print(f"VIOLATION: {what}", flush=True)

    def call(self, app, session, method, *arguments, **options):
        """Call in an app's process. Like a real app, send it again until it is acknowledged."""
        deadline = time.monotonic() + PATIENCE
        while (sent := time.monotonic()) < deadline:
            try:
                return app.submit(_call, session, method, arguments, options).result(PATIENCE)
            except StoreError as error:
                self.counts["calls sent again"] += 1
                if sent > self.up_since:
                    self.violation(f"{method} failed while Postgres was up: {error}")
                time.sleep(0.3)
        raise TimeoutError(f"{method} kept failing")

    def drive(self, number):
        """Write through one app, and at once look through all the others."""
        chance, app, mine = random.Random(number), self.apps[number], []
        for serial in range(sys.maxsize):
            if self.stop.wait(chance.uniform(0, 1)):
                return
            if mine and chance.random() < 0.15:
                session, code, memory_id = mine.pop(chance.randrange(len(mine)))
                self.call(app, session, "delete", memory_id)
                self.live[session].remove(code)
                self.counts["deletes"] += 1
            else:
                session, code = chance.randrange(self.sessions), f"Code{number}x{serial}"
                self.owner[code] = session
                text = f"Mara Voss gave {code} to Borealis Ltd."
                mine.append((session, code, self.call(app, session, "add", text, at=self.began).id))
                self.live[session].add(code)
                self.counts["adds"] += 1
            for other in self.apps:
                if other is not app:
                    self.look(other, session, code)
            self.look(app, (session + 1) % self.sessions, code)

    def look(self, app, session, code):
        hits = self.call(app, session, "search", code, limit=100)
        self.counts["searches"] += 1
        found = sum(code in CODE.findall(hit.text) for hit in hits)
        if found != (code in self.live[session]):
            self.violation(f"a search of session {session} found {code} {found} times")
        if foreign := [each for each in CODE.findall(str(hits)) if self.owner[each] != session]:
            self.violation(f"session {session} saw {foreign}")

    def break_things(self, seconds, pause):
        chance, deadline = random.Random(0), time.monotonic() + seconds
        self.model.fault = lambda _: chance.choices([None, 429, 500], [8, 1, 1])[0]
        faults = ["kill", "fast", "terminate", "immediate"] * seconds
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, pause))
            self.check_workers()
            if left > pause:
                self.inflict(faults.pop(0), chance.randrange(WORKERS))
        self.model.fault = None

    def inflict(self, fault, number):
        if fault in ("kill", "terminate"):
            getattr(self.workers[number], fault)()
            if self.workers[number].wait(PATIENCE) and fault == "terminate":
                self.violation("SIGTERM did not end a worker cleanly")
            self.workers[number] = start_worker(self.postgres.url, self.model.env)
            self.counts["workers ended"] += 1
        else:
            self.up_since = float("inf")
            self.postgres.run("restart", fault)
            self.up_since = time.monotonic()
            self.counts["Postgres restarts"] += 1

    def check_workers(self):
        for number, worker in enumerate(self.workers):
            if worker.poll() is not None:
                self.violation(f"a worker exited by itself, with {worker.returncode}")
                self.workers[number] = start_worker(self.postgres.url, self.model.env)

    def audit(self, memory, timeout):
        """With no help, the queue must drain, and leave each memory once in ledger and graph."""
        began = time.monotonic()
        while (status := memory.status()).pending or status.failed or status.purges:
            if time.monotonic() - began > timeout:
                return self.violation(f"the queue did not drain: {status}")
            self.check_workers()
            with suppress(GraphError):  # Parked rows are tried again within minutes.
                memory.flush(timeout=10)
            time.sleep(1)
        self.counts.update(batches=status.batches, model_calls=status.model_calls)
        self.counts["seconds to drain"] = round(time.monotonic() - began)
        common = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        if tables := sql(memory._backend.settings.location, common):
            self.violation(f"cognee made tables that belong to no session: {tables}")
        for name in range(self.sessions):
            session = memory.session(name)
            key = session._scope.key
            graph = blocking(asking.graphs)(session._backend, [key], [], PATIENCE)[key]
            chunks = [
                node.properties["text"] for node in graph.nodes if node.type == "DocumentChunk"
            ]
            texts = {"ledger": [each.text for each in session.list(limit=10_000)], "graph": chunks}
            for place, held in texts.items():
                if (codes := sorted(CODE.findall(str(held)))) != sorted(self.live[name]):
                    self.violation(f"{place} of {name} has {codes}, not {sorted(self.live[name])}")
            if stray := set(CODE.findall(str(graph))) - self.live[name]:
                self.violation(f"the graph of {name} mentions {stray}")
        return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="how long the apps write")
    parser.add_argument("--sessions", type=int, default=200)
    parser.add_argument("--pause", type=float, default=30, help="seconds between faults")
    parser.add_argument("--drain", type=int, default=1_200, help="seconds that the queue may take")
    options = parser.parse_args()
    with ExitStack() as stack:
        postgres, model = stack.enter_context(OwnPostgres()), stack.enter_context(ModelServer())
        workers = stack.enter_context(ending([]))
        workers += [start_worker(postgres.url, model.env) for _ in range(WORKERS)]
        spawn = get_context("spawn")
        apps = [
            stack.enter_context(ProcessPoolExecutor(1, spawn, _start_app, [postgres.url]))
            for _ in range(APPS)
        ]
        for ready in [app.submit(_call, 0, "search", ["anything"], {}) for app in apps]:
            ready.result(PATIENCE)
        soak = Soak(postgres, model, apps, workers, options.sessions)
        with ThreadPoolExecutor(APPS) as threads:
            drivers = [threads.submit(soak.drive, number) for number in range(APPS)]
            try:
                soak.break_things(options.seconds, options.pause)
            finally:
                soak.stop.set()
        for error in filter(None, (driver.exception() for driver in drivers)):
            soak.violation(f"an app failed: {error!r}")
        soak.audit(stack.enter_context(open_store(postgres.url)), options.drain)
    for name, count in [*soak.counts.items(), ("violations", len(soak.violations))]:
        print(f"{name.replace('_', ' '):<20}{count:>8,}")
    return 1 if soak.violations else 0


if __name__ == "__main__":
    sys.exit(main())
