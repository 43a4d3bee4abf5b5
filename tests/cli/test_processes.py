"""The command as a real process: terminals, pipes, signals, the worker and the demo."""

import os
import pty
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from sqlalchemy import select

from langgraph_memory.ledger.tables import store
from tests.model_server import ModelServer
from tests.stores import eventually, files_holding, run_python

HOSTILE = "[bold red]x[/nope] :smile: \x1b]0;owned\x07 \x1b[2J \x9b2J"


def on_a_terminal(start, *args):
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "200"}
    process = start(*args, stdout=terminal, stderr=terminal, env=environment)
    os.close(terminal)
    shown = b""
    with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as file:
        while chunk := file.read(4096):
            shown += chunk
    assert process.wait() == 0, shown
    return shown.decode()


def test_a_terminal_shows_stored_text_as_text_and_long_work_with_a_bar(start, memory):
    memory.default.add(HOSTILE)
    shown = on_a_terminal(start, "list")
    assert r"[bold red]x[/nope] :smile: \x1b]0;owned\x07 \x1b[2J \x9b2J" in shown
    assert "Exporting" in on_a_terminal(start, "export", "all.jsonl")


def test_a_closed_pipe_or_a_narrow_encoding_gives_no_traceback(start, memory):
    memory.default.add_many([f"花生 {n} " + "x" * 5_000 for n in range(99)])
    process = start("list", env={**os.environ, "PYTHONIOENCODING": "latin-1"})
    assert r"\u82b1" in process.stdout.readline()
    process.stdout.close()
    assert process.stderr.read() == ""


def test_ctrl_c_ends_a_command_quietly(start, memory):
    memory.default.add("one")
    process = start("forget", "--all", stdin=subprocess.PIPE)
    process.stderr.read(len("Erase"))
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert "Traceback" not in process.stderr.read()
    assert memory.default.list()


@pytest.mark.parametrize("name, unwanted", [("--help", "sqlalchemy"), ("status", "onnxruntime")])
def test_the_quick_commands_import_nothing_heavy(cli, memory, name, unwanted):
    script = """
        import atexit, sys
        from langgraph_memory.cli import main

        atexit.register(lambda: print(*sys.modules))
        main(sys.argv[1:])
    """
    modules = run_python(script, name).stdout.splitlines()[-1].split()
    assert {unwanted, "langchain_core", "cognee"}.isdisjoint(modules)


def test_reading_starts_no_worker(cli, memory, monkeypatch):
    memory.default.add("one")
    monkeypatch.setenv("LANGGRAPH_MEMORY_WORKER", "auto")
    started = []
    monkeypatch.setattr(
        "langgraph_memory.worker.launcher.Launcher._start", lambda *a, **k: started.append(a)
    )
    for line in ("search one", "list", "sessions", "status", "export all.jsonl"):
        cli(*line.split())
    assert started == []
    cli("add", "two")
    assert started


def test_the_worker_serves_the_graph_commands_and_ends_on_sigterm(cli, start, memory, location):
    worker = start("worker")
    cli("add", "Mara Voss works at Borealis Ltd", "-s", "kim")
    cli("add", "Ines Brandt knows Zorbulax", "-s", "lee")
    answer = cli("ask", "Where does Mara work?", "-s", "kim", "--mode", "chunks", "--json")
    assert "Borealis" in answer["text"] and len(answer["sources"]) == 1
    cli("graph", "kim.html", "-s", "kim")
    cli("graph")
    assert ["Zorbulax" in Path(p).read_text() for p in ("kim.html", "graph.html")] == [False, True]
    cli("forget", "--all", "-s", "lee", "--yes", "--wait")
    assert files_holding(location, "Zorbulax") == []
    batches = memory.status().batches
    cli("rebuild")
    assert cli("status", "--json").items() >= {"pending": 0, "batches": batches + 1}.items()

    worker.terminate()
    out, log = worker.communicate(timeout=60)
    assert (worker.returncode, out) == (0, "")
    assert "starting a worker" in log and log.endswith("stopped\n")
    assert memory.status().workers == ()
    assert memory._backend.db.value(select(store.c.error)) is None


def test_a_worker_that_waits_for_the_lock_ends_on_sigterm(start, memory):
    first = start("worker")
    eventually(lambda: memory.status().workers)
    second = start("worker")
    second.stderr.readline()
    for worker in (second, first):
        worker.terminate()
        assert worker.wait(timeout=60) == 0


def test_the_demo_tells_its_story_and_leaves_nothing(start, memory, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    process = start("demo", cwd=scratch, env={**os.environ, "TMPDIR": str(scratch)})
    out, notes = process.communicate(timeout=300)
    assert process.returncode == 0, notes
    opening, _, told, alice, bob, lunch, graph = re.split(r"\n\d\. ", out)
    assert "scripted" in opening
    assert str(process.pid) in told and f"({process.pid})" not in alice
    assert "Acme" in alice and "Meridian" in alice
    assert "Acme" not in bob and "Meridian" in bob
    assert all(word in lunch.partition("Agent:")[2] for word in ("peanuts", "Spanish"))
    assert re.search(r" --\w+--> acme corp", graph, re.IGNORECASE)
    assert [*scratch.glob("langgraph*"), *scratch.glob(".langgraph*")] == []
    assert memory.shared.list() == []  # LANGGRAPH_MEMORY_LOCATION names this store.


def test_the_demo_calls_the_model_that_it_is_given_and_prints_no_key(cli):
    with ModelServer() as server:
        wrong = server.env | {"OPENAI_API_KEY": "sk-hunter2"}
        done = cli("demo", "--model", "openai:gpt-4o-mini", env=wrong, code=1)
    assert "The chat model is openai:gpt-4o-mini" in done.stdout
    assert "401" in done.stderr and "hunter2" not in done.output


def test_the_demo_asks_before_it_writes_to_a_store_in_use(cli, memory, location):
    memory.session("kim").add("one")
    assert "in use" in cli("demo", "-l", location, code=1).stderr
    assert memory.shared.list() == []
