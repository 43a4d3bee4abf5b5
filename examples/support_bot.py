"""A support bot for two tenants. It answers from their documents, and remembers each customer."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from langchain.agents import create_agent

from langgraph_memory import Memory, MemoryMiddleware
from langgraph_memory.testing import ScriptedChatModel

model = ScriptedChatModel()  # A scripted stand-in. For a real one: "openai:gpt-4o-mini"


@dataclass
class Caller:
    tenant: str
    customer: str


with TemporaryDirectory(ignore_cleanup_errors=True) as folder, Memory(folder) as memory:
    memory.shared.ingest(Path(__file__).with_name("help"))  # Every tenant's customers read these.
    upload = b"Acme's customers can get a refund for 60 days."
    memory.session("acme").ingest(upload, name="acme-refunds.md")

    remembering = MemoryMiddleware(
        lambda runtime: f"{runtime.context.tenant}/{runtime.context.customer}",
        reads=lambda runtime: runtime.context.tenant,
        memory=memory,
        max_tokens=300,
        ttl=timedelta(days=90),
    )
    bot = create_agent(
        model,
        system_prompt="Answer from the help pages, and name the page.",
        middleware=[remembering],
        context_schema=Caller,
    )
    tickets = [
        (Caller("acme", "17"), "I paid for the yearly plan last week"),
        (Caller("acme", "17"), "Can I get a refund?"),
        (Caller("globex", "17"), "Can I get a refund?"),
    ]
    for ticket, (caller, text) in enumerate(tickets):
        config = {"configurable": {"thread_id": ticket}}
        state = bot.invoke({"messages": [("user", text)]}, config, context=caller)
        print(f"{caller}: {text}\nbot: {state['messages'][-1].text}\n")
