"""A personal assistant is told a few things once. This prints what its model sees later."""

from tempfile import TemporaryDirectory

from langchain.agents import create_agent

from langgraph_memory import Memory, MemoryMiddleware
from langgraph_memory.testing import ScriptedChatModel

model = ScriptedChatModel()  # A scripted stand-in. For a real one: "openai:gpt-4o-mini"
MESSAGES = [
    "I am allergic to peanuts.",
    "From now on, always answer in Spanish.",
    "Thanks!",
    "How long does it take to boil an egg?",
    "What should I cook for my guests tonight?",
]

with TemporaryDirectory(ignore_cleanup_errors=True) as folder, Memory(folder) as memory:
    memory.shared.add("A good dish to cook for guests is risotto.")
    assistant = create_agent(
        model,
        system_prompt="You are a personal assistant.",
        middleware=[MemoryMiddleware("alice", memory=memory)],
    )
    for thread, text in enumerate(MESSAGES):  # Each in a new thread.
        assistant.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": thread}})

    for message in model.seen[-1]:
        print(f"--- {message.type}\n{message.text}")
