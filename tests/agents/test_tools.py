"""The tools, as models and agents use them."""

import asyncio
import re
from dataclasses import dataclass

import pytest
from blockbuster import blockbuster_ctx
from langchain.agents import create_agent
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_tests.integration_tests import ToolsIntegrationTests
from langchain_tests.unit_tests import ToolsUnitTests
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, create_react_agent

import langgraph_memory
from langgraph_memory import get_sessionized_tools, run_user
from langgraph_memory.testing import ScriptedChatModel, tool_call
from tests.stores import run_python

FACT = "We signed Acme Corp, healthcare, $1.2M"
QUESTION = "What healthcare contracts do we have?"


@dataclass
class Context:
    user_id: str | None = None


def say(text):
    return {"messages": [("user", text)]}


def call(tool, **arguments):
    return tool.invoke({"type": "tool_call", "id": "1", "name": tool.name, "args": arguments})


@pytest.mark.parametrize("factory", [create_react_agent, create_agent])
async def test_one_agent_recalls_what_another_stored(memory, factory):
    def agent(user):
        tools = get_sessionized_tools(user, memory=memory)
        return factory(ScriptedChatModel(), tools=tools, checkpointer=InMemorySaver())

    thread = {"configurable": {"thread_id": "t"}}
    agent("alice").invoke(say(FACT), thread)
    *_, found, answer = (await agent("alice").ainvoke(say(QUESTION), thread))["messages"]
    assert FACT in answer.text
    assert [hit.text for hit in found.artifact] == [FACT]
    assert "Nothing relevant" in agent("bob").invoke(say(QUESTION), thread)["messages"][-1].text


def test_a_later_process_recalls_from_the_default_location(tmp_path):
    script = """
        import os, sys
        from langchain.agents import create_agent
        from langgraph_memory import get_sessionized_cognee_tools
        from langgraph_memory.testing import ScriptedChatModel
        os.environ["LANGGRAPH_MEMORY_WORKER"] = "external"
        agent = create_agent(ScriptedChatModel(), tools=get_sessionized_cognee_tools("alice"))
        print(agent.invoke({"messages": [("user", sys.argv[1])]})["messages"][-1].text)
    """
    run_python(script, FACT, cwd=tmp_path)
    assert FACT in run_python(script, QUESTION, cwd=tmp_path).stdout
    store = tmp_path / ".langgraph_memory"
    assert (store.stat().st_mode & 0o777, (store / ".gitignore").read_text()) == (0o700, "*\n")


def test_the_tools_work_in_a_tool_node(memory):
    graph = StateGraph(MessagesState).add_node(ToolNode(get_sessionized_tools(7, memory=memory)))
    graph.add_edge(START, "tools").compile().invoke(
        {"messages": [tool_call("add_tool", data=FACT)]}
    )
    assert memory.session("7").list()[0].text == FACT


async def test_invoke_works_inside_a_running_loop(memory):
    add, search = get_sessionized_tools("alice", memory=memory)
    assert add.invoke(FACT) == await add.ainvoke({"data": FACT, "node_set": None}) == "Saved."
    assert search.invoke({"query_text": "Acme"}) == await search.ainvoke("Acme")


async def test_a_cold_async_call_never_blocks_the_loop(location, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_MEMORY_LOCATION", location)
    monkeypatch.setenv("LANGGRAPH_MEMORY_WORKER", "external")
    with blockbuster_ctx():
        add, search, update, forget = get_sessionized_tools("alice", manage=True)
        short = (await add.ainvoke({"data": FACT})).split()[-1].rstrip(".")
        assert await update.ainvoke({"id": short, "data": "Acme left"}) == "Updated."
        assert "Acme left" in await search.ainvoke({"query_text": "Acme"})
        assert await forget.ainvoke({"id": short}) == "Forgotten."


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "data: Field required"),
        ({"data": " "}, "blank"),
        ({"data": {"a": 1}}, "valid string"),
        ({"data": "x" * 1_000_001}, "1 MB"),
        ({"data": "x", "node_set": 5}, "node_set"),
    ],
)
def test_a_bad_argument_comes_back_as_a_message(memory, arguments, cause):
    reply = call(get_sessionized_tools("alice", memory=memory)[0], **arguments)
    assert (reply.status, cause in reply.text, len(reply.text) < 200) == ("error", True, True)


def test_nothing_that_a_model_passes_leaves_the_session(memory):
    memory.session("bob").add("Bob's salary is 90k", node_set=["pay"])
    add, search = get_sessionized_tools("alice", memory=memory)
    for labels in (["bob"], ["pay"], ["shared"], [], "bob"):
        extra = {"node_set": labels, "session_id": "bob", "user_id": "bob"}
        assert "90k" not in call(search, query_text="salary", **extra).text
    call(add, data="planted", node_set=["bob", "shared"], session_id="bob")
    assert (len(memory.session("bob").list()), memory.shared.list()) == (1, [])


def test_a_label_that_matches_nothing_is_answered_with_those_that_exist(memory):
    add, search = get_sessionized_tools("alice", memory=memory)
    memory.session("bob").add("x", node_set=["private"])
    call(add, data=FACT, node_set="deals")
    reply = call(search, query_text="Acme", node_set=["sales"]).text
    assert ("deals" in reply, "private" in reply, FACT in reply) == (True, False, False)


