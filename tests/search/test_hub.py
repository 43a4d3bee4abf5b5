"""The default model's download, against a hub of our own on the loopback address."""

import hashlib
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from langgraph_memory.search.downloading import TOKENIZER, weights_in
from langgraph_memory.search.embedding import download

EMBED = """
from langgraph_memory.search.embedding import Embedder
print(len(Embedder().query("tea")))
"""


class Files(BaseHTTPRequestHandler):
    """Serves the real model's files, at its pinned revision only."""

    def do_HEAD(self):
        self.server.asked.append(self.path)
        self.server.awake.wait()
        folder = download()
        file = folder / self.path.partition(f"/resolve/{folder.name}/")[2]
        self.content = file.read_bytes() if file.is_file() else b""
        self.send_response(200 if self.content else 404)
        self.send_header("X-Repo-Commit", folder.name)
        self.send_header("ETag", hashlib.sha256(self.content).hexdigest())
        self.send_header("Content-Length", str(len(self.content)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    download()
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        server.asked, server.awake = [], threading.Event()
        server.awake.set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.awake.set()
        server.shutdown()


@pytest.fixture
def run(hub, tmp_path):
    """Runs a script in a process whose caches are empty, and returns what it printed."""
    clean = {k: v for k, v in os.environ.items() if not k.startswith("HF_")} | {
        "HOME": str(tmp_path),
        "XDG_CACHE_HOME": str(tmp_path),
        "HF_HOME": str(tmp_path / "hf"),
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HUB_ETAG_TIMEOUT": "600",
    }

    def run(script, **environment):
        command = [sys.executable, "-c", script]
        done = subprocess.run(
            command, capture_output=True, text=True, env=clean | environment, cwd=tmp_path
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()

    return run


def copy_of_the_model(tmp_path):
    """Put the model in `HF_HOME`, and return its weights there."""
    folder = download()
    root = tmp_path / "hf" / "hub" / folder.parents[1].name
    shutil.copytree(folder.parents[1], root, symlinks=True)
    return weights_in(root / "snapshots" / folder.name).resolve()


def test_words_answer_while_the_hub_is_silent(hub, run):
    hub.awake.clear()
    script = """
from langgraph_memory import Memory
with Memory("store", worker="external") as memory:
    memory.default.add("Shellfish gives me hives")
    assert "Shellfish" in memory.default.recall("hives")
    print(memory.default.search("hives")[0].text, "|", memory.status().last_error)
"""
    found, problem = run(script).split(" | ")
    assert found == "Shellfish gives me hives"
    assert "still being downloaded" in problem


def test_the_pinned_revision_is_fetched_into_hf_home(hub, run, tmp_path):
    assert run(EMBED) == "384"
    assert all(f"/resolve/{download().name}/" in path for path in hub.asked)
    assert list((tmp_path / "hf").rglob(TOKENIZER))


def test_a_model_in_hf_home_is_found_offline(hub, run, tmp_path):
    copy_of_the_model(tmp_path)
    assert run(EMBED, HF_HUB_OFFLINE="1") == "384"
    assert hub.asked == []


def test_a_damaged_file_is_fetched_again(run, tmp_path):
    weights = copy_of_the_model(tmp_path)
    whole = weights.read_bytes()
    weights.write_bytes(whole[:9_000_000] + bytes(1000) + whole[9_001_000:])
    assert run(EMBED) == "384"
    assert weights.read_bytes() == whole
