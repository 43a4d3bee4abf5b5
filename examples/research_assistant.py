"""A research assistant gathers findings over many runs, then answers from the graph they form."""

from tempfile import TemporaryDirectory

from langchain.agents import create_agent

from langgraph_memory import Memory, get_sessionized_tools
from langgraph_memory.testing import ScriptedChatModel

model = ScriptedChatModel()  # A scripted stand-in. For a real one: "openai:gpt-4o-mini"
READINGS = [
    "Marie Curie discovered polonium in 1898",
    "Marie Curie was born in Warsaw",
    "Warsaw lies on the Vistula",
]

with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
    for reading in READINGS:  # Each run opens the store anew, as a later process would.
        with Memory(folder) as memory:
            tools = get_sessionized_tools("radioactivity", memory=memory)
            agent = create_agent(model, tools=tools, system_prompt="Save each finding.")
            agent.invoke({"messages": [("user", reading)]})

    with Memory(folder) as memory:
        project = memory.session("radioactivity")
        question = "Where was the discoverer of polonium born?"
        print(project.recall(question))
        print("\nWaiting for cognee's graph...")
        # With Memory(model=...), leave only_context out to get a written answer.
        print(project.ask(question, mode="graph_completion", only_context=True).text)
