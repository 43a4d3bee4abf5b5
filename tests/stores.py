"""Making, inspecting and removing the tests' stores."""

import os
import shutil
import subprocess
import sys
import textwrap
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

ON_POSTGRES = os.environ.get("TEST_STORE") == "postgres"


@contextmanager
def new_database():
    """The URL of a new database on the server that TEST_POSTGRES_URL names."""
    import psycopg

    admin, name = os.environ["TEST_POSTGRES_URL"], f"test_{uuid.uuid4().hex}"
    with psycopg.connect(admin, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    try:
        yield f"{admin.rpartition('/')[0]}/{name}"
    finally:
        with psycopg.connect(admin, autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def new_location(folder):
    """A place for a store. Removing it afterwards also ends its worker."""
    if ON_POSTGRES:
        with new_database() as url:
            yield url
    else:
        yield str(folder / "store")
        shutil.rmtree(folder / "store", ignore_errors=True)


def files_holding(location, text):
    """The store's files that hold this text, in any letter case."""
    # In another process: closing a file of the ledger here would drop this one's SQLite locks.
    script = """
        import pathlib, sys
        for path in pathlib.Path(sys.argv[1]).rglob("*"):
            if path.is_file() and sys.argv[2].lower().encode() in path.read_bytes().lower():
                print(path)
    """
    return [Path(line) for line in run_python(script, location, text).stdout.splitlines()]


def run_python(script, *arguments, **options):
    """Run a script in a new process, which must succeed."""
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done


def eventually(condition, seconds=180):
    """Wait until `condition()` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "the condition never came to hold"
        time.sleep(0.05)
    return outcome


def places_holding(location, text):
    """The files of a folder, or the tables of a database, that hold this text in any case."""
    if not location.startswith("postgresql://"):
        return files_holding(location, text)
    import psycopg

    tables = """SELECT format('%I.%I', schemaname, tablename) FROM pg_tables
                WHERE schemaname NOT IN ('pg_catalog', 'information_schema')"""
    patterns = [f"%{text}%", f"%{text.encode().hex()}%"]  # Postgres prints bytes as hex.
    with psycopg.connect(location) as connection:
        return [
            table
            for (table,) in connection.execute(tables).fetchall()
            if connection.execute(
                f"SELECT 1 FROM {table} found WHERE found::text ILIKE ANY(%s)", [patterns]
            ).fetchone()
        ]
