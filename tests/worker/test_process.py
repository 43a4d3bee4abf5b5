"""A worker as a process: its surroundings, its faults and its end."""

import asyncio
import os
import shutil
import signal
import tempfile
import threading
from pathlib import Path

import psutil
import pytest
from platformdirs import user_cache_path

from langgraph_memory import Memory
from langgraph_memory.worker.loop import Worker
from tests.model_server import ModelServer
from tests.stores import eventually, new_location, run_python


def entities(session):
    return {node.label for node in session.graph().nodes if node.type == "Entity"}


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def cluttered(tmp_path_factory):
    """A store whose worker has the settings of a user's own cognee around it."""
    outside = tmp_path_factory.mktemp("outside")
    (outside / ".env").write_text(f"DB_PATH={outside}\nGRAPH_DATABASE_PROVIDER=neo4j\n")
    with (
        pytest.MonkeyPatch.context() as patch,
        ModelServer() as provider,
        new_location(tmp_path_factory.mktemp("cluttered")) as location,
    ):
        patch.chdir(outside)
        patch.setenv("XDG_CACHE_HOME", str(user_cache_path()))  # The embedder is there.
        patch.setenv("HOME", str(outside))
        for name in ("DB_PATH", "DATA_ROOT_DIRECTORY", "VECTOR_DB_URL", "COGNEE_LOGS_DIR"):
            patch.setenv(name, str(outside))
        for name in ("LLM_ENDPOINT", "EMBEDDING_ENDPOINT", "COGNEE_SERVICE_URL"):
            patch.setenv(name, provider.url)
        stray = {"LLM_API_KEY": provider.key, "COGNEE_LOG_FILE": "true", "CACHING": "true"}
        for name, value in (provider.env | stray).items():
            patch.setenv(name, value)
        with Memory(location) as memory:
            memory.default.add("Mara Voss works at Borealis Ltd")
            memory.flush()
            yield memory, provider, outside


def test_stray_settings_and_keys_cause_no_call_and_no_file(cluttered):
    memory, provider, outside = cluttered
    for mode in ("temporal", "graph_completion_cot", "hybrid_completion"):
        assert memory.default.ask("What happened in 2024?", mode=mode, only_context=True).sources
    assert provider.requests == []
    assert [path.name for path in outside.iterdir()] == [".env"]


@pytest.mark.parametrize("damage", ["overwritten", "removed"])
def test_cognees_own_database_is_made_again(cluttered, user, damage):
    memory = cluttered[0]
    [database] = memory._backend.db.dialect.folder.rglob("cognee_db")
    if damage == "removed":
        shutil.rmtree(database.parents[2])
    else:
        for file in database.parent.glob("cognee_db*"):
            if not file.name.endswith("-shm"):
                file.write_bytes(b"damage" * 10_000)
    memory.session(user).add("I work at Tern Inc")
    assert "Tern Inc" in entities(memory.session(user))
    assert memory.status().last_error is None


def test_a_killed_worker_is_reported_and_replaced_and_a_rebuild_gives_the_same_graph(cluttered):
    memory = cluttered[0]
    before = entities(memory.default)
    os.kill(memory.status().worker.pid, signal.SIGKILL)
    assert "signal 9" in eventually(lambda: memory.status().last_error)
    assert entities(memory.default) == before
    assert memory.default.graph_page() and memory.status().worker is None
    batches = memory.status().batches
    memory.rebuild()
    memory.flush()
    assert memory.status().batches > batches and memory.status().last_error is None
    assert entities(memory.default) == before


def test_a_worker_finishes_the_queue_of_an_app_that_has_ended_and_then_exits(location):
    script = """
        import sys
        from langgraph_memory import Memory
        Memory(sys.argv[1], debounce=0).default.add("I work at Tern Inc")
    """
    with Memory(location, worker="external") as memory:
        run_python(script, location)
        worker = psutil.Process(eventually(lambda: memory.status().worker).pid)
        eventually(lambda: ended(worker))
        assert (memory.status().pending, memory.status().workers) == (0, ())
        assert "Tern Inc" in entities(memory.default)


def test_an_idle_worker_exits_while_its_app_goes_on(memory, monkeypatch, tmp_path):
    monkeypatch.setattr("langgraph_memory.worker.loop.IDLE_WITH_APP", 0.1)
    backend, stop, app_has_gone = memory._backend, threading.Event(), threading.Event()
    worker = Worker(backend.db, backend.settings, tmp_path, stop, app_has_gone)
    asyncio.run(asyncio.wait_for(worker.run(), 120))
    assert not stop.is_set()


def test_a_worker_exits_when_its_store_is_removed():
    with tempfile.TemporaryDirectory() as folder:
        with new_location(Path(folder)) as location:
            memory = Memory(location, debounce=600, max_delay=600)
            memory.default.add("Tea, no sugar")
            worker = psutil.Process(eventually(lambda: memory.status().worker).pid)
        eventually(lambda: ended(worker))
        memory.close()
        assert list(Path(folder).iterdir()) == []
