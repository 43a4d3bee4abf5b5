"""The cognee server's client follows the redirects of Cognee Cloud, and no others."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from pydantic import SecretStr

from langgraph_memory import GraphError
from langgraph_memory.graph.cognee_server.client import Client


@contextmanager
def serving(status=307, target=lambda path: f"{path}/"):
    """A server that redirects each path with no slash at its end, and echoes the others."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            paths.append(self.path)
            body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
            echo = json.dumps({"body": body, "key": self.headers["X-Api-Key"]}).encode()
            self.send_response(200 if self.path.endswith("/") else status)
            self.send_header("Location", target(self.path))
            self.send_header("Content-Length", str(len(echo)))
            self.end_headers()
            self.wfile.write(echo)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", paths
        server.shutdown()


async def post(url, **options):
    client = Client(url, SecretStr("the-key"))
    try:
        return await client.call("POST", "/datasets", **options)
    finally:
        await client.close()


@pytest.mark.parametrize("status", [307, 308])
@pytest.mark.parametrize("options", [{"json": ["Plugh"]}, {"files": {"data": ("a", b"Plugh")}}])
async def test_a_redirect_to_the_same_origin_keeps_the_body_and_the_key(status, options):
    with serving(status) as (url, _):
        echo = await post(url, **options)
    assert "Plugh" in echo["body"] and echo["key"] == "the-key"


async def test_the_key_never_goes_to_another_origin():
    with (
        serving() as (other, reached),
        serving(target=lambda path: f"{other}{path}/") as (url, _),
        pytest.raises(GraphError, match="redirects"),
    ):
        await post(url)
    assert reached == []


@pytest.mark.parametrize(("status", "most"), [(302, 1), (307, 4)])
async def test_a_loop_or_a_change_of_method_is_an_error(status, most):
    with serving(status, lambda path: path) as (url, paths):
        with pytest.raises(GraphError, match="redirects"):
            await post(url)
        assert len(paths) == most
