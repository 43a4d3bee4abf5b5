"""Four apps and two workers share 200 sessions, while all that they use keeps failing.

Apps and workers are killed, Postgres is restarted and crashed, and the model (a stand-in) answers
429 and 500. Run it as `python -m benchmarks.soak`. It exits with 1 if a promise was broken.
"""

import argparse
import os
import random
import re
import signal
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from itertools import count, cycle
from multiprocessing import get_context

from langgraph_memory import GraphError, Memory, StoreError
from tests.model_server import ModelServer
from tests.servers.postgres import OwnPostgres, ending, pooled, start_worker
from tests.stores import places_holding

PLACES = ("pgbouncer", "folder", "postgres")
APPS, WORKERS = 4, 2
CODE = re.compile(r"Code\d+x\d+")
PATIENCE = 180
"""Seconds that one call may keep failing."""
POOLER_REST = 20
"""Seconds for which PgBouncer may refuse clients after it has failed to reach Postgres."""

_memory = None


def open_store(location):
    return Memory(location, model="openai:stand-in", worker="external")


def _start_app(location):
    global _memory
    _memory = open_store(location)


def _call(session, method, arguments, options):
    return getattr(_memory.session(session), method)(*arguments, **options)


class App:
    """A process with the store open, which can be killed and replaced."""

    def __init__(self, location):
        self._location = location
        self._start()

    def _start(self):
        process = ProcessPoolExecutor(1, get_context("spawn"), _start_app, [self._location])
        self._pid = process.submit(os.getpid).result(PATIENCE)
        self._process = process

    def call(self, *arguments):
        return self._process.submit(_call, *arguments).result(PATIENCE)

    def crash(self):
        os.kill(self._pid, signal.SIGKILL)
        self._start()

    def close(self):
        self._process.shutdown()


class Soak:
    """Knows what each session must hold, and notes each time that the store disagrees."""

    def __init__(self, place, sessions, stack):
        self.sessions, self.postgres = sessions, None
        if place == "folder":
            self.location = stack.enter_context(tempfile.TemporaryDirectory())
        else:
            self.postgres = stack.enter_context(OwnPostgres())
            self.location = self.postgres.url
        if place == "pgbouncer":
            self.location = stack.enter_context(pooled(self.location))
        self.rest = POOLER_REST if place == "pgbouncer" else 0
        self.model = stack.enter_context(ModelServer())
        self.workers = stack.enter_context(ending([]))
        self.workers += [self.start_worker() for _ in range(WORKERS)]
        self.apps = [stack.enter_context(closing(App(self.location))) for _ in range(APPS)]
        self.began = datetime.now(UTC)
        self.stop = threading.Event()
        self.counts, self.violations = Counter(), []
        self.owner, self.live, self.deleted = {}, defaultdict(set), []
        self.up_since = 0.0

    def start_worker(self):
        return start_worker(self.location, self.model.env)

    def violation(self, what):
        self.violations.append(what)
        print(f"VIOLATION: {what}", flush=True)

    def call(self, app, session, method, *arguments, **options):
        """Call in an app's process. Like a real app, send it again until it is acknowledged."""
        deadline = time.monotonic() + PATIENCE
        while (sent := time.monotonic()) < deadline:
            try:
                return app.call(session, method, arguments, options)
            except (StoreError, BrokenExecutor) as error:
                self.counts["calls sent again"] += 1
                if isinstance(error, StoreError) and sent > self.up_since:
                    self.violation(f"{method} failed while the store was up: {error}")
                time.sleep(0.3)
        raise TimeoutError(f"{method} kept failing")

    def drive(self, number):
        """Write through one app, and at once look through all the others."""
        chance, app, mine = random.Random(number), self.apps[number], []
        for serial in count():
            if self.stop.wait(chance.uniform(0, 1)):
                return
            if mine and chance.random() < 0.15:
                session, code, memory_id = mine.pop(chance.randrange(len(mine)))
                self.call(app, session, "delete", memory_id)
                self.live[session].remove(code)
                self.deleted.append(code)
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
        restarts = ["fast", "immediate"] if self.postgres else []
        faults = cycle(["kill", *restarts[:1], "app", "terminate", *restarts[1:]])
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, pause))
            self.check_workers()
            if left > pause:
                self.inflict(next(faults), chance)
        self.model.fault = None

    def inflict(self, fault, chance):
        if fault == "app":
            chance.choice(self.apps).crash()
            self.counts["apps killed"] += 1
        elif fault in ("kill", "terminate"):
            number = chance.randrange(WORKERS)
            getattr(self.workers[number], fault)()
            if self.workers[number].wait(PATIENCE) and fault == "terminate":
                self.violation("SIGTERM did not end a worker cleanly")
            self.workers[number] = self.start_worker()
            self.counts["workers ended"] += 1
        else:
            self.up_since = float("inf")
            self.postgres.run("restart", fault)
            self.up_since = time.monotonic() + self.rest
            self.counts["Postgres restarts"] += 1

    def check_workers(self):
        for number, worker in enumerate(self.workers):
            if worker.poll() is not None:
                self.violation(f"a worker exited by itself, with {worker.returncode}")
                self.workers[number] = self.start_worker()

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
        for code in self.deleted[:: len(self.deleted) // 20 + 1]:
            if holders := places_holding(self.location, f"{code} to Borealis"):
                self.violation(f"{code} was deleted, and is still in {holders}")
        for name in range(self.sessions):
            session = memory.session(name)
            graph = session.graph(timeout=PATIENCE)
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


def run(place, options):
    """Soak one kind of store, and return its violations."""
    with ExitStack() as stack:
        soak = Soak(place, options.sessions, stack)
        with ThreadPoolExecutor(APPS) as threads:
            drivers = [threads.submit(soak.drive, number) for number in range(APPS)]
            try:
                soak.break_things(options.seconds, options.pause)
            finally:
                soak.stop.set()
        for error in filter(None, (driver.exception() for driver in drivers)):
            soak.violation(f"an app failed: {error!r}")
        time.sleep(max(soak.up_since - time.monotonic(), 0))
        soak.audit(stack.enter_context(open_store(soak.location)), options.drain)
    print(f"\n{place}")
    for name, number in [*soak.counts.items(), ("violations", len(soak.violations))]:
        print(f"{name.replace('_', ' '):<20}{number:>8,}", flush=True)
    return soak.violations


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--on", nargs="+", choices=PLACES, default=PLACES[:2])
    parser.add_argument("--seconds", type=int, default=300, help="how long the apps write, on each")
    parser.add_argument("--sessions", type=int, default=200)
    parser.add_argument("--pause", type=float, default=30, help="seconds between faults")
    parser.add_argument("--drain", type=int, default=1_200, help="seconds that the queue may take")
    options = parser.parse_args()
    violations = [each for place in options.on for each in run(place, options)]
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
