"""The promises that the middleware, the nodes and the prompt all keep."""

import logging
import pickle
from contextlib import asynccontextmanager
from importlib.util import find_spec
from typing import Annotated, TypedDict

import pytest
from blockbuster import blockbuster_ctx
from langchain.agents import create_agent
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
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import ToolNode, create_react_agent, tools_condition
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel

from langgraph_memory import (
    IdentityError,
    InvalidArgumentError,
    Memory,
    MemoryMiddleware,
    MemoryStore,
    ModelError,
    Session,
    StoreError,
    get_sessionized_tools,
    memory_prompt,
    recall_node,
    remember_node,
    run_user,
)
from langgraph_memory.agents.unsaved import showing
from langgraph_memory.testing import ScriptedChatModel, tool_call
from tests.conversation.helpers import on, prompt_of, saved_by, saying, stored, texts

RULES = "Answer in rhyme."
FACT = "My code word is zebrafish"
ASK = "What is my code word?"


@tool
def confirm() -> str:
    """Ask a person."""
    return interrupt("Go on?")


@tool
def weather() -> str:
    """Look outside."""
    return "Sunny"


def middleware(model, who, memory, saver=None, tools=(), **options):
    remembering = MemoryMiddleware(who, memory=memory, **options)
    return create_agent(
        model, list(tools), system_prompt=RULES, middleware=[remembering], checkpointer=saver
    )


def react(model, who, memory, saver=None, tools=(), **options):
    return create_react_agent(
        model,
        list(tools),
        prompt=memory_prompt(who, memory=memory, system_prompt=RULES, **options),
        post_model_hook=remember_node(who, memory=memory, redact=options.get("redact")),
        checkpointer=saver,
    )


def nodes(model, who, memory, saver=None, tools=(), **options):
    graph = StateGraph(MessagesState)
    graph.add_node("recall", recall_node(who, memory=memory, system_prompt=RULES, **options))
    graph.add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
    graph.add_node("tools", ToolNode(tools))
    graph.add_node("remember", remember_node(who, memory=memory, redact=options.get("redact")))
    graph.add_edge(START, "recall").add_edge("recall", "model").add_edge("tools", "recall")
    graph.add_conditional_edges("model", tools_condition, {"tools": "tools", "__end__": "remember"})
    return graph.compile(checkpointer=saver)


@pytest.fixture(params=[middleware, react, nodes])
def face(request):
    return request.param


def replying(*script):
    return ScriptedChatModel([*script, *["Fine."] * 50])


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


async def run(agent, way, given, config):
    if way == "astream":
        return [chunk async for chunk in agent.astream(given, config)]
    return agent.invoke(given, config)


@pytest.mark.parametrize(
    ("kind", "way"),
    [(kind, way) for kind in (None, "memory", "sqlite") for way in ("invoke", "astream")]
    + [("memory", "resume"), ("sqlite", "resume")],
)
async def test_told_in_one_thread_restarted_and_used_in_another(
    face, kind, way, location, tmp_path
):
    async def one_life(user, thread, text):
        model = replying(*[tool_call("confirm")] * (way == "resume"))
        async with checkpointer(kind, way, str(tmp_path / "checkpoints")) as saver:
            with Memory(location, worker="external") as memory:
                agent = face(model, run_user, memory, saver, [confirm])
                await run(agent, way, saying(text), on(thread, user_id=user))
                if way == "resume":
                    agent = face(model, run_user, memory, saver, [confirm])
                    agent.invoke(Command(resume="yes"), on(thread, user_id=user))
                said = texts(memory.session(user).conversation(thread).messages())
                assert said == [text, *["", "yes"] * (way == "resume"), "Fine."]
        return prompt_of(model)

    await one_life("alice", "one", FACT)
    assert FACT in await one_life("alice", "two", ASK)
    assert FACT not in await one_life("bob", "three", ASK)


@pytest.mark.parametrize("placement", ["system", "user"])
@pytest.mark.parametrize("saver", [lambda: None, InMemorySaver])
def test_one_system_message_nothing_twice_and_nothing_saved(face, memory, saver, placement):
    memory.session("alice").add(FACT)
    model, saver = replying(), saver()
    agent = face(model, "alice", memory, saver, placement=placement)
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


def test_a_paused_run_saves_no_recalled_text(face, memory):
    memory.session("alice").add(FACT)
    saver, model = InMemorySaver(), replying(tool_call("confirm"))
    agent = face(model, "alice", memory, saver, [confirm])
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
def test_a_model_that_reuses_an_id_loses_no_turn(face, memory, config):
    agent = face(FakeMessagesListChatModel(responses=[AIMessage("Fine.")]), "alice", memory)
    for text in ("One", "Two", "Three", "Three"):
        agent.invoke({"messages": [HumanMessage(text, id=text)]}, config)
    assert texts(memory.session("alice").list()) == ["One", "Two", "Three"]
    said = texts(memory.session("alice").conversation("t").messages())
    if face is not nodes:  # There the reducer itself takes such a reply for the window's.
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


