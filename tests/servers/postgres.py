"""Postgres servers and worker processes, for the tests and the benchmarks."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / ".ci" / "postgres"


class OwnPostgres:
    """A server that nobody else uses, so that it can be restarted. A context manager."""

    def __enter__(self):
        # Not under pytest's folder, which the user `nobody` cannot enter.
        self.folder = tempfile.mkdtemp(prefix="postgres-")
        self.url = self.run("start")
        return self

    def run(self, action, mode="fast"):
        command = [SCRIPT, action, self.folder, mode]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

    def __exit__(self, *_):
        self.run("stop", "immediate")
        shutil.rmtree(self.folder)


@contextmanager
def pooled(url):
    """The URL of the same database, behind a new PgBouncer in transaction mode."""
    with tempfile.TemporaryDirectory(prefix="pgbouncer-") as folder:
        try:
            yield subprocess.check_output([SCRIPT, "pool", folder, url], text=True).strip()
        finally:
            subprocess.run([SCRIPT, "stop", folder], check=True)


def sql(url, statement, *values):
    """Run one statement, and return its rows."""
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else []


def rows_holding(url, text):
    """The tables, in any schema and the planner's statistics, with a row that holds this text."""
    tables = sql(
        url,
        "SELECT oid::regclass::text FROM pg_class WHERE relname = 'pg_statistic' OR relkind = 'r' "
        "AND relnamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema')",
    )
    looks = [
        f"SELECT '{table}' FROM {table} t WHERE strpos(lower(t::text), '{text.lower()}') > 0"
        for [table] in tables
    ]
    return sorted(table for [table] in sql(url, " UNION ".join(looks)))


def start_worker(url, variables=(), **options):
    """Start `langgraph-memory worker`."""
    return subprocess.Popen(
        [sys.executable, "-m", "langgraph_memory", "worker"],
        env={**os.environ, **dict(variables), "LANGGRAPH_MEMORY_LOCATION": url},
        **options,
    )


@contextmanager
def ending(processes):
    """Kill whichever processes are in the list when the block ends."""
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()
