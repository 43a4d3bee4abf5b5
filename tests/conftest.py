"""Stores for the tests. With TEST_STORE=postgres, the same tests run on Postgres."""

import os
import signal
import uuid

import pytest
from hypothesis import HealthCheck, settings

from langgraph_memory import Memory
from tests.chromium import chromium
from tests.stores import new_location

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

for name in list(os.environ):
    if name.startswith(("LANGGRAPH_MEMORY_", "OPENAI_", "LANGSMITH_", "LANGCHAIN_")):
        del os.environ[name]


@pytest.fixture
def location(tmp_path):
    """Where a new, empty store can go."""
    with new_location(tmp_path) as place:
        yield place


@pytest.fixture
def memory(location):
    """An empty store with no worker: quick, for all that does not need the graph."""
    with Memory(location, worker="external") as opened:
        yield opened


@pytest.fixture(scope="session")
def graph_location(tmp_path_factory):
    """Where `graph_memory` is."""
    with new_location(tmp_path_factory.mktemp("graph")) as place:
        yield place


@pytest.fixture(scope="session")
def graph_memory(graph_location):
    """One store with a real worker, which the tests share. Each uses sessions of its own."""
    with Memory(graph_location, debounce=0.2, max_delay=2) as opened:
        yield opened


@pytest.fixture
def user():
    """A session id that no other test has."""
    return f"user-{uuid.uuid4().hex[:8]}"


@pytest.fixture(scope="session", autouse=True)
def _interruptible():
    """A job in a shell's background ignores Ctrl-C, and its child processes would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started