def test_recall_does_not_feed_on_itself(face, memory):
    agent = face(ScriptedChatModel(), "alice", memory)
    agent.invoke(saying(FACT), on("first"))
    for number in range(20):
        reply = agent.invoke(saying(ASK), on(number % 3))["messages"][-1].text
        assert FACT in reply
    assert stored(memory).count(FACT) == 2  # The memory, and its message.
    assert set(texts(memory.session("alice").list())) == {FACT, ASK}


def test_a_question_is_searched_once_and_is_not_its_own_memory(face, memory, monkeypatch):
    searches, search = [], Session.search
    monkeypatch.setattr(Session, "search", lambda *a, **k: searches.append(a) or search(*a, **k))
    model = replying(tool_call("weather"), tool_call("weather"))
    agent = face(model, "alice", memory, tools=[weather])
    agent.invoke(saying(ASK), on("t"))
    assert len(searches) == 1
    agent.invoke(saying(ASK), on("u"))
    assert all(call[0].text == RULES for call in model.seen)


def test_the_window_and_the_budget_are_kept(face, memory):
    memory.session("alice").add_many(f"Note {number} on tea. " * 20 for number in range(30))
    model = replying()
    agent = face(model, "alice", memory, window=2, max_tokens=100)
    for number in range(4):
        agent.invoke(saying(f"tea {number}"), on("t"))
    assert texts(model.seen[-1][1:]) == ["tea 1", "Fine.", "tea 2", "Fine.", "tea 3"]
    assert len(RULES) < len(model.seen[-1][0].text) <= len(RULES) + 302


@pytest.mark.parametrize("change", ["update", "delete"])
def test_an_echo_goes_with_its_memory(face, memory, change):
    alice, model = memory.session("alice"), replying("It is Zebrafish.", "It is sunny.")
    record, agent = alice.add(FACT), face(model, "alice", memory)
    agent.invoke(saying(ASK), on("t"))
    agent.invoke(saying("And the weather, in a word?"), on("t"))
    if change == "update":
        alice.update(record.id, "My code word is otter")
    else:
        alice.delete(record.id)
        assert "zebrafish" not in stored(memory).lower()
    agent.invoke(saying(ASK), on("t"))
    assert "zebrafish" not in prompt_of(model).lower()
    assert "It is sunny." in prompt_of(model)
    assert ("otter" in prompt_of(model)) == (change == "update")


def test_an_echo_of_an_echo_goes_too(face, memory, monkeypatch):
    record = memory.session("alice").add(FACT)
    agent = face(replying("Zebrafish.", "I said zebrafish.", "ZEBRAFISH!"), "alice", memory)
    agent.invoke(saying(ASK), on("t"))
    monkeypatch.setattr(Session, "search", lambda *_, **__: [])
    for text in ("Pardon?", "Louder"):
        agent.invoke(saying(text), on("t"))
    memory.session("alice").delete(record.id)
    assert "zebrafish" not in stored(memory).lower()


def test_an_echo_of_a_stores_item_goes_with_it(memory):
    store = MemoryStore(memory, session_of=lambda namespace: namespace[0])
    store.put(("alice",), "word", {"text": FACT})
    middleware(replying("Zebrafish."), "alice", memory).invoke(saying(ASK), on("t"))
    store.delete(("alice",), "word")
    assert "zebrafish" not in stored(memory).lower()


def test_an_echo_of_a_team_memory_goes_with_it(face, memory):
    record = memory.session("team").add(FACT)
    agent = face(replying("Zebrafish."), "alice", memory, reads=["team"])
    agent.invoke(saying(ASK), on("t"))
    assert texts(memory.session("alice").conversation("t").window()) == [ASK, "Zebrafish."]
    memory.session("team").delete(record.id)
    assert "zebrafish" not in stored(memory).lower()


def test_a_memory_deleted_while_the_model_writes_is_not_stored_again(face, memory):
    record = memory.session("alice").add(FACT)
    model = replying(lambda _: memory.session("alice").delete(record.id) and "Zebrafish.")
    face(model, "alice", memory).invoke(saying(ASK), on("t"))
    assert "zebrafish" not in stored(memory).lower()


def test_a_turn_that_forgets_keeps_nothing_of_it(face, memory):
    record = memory.session("alice").add(FACT)
    calls = [
        tool_call("search_tool", query_text="zebrafish"),
        tool_call("forget_tool", id=record.id),
    ]
    model = replying(*calls, "I forgot zebrafish.")
    tools = get_sessionized_tools("alice", memory=memory, manage=True)
    face(model, "alice", memory, tools=tools).invoke(saying("Forget zebrafish"), on("t"))
    assert [FACT in call[0].text for call in model.seen] == [True, True, False]
    assert "zebrafish" not in stored(memory).lower()