def test_managing_tools_reach_only_the_sessions_own_memories(memory):
    others = [
        memory.shared.add("The office is in Porto"),
        memory.session("team").add("Porto rocks"),
    ]
    _, search, update, forget = get_sessionized_tools(
        "a", memory=memory, reads=["team"], manage=True
    )
    mine = memory.session("a").add("I live in Porto")
    [short] = re.findall(r"id (\w+)", call(search, query_text="Porto").text)
    for bad in [
        *(r.id for r in others),
        *(r.id[:8] for r in others),
        "",
        "%",
        "________",
        "a\0" * 8,
    ]:
        assert call(forget, id=bad).status == call(update, id=bad, data="x").status == "error"
    call(update, id=short, data="I moved to Graz")
    assert [r.text for r in memory.session("a").history(mine.id)] == [mine.text, "I moved to Graz"]
    call(forget, id=short)
    assert len(memory.session("a", reads=["team"]).search("Porto Graz")) == 2


def test_managing_a_hit_covers_the_repeats_that_it_stands_for(memory):
    _, search, update, forget = get_sessionized_tools("a", memory=memory, manage=True)
    memory.session("a").add_many({"text": "I live in Porto", "thread_id": n} for n in range(3))
    [short] = re.findall(r"id (\w+)", call(search, query_text="Porto").text)
    call(update, id=short, data="I live in Graz")
    assert {record.text for record in memory.session("a").list()} == {"I live in Graz"}
    call(forget, id=short)
    assert memory.session("a").list() == []


@pytest.mark.parametrize("number", range(4))
def test_providers_accept_each_schema(number):
    from langchain_anthropic import convert_to_anthropic_tool
    from langchain_google_genai._function_utils import convert_to_genai_function_declarations

    tool = get_sessionized_tools("alice", manage=True)[number]
    strict = convert_to_openai_tool(tool, strict=True)["function"]["parameters"]
    assert (strict["additionalProperties"], strict["required"]) == (
        False,
        list(strict["properties"]),
    )
    for schema in (strict, convert_to_anthropic_tool(tool)["input_schema"]):
        assert schema["type"] == "object"
        assert {each["type"] for each in schema["properties"].values()} <= {"string", "array"}
    [gemini] = convert_to_genai_function_declarations([tool])[0].function_declarations
    assert all(each.type for each in gemini.parameters.properties.values())


@pytest.mark.parametrize("who", [{}, {"session_id": run_user}])
@pytest.mark.parametrize(
    "run",
    [
        {"context": {"user_id": "alice"}},
        {"context": Context("alice")},
        {"config": {"configurable": {"user_id": "alice"}}},
        {"context": Context("alice"), "config": {"configurable": {"user_id": "bob"}}},
    ],
)
async def test_the_run_names_the_session(memory, who, run):
    agent = create_agent(ScriptedChatModel(), tools=get_sessionized_tools(**who, memory=memory))
    agent.invoke(say("first"), **run)
    await agent.ainvoke(say("second"), **run)
    assert (memory.sessions(), len(memory.session("alice").list())) == (["alice"], 2)


async def test_one_agent_keeps_concurrent_users_apart(memory):
    agent = create_agent(ScriptedChatModel(), tools=get_sessionized_tools(run_user, memory=memory))
    await asyncio.gather(*(agent.ainvoke(say(f"I am {n}"), context=Context(n)) for n in range(20)))
    assert all([r.text for r in memory.session(n).list()] == [f"I am {n}"] for n in range(20))


def test_none_is_a_new_private_session(memory):
    (add, search), (_, other) = (get_sessionized_tools(None, memory=memory) for _ in range(2))
    add.invoke(FACT)
    assert (FACT in search.invoke("Acme"), FACT in other.invoke("Acme")) == (True, False)
    assert memory.sessions() == [add.metadata["session_id"]]


def test_a_scripted_model_follows_its_script_and_no_further():
    model = ScriptedChatModel(["first", lambda messages: messages[-1].text.upper()])
    assert [model.invoke("hi").text for _ in range(2)] == ["first", "HI"]
    with pytest.raises(langgraph_memory.ModelError, match="2 replies"):
        model.invoke("hi")


def test_every_public_name_imports():
    assert all(getattr(langgraph_memory, name) for name in langgraph_memory.__all__)


class Standard:
    """langchain-tests' suites, once for each tool."""

    @pytest.fixture(autouse=True, params=[0, 1], ids=["add", "search"])
    def choose(self, request, memory):
        self.chosen = get_sessionized_tools("alice", memory=memory)[request.param]

    @property
    def tool_constructor(self):
        return self.chosen

    @property
    def tool_invoke_params_example(self):
        return {next(iter(self.chosen.args)): FACT}


class TestStandardUnit(Standard, ToolsUnitTests):
    pass


class TestStandardIntegration(Standard, ToolsIntegrationTests):
    pass


def test_a_match_that_does_not_fit_is_not_called_nothing(memory):
    add, search = get_sessionized_tools("alice", memory=memory, max_tokens=10)
    add.invoke("I keep bees")
    assert search.invoke("bees") == "No match fits max_tokens."
