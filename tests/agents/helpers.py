"""What the tests of the agent adapters share."""

from langchain_core.tools import tool
from langgraph.types import interrupt

from langgraph_memory.testing import ScriptedChatModel

RULES = "Answer in rhyme."
FACT = "My code word is zebrafish"
ASK = "What is my code word?"


@tool
def confirm() -> str:
    """Ask a person."""
    return interrupt("Go on?")


@tool
def weather() -> str:
    """Look outside."""
    return "Sunny"


def replying(*script):
    return ScriptedChatModel([*script, *["Fine."] * 50])


def texts(items):
    return [str(each.text) for each in items]


def on(thread, **more):
    return {"configurable": {"thread_id": thread, **more}}


def saying(text):
    return {"messages": [("user", text)]}


def prompt_of(model):
    return "\n".join(texts(model.seen[-1]))


def transcript(session, thread="t"):
    return texts(session.conversation(thread).messages())


def kept(session):
    """The text of a session's memories, and of its transcripts with their tool calls."""
    threads = [session.conversation(thread).messages() for thread in session.threads()]
    return repr([[(each.text, each.node_set) for each in session.list()], threads])


def saved_by(checkpointer):
    """The bytes of every checkpoint and pending write of an `InMemorySaver`."""
    return repr((checkpointer.storage, checkpointer.writes, checkpointer.blobs))


async def run(agent, way, given, config=None):
    if way == "astream":
        return [chunk async for chunk in agent.astream(given, config)]
    return await agent.ainvoke(given, config) if way == "ainvoke" else agent.invoke(given, config)
