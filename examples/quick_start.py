"""One agent stores a fact, and a new one recalls it. Another user's agent does not."""

from tempfile import TemporaryDirectory

from langgraph.prebuilt import create_react_agent

from langgraph_memory import Memory, get_sessionized_tools
from langgraph_memory.testing import ScriptedChatModel

model = ScriptedChatModel()  # A scripted stand-in. For a real one: "openai:gpt-4o-mini"


def chat(user, text):
    agent = create_react_agent(model, tools=get_sessionized_tools(user, memory=memory))
    reply = agent.invoke({"messages": [("user", text)]})["messages"][-1].text
    print(f"{user}: {text}\nagent: {reply}\n")


with TemporaryDirectory(ignore_cleanup_errors=True) as folder, Memory(folder) as memory:
    chat("alice", "We signed Acme Corp, healthcare, $1.2M")
    chat("alice", "What healthcare contracts do we have?")
    chat("bob", "What healthcare contracts do we have?")
