"""An agent with automatic memory and a durable store. Run `langgraph dev` in this folder."""

from langchain.agents import create_agent
from langchain.agents.middleware import after_agent

from langgraph_memory import MemoryMiddleware, MemoryStore, run_user
from langgraph_memory.testing import ScriptedChatModel

store = MemoryStore()  # langgraph.json makes it the server's store.


@after_agent
async def note_last_message(state, runtime):
    """Use the store from inside a run."""
    last = next(each for each in reversed(state["messages"]) if each.type == "human")
    await runtime.store.aput(("users", run_user(runtime)), "last_message", {"text": last.text})


# The scripted model stands in for a real one, such as "openai:gpt-4o-mini", so no key is needed.
graph = create_agent(
    ScriptedChatModel(), middleware=[MemoryMiddleware(run_user), note_last_message]
)
