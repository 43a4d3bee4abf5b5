"""The postgres section: our tools beside LangMem on pgvector, and recall beside SQLite's."""

import asyncio

from langgraph.store.postgres import AsyncPostgresStore, PostgresStore

from benchmarks import datasets, loading, measures, peers, quality, speed, texts
from benchmarks.peers import US
from benchmarks.report import Target, number, targets
from benchmarks.run import Run
from benchmarks.texts import Texts

PACKAGES = ("langmem", "langgraph-checkpoint-postgres", "psycopg")


def _time(run: Run, size: int) -> tuple[dict[str, speed.Timings], str]:
    """Both systems' times, and the server's versions."""
    work, index = Texts(run.data, size), peers.langmem_index()
    with (
        run.database() as url,
        PostgresStore.from_conn_string(url, index=index) as store,
        asyncio.Runner() as loop,
        speed.ours(run, work.stored, postgres=True) as us,
    ):
        store.setup()
        subject = peers.langmem(work.stored, store)
        store.conn.execute("ANALYZE")
        opening = AsyncPostgresStore.from_conn_string(url, index=index)
        twin = peers.langmem([], loop.run(opening.__aenter__()))
        subject = subject._replace(aadd=twin.aadd, asearch=twin.asearch)
        timings = speed.time_in_turns(run, size, {US: us, "LangMem": subject}, loop)
        loop.run(opening.__aexit__(None, None, None))
        server = store.conn.execute(
            "SELECT 'Postgres ' || current_setting('server_version') || ' and pgvector ' || "
            "extversion AS name FROM pg_extension WHERE extname = 'vector'"
        )
        return timings, server.fetchone()["name"]


def _recall(run: Run, *, postgres: bool) -> float:
    assert run.data
    conversations = datasets.locomo(run.data)
    with run.store(postgres=postgres, worker="external") as memory:
        for corpus in conversations:
            loading.fill(memory.session(corpus.name), corpus.items)
        return measures.recall(quality.our_answers(memory, conversations))


def section(run: Run) -> list[str]:
    size = run.size(6_000, 120)
    systems, server = _time(run, size)
    found = [
        *speed.against_fastest(systems, "add", size, 2),
        *speed.against_fastest(systems, "search", size, 2),
    ]
    if run.data:
        there, here = _recall(run, postgres=True), _recall(run, postgres=False)
        both = f"Postgres {number(there)}, SQLite {number(here)}"
        found.append(
            Target("Difference in LoCoMo recall@10", abs(there - here), "≤", 0.005, "", both)
        )
    return [
        targets(*found),
        f"At {size:,} memories, on {texts.source(run.data)}, with {server}:",
        speed.timing_table(systems),
    ]
