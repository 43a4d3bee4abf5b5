"""How fast one and two workers drain a backlog on Postgres, and how much room a store takes there.

The model is a stand-in that takes 1 s a call. Run it as `python -m benchmarks.workers`.
"""

import argparse
import random
import time
from contextlib import contextmanager

import psutil

from langgraph_memory import Memory
from tests.model_server import ModelServer
from tests.servers.postgres import OwnPostgres, ending, sql, start_worker

TIMEOUT = 1_800
_SIZES = """
    SELECT nspname = 'langgraph_memory', sum(pg_total_relation_size(pg_class.oid))::bigint
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind = 'r' AND NOT relisshared GROUP BY 1 ORDER BY 1 DESC
"""


def sentences(count, seed):
    """Memories of about 110 characters, with four entities, of which one is new."""
    chance = random.Random(seed)
    return [
        f"Mara Voss{chance.randrange(30)} agreed with Borealis{chance.randrange(30)} Ltd that "
        f"Order{n} will be shipped by sea to a depot in Port{chance.randrange(30)} next week."
        for n in range(count)
    ]


@contextmanager
def cluster(count):
    """A new store, with workers that have each loaded cognee and built a batch."""
    with (
        OwnPostgres() as postgres,
        ModelServer() as model,
        Memory(
            postgres.url, model="openai:stand-in", worker="external", debounce=3600, max_delay=3600
        ) as memory,
        ending([start_worker(postgres.url, model.env) for _ in range(count)]) as workers,
    ):
        model.delay, warm = 1, set()
        for attempt in range(20):
            for name in range(4 * count):
                memory.session(f"warm-{name}").add(f"Round{attempt} is for Mara Voss.")
            memory.flush(timeout=TIMEOUT)
            warm.update(sql(postgres.url, "SELECT owner FROM langgraph_memory.sessions"))
            if len(warm) == count:
                break
        else:
            raise SystemExit("not every worker took a batch")
        yield postgres.url, memory, [psutil.Process(worker.pid) for worker in workers]


def cpu_seconds(workers):
    """The time used so far by the whole machine, and by the workers."""
    machine = psutil.cpu_times()
    busy = machine.user + machine.nice + machine.system
    return busy, sum(sum(worker.cpu_times()[:2]) for worker in workers)


def drain(count, sessions):
    with cluster(count) as (url, memory, workers):
        for name in range(sessions):
            memory.session(name).add_many(sentences(5, name))
        while sql(url, "SELECT 1 FROM langgraph_memory.memories WHERE vectors IS NULL LIMIT 1"):
            time.sleep(0.2)
        before, began = cpu_seconds(workers), time.monotonic()
        memory.flush(timeout=TIMEOUT)
        seconds = time.monotonic() - began
        machine, own = (
            (b - a) / seconds for a, b in zip(before, cpu_seconds(workers), strict=True)
        )
        resident = max(worker.memory_info().rss for worker in workers)
    print(
        f"{count} worker(s): {seconds:.1f} s for {sessions} sessions; {machine:.2f} of "
        f"{psutil.cpu_count()} cores busy, {own:.2f} in the workers; {resident / 1e6:.0f} MB each",
        flush=True,
    )
    return seconds


def sizes(sessions, memories):
    """Small sessions give the cost of a session, and one large one that of a memory."""
    with cluster(1) as (url, memory, _):

        def growth(loads):
            sql(url, "VACUUM")
            before, began = sql(url, _SIZES), time.monotonic()
            for name, count in loads.items():
                memory.session(name).add_many(sentences(count, name))
            memory.flush(timeout=TIMEOUT)
            seconds = time.monotonic() - began
            sql(url, "VACUUM")
            return seconds, *(b[1] - a[1] for a, b in zip(before, sql(url, _SIZES), strict=True))

        for unit, count, loads in [
            ("session of one memory", sessions, dict.fromkeys(range(sessions), 1)),
            (f"memory in a session of {memories:,}", memories, {"large": memories}),
        ]:
            seconds, ledger, graph = (each / count for each in growth(loads))
            print(
                f"each {unit}: {ledger:,.0f} bytes of ledger, {graph:,.0f} of graph and catalog, "
                f"{seconds * 1000:,.0f} ms",
                flush=True,
            )
        [[relations]] = sql(
            url,
            "SELECT mode() WITHIN GROUP (ORDER BY n) "
            "FROM (SELECT count(*) n FROM pg_class GROUP BY relnamespace) schemas",
        )
        print(f"each session: {relations} tables and indexes")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["speed", "sizes"])
    parser.add_argument("--sessions", type=int, default=50)
    parser.add_argument("--memories", type=int, default=2_000, help="in the session that is sized")
    options = parser.parse_args()
    if options.only != "sizes":
        one, two = (drain(count, options.sessions) for count in (1, 2))
        print(f"two workers are {one / two:.2f} times as fast as one", flush=True)
    if options.only != "speed":
        sizes(options.sessions, options.memories)


if __name__ == "__main__":
    main()
