"""Recalled text enters no checkpoint, in any kind of graph."""

import pickle
from importlib.util import find_spec
from typing import Annotated, TypedDict

import pytest
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.load import dumps
from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    HumanMessage,
    SystemMessage,
    convert_to_openai_messages,
    merge_message_runs,
)
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel

from langgraph_memory import (
    InvalidArgumentError,
    recall_node,
    remember_node,
)
from langgraph_memory.agents.unsaved import showing
from langgraph_memory.testing import tool_call
from tests.agents.builders import nodes
from tests.agents.helpers import (
    ASK,
    FACT,
    RULES,
    confirm,
    on,
    prompt_of,
    replying,
    saved_by,
    saying,
    texts,
)


@pytest.mark.parametrize("placement", ["system", "user"])
@pytest.mark.parametrize("saver", [lambda: None, InMemorySaver])
def test_one_system_message_nothing_twice_and_nothing_saved(build, memory, saver, placement):
    memory.session("alice").add(FACT)
    model, saver = replying(), saver()
    agent = build(model, "alice", memory, saver, placement=placement, profile_tokens=0)
    asked = [f"{ASK} Try {number}" for number in range(3)]
    for text in asked:
        result = agent.invoke(saying(text), on("t"))
        assert [m.type for m in model.seen[-1]].count("system") == 1
        assert model.seen[-1][0].text.startswith(RULES)
        assert FACT in model.seen[-1][0 if placement == "system" else -1].text
        assert "zebrafish" not in repr(result)
    assert [prompt_of(model).count(text) for text in (*asked, FACT, "Fine.")] == [1, 1, 1, 1, 2]
    assert "zebrafish" not in repr(memory.session("alice").conversation("t").messages())
    if saver:
        assert ASK in saved_by(saver)
        assert "zebrafish" not in saved_by(saver)


def test_a_paused_run_saves_no_recalled_text(build, memory):
    memory.session("alice").add(FACT)
    saver, model = InMemorySaver(), replying(tool_call("confirm"))
    agent = build(model, "alice", memory, saver, [confirm])
    agent.invoke({"messages": [("system", "Be kind."), ("user", ASK)]}, on("t"))
    assert "zebrafish" not in saved_by(saver) + repr(agent.get_state(on("t")))
    result = agent.invoke(Command(resume="yes"), on("t"))
    assert texts(result["messages"]) == ["Be kind.", ASK, "", "yes", "Fine."]
    assert [prompt_of(model).count(text) for text in (RULES, "Be kind.", FACT)] == [1, 1, 1]


class ModelState(BaseModel):
    messages: Annotated[list[AnyMessage], add_messages]


STATES = [MessagesState, ModelState]


if find_spec("langgraph.channels.transcript"):  # From LangGraph 1.3 on.
    from langgraph.channels.transcript import TranscriptChannel

    STATES.append(TypedDict("TranscriptState", {"messages": Annotated[list, TranscriptChannel]}))


@pytest.mark.parametrize("schema", STATES)
def test_recall_alone_saves_nothing_in_any_kind_of_state(memory, schema):
    memory.session("alice").add(FACT)
    model, saver = replying(), InMemorySaver()

    def answer(state):
        return {"messages": model.invoke(dict(state)["messages"])}

    graph = StateGraph(schema).add_sequence([recall_node("alice", memory=memory), answer])
    agent = graph.add_edge(START, "recall").compile(checkpointer=saver)
    for _ in range(2):
        agent.invoke(saying(ASK), on("t"))
    assert [each.type for each in model.seen[-1]] == ["system", "human", "ai", "human"]
    assert prompt_of(model).count(FACT) == 1
    assert "zebrafish" not in repr(vars(saver))


@pytest.mark.parametrize("placement", ["system", "user"])
@pytest.mark.parametrize("schema", STATES)
@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_no_subgraph_send_or_interrupt_saves_recalled_text(memory, schema, durability, placement):
    memory.session("alice").add(FACT)
    model, saver = replying(), InMemorySaver()

    def answer(state):
        model.invoke(dict(state)["messages"])
        return {"messages": [AIMessage(interrupt(state))]}

    inner = StateGraph(schema).add_node(answer).add_edge(START, "answer").compile()
    graph = StateGraph(schema).add_node(recall_node("alice", memory=memory, placement=placement))
    graph.add_sequence([("inner", inner), remember_node("alice", memory=memory)])
    graph.add_conditional_edges("recall", lambda state: Send("inner", state))
    agent = graph.add_edge(START, "recall").compile(checkpointer=saver)
    agent.invoke(saying(ASK), on("t"), durability=durability)
    assert FACT in prompt_of(model)
    result = agent.invoke(Command(resume="Yes."), on("t"), durability=durability)
    assert texts(result["messages"]) == [ASK, "Yes."]
    assert "zebrafish" not in repr(vars(saver))


class PlainState(TypedDict):
    messages: list


class FormattedState(TypedDict):
    messages: Annotated[list, add_messages(format="langchain-openai")]


def test_a_state_with_no_reducer_works_and_one_that_would_leak_is_refused(memory):
    memory.session("alice").add(FACT)
    model, saver = replying(), InMemorySaver()

    def answer(state):
        return {"messages": [*state["messages"], model.invoke(state["messages"])]}

    def invoke(schema):
        steps = [recall_node("alice", memory=memory), answer, remember_node("alice", memory=memory)]
        graph = StateGraph(schema).add_sequence(steps).add_edge(START, "recall")
        return graph.compile(checkpointer=saver).invoke(saying(ASK), on(schema.__name__))

    assert texts(invoke(PlainState)["messages"]) == [ASK, "Fine."]
    assert FACT in prompt_of(model)
    with pytest.raises(InvalidArgumentError, match="memory_prompt"):
        invoke(FormattedState)
    assert "zebrafish" not in saved_by(saver)


@pytest.mark.parametrize("config", [on("t"), None])
def test_a_model_that_reuses_an_id_loses_no_turn(build, memory, config):
    agent = build(FakeMessagesListChatModel(responses=[AIMessage("Fine.")]), "alice", memory)
    for text in ("One", "Two", "Three", "Three"):
        agent.invoke({"messages": [HumanMessage(text, id=text)]}, config)
    assert texts(memory.session("alice").list()) == ["One", "Two", "Three"]
    said = texts(memory.session("alice").conversation("t").messages())
    if build is not nodes:  # There the reducer itself takes such a reply for the window's.
        assert said == (["One", "Fine.", "Two", "Fine.", "Three", "Fine."] if config else [])


def test_only_a_checkpoint_misses_what_a_message_shows():
    message = showing("recalled", SystemMessage("saved"))
    assert pickle.loads(pickle.dumps(message)) == SystemMessage("saved")
    assert "recalled" not in f"{message.model_dump(mode='json')} {message.model_dump_json()}"
    assert message.model_copy(deep=True).text == "recalled"
    assert message.model_copy(update={"content": "cut"}).text == "cut"
    assert convert_to_openai_messages(message)["content"] == "recalled"
    assert "recalled" in dumps(message)  # The key of a model's cache.
    assert "recalled" in merge_message_runs([SystemMessage("first"), message])[0].text
