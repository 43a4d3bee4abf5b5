"""Runs an application under uvicorn, on a thread and a free loopback port."""

import socket
import threading
from contextlib import contextmanager

import httpx
import uvicorn

from tests.stores import eventually


@contextmanager
def serving(app):
    """The application's URL, while it runs."""
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            eventually(lambda: server.started or not thread.is_alive())
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def bearer(token):
    return {"Authorization": f"Bearer {token}"} if token else {}


def ok(response: httpx.Response):
    """The JSON of a response that must be a success."""
    assert response.is_success, response.text
    return response.json() if response.content else None
