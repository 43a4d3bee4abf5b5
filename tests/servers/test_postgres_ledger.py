"""What is particular to a ledger on Postgres. TEST_STORE=postgres runs the other tests there."""

import random
import string
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit
from uuid import uuid4

import psycopg
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from langgraph_memory import Memory
from langgraph_memory.errors import InvalidArgumentError, StoreError
from tests.servers.postgres import OwnPostgres, ending, sql
from tests.stores import eventually, new_database

pytestmark = pytest.mark.servers

END_OTHERS = (
    "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
    "WHERE datname = current_database() AND pid <> pg_backend_pid()"
)


@pytest.fixture
def location():
    with new_database() as url:
        yield url


def texts(session):
    return [record.text for record in session.list()]


def test_the_ledger_keeps_to_its_own_schema(location):
    sql(location, "CREATE TABLE store (x int); CREATE TABLE memories (x int)")
    with Memory(location, worker="external") as memory:
        memory.default.add("Tea, no sugar")
        assert texts(memory.default) == ["Tea, no sugar"]
    outside = "SELECT relname FROM pg_stat_user_tables WHERE schemaname <> 'langgraph_memory'"
    assert sorted(sql(location, outside)) == [("memories",), ("store",)]
    assert sql(location, "SELECT * FROM memories") == []


def test_a_role_needs_no_more_than_a_schema_of_its_own(location):
    role, place = f"role_{uuid4().hex}", urlsplit(location)
    sql(location, f"CREATE ROLE {role} LOGIN PASSWORD 'p@ss/w:rd'")
    url = f"postgres://{role}:p%40ss%2Fw%3Ard@{place.hostname}:{place.port}{place.path}"
    try:
        with pytest.raises(StoreError, match="permission denied"):
            Memory(url, worker="external")
        sql(location, f"CREATE SCHEMA langgraph_memory AUTHORIZATION {role}")
        with Memory(url, worker="external") as memory:
            memory.default.add("Tea, no sugar")
            assert texts(memory.default) == ["Tea, no sugar"]
    finally:
        sql(location, f"DROP OWNED BY {role} CASCADE; DROP ROLE {role}")


def test_ten_processes_can_create_one_store_at_once(location):
    script = (
        "import sys, psycopg\n"
        "from langgraph_memory import opening\n"
        "from langgraph_memory.ledger import sessions\n"
        "print(flush=True); input()\n"
        "print(sessions.store_id(opening.open_database(sys.argv[1])))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    command = [sys.executable, "-c", script, location]
    with ending([subprocess.Popen(command, **pipes) for _ in range(10)]) as processes:
        for process in processes:
            process.stdout.readline()
        for process in processes:
            process.stdin.write("\n")
        ids = {process.communicate(timeout=120)[0].strip() for process in processes}
    assert [(each,) for each in ids] == sql(location, "SELECT id FROM langgraph_memory.store")


def test_no_call_notices_that_its_connection_was_killed(memory, location):
    session = memory.default
    first = session.add("Tea, no sugar")
    for call in (
        lambda: session.search("tea"),
        lambda: session.add("Coffee on Sundays"),
        lambda: session.get(first.id),
        lambda: session.update(first.id, "Tea with lemon"),
        memory.status,
    ):
        assert sql(location, END_OTHERS)
        assert call()
    assert texts(session) == ["Tea with lemon", "Coffee on Sundays"]


def test_a_search_goes_on_while_many_writers_wait_for_a_lock(memory, location):
    memory.default.add("Tea, no sugar")
    waiting = (
        "SELECT 1 FROM pg_stat_activity "
        "WHERE datname = current_database() AND wait_event_type = 'Lock'"
    )
    with ThreadPoolExecutor(20) as threads, psycopg.connect(location) as other:
        other.execute("SELECT FROM langgraph_memory.session_states FOR UPDATE")
        added = threads.map(memory.default.add, [f"Note {n}" for n in range(20)])
        eventually(lambda: len(sql(location, waiting)) >= 6)
        assert memory.default.search("tea")[0].text == "Tea, no sugar"
    assert len(list(added)) == 20


def test_a_write_survives_a_crash_and_the_store_reconnects():
    with OwnPostgres() as postgres:
        sql(postgres.url, "ALTER DATABASE postgres SET synchronous_commit = off")
        sql(postgres.url, "ALTER SYSTEM SET wal_writer_delay = '10s'")
        postgres.run("restart")
        with Memory(postgres.url, worker="external") as memory:
            memory.default.add("Tea, no sugar")
            postgres.run("stop", "immediate")
            with pytest.raises(StoreError, match=r"127\.0\.0\.1"):
                memory.default.add("Never acknowledged")
            postgres.run("start")
            memory.default.add("Coffee on Sundays")
            assert texts(memory.default) == ["Tea, no sugar", "Coffee on Sundays"]
            assert memory.default.search("tea")[0].text == "Tea, no sugar"


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://postgres:hunter2@{host}/postgres",
        "postgresql://postgres@{host}/postgres?password=hunter2",
        "postgresql://postgres:hunter2@{host}/postgres?no_such_option=1",
        "postgresql://postgres:x@hunter2@{host}/postgres",
        "postgresql://postgres:x@y/hunter2@{host}/postgres",
        "postgresql://postgres:hunter2/postgres",
    ],
)
def test_no_error_shows_the_password(location, form):
    url = form.format(host=urlsplit(location).netloc.rpartition("@")[2])
    with pytest.raises((StoreError, InvalidArgumentError)) as failure:
        Memory(url, worker="external")
    assert "hunter2" not in "".join(traceback.format_exception(failure.value))


def test_no_repr_shows_the_password(memory, location):
    shown = [memory, memory.default, memory.status(), memory._backend.settings]
    assert urlsplit(location).password not in repr(shown)


@settings(max_examples=25)
@example("\0")
@given(st.text("\0\uffff01%\\'é", max_size=8))
def test_any_text_comes_back_as_it_was(memory, text):
    text = f"a{text}b"
    session = memory.session(text)
    fields = {"key": text, "author": text, "thread_id": text, "metadata": {text: text}}
    added = session.add(text, node_set=[text], **fields)
    assert session.get(added.id) == added
    assert added.model_dump().items() >= {"text": text, **fields}.items()
    assert [hit.text for hit in session.search(text, node_set=[text])] == [text]
    assert text in memory.sessions()


def test_the_longest_names_fit_in_the_indexes(memory, tmp_path):
    chance = random.Random(0)
    name = "".join(chr(chance.randrange(0x4E00, 0x9FFF)) for _ in range(1_024))
    session = memory.session(name)
    added = session.add("Tea", key=name, author=name, thread_id=name, node_set=[name])
    assert session.get(added.id).key == name
    folder = tmp_path.joinpath(
        *("".join(chance.choices(string.ascii_letters, k=200)) for _ in "123")
    )
    folder.mkdir(parents=True)
    (folder / "note.txt").write_text("Coffee on Sundays")
    assert not session.ingest(folder).failed


def test_a_dropped_schema_is_an_error_and_never_an_empty_result(memory, location):
    memory.default.add("Tea, no sugar")
    sql(location, "DROP SCHEMA langgraph_memory CASCADE")
    with pytest.raises(StoreError):
        memory.default.search("tea")
    with pytest.raises(StoreError, match="was removed"):
        memory.default.add("Coffee on Sundays")
