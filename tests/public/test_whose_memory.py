"""A run that does not say whose it is never lands in memory that others use."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import NotRequired

import pytest
from langchain.agents import AgentState, create_agent
from langgraph.graph import START, StateGraph
from langgraph_sdk.auth.types import StudioUser

from langgraph_memory import (
    IdentityError,
    MemoryMiddleware,
    MemoryRetriever,
    get_sessionized_tools,
    memory_prompt,
    recall_node,
    remember_node,
    run_user,
)
from langgraph_memory.testing import ScriptedChatModel
from tests.agents.helpers import FACT, on, run, saying, texts


@dataclass
class Context:
    user_id: str | None = None


class State(AgentState):
    user_id: NotRequired[str]
    customerId: NotRequired[str]
    account_number: NotRequired[int]
    email: NotRequired[str]
    details: NotRequired[dict]
    user_input: NotRequired[str]


def graph_of(node):
    return StateGraph(State).add_node("only", node).add_edge(START, "only").compile()


ADAPTERS = {
    "tools": lambda **who: create_agent(
        ScriptedChatModel(), get_sessionized_tools(**who), state_schema=State
    ),
    "middleware": lambda **who: create_agent(
        ScriptedChatModel(), middleware=[MemoryMiddleware(**who)], state_schema=State
    ),
    "recall_node": lambda **who: graph_of(recall_node(**who)),
    "remember_node": lambda **who: graph_of(remember_node(**who)),
    "memory_prompt": lambda **who: graph_of(lambda s: memory_prompt(**who).invoke(s) and None),
    "retriever": lambda **who: graph_of(
        lambda _: {"messages": MemoryRetriever(**who).invoke("pin")}
    ),
}
UNCLEAR = [
    ({}, {"config": on("t")}, "thread_id"),
    ({}, {"config": {"configurable": {"userId": "alice"}}}, "userId"),
    ({}, {"config": {"customer_id": "alice"}}, "customer_id"),
    ({}, {"config": {"metadata": {"user_id": "alice"}}}, "metadata"),
    ({}, {"context": {"tenant": "x"}}, "context"),
    ({}, {"context": Context()}, "missing or blank"),
    ({}, {"config": {"configurable": {"user_id": " "}}}, "missing or blank"),
    ({}, {"config": {"configurable": {"user_id": None}}}, "missing or blank"),
    ({"user_id": "alice"}, {}, "state has 'user_id'"),
    ({"customerId": "alice"}, {}, "state has 'customerId'"),
    ({"account_number": 7}, {}, "state has 'account_number'"),
    ({"email": "a@example.com"}, {}, "state has 'email'"),
    ({"memberId": "not in the state's schema"}, {}, "state has 'memberId'"),
    ({"details": {"client-id": 7}}, {}, "state has 'client-id'"),
]


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_only_a_bare_run_gets_the_default_session(memory, adapter):
    agent = ADAPTERS[adapter](memory=memory)
    for state, options, cause in UNCLEAR:
        with pytest.raises(IdentityError, match=f"{cause}.*pass user_id"):
            agent.invoke(saying(FACT) | state, **options)
    assert (memory.sessions(), memory.default.list()) == ([], [])
    agent.invoke(saying(FACT) | {"user_input": "hi"}, {"tags": ["test"], "recursion_limit": 9})
    writes = adapter in ("tools", "middleware", "remember_node")
    assert texts(memory.default.list()) == [FACT] * writes


@pytest.mark.parametrize("way", ["invoke", "ainvoke"])
@pytest.mark.parametrize("adapter", ["tools", "middleware"])
async def test_a_user_in_the_state_of_a_calling_graph_is_noticed(memory, adapter, way):
    inner = ADAPTERS[adapter](memory=memory)
    outer = graph_of(graph_of(lambda state: inner.invoke({"messages": state["messages"]})))
    with pytest.raises(IdentityError, match="state has 'user_id'"):
        await run(outer, way, saying(FACT) | {"user_id": "alice"})
    await run(outer, way, saying(FACT))
    assert texts(memory.default.list()) == [FACT]


@pytest.mark.parametrize("adapter", ["tools", "middleware", "remember_node"])
def test_a_program_with_one_user_passes_its_session(memory, adapter):
    ADAPTERS[adapter](session_id=memory.default).invoke(saying(FACT), on("t"))
    ADAPTERS[adapter](session_id=lambda _: memory.session("bob")).invoke(saying("Hi"), on("t"))
    assert texts(memory.default.list()) == [FACT]
    assert texts(memory.session("bob").list()) == ["Hi"]


def test_a_session_keeps_what_it_reads(memory):
    memory.session("team").add("The office is in Porto")
    memory.session("club").add("The club is in Porto")
    _, search = get_sessionized_tools(memory.session("alice", reads="team"), reads="club")
    assert search.invoke("Porto").count("in Porto") == 2


@pytest.mark.parametrize("who", [run_user, lambda runtime: "", lambda runtime: None])
def test_a_function_that_names_nobody_raises(memory, who):
    with pytest.raises(IdentityError, match="missing or blank"):
        ADAPTERS["tools"](session_id=who, memory=memory).invoke(saying(FACT))


def test_the_default_session_serves_until_a_run_names_a_user(memory):
    add, _ = get_sessionized_tools(memory=memory)
    add.invoke("mine")
    add.invoke("hers", {"configurable": {"user_id": "alice"}})
    with pytest.raises(IdentityError, match="earlier run"):
        get_sessionized_tools(memory=memory)[0].invoke("whose?")
    assert texts(memory.default.list()) == ["mine"]


@pytest.mark.parametrize(
    "owner",
    [StudioUser("owner", is_authenticated=True), {"kind": "StudioUser", "identity": "owner"}],
)
def test_the_owner_of_an_api_key_is_not_the_user(memory, owner):
    agent = ADAPTERS["middleware"](memory=memory)
    config = on("t", langgraph_auth_user=owner, langgraph_auth_user_id="owner", user_id="owner")
    agent.invoke(saying(FACT), config, context={"user_id": "kim"})
    with pytest.raises(IdentityError, match="server"):
        agent.invoke(saying(FACT), config)
    assert memory.sessions() == ["kim"]


@pytest.mark.parametrize("user", [SimpleNamespace(identity="7"), {"identity": "7"}])
def test_a_client_cannot_claim_to_be_another_than_it_signed_in_as(memory, user):
    agent = ADAPTERS["middleware"](session_id=run_user, memory=memory)
    agent.invoke(saying(FACT), on("t", langgraph_auth_user=user))
    agent.invoke(saying(FACT), on("t", langgraph_auth_user=user), context={"user_id": 7})
    for config, context in (({"user_id": "lee"}, {"user_id": 7}), ({}, {"user_id": "lee"})):
        with pytest.raises(IdentityError, match="authenticated"):
            agent.invoke(saying(FACT), on("t", langgraph_auth_user=user, **config), context=context)
    assert memory.sessions() == ["7"]
