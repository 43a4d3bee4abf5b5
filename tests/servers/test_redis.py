"""Automatic memory beside a checkpointer on a real Redis."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from langchain.agents import create_agent
from langgraph_checkpoint_aws import AsyncValkeySaver, ValkeySaver
from valkey import Valkey

from langgraph_memory import Memory, MemoryMiddleware
from tests.agents.helpers import ASK, FACT, kept, on, prompt_of, replying, saying
from tests.stores import run_python

pytestmark = pytest.mark.servers

SCRIPT = Path(__file__).parents[2] / ".ci" / "redis"


@pytest.fixture
def url():
    with TemporaryDirectory() as folder:  # pytest's folders are too long for a socket's path.
        try:
            yield subprocess.check_output([SCRIPT, "start", folder], text=True).strip()
        finally:
            subprocess.run([SCRIPT, "stop", folder], check=True)


def keys(url):
    with Valkey.from_url(url) as client:
        return repr(client.keys())


def test_told_restarted_recalled_and_erased_from_both_stores(url, location):
    first_life = """
        import sys
        from langchain.agents import create_agent
        from langgraph_checkpoint_aws import ValkeySaver
        from langgraph_memory import Memory, MemoryMiddleware
        from langgraph_memory.testing import ScriptedChatModel

        url, location, text = sys.argv[1:]
        middleware = [MemoryMiddleware(memory=Memory(location, worker="external"))]
        with ValkeySaver.from_conn_string(url, ttl_seconds=3600) as saver:
            agent = create_agent(ScriptedChatModel(), middleware=middleware, checkpointer=saver)
            config = {"configurable": {"thread_id": "alice-monday", "user_id": "alice"}}
            agent.invoke({"messages": text}, config)
    """
    run_python(first_life, url, location, FACT)

    model = replying()
    with Memory(location, worker="external") as memory, ValkeySaver.from_conn_string(url) as saver:
        agent = create_agent(
            model, middleware=[MemoryMiddleware(memory=memory)], checkpointer=saver
        )
        agent.invoke(saying(ASK), on("alice-tuesday", user_id="alice"))
        assert FACT in prompt_of(model)
        agent.invoke(saying(ASK), on("bob-tuesday", user_id="bob"))
        assert FACT not in prompt_of(model)
        assert "alice-monday" in keys(url)

        memory.session("alice").erase(checkpointer=saver)
        assert ("alice" in keys(url), "bob" in keys(url)) == (False, True)
        assert kept(memory.session("alice")) == "[[], []]"
        agent.invoke(saying(ASK), on("alice-monday", user_id="alice"))
        assert FACT not in prompt_of(model)


async def test_an_async_checkpointer_is_erased_too(url, memory):
    alice = memory.session("alice")
    async with AsyncValkeySaver.from_conn_string(url) as saver:
        agent = create_agent(replying(), middleware=[MemoryMiddleware(alice)], checkpointer=saver)
        await agent.ainvoke(saying(FACT), on("alice-monday"))
        assert "alice" in keys(url)
        await alice.aerase(checkpointer=saver)
    assert ("alice" in keys(url), alice.list()) == (False, [])
