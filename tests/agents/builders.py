"""One agent with automatic memory, built in each of the three ways."""

from contextlib import asynccontextmanager

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, create_react_agent, tools_condition

from langgraph_memory import (
    MemoryMiddleware,
    memory_prompt,
    recall_node,
    remember_node,
)
from tests.agents.helpers import (
    RULES,
)


def recording(options):
    return {
        name: options.pop(name)
        for name in ("promote", "node_set", "metadata", "ttl")
        if name in options
    } | {"redact": options.get("redact")}


def middleware(model, who, memory, saver=None, tools=(), **options):
    remembering = MemoryMiddleware(who, memory=memory, **options)
    return create_agent(
        model, list(tools), system_prompt=RULES, middleware=[remembering], checkpointer=saver
    )


def react(model, who, memory, saver=None, tools=(), **options):
    record = recording(options)
    return create_react_agent(
        model,
        list(tools),
        prompt=memory_prompt(who, memory=memory, system_prompt=RULES, **options),
        post_model_hook=remember_node(who, memory=memory, **record),
        checkpointer=saver,
    )


def nodes(model, who, memory, saver=None, tools=(), **options):
    record, graph = recording(options), StateGraph(MessagesState)
    graph.add_node("recall", recall_node(who, memory=memory, system_prompt=RULES, **options))
    graph.add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
    graph.add_node("tools", ToolNode(tools))
    graph.add_node("remember", remember_node(who, memory=memory, **record))
    graph.add_edge(START, "recall").add_edge("recall", "model").add_edge("tools", "recall")
    graph.add_conditional_edges("model", tools_condition, {"tools": "tools", "__end__": "remember"})
    return graph.compile(checkpointer=saver)


@asynccontextmanager
async def checkpointer(kind, way, path):
    if kind != "sqlite":
        yield InMemorySaver() if kind == "memory" else None
    elif way == "astream":
        async with AsyncSqliteSaver.from_conn_string(path) as saver:
            yield saver
    else:
        with SqliteSaver.from_conn_string(path) as saver:
            yield saver
