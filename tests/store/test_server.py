"""The example graph, under a real `langgraph dev` on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from langgraph_memory import Memory
from tests.stores import eventually

EXAMPLE = Path(__file__).parents[2] / "examples" / "server"
NO_CALLS_OUT = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "1",
    "LANGSMITH_TRACING": "false",
}


@pytest.fixture
def server(tmp_path):
    """A client of the server, the folder that the server watches, and its log."""
    project, log = tmp_path / "project", tmp_path / "server.log"
    shutil.copytree(EXAMPLE, project, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser"]
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)],
            cwd=project,
            env=os.environ | NO_CALLS_OUT,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)

    def is_up():
        assert process.poll() is None, log.read_text()
        assert "startup failed" not in log.read_text(), log.read_text()
        with suppress(httpx.TransportError):
            return client.get("/ok", timeout=2).is_success

    try:
        eventually(is_up)
        yield client, project, log
    finally:
        client.close()
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        shutil.rmtree(project, ignore_errors=True)  # Which ends the worker.


@pytest.mark.servers
def test_the_example_runs_with_no_blocking_call_and_no_reload(server):
    client, project, log = server

    def post(path, **body):
        return client.post(path, json=body).raise_for_status().json()

    def say(user, text):
        thread = post("/threads")["thread_id"]
        run = {"assistant_id": "agent", "input": {"messages": text}, "context": {"user_id": user}}
        state = post(f"/threads/{thread}/runs/wait", **run)
        assert "__error__" not in state, state
        return state["messages"][-1]["content"]

    say("kim", "My sister Mara lives in Graz.")
    assert "Graz" in say("kim", "Where does my sister live?")
    assert "Graz" not in say("lee", "Where does my sister live?")

    item = {"namespace": ["users", "kim"], "key": "diet"}
    client.put("/store/items", json=item | {"value": {"text": "No shellfish"}}).raise_for_status()
    found = post("/store/items/search", namespace_prefix=["users", "kim"], query="seafood")
    assert [each["key"] for each in found["items"]] == ["diet", "last_message"]
    client.request("DELETE", "/store/items", json=item).raise_for_status()
    assert post("/store/namespaces")["namespaces"] == [["users", "kim"], ["users", "lee"]]

    # The server's own worker now writes cognee's files into the watched folder.
    with Memory(project / ".langgraph_memory", worker="external") as memory:
        memory.flush(timeout=240)
        assert memory.status().batches > 0
    assert "Graz" in say("kim", "Where does Mara live?")
    assert "Blocking call" not in log.read_text()
    assert "Reloading" not in log.read_text()

    # The watcher was watching all along.
    with (project / "graph.py").open("a") as source:
        source.write("\n")
    eventually(lambda: "Reloading" in log.read_text(), 30)