def test_what_the_model_saved_is_one_memory_and_leaves_the_transcript(face, memory):
    alice, model = memory.session("alice"), replying(tool_call("add_tool", data=FACT))
    tools = get_sessionized_tools("alice", memory=memory)
    face(model, "alice", memory, tools=tools).invoke(saying(FACT), on("t"))
    [record] = alice.list()
    alice.delete(record.id)
    assert "zebrafish" not in stored(memory)
    assert alice.conversation("t").messages() == []


@pytest.mark.parametrize("way", ["invoke", "astream"])
async def test_redact_covers_the_contributed_tools(memory, way):
    model = replying(tool_call("add_tool", data="Word: zebrafish", node_set=["zebrafish"]))
    hide = {"redact": lambda text: text.replace("zebrafish", "***"), "tools": True}
    agent = create_agent(model, middleware=[MemoryMiddleware("alice", memory=memory, **hide)])
    await run(agent, way, saying(FACT), on("t"))
    assert texts(memory.session("alice").list()) == ["Word: ***", "My code word is ***"]
    assert "zebrafish" not in stored(memory)


def test_a_stateless_client_repeats_and_restores_nothing(face, memory):
    alice, model, history = memory.session("alice"), replying(), []
    agent = face(model, "alice", memory)
    for text in (FACT, "yes", "yes", "yes"):
        history.append({"role": "user", "content": text})
        for _ in range(1 + (len(history) > 1)):  # It also retries.
            agent.invoke({"messages": history}, on("t"))
        assert texts(model.seen[-1][1:]) == [each["content"] for each in history]
        history.append({"role": "assistant", "content": "Fine."})
    assert texts(alice.conversation("t").window()) == [each["content"] for each in history]
    alice.delete(alice.list()[0].id)
    agent.invoke({"messages": [*history, ("user", "bye")]}, on("t"))
    assert "zebrafish" not in stored(memory)
    assert texts(alice.list()) == ["yes", "bye"]


@pytest.mark.parametrize("how", ["delete", "clear", "erase"])
def test_a_checkpointer_brings_nothing_back(face, memory, how):
    alice, agent = memory.session("alice"), face(replying(), "alice", memory, InMemorySaver())
    agent.invoke(saying(FACT), on("t"))
    undo = {"clear": alice.conversation("t").clear, "erase": alice.erase}
    undo.get(how, lambda: alice.delete(alice.list()[0].id))()
    for text in ("Hello", "Bye"):
        agent.invoke(saying(text), on("t"))
    assert texts(alice.list()) == ["Hello", "Bye"]
    assert "zebrafish" not in stored(memory)


def test_the_retries_of_a_failed_run_store_once(face, memory):
    given, model = {"messages": [HumanMessage(FACT, id="q")]}, replying("First.", "Second.")
    with pytest.raises(ModelError):
        face(ScriptedChatModel([]), "alice", memory).invoke(given, on("t"))
    for _ in range(2):
        face(model, "alice", memory).invoke(given, on("t"))
        assert texts(model.seen[-1]) == [RULES, FACT]
    assert texts(memory.session("alice").conversation("t").window()) == [FACT, "First."]


@tool
def broken() -> str:
    """Fail."""
    raise OSError("down")


@pytest.mark.parametrize("way", ["invoke", "astream"])
@pytest.mark.parametrize("script", [[], [tool_call("weather")], [tool_call("broken")]])
async def test_a_failed_run_keeps_what_the_user_said(memory, script, way):
    alice, model = memory.session("alice"), replying()
    for _ in range(2):
        agent = middleware(ScriptedChatModel(script), "alice", memory, tools=[weather, broken])
        with pytest.raises((ModelError, OSError)):
            await run(agent, way, saying(FACT), on("t"))
        assert texts(alice.list()) == texts(alice.conversation("t").messages()) == [FACT]
    await run(middleware(model, "alice", memory), way, saying(FACT), on("t"))
    assert texts(model.seen[-1]) == [RULES, FACT]
    assert texts(alice.conversation("t").messages()) == [FACT, "Fine."]


def test_a_remember_node_before_the_model_keeps_a_failed_runs_question(memory):
    model, remember = replying(lambda _: 1 / 0), remember_node("alice", memory=memory)
    steps = [("keep", remember), recall_node("alice", memory=memory)]
    steps += [("model", lambda state: {"messages": model.invoke(state["messages"])}), remember]
    agent = StateGraph(MessagesState).add_sequence(steps).add_edge(START, "keep").compile()
    with pytest.raises(ZeroDivisionError):
        agent.invoke(saying(FACT), on("t"))
    assert texts(memory.session("alice").list()) == [FACT]
    assert texts(agent.invoke(saying(FACT), on("t"))["messages"]) == [FACT, "Fine."]
    assert texts(memory.session("alice").conversation("t").messages()) == [FACT, "Fine."]


