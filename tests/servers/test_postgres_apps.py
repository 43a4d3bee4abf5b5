"""Postgres as an app meets it: beside LangGraph's checkpointer, and on a move from SQLite."""

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

from langgraph_memory import Memory, MemoryMiddleware, MemoryStore
from langgraph_memory.testing import ScriptedChatModel
from tests.servers.postgres import sql
from tests.stores import new_database

pytestmark = pytest.mark.servers

SKILL = "---\nname: refunds\ndescription: Handle a refund\n---\nAsk for the order number."


@pytest.fixture
def location():
    with new_database() as url:
        yield url


def turn(text, user, thread):
    return {"messages": [("user", text)]}, {"configurable": {"user_id": user, "thread_id": thread}}


def test_automatic_memory_works_beside_the_postgres_checkpointer(memory, location):
    model = ScriptedChatModel(["Noted."] * 4)
    with PostgresSaver.from_conn_string(location) as saver:
        saver.setup()
        agent = create_agent(
            model, middleware=[MemoryMiddleware(memory=memory)], checkpointer=saver
        )
        agent.invoke(*turn("Shellfish gives me hives.", "kim", "monday"))
        agent.invoke(*turn("My car is blue.", "kim", "monday"))
        agent.invoke(*turn("What should I not order?", "kim", "friday"))
        agent.invoke(*turn("What should I not order?", "lee", "sunday"))
        saved = str(list(saver.list({"configurable": {"thread_id": "friday"}})))
    assert [str(prompt).count("Shellfish") for prompt in model.seen] == [1, 1, 1, 0]
    assert "What should I not order?" in saved
    assert "Shellfish" not in saved
    assert [each.text for each in memory.session("kim").list()].count("My car is blue.") == 1
    tables = "SELECT DISTINCT schemaname FROM pg_tables WHERE tablename LIKE 'checkpoint%'"
    assert sql(location, tables) == [("public",)]


async def test_automatic_memory_works_beside_the_async_postgres_checkpointer(memory, location):
    model = ScriptedChatModel(["Noted."] * 2)
    async with AsyncPostgresSaver.from_conn_string(location) as saver:
        await saver.setup()
        agent = create_agent(
            model, middleware=[MemoryMiddleware(memory=memory)], checkpointer=saver
        )
        await agent.ainvoke(*turn("Shellfish gives me hives.", "kim", "monday"))
        await agent.ainvoke(*turn("What should I not order?", "kim", "friday"))
    assert "Shellfish gives me hives." in str(model.seen[1])


def contents(memory):
    kim = memory.session("kim")
    return {
        "sessions": sorted(memory.sessions()),
        "memories": [each.list() for each in (kim, memory.shared, memory.default)],
        "history": [kim.history(each.id) for each in kim.list()],
        "search": [hit.id for hit in kim.search("Where do I live?")],
        "turns": [message.text for message in kim.conversation("monday").window()],
        "skills": [skill.markdown for skill in memory.skills.list()],
        "items": [item.value for item in MemoryStore(memory).search(("notes",))],
    }


def test_export_and_import_move_a_store_from_sqlite(memory, tmp_path):
    with Memory(tmp_path / "old", worker="external") as old:
        kim = old.session("kim")
        kim.add("I live in Porto", key="home")
        kim.add("I live in Graz", key="home", node_set=["places"], metadata={"by": "a\0b"})
        kim.add("A parcel \0 waits", author="post", ttl=3600)
        kim.conversation("monday").append([("user", "Hello \0"), ("assistant", "Hi")])
        old.shared.add("The office is in Vienna")
        old.default.add("Tea, no sugar")
        old.skills.add(SKILL)
        MemoryStore(old).put(("notes", "kim"), "car", {"colour": "blue \0"})
        count, before = old.export(tmp_path / "store.jsonl"), contents(old)
    assert all(before.values())
    assert memory.import_(tmp_path / "store.jsonl") == count
    assert contents(memory) == before
    assert memory.import_(tmp_path / "store.jsonl") == 0
    assert memory.status().pending >= 4
