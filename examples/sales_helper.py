"""One agent briefs every seller before a call. Each run says whose memory it may use."""

from dataclasses import dataclass
from tempfile import TemporaryDirectory

from langchain.agents import create_agent

from langgraph_memory import Memory, get_sessionized_tools, run_user
from langgraph_memory.testing import ScriptedChatModel

model = ScriptedChatModel()  # A scripted stand-in. For a real one: "openai:gpt-4o-mini"


@dataclass
class Seller:
    user_id: str


with TemporaryDirectory(ignore_cleanup_errors=True) as folder, Memory(folder) as memory:
    memory.shared.add("Acme Corp's contract ends in May")
    memory.session("sales-team").add("Acme asked for a 10% discount last year")
    helper = create_agent(
        model,
        tools=get_sessionized_tools(run_user, memory=memory, reads=["sales-team"]),
        system_prompt="Save what a seller tells you. Before a call, search and give a brief.",
        context_schema=Seller,
    )
    for seller, text in [
        ("alice", "I'm meeting Acme on Friday, and their buyer dislikes slides"),
        ("alice", "What should I know before Friday's meeting?"),
        ("bob", "What do we know about Acme?"),
    ]:
        state = helper.invoke({"messages": [("user", text)]}, context=Seller(seller))
        print(f"{seller}: {text}\nhelper: {state['messages'][-1].text}\n")
