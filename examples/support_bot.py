"""A support bot that answers from help pages, and remembers each customer between tickets."""

from pathlib import Path
from tempfile import TemporaryDirectory

from langchain.agents import create_agent

from langgraph_memory import Memory, MemoryMiddleware
from langgraph_memory.testing import ScriptedChatModel

model = ScriptedChatModel()  # A scripted stand-in. For a real one: "openai:gpt-4o-mini"

with TemporaryDirectory(ignore_cleanup_errors=True) as folder, Memory(folder) as memory:
    memory.shared.ingest(Path(__file__).with_name("help"))
    bot = create_agent(
        model,
        system_prompt="Answer from the help pages, and name the page.",
        middleware=[MemoryMiddleware("customer-17", memory=memory, max_tokens=200)],
    )
    for ticket, text in enumerate(["I paid for the yearly plan last week", "Can I get a refund?"]):
        state = bot.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": ticket}})
        print(f"customer: {text}\nbot: {state['messages'][-1].text}\n")
