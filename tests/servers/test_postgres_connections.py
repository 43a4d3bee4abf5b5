"""Every way to reach Postgres: through PgBouncer, and by whatever libpq takes as a location."""

import socket
from contextlib import ExitStack

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from langgraph_memory import Memory, MemoryStore, StoreError
from tests.servers.postgres import pooled, sql
from tests.stores import new_database, places_holding

pytestmark = pytest.mark.servers

LEFT_BEHIND = """
    SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'
    UNION ALL SELECT name FROM pg_prepared_statements
    UNION ALL SELECT 'a lock' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
    UNION ALL SELECT pg_listening_channels()
"""
SERVER_CONNECTIONS = 20
"""PgBouncer's default for each database."""


@pytest.fixture(scope="module")
def database():
    with new_database() as url:
        yield url


@pytest.fixture
def dead_port():
    """A port of ours that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def left_behind(url):
    """What the app would find on any of the pool's server connections."""
    with ExitStack() as stack:
        # Each open transaction keeps one server connection to itself.
        clients = [stack.enter_context(psycopg.connect(url)) for _ in range(SERVER_CONNECTIONS)]
        return [row for client in clients for row in client.execute(LEFT_BEHIND)]


def test_behind_pgbouncer_all_works_and_the_apps_queries_are_left_alone(tmp_path):
    with new_database() as direct, pooled(direct) as url:
        sql(url, "CREATE TABLE memories (note text); INSERT INTO memories VALUES ('the app''s')")
        assert left_behind(url) == []
        with Memory(url, debounce=0.1) as memory:
            ann, store = memory.session("ann"), MemoryStore(memory)
            for number in range(12):  # psycopg would prepare a statement at its sixth use.
                ann.conversation("t").append([("user", f"Order {number}"), ("ai", "Noted")])
                assert ann.search(f"Order {number}")[0].text == f"Order {number}"
                store.put(("orders",), str(number), {"n": number}, index=False)
                assert sql(url, "SELECT note FROM memories") == [("the app's",)]
            ann.add("Mara Voss runs Borealis Ltd")
            ann.delete(ann.add("The vault code is Zq7-4471").id)
            memory.flush()
            assert "Borealis" in str(ann.ask("Who runs Borealis?", only_context=True))
            assert places_holding(direct, "Zq7-4471") == []
            assert memory.export(tmp_path / "all.jsonl")
            assert len(store.search(("orders",), limit=20)) == 12
            assert left_behind(url) == []


@pytest.mark.parametrize(
    "form",
    [
        "postgres://{user}:{password}@{host}:{port}/{dbname}",
        "postgresql+psycopg://{user}:{password}@{host}:{port}/{dbname}",
        "postgresql://{user}:{password}@{host}:{dead},{host}:{port}/{dbname}"
        "?target_session_attrs=read-write",
        "postgresql:///{dbname}?host={host}&port={port}&user={user}&password={password}",
        "postgresql://{user}:{password}@{host}:{port}/{dbname}?application_name=me@home"
        "&options=-c%20search_path%3Dapp%20-c%20default_transaction_isolation%3Dserializable",
        "host={host} port={port} dbname={dbname} user={user} password='{password}'",
        "hostaddr = {host} port = {port} dbname = {dbname} user = {user} password = {password}",
        "service=ours",
        "postgresql://?service=ours",
    ],
)
def test_any_location_that_libpq_takes(database, form, user, dead_port, tmp_path, monkeypatch):
    parts = conninfo_to_dict(database)
    (tmp_path / "services").write_text("\n".join(["[ours]", *map("=".join, parts.items())]))
    monkeypatch.setenv("PGSERVICEFILE", str(tmp_path / "services"))
    monkeypatch.chdir(tmp_path)
    with Memory(form.format(**parts, dead=dead_port), worker="external") as memory:
        added = memory.session(user).add("Tea, no sugar")
    with Memory(database, worker="external") as memory:
        assert memory.session(user).get(added.id).text == "Tea, no sugar"
    assert [path.name for path in tmp_path.iterdir()] == ["services"]


def test_a_worker_reaches_the_store_by_a_list_of_hosts(database, user, dead_port):
    parts = conninfo_to_dict(database)
    hosts = {"host": f"{parts['host']},{parts['host']}", "port": f"{dead_port},{parts['port']}"}
    with Memory(make_conninfo(database, **hosts), debounce=0.1) as memory:
        memory.session(user).add("Mara Voss runs Borealis Ltd")
        memory.session(user).flush()
        assert memory.session(user).graph().nodes


def test_options_for_tls_reach_libpq(database):
    with pytest.raises(StoreError, match="server does not support SSL"):
        Memory(f"{database}?sslrootcert=system")
