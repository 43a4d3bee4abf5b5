"""Several workers on one Postgres, behind PgBouncer. The language model is a stand-in."""

import re
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace

import psutil
import pytest

from langgraph_memory import Memory
from tests.model_server import ModelServer
from tests.servers.postgres import ending, pooled, rows_holding, sql, start_worker
from tests.stores import eventually, new_database

pytestmark = pytest.mark.servers


@pytest.fixture(scope="module")
def cluster():
    with (
        new_database() as direct,
        pooled(direct) as url,
        ModelServer() as model,
        Memory(url, model="openai:small", worker="external", debounce=0, max_batch=2) as memory,
        ending([]) as processes,
    ):
        yield SimpleNamespace(url=url, model=model, memory=memory, processes=processes)


def listed(cluster):
    return {worker.pid for worker in cluster.memory.status().workers}


def running(cluster, count):
    """Have at least this many live workers, of which some may be left from other tests."""
    live = [process for process in cluster.processes if process.poll() is None]
    while len(live) < count:
        live.append(start_worker(cluster.url, cluster.model.env))
        cluster.processes.append(live[-1])
    eventually(lambda: {process.pid for process in live} <= listed(cluster))


@contextmanager
def in_a_batch(cluster, session, text):
    """Yield the worker that has the text, for which the model waits until the block ends."""
    asked, free = threading.Event(), threading.Event()

    def hold(_):
        if not asked.is_set():
            asked.set()
            free.wait(180)

    cluster.model.fault = hold
    try:
        session.add(text)
        assert asked.wait(180)
        [[pid]] = sql(
            cluster.url,
            "SELECT pid FROM langgraph_memory.workers JOIN langgraph_memory.leases "
            "ON worker = id WHERE key = %s",
            session._scope.key,
        )
        yield next(process for process in cluster.processes if process.pid == pid)
    finally:
        free.set()
        cluster.model.fault = None


def test_two_workers_never_share_a_session(cluster):
    running(cluster, 2)
    busy, overlaps, read = set(), [], []

    def watch(text):
        items = re.findall(r"<memory>\n.*Team(\d) ordered Item(\d)", text)
        read.extend(items)
        team = items[0][0]
        overlaps.extend(busy & {team})
        busy.add(team)
        time.sleep(0.3)
        busy.discard(team)

    cluster.model.fault = watch
    for team in range(6):
        cluster.memory.session(team).add_many([f"Team{team} ordered Item{n}" for n in range(4)])
    cluster.memory.flush(timeout=240)
    cluster.model.fault = None
    assert not overlaps
    assert len(read) == len(set(read)) == 24
    answer = cluster.memory.session(3).ask("What was ordered?", mode="chunks")
    assert sorted(hit.text for hit in answer.sources) == [
        f"Team3 ordered Item{n}" for n in range(4)
    ]


def test_a_dead_workers_batch_is_taken_over(cluster, user):
    running(cluster, 2)
    session = cluster.memory.session(user)
    with in_a_batch(cluster, session, "Una Berg owns Tern Inc.") as worker:
        worker.kill()
        worker.wait()
        session.flush(timeout=240)
    assert session.ask("Who owns Tern?", mode="chunks").text.count("] Una Berg owns Tern Inc.") == 1


def test_deleted_text_is_in_no_row_of_the_database(cluster, user):
    running(cluster, 1)
    session = cluster.memory.session(user)
    secret = session.add("Ivo Brandt hides Marzipan.", metadata={"code": "marzipan"})
    session.add("Ivo Brandt lives in Graz.")
    session.update(secret.id, "Ivo Brandt hides Marzipan Bars.")
    assert "Marzipan" in session.ask("What does Ivo hide?", mode="chunks").text
    sql(cluster.url, "ANALYZE")
    assert "langgraph_memory.memories" in rows_holding(cluster.url, "marzipan")
    session.delete(secret.id)
    session.flush(timeout=240)
    assert rows_holding(cluster.url, "marzipan") == []
    session.erase()
    session.flush(timeout=240)
    assert rows_holding(cluster.url, "brandt") == rows_holding(cluster.url, user) == []


def test_nothing_that_a_worker_does_outlives_its_transaction(cluster, user):
    running(cluster, 1)
    cluster.memory.session(user).add("Una Berg owns Tern Inc.")
    assert cluster.memory.session(user).ask("Who owns Tern?", only_context=True).sources
    left_behind = """
        SELECT name FROM pg_settings WHERE source = 'session'
        UNION ALL SELECT name FROM pg_prepared_statements
        UNION ALL SELECT 'lock' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
    """
    # PgBouncer lends its connections in turn. It makes these settings itself, for each client.
    its_own = {"application_name", "client_encoding", "DateStyle", "TimeZone"}
    assert {name for _ in range(20) for [name] in sql(cluster.url, left_behind)} <= its_own


def test_sigterm_lets_a_worker_finish_its_batch(cluster, user):
    running(cluster, 1)
    with in_a_batch(cluster, cluster.memory.session(user), "Ola Dahl sails to Bergen.") as worker:
        worker.terminate()
    assert worker.wait(120) == 0
    assert len(cluster.memory.session(user).search("Bergen")[0].facts) == 1
    assert worker.pid not in listed(cluster)


def test_a_launched_worker_ends_when_its_database_is_dropped():
    with new_database() as url:
        memory = Memory(url, debounce=600, max_delay=600)
        memory.default.add("Tea, no sugar")
        worker = psutil.Process(eventually(lambda: memory.status().worker).pid)
    eventually(lambda: not worker.is_running())
    memory.close()
