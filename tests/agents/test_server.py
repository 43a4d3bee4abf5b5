"""The example graph, under a real `langgraph dev` on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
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
NO_WORKER = {"LANGGRAPH_MEMORY_WORKER": "external"}
TENANT = "00000000-0000-4000-8000-000000000001"
SIGN_IN = """
from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
async def sign_in(authorization: str):
    return {"identity": authorization}
"""


@contextmanager
def server(tmp_path, environment=None, auth=None):
    """A client of the server, the folder that the server watches, and its log."""
    project, log = tmp_path / "project", tmp_path / "server.log"
    shutil.copytree(EXAMPLE, project, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    if auth:
        (project / "auth.py").write_text(auth)
        settings = json.loads((project / "langgraph.json").read_text())
        settings["auth"] = {"path": "./auth.py:auth"}
        (project / "langgraph.json").write_text(json.dumps(settings))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser"]
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)],
            cwd=project,
            env=os.environ | NO_CALLS_OUT | (environment or {}),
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


def reply_to(client, user, text):
    """The agent's reply in a new thread, or the run's error."""
    thread = client.post("/threads", json={}).raise_for_status().json()["thread_id"]
    run = {"assistant_id": "agent", "input": {"messages": text}}
    run |= {"context": {"user_id": user}} if user else {}
    state = client.post(f"/threads/{thread}/runs/wait", json=run).raise_for_status().json()
    return state.get("__error__") or state["messages"][-1]["content"]


class KeyService(BaseHTTPRequestHandler):
    """Stands in for LangSmith, which tells a server who owns an API key."""

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        owner = {"organization_id": TENANT, "tenant_id": TENANT, "user_id": "the-developer"}
        self.wfile.write(json.dumps(owner).encode())


@pytest.mark.servers
def test_users_behind_one_api_key_stay_apart(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), KeyService) as keys:
        threading.Thread(target=keys.serve_forever, daemon=True).start()
        environment = NO_WORKER | {
            "LANGGRAPH_AUTH_TYPE": "langsmith",
            "LANGSMITH_AUTH_ENDPOINT": f"http://127.0.0.1:{keys.server_port}",
            "LANGSMITH_TENANT_ID": TENANT,
        }
        try:
            with server(tmp_path, environment) as (client, _, _):
                assert client.post("/threads", json={}).status_code == 403
                client.headers["x-api-key"] = "the-developers-key"
                reply_to(client, "kim", "My sister Mara lives in Graz.")
                assert "Graz" in reply_to(client, "kim", "Where does my sister live?")
                assert reply_to(client, "lee", "Where does my sister live?") == "I do not know."
                assert reply_to(client, None, "And mine?")["error"] == "IdentityError"
        finally:
            keys.shutdown()


@pytest.mark.servers
def test_a_signed_in_user_has_their_own_memory_and_no_other(tmp_path):
    with server(tmp_path, NO_WORKER, SIGN_IN) as (client, _, _):
        client.headers["authorization"] = "kim"
        reply_to(client, None, "My sister Mara lives in Graz.")
        assert "Graz" in reply_to(client, "kim", "Where does my sister live?")
        client.headers["authorization"] = "lee"
        assert reply_to(client, None, "Where does my sister live?") == "I do not know."
        assert reply_to(client, "kim", "Where does my sister live?")["error"] == "IdentityError"


@pytest.fixture
def example(tmp_path):
    with server(tmp_path) as started:
        yield started


@pytest.mark.servers
def test_the_example_runs_with_no_blocking_call_and_no_reload(example):
    client, project, log = example

    def post(path, **body):
        return client.post(path, json=body).raise_for_status().json()

    def say(user, text):
        reply = reply_to(client, user, text)
        assert isinstance(reply, str), reply
        return reply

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