def test_a_request_to_forget_goes_even_if_it_was_stored_first(face, memory):
    record = memory.session("alice").add(FACT)
    with pytest.raises(ModelError):
        face(ScriptedChatModel([]), "alice", memory).invoke(saying("Forget zebrafish"), on("t"))
    model = replying(tool_call("weather"), tool_call("forget_tool", id=record.id))
    tools = [weather, *get_sessionized_tools("alice", memory=memory, manage=True)]
    face(model, "alice", memory, tools=tools).invoke(saying("Forget zebrafish"), on("t"))
    assert "zebrafish" not in stored(memory).lower()


def test_runs_with_no_thread_share_memories_and_no_window(face, memory):
    model = replying()
    agent = face(model, "alice", memory)
    agent.invoke(saying(FACT))
    agent.invoke(saying(ASK))
    assert [each.type for each in model.seen[-1]] == ["system", "human"]
    assert FACT in prompt_of(model)
    assert memory.session("alice").threads() == []


@pytest.mark.parametrize(
    "content",
    ["word " * 300_000, [{"type": "image_url", "image_url": {"url": "data:,x"}}]],
    ids=["huge", "image"],
)
def test_any_question_goes_through(face, memory, content, caplog):
    model = replying()
    face(model, "alice", memory).invoke({"messages": [HumanMessage(content)]}, on("t"))
    assert model.seen[-1][-1].content == content
    assert len(memory.session("alice").conversation("t").window()) == 2
    assert not caplog.records


def test_only_a_failed_recall_lets_the_turn_go_on(face, memory, caplog, monkeypatch):
    with pytest.raises(IdentityError):
        face(replying(), run_user, memory).invoke(saying(ASK), on("t"))
    monkeypatch.setattr(Session, "search", lambda *_, **__: 1 / 0)
    result = face(replying(), "alice", memory).invoke(saying(ASK), on("t"))
    assert result["messages"][-1].text == "Fine."
    assert [each.levelno for each in caplog.records] == [logging.WARNING]
    assert texts(memory.session("alice").list()) == [ASK]
    memory.close()
    with pytest.raises(StoreError, match="closed"):
        face(replying(), "alice", memory).invoke(saying(FACT), on("t"))


def test_a_turn_that_could_not_be_stored_is_stored_on_resuming(face, memory, monkeypatch):
    def full(*_):
        raise StoreError("the disk is full")

    agent = face(ScriptedChatModel(["Fine."]), "alice", memory, InMemorySaver())
    monkeypatch.setattr("langgraph_memory.conversations.transcripts.add", full)
    with pytest.raises(StoreError):
        agent.invoke(saying(FACT), on("t"))
    monkeypatch.undo()
    assert agent.invoke(None, on("t"))["messages"][-1].text == "Fine."
    assert texts(memory.session("alice").conversation("t").window()) == [FACT, "Fine."]


async def test_many_users_share_an_agent_and_a_thread_id_and_block_no_loop(face, memory):
    def echo(messages):
        return AIMessage(" ".join(texts(messages[1:])))

    model = replying(*[echo] * 12)
    agent, users = face(model, run_user, memory), [f"user{number}" for number in range(6)]
    with blockbuster_ctx():
        for number in range(2):
            said = [{"messages": [HumanMessage(f"I am {u}", id=str(number))]} for u in users]
            await agent.abatch(said, [on("t", user_id=user) for user in users])
    for call in model.seen:
        assert sum(user in " ".join(texts(call)) for user in users) == 1
    for user in users:
        assert texts(memory.session(user).conversation("t").window())[:3] == [f"I am {user}"] * 3


def test_a_stream_sends_neither_the_window_nor_the_recalled_text(face, memory):
    memory.session("alice").add(FACT)
    agent = face(replying("One.", "Two."), "alice", memory)
    agent.invoke(saying("Hello"), on("t"))
    sent = [message for message, _ in agent.stream(saying(ASK), on("t"), stream_mode="messages")]
    assert texts(sent) == ["Two."]


def test_the_blocks_of_a_system_message_keep_their_cache_marks(memory):
    memory.session("alice").add(FACT)
    block = {"type": "text", "text": RULES, "cache_control": {"type": "ephemeral"}}
    prompt = memory_prompt("alice", memory=memory, system_prompt=SystemMessage([block]))
    system, _ = prompt.invoke(saying(ASK))
    assert system.content[0] == block
    assert FACT in system.content[1]["text"]
