"""One served store for each module. Each test uses sessions of its own."""

import httpx
import pytest

from langgraph_memory import Memory
from langgraph_memory.server import create_app
from tests.server.serving import bearer, serving
from tests.stores import new_location


@pytest.fixture(scope="module")
def location(tmp_path_factory):
    with new_location(tmp_path_factory.mktemp("served")) as place:
        yield place


@pytest.fixture(scope="module")
def memory(location):
    with Memory(location, worker="external") as opened:
        yield opened


@pytest.fixture(scope="module")
def url(memory):
    with serving(create_app(memory, allowed_hosts=["memory.example"])) as address:
        yield address


@pytest.fixture
def connect(url):
    """Make an HTTP client that sends a token."""
    clients = []

    def connect(token=None):
        options = {"timeout": 120, "trust_env": False, "verify": False}  # Plain HTTP needs no CAs.
        clients.append(httpx.Client(base_url=url, headers=bearer(token), **options))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


@pytest.fixture
def token(memory, user):
    return memory.tokens.create(user)


@pytest.fixture
def api(connect, token):
    """A client with the token of `user`."""
    return connect(token)


@pytest.fixture
def admin(connect, memory):
    return connect(memory.tokens.create(admin=True))
