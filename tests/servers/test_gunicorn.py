"""A `Memory` that is made and used before gunicorn forks its children."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from langgraph_memory import Memory

pytestmark = pytest.mark.servers

APP = """
import os
from langgraph_memory import Memory

memory = Memory(os.environ["STORE"])
memory.shared.add("Borealis Ltd is in Oslo")
memory.shared.search("Where is Borealis?")

def app(environ, start_response):
    session = memory.session(environ["PATH_INFO"][1:])
    session.add(f"My sister is called {session.id}")
    found = session.search("Who is my sister?")[0].text
    asked = session.ask("Who is my sister?", only_context=True).sources[0].text
    start_response("200 OK", [])
    return [f"{found}|{asked}".encode()]
"""


def test_preloaded_children_share_one_store_and_one_worker(location, tmp_path, monkeypatch):
    (tmp_path / "site_app.py").write_text(APP)
    monkeypatch.setenv("STORE", location)
    names = ["Ada", "Bea", "Cleo", "Dina", "Edda", "Fay"]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        options = ["--preload", "--workers=3", "--timeout=240", f"--bind=fd://{listener.fileno()}"]
        server = subprocess.Popen(
            [sys.executable, "-m", "gunicorn", *options, "site_app:app"],
            pass_fds=[listener.fileno()],
            cwd=tmp_path,
        )
    try:
        with httpx.Client(timeout=240, trust_env=False) as http, ThreadPoolExecutor(3) as threads:
            answers = list(threads.map(lambda name: http.get(f"{url}/{name}").text, names))
        with Memory(location, worker="external") as memory:
            assert len(memory.status().workers) == 1
    finally:
        server.terminate()
        assert server.wait(120) == 0
    assert answers == [f"My sister is called {n}|My sister is called {n}" for n in names]
