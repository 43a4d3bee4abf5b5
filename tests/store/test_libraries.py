"""Libraries that were written for LangGraph's stores run on ours unchanged."""

from deepagents.backends import StoreBackend
from langchain.agents import create_agent
from langmem import create_manage_memory_tool, create_search_memory_tool

from langgraph_memory import MemoryStore
from langgraph_memory.testing import ScriptedChatModel, tool_call


async def test_langmem_tools_create_find_update_and_delete(memory):
    store = MemoryStore(memory, session_of=lambda namespace: namespace[1])
    namespace = ("memories", "{user_id}")
    tools = [create_manage_memory_tool(namespace), create_search_memory_tool(namespace)]

    async def call(user, name, **arguments):
        model = ScriptedChatModel([tool_call(name, **arguments), "Done."])
        agent = create_agent(model, tools, store=store)
        state = await agent.ainvoke({"messages": "Go."}, {"configurable": {"user_id": user}})
        return state["messages"][-2].text

    await call("kim", "manage_memory", content="My car is blue")
    id = (await call("kim", "manage_memory", content="Shellfish gives me hives")).split()[-1]
    assert "Shellfish" in await call("kim", "search_memory", query="food allergy", limit=1)
    assert "Shellfish" not in await call("lee", "search_memory", query="food allergy")
    await call("kim", "manage_memory", action="update", id=id, content="Peanuts give me hives")
    assert memory.session("kim").search("food allergy")[0].text == "Peanuts give me hives"
    await call("kim", "manage_memory", action="delete", id=id)
    assert "hives" not in await call("kim", "search_memory", query="food allergy")


def test_deepagents_keeps_its_files_in_the_store(memory):
    files = StoreBackend(store=MemoryStore(memory), namespace=lambda _: ("files", "kim"))
    for n in range(120):  # More than one of its pages.
        assert files.write(f"/notes/{n}.md", f"note {n}\nsecond line").error is None
    assert files.edit("/notes/7.md", "second", "last").error is None
    assert files.read("/notes/7.md").file_data["content"] == "note 7\nlast line"
    assert len(files.ls("/notes").entries) == 120
    assert [match["path"] for match in files.grep("last line").matches] == ["/notes/7.md"]
    assert len(files.glob("/notes/11*.md").matches) == 11
    picture = bytes(range(256)) * 4
    files.upload_files([("/picture.png", picture)])
    assert files.download_files(["/picture.png"])[0].content == picture
    assert files.delete("/notes").error is None
    assert [entry["path"] for entry in files.ls("/").entries] == ["/picture.png"]
