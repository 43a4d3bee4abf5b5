"""What was acknowledged survives kills, forks and a full disk."""

import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from langgraph_memory import Memory, StoreError
from tests.model_server import ModelServer
from tests.stores import ON_POSTGRES, eventually, run_python

on_sqlite = pytest.mark.skipif(ON_POSTGRES, reason="is about the files of a folder")

WRITER = """
import itertools, sys, time
from langgraph_memory import Memory
memory = Memory(sys.argv[1], debounce=0.02, max_delay=0.1, worker="external")
for n in itertools.count():
    memory.session(n % 2).add(f"note-{sys.argv[2]}-{n}-end")
    print(n, flush=True)
    time.sleep(0.02)
"""


def test_rounds_of_kill_9_lose_nothing_and_duplicate_nothing(location):
    dice, acknowledged = random.Random(7), set()
    with Memory(location, debounce=0.02) as memory:
        for round in range(8):
            kills_worker = round % 4 == 1
            if kills_worker:  # A warm worker is killed inside cognee, not while it imports.
                memory.session("warm").add(f"round {round}")
                memory.flush()
            command = [sys.executable, "-c", WRITER, location, str(round)]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app:
                printed = app.stdout.readline()
                time.sleep(dice.uniform(0, 0.5))
                if kills_worker or round % 4 == 2:
                    with suppress(AttributeError, ProcessLookupError):
                        os.kill(memory.status().worker.pid, signal.SIGKILL)
                app.kill()
                printed += app.stdout.read()
            acknowledged |= {f"note-{round}-{n}-end" for n in printed.split()}
        memory.flush()
        stored = Counter(r.text for n in (0, 1) for r in memory.session(n).list(limit=10_000))
        assert acknowledged <= stored.keys()
        assert max(stored.values()) == 1
        nodes = [node for n in (0, 1) for node in memory.session(n).graph().nodes]
        chunks = " ".join(n.properties["text"] for n in nodes if n.type == "DocumentChunk")
        assert {text: chunks.count(text) for text in stored} == stored


@on_sqlite
def test_a_commit_waits_for_the_disk(memory):
    with memory._backend.db.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_a_script_that_adds_and_ends_leaves_nothing_behind(location, tmp_path):
    script = """
        import sys
        from langgraph_memory import Memory
        Memory(sys.argv[1]).session("alice").add("Mara Voss runs Borealis Ltd")
    """
    with ModelServer() as server:  # A key that merely sits there must turn nothing on.
        done = run_python(script, location, env=os.environ | server.env, cwd=tmp_path)
        assert done.stdout + done.stderr == ""
        with Memory(location, worker="external") as memory:
            assert memory.status().pending == 1  # The pipes closed before the work was done.
            worker = psutil.Process(eventually(lambda: memory.status().worker).pid)
            eventually(lambda: memory.status().batches)
            family = [worker, *worker.children(recursive=True)]
            assert worker.nice() > 0
            eventually(lambda: all(map(has_ended, family)))
            assert (memory.status().pending, memory.status().worker) == (0, None)
        assert server.requests == []
    assert {path.name for path in tmp_path.iterdir()} <= {"store"}


def test_a_script_may_end_while_a_long_memory_is_being_embedded(location):
    script = """
        import sys, time
        from langgraph_memory import Memory
        session = Memory(sys.argv[1], worker="external").default
        session.search("load the model")
        session.add(" ".join(map(str, range(150_000))))
        time.sleep(2)
    """
    assert run_python(script, location).stderr == ""


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@on_sqlite
def test_a_removed_store_ends_its_worker_and_refuses_writes(location):
    with Memory(location, debounce=3600, max_delay=3600) as memory:
        memory.default.add("waiting")
        worker = psutil.Process(eventually(lambda: memory.status().worker).pid)
        subprocess.run(["rm", "-r", location], check=True)
        eventually(lambda: has_ended(worker))
        with pytest.raises(StoreError, match="removed"):
            memory.default.add("would be lost")


def test_a_store_survives_a_fork_after_first_use(location):
    script = """
        import os, sys, threading
        from langgraph_memory import Memory
        memory = Memory(sys.argv[1], worker="external")
        session = memory.default
        session.add("before the fork")
        session.search("fork")
        busy = threading.Thread(target=lambda: [session.add(f"thread {n}") for n in range(200)])
        busy.start()
        children, (closed, close) = [], os.pipe()
        for child in range(3):
            if not (pid := os.fork()):
                session.add(f"child {child} early")
                os.read(closed, 1)
                session.add(f"child {child} late")
                os._exit(session.search(f"child {child} late")[0].text != f"child {child} late")
            children.append(pid)
        busy.join()
        memory.close()
        os.write(close, b"xxx")
        assert not any(os.waitpid(pid, 0)[1] for pid in children)
    """
    run_python(script, location)
    with Memory(location, worker="external") as memory:
        assert len(memory.default.list(limit=1000)) == 1 + 200 + 6


@on_sqlite
def test_a_full_disk_gives_a_clear_error_and_loses_nothing(location):
    script = """
        import resource, sys
        from langgraph_memory import Memory, StoreError
        session = Memory(sys.argv[1], worker="external").default
        session.add("Kept safe")
        session.search("load the model")
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, resource.RLIM_INFINITY))
        stored = 1
        try:
            while True:
                session.add(f"filler {stored} " * 2000)
                stored += 1
        except StoreError as error:
            print(error)
        assert session.search("kept safe")[0].text == "Kept safe"
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        session.add("There is room again")
        assert len(session.list()) == stored + 1
    """
    assert "disk" in run_python(script, location).stdout


@on_sqlite
def test_a_location_that_is_no_store_is_a_clear_error(tmp_path):
    (tmp_path / "file").write_text("x")
    (tmp_path / "ledger.sqlite").write_text("not a database, but long enough to be read as one")
    for place, cause in ((tmp_path / "file", "cannot open"), (tmp_path, "not a database")):
        with pytest.raises(StoreError, match=cause):
            Memory(place)
    assert not (tmp_path / ".gitignore").exists()
    with pytest.raises(ValueError, match="postgresql"):
        Memory("mysql://host/db")


def test_using_the_package_changes_nothing_in_the_host(location, tmp_path):
    script = """
        import logging, os, sys, warnings
        import langchain_core.tools

        def host():
            root = logging.getLogger()
            return dict(os.environ), root.handlers[:], root.level, sys.excepthook, os.getcwd()

        def watch(event, arguments):
            assert event not in ("socket.connect", "socket.getaddrinfo"), arguments

        before = host()
        if "://" not in sys.argv[1]:
            sys.addaudithook(watch)
        from langgraph_memory import Memory, get_sessionized_tools
        with Memory(sys.argv[1]) as memory:
            add, search = get_sessionized_tools("alice", memory=memory)
            add.invoke("I like tea")
            assert "tea" in search.invoke("Which drink?") and not memory.status().last_error
        assert host() == before
        assert not {"cognee", "litellm"} & sys.modules.keys()
    """
    (tmp_path / ".env").write_text("PLANTED=1\n")
    with Memory(location, worker="external") as memory:
        memory.default.search("the model is downloaded by now")
    done = run_python(script, location, cwd=tmp_path)
    assert done.stdout + done.stderr == ""
