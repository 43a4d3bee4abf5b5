"""The promises that the middleware, the nodes and the prompt all keep."""

import logging
import os
import pickle
from collections import OrderedDict
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec
from itertools import pairwise
from typing import Annotated, TypedDict

import pytest
from blockbuster import blockbuster_ctx
from langchain.agents import create_agent
from langchain.agents.middleware import before_agent
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.load import dumps
from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    ChatMessage,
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
from pydantic import BaseModel, Field

from langgraph_memory import (
    Context,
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
from tests.agents.helpers import (
    ASK,
    FACT,
    RULES,
    confirm,
    on,
    prompt_of,
    replying,
    run,
    saved_by,
    saying,
    texts,
    transcript,
    weather,
)
from tests.conversations.helpers import stored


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


@pytest.fixture(params=[middleware, react, nodes])
def build(request):
    return request.param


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


@pytest.mark.parametrize(
    ("kind", "way"),
    [(kind, way) for kind in (None, "memory", "sqlite") for way in ("invoke", "astream")]
    + [("memory", "resume"), ("sqlite", "resume")],
)
async def test_told_in_one_thread_restarted_and_used_in_another(
    build, kind, way, location, tmp_path
):
    async def one_life(user, thread, text):
        model = replying(*[tool_call("confirm")] * (way == "resume"))
        async with checkpointer(kind, way, str(tmp_path / "checkpoints")) as saver:
            with Memory(location, worker="external") as memory:
                agent = build(model, run_user, memory, saver, [confirm])
                await run(agent, way, saying(text), on(thread, user_id=user))
                if way == "resume":
                    agent = build(model, run_user, memory, saver, [confirm])
                    agent.invoke(Command(resume="yes"), on(thread, user_id=user))
                said = texts(memory.session(user).conversation(thread).messages())
                assert said == [text, *["", "yes"] * (way == "resume"), "Fine."]
        return prompt_of(model)

    await one_life("alice", "one", FACT)
    assert FACT in await one_life("alice", "two", ASK)
    assert FACT not in await one_life("bob", "three", ASK)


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


def test_recall_does_not_feed_on_itself(build, memory):
    agent = build(ScriptedChatModel(), "alice", memory)
    agent.invoke(saying(FACT), on("first"))
    for number in range(20):
        reply = agent.invoke(saying(ASK), on(number % 3))["messages"][-1].text
        assert FACT in reply
    assert stored(memory).count(FACT) == 2  # The memory, and its message.
    assert set(texts(memory.session("alice").list())) == {FACT, ASK}


def test_the_window_and_the_budget_are_kept(build, memory):
    memory.session("alice").add_many(f"Note {number} on tea. " * 20 for number in range(30))
    model = replying()
    agent = build(
        model, "alice", memory, window=2, max_tokens=100, profile_tokens=0, placement="system"
    )
    for number in range(4):
        agent.invoke(saying(f"tea {number}"), on("t"))
    assert texts(model.seen[-1][1:]) == ["tea 1", "Fine.", "tea 2", "Fine.", "tea 3"]
    assert len(RULES) < len(model.seen[-1][0].text) <= len(RULES) + 302


def test_a_delete_masks_the_echo_and_an_update_changes_no_transcript(build, memory):
    alice, model = memory.session("alice"), replying("It is Zebrafish.", "It is sunny.")
    record, agent = alice.add(FACT), build(model, "alice", memory)
    agent.invoke(saying(ASK), on("t"))
    agent.invoke(saying("And the weather?"), on("t"))
    assert record.id in next(iter(alice.conversation("t").shown().values()))
    alice.update(record.id, "My code word is otter")
    assert transcript(alice) == [ASK, "It is Zebrafish.", "And the weather?", "It is sunny."]
    alice.delete(record.id)
    assert "zebrafish" not in stored(memory).lower()
    assert transcript(alice)[2:] == ["And the weather?", "It is sunny."]


def test_an_echo_of_an_echo_goes_too(build, memory, monkeypatch):
    record = memory.session("alice").add(FACT)
    agent = build(replying("Zebrafish.", "I said zebrafish.", "ZEBRAFISH!"), "alice", memory)
    agent.invoke(saying(ASK), on("t"))
    monkeypatch.setattr(Session, "context", lambda *_, **__: Context())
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


def test_an_echo_of_a_team_memory_goes_with_it(build, memory):
    record = memory.session("team").add(FACT)
    agent = build(replying("Zebrafish."), "alice", memory, reads=["team"])
    agent.invoke(saying(ASK), on("t"))
    assert texts(memory.session("alice").conversation("t").window()) == [ASK, "Zebrafish."]
    memory.session("team").delete(record.id)
    assert "zebrafish" not in stored(memory).lower()


def test_a_memory_deleted_while_the_model_writes_is_not_stored_again(build, memory):
    record = memory.session("alice").add(FACT)
    model = replying(lambda _: memory.session("alice").delete(record.id) and "Zebrafish.")
    build(model, "alice", memory).invoke(saying(ASK), on("t"))
    assert "zebrafish" not in stored(memory).lower()


@pytest.mark.parametrize("succeeds", [True, False])
def test_a_turn_that_forgets_keeps_its_other_news(build, memory, succeeds):
    alice = memory.session("alice")
    record = alice.add("I live at 48 Quillfeather Lane")
    said = "Forget my old address, 48 Quillfeather Lane. Also, I am allergic to penicillin"
    model = replying(
        tool_call("search_tool", query_text="old address"),
        tool_call("forget_tool", id=record.id[:8] if succeeds else "nonsense"),
        "I have looked at 48 Quillfeather Lane.",
    )
    tools = get_sessionized_tools("alice", memory=memory, manage=True)
    agent = build(model, "alice", memory, tools=tools)
    agent.invoke(saying(said), on("t"))
    assert "penicillin" not in model.seen[1][-1].text  # The search does not offer the request.
    assert ("Quillfeather" in stored(memory)) != succeeds
    agent.invoke(saying("What is my address, and what am I allergic to?"), on("u"))
    assert "allergic to penicillin" in prompt_of(model)
    assert ("Quillfeather" in prompt_of(model)) != succeeds


def test_the_models_copy_of_a_message_is_the_same_memory(build, memory):
    alice, model = memory.session("alice"), replying(tool_call("add_tool", data=FACT))
    tools = get_sessionized_tools("alice", memory=memory)
    build(model, "alice", memory, tools=tools).invoke(saying(FACT), on("t"))
    [record] = alice.list()
    alice.delete(record.id)
    assert "zebrafish" not in stored(memory)
    assert "human" not in [each.type for each in alice.conversation("t").messages()]


def test_an_instruction_that_the_model_saved_too_is_still_the_users(build, memory):
    alice, said = memory.session("alice"), "From now on, always answer in Spanish"
    model = replying(tool_call("add_tool", data=said))
    agent = build(model, "alice", memory, tools=get_sessionized_tools(alice))
    agent.invoke({"messages": [HumanMessage(said, name="ann")]}, on("t"))
    assert texts(alice.list()) == texts(alice.list(kind="instruction")) == [said]


def test_a_chat_message_counts_by_its_role(build, memory):
    alice, model = memory.session("alice"), replying()
    messages = [ChatMessage("A note", role="narrator"), ChatMessage(FACT, role="user")]
    build(model, "alice", memory).invoke({"messages": messages}, on("t"))
    assert (texts(alice.list()), transcript(alice)) == ([FACT], [FACT, "Fine."])


def test_a_system_message_that_adds_a_tool_keeps_its_place(build, memory):
    model = replying()
    addition = SystemMessage([{"type": "tool_addition", "tool": {"name": "weather"}}])
    messages = [("user", "Hi"), addition, ("ai", "Hello"), ("system", "Be brief."), ("user", ASK)]
    build(model, "alice", memory).invoke({"messages": messages}, on("t"))
    assert [each.type for each in model.seen[-1]] == ["system", "human", "system", "ai", "human"]
    assert model.seen[-1][0].text == f"{RULES}\n\nBe brief."


def test_a_window_never_begins_with_an_answer(build, memory):
    alice, model = memory.session("alice"), replying(tool_call("weather"))
    agent = build(model, "alice", memory, tools=[weather])
    for text in (FACT, "I keep bees"):
        agent.invoke(saying(text), on("t"))
    alice.delete(alice.list()[0].id)
    agent.invoke(saying("Bye"), on("t"))
    assert [each.type for each in model.seen[-1]] == ["system", "human", "ai", "human"]


def test_a_tool_loop_keeps_its_prompt_until_a_memory_in_it_changes(build, memory):
    alice = memory.session("alice")
    record = alice.add(FACT)
    model = replying(
        tool_call("add_tool", data="My second code word is marmot"),
        tool_call("update_tool", id=record.id[:8], data="My code word is quokka"),
    )
    tools = get_sessionized_tools(alice, manage=True)
    build(model, "alice", memory, tools=tools).invoke(saying(ASK), on("t"))
    first, second, third = ("\n".join(texts(call[:2])) for call in model.seen)
    assert FACT in first and second == first
    assert "quokka" in third and FACT not in third


class Listening(DeterministicFakeEmbedding):
    heard: list[str] = Field(default_factory=list)

    def embed_documents(self, texts):
        self.heard += texts
        return super().embed_documents(texts)

    def embed_query(self, text):
        return self.embed_documents([text])[0]


@pytest.mark.parametrize(
    ("secret", "options"),
    [
        ("4111 1111 1111 1111", {}),
        ("sk-proj-" + "Zq8vLm3Xw9Tb" * 4, {}),
        ("zebrafish", {"redact": lambda text: text.replace("zebrafish", "***")}),
    ],
)
def test_a_secret_is_neither_stored_nor_embedded(build, location, secret, options):
    def updating(messages):
        return tool_call("update_tool", id=messages[-1].text[-200:].split("id ")[1][:8], data=said)

    said, embeddings = f"Please use {secret} from now on", Listening(size=8)
    model = replying(
        tool_call("search_tool", query_text=said, node_set=[secret]),
        tool_call("add_tool", data=f"Uses {secret}", node_set=[secret]),
        updating,
        f"I will use {secret}.",
    )
    with Memory(location, embeddings=embeddings, worker="external") as memory:
        memory.session("alice").add("I pay by card")
        if build is middleware:
            agent = build(model, "alice", memory, manage=True, **options)
        else:
            tools = get_sessionized_tools("alice", memory=memory, manage=True, **options)
            agent = build(model, "alice", memory, tools=tools, **options)
        agent.invoke(saying(said), on("t"))
        assert model.seen[-1][-1].text == "Updated."
        assert "Please use" in memory.session("alice").recall("Please use")
        assert "Please use" in repr(embeddings.heard)
        assert secret not in stored(memory) + repr(embeddings.heard)


def test_masking_can_be_turned_off(memory):
    model = replying(tool_call("add_tool", data="Card: 4111 1111 1111 1111"))
    agent = middleware(model, "alice", memory, tools=[], manage=True, mask_secrets=False)
    agent.invoke(saying("Pay with 4111 1111 1111 1111"), on("t"))
    assert ["4111 1111" in each.text for each in memory.session("alice").list()] == [True, True]


def test_what_is_stored_is_labelled_and_what_is_shown_is_filtered(build, memory):
    alice, model = memory.session("alice"), replying()
    alice.add("My code word is marmot", metadata={"tenant": "other"}, pinned=True)
    mine = {"metadata": {"tenant": "acme"}}
    agent = build(model, "alice", memory, filters=mine, node_set="chat", ttl=3600, **mine)
    agent.invoke(saying(FACT), on("t"))
    agent.invoke(saying(ASK), on("u"))
    assert (FACT in prompt_of(model), "marmot" in prompt_of(model)) == (True, False)
    record = alice.list(**mine)[0]
    assert (record.text, record.node_set) == (FACT, ("chat",))
    assert timedelta(0) < record.expires_at - datetime.now(UTC) <= timedelta(hours=1)


def test_the_middlewares_tools_keep_to_its_labels_and_filters(memory):
    alice = memory.session("alice")
    alice.add("My code word is marmot", node_set="other")
    search = tool_call("search_tool", query_text=ASK, node_set=["other"])
    model = replying(tool_call("add_tool", data=FACT, node_set=["words"]), search)
    options = {"node_set": "acme", "filters": {"node_set": "acme"}, "manage": True}
    middleware(model, "alice", memory, promote="never", **options).invoke(saying("Hi"), on("t"))
    assert (FACT in model.seen[-1][-1].text, "marmot" in repr(model.seen)) == (True, False)
    assert alice.list(node_set="acme")[0].node_set == ("acme", "words")


@pytest.mark.parametrize(
    "bad",
    [
        {"filters": {"tenant": "x"}},
        {"filters": "x"},
        {"ttl": -1},
        {"metadata": {"a": object()}},
        {"profile_tokens": -1},
        {"placement": "top"},
        {"promote": "always"},
        {"window": 1.5},
    ],
)
def test_a_bad_option_is_refused_before_any_run(bad):
    with pytest.raises(InvalidArgumentError):
        MemoryMiddleware("alice", **bad)


def test_a_function_chooses_what_is_promoted(build, memory):
    agent = build(replying(), "alice", memory, promote=lambda text: "code" in text)
    for text in (FACT, "I keep bees"):
        agent.invoke(saying(text), on("t"))
    assert texts(memory.session("alice").list()) == [FACT]
    assert "I keep bees" in transcript(memory.session("alice"))


@pytest.mark.parametrize(
    "run", [{"config": on("t", timezone="Asia/Tokyo")}, {"context": {"timezone": "Asia/Tokyo"}}]
)
def test_a_run_brings_the_users_time_zone(build, memory, run):
    alice, model = memory.session("alice"), replying()
    alice.add(FACT, at="2026-03-01T20:00:00+00:00")
    build(model, "alice", memory, profile_tokens=0).invoke(saying(ASK), **run)
    assert "2026-03-02" in prompt_of(model)
    assert alice.list()[-1].at.utcoffset() == timedelta(hours=9)


def test_the_profile_is_in_the_system_message_and_recall_is_beside_the_question(build, memory):
    memory.session("alice").add("Always answer in Spanish", pinned=True)
    memory.shared.add("Refunds take five days")
    model = replying()
    build(model, "alice", memory).invoke(saying("How long do refunds take?"), on("t"))
    system, question = texts(model.seen[-1])
    assert system.startswith(RULES) and "Spanish" in system and "Refunds" not in system
    assert question.endswith("refunds take?") and "five days" in question
    assert "Spanish" not in question


CHAT = [
    "Can you help me plan a weekend in Lisbon?",
    "I am vegetarian, so where should we eat?",
    "My sister Mara is coming too.",
    "What about a day trip to Sintra?",
    "How do we get there by train?",
    "Our budget is 400 euros each.",
    "Which museums are open on Sunday?",
    "Thanks, can you sum it all up?",
]


@pytest.mark.parametrize("saver", [lambda: None, InMemorySaver])
def test_most_of_each_request_can_be_cached(build, memory, saver):
    facts = ["I am allergic to peanuts", "I live in Graz", "I dislike long train rides"]
    memory.session("alice").add_many([*facts, "I loved the tile museum in Lisbon"])
    model = replying(*(f"Idea {number} for your trip. " * 25 for number in range(8)))
    agent = build(model, "alice", memory, saver())
    system = SystemMessage("Follow the travel desk's rules. " * 200, id="rules")
    for text in CHAT:
        agent.invoke({"messages": [system, ("user", text)]}, on("t"))
    requests = ["\n".join(texts(call)) for call in model.seen]
    cached = sum(len(os.path.commonprefix(pair)) for pair in pairwise(requests))  # noqa: RUF071
    assert cached / sum(map(len, requests[1:])) >= 0.85


def test_the_default_window_has_five_to_nine_turns_and_moves_once_in_five(memory):
    model = replying()
    agent = middleware(model, "alice", memory, max_tokens=0, profile_tokens=0)
    for number in range(16):
        agent.invoke(saying(str(number)), on("t"))
    assert [call[1].text for call in model.seen] == ["0"] * 10 + ["5"] * 5 + ["10"]


@pytest.mark.parametrize("way", ["invoke", "astream"])
async def test_erase_finds_every_thread_in_a_checkpointer(memory, way, tmp_path):
    alice = memory.session("alice")
    async with checkpointer("sqlite", way, str(tmp_path / "checkpoints")) as saver:
        agent = middleware(replying(), run_user, memory, saver)
        for thread, user in ((1, "alice"), ("cleared", "alice"), ("bobs", "bob")):
            await run(agent, way, saying(FACT), on(thread, user_id=user))
        alice.conversation("cleared").clear()
        with pytest.raises(InvalidArgumentError, match="checkpointer"):
            alice.erase(checkpointer="redis://")
        await alice.aerase(checkpointer=saver)
        left = [each async for each in saver.alist(None)] if way == "astream" else saver.list(None)
        assert {each.config["configurable"]["thread_id"] for each in left} == {"bobs"}
    assert (alice.list(), alice.threads(ever=True)) == ([], [])


def test_erase_finds_the_threads_in_which_nothing_was_recorded(memory):
    alice, saver = memory.session("alice"), InMemorySaver()
    alice.add(FACT)
    with_tools = create_agent(ScriptedChatModel(), get_sessionized_tools(alice), checkpointer=saver)
    with_tools.invoke(saying(ASK), on("tools"))
    refusing = before_agent(can_jump_to=["end"])(lambda *_: {"jump_to": "end"})
    guarded = [refusing, MemoryMiddleware(alice)]
    create_agent(replying(), middleware=guarded, checkpointer=saver).invoke(saying(FACT), on("no"))
    assert ("zebrafish" in saved_by(saver), alice.threads()) == (True, [])
    alice.erase(checkpointer=saver)
    assert "zebrafish" not in saved_by(saver)


def test_a_stateless_client_repeats_and_restores_nothing(build, memory):
    alice, model, history = memory.session("alice"), replying(), []
    agent = build(model, "alice", memory)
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
def test_a_checkpointer_brings_nothing_back(build, memory, how):
    alice, agent = memory.session("alice"), build(replying(), "alice", memory, InMemorySaver())
    agent.invoke(saying(FACT), on("t"))
    undo = {"clear": alice.conversation("t").clear, "erase": alice.erase}
    undo.get(how, lambda: alice.delete(alice.list()[0].id))()
    for text in ("Hello", "Bye"):
        agent.invoke(saying(text), on("t"))
    assert texts(alice.list()) == ["Hello", "Bye"]
    assert "zebrafish" not in stored(memory)


def test_the_retries_of_a_failed_run_store_once(build, memory):
    given, model = {"messages": [HumanMessage(FACT, id="q")]}, replying("First.", "Second.")
    with pytest.raises(ModelError):
        build(ScriptedChatModel([]), "alice", memory).invoke(given, on("t"))
    for _ in range(2):
        build(model, "alice", memory).invoke(given, on("t"))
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


def test_a_request_to_forget_goes_even_if_it_was_stored_first(build, memory):
    record = memory.session("alice").add(FACT)
    with pytest.raises(ModelError):
        build(ScriptedChatModel([]), "alice", memory).invoke(saying("Forget zebrafish"), on("t"))
    model = replying(tool_call("weather"), tool_call("forget_tool", id=record.id))
    tools = [weather, *get_sessionized_tools("alice", memory=memory, manage=True)]
    build(model, "alice", memory, tools=tools).invoke(saying("Forget zebrafish"), on("t"))
    assert "zebrafish" not in stored(memory).lower()


def test_runs_with_no_thread_share_memories_and_no_window(build, memory):
    model = replying()
    agent = build(model, "alice", memory)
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
def test_any_question_goes_through(build, memory, content, caplog):
    model = replying()
    build(model, "alice", memory).invoke({"messages": [HumanMessage(content)]}, on("t"))
    assert model.seen[-1][-1].content == content
    assert len(memory.session("alice").conversation("t").window()) == 2
    assert not caplog.records


def test_only_a_failed_recall_lets_the_turn_go_on(build, memory, caplog, monkeypatch):
    with pytest.raises(IdentityError):
        build(replying(), run_user, memory).invoke(saying(ASK), on("t"))
    monkeypatch.setattr(Session, "context", lambda *_, **__: 1 / 0)
    result = build(replying(), "alice", memory).invoke(saying(ASK), on("t"))
    assert result["messages"][-1].text == "Fine."
    assert [each.levelno for each in caplog.records] == [logging.WARNING]
    assert texts(memory.session("alice").list()) == [ASK]
    memory.close()
    with pytest.raises(StoreError, match="closed"):
        build(replying(), "alice", memory).invoke(saying(FACT), on("t"))


def test_a_turn_that_could_not_be_stored_is_stored_on_resuming(build, memory, monkeypatch):
    def full(*_):
        raise StoreError("the disk is full")

    agent = build(ScriptedChatModel(["Fine."]), "alice", memory, InMemorySaver())
    monkeypatch.setattr("langgraph_memory.conversations.transcripts.add", full)
    with pytest.raises(StoreError):
        agent.invoke(saying(FACT), on("t"))
    monkeypatch.undo()
    monkeypatch.setattr("langgraph_memory.agents.turns._turns", OrderedDict())  # A restart.
    assert agent.invoke(None, on("t"))["messages"][-1].text == "Fine."
    assert texts(memory.session("alice").conversation("t").window()) == [FACT, "Fine."]


async def test_many_users_share_an_agent_and_a_thread_id_and_block_no_loop(build, memory):
    def echo(messages):
        return AIMessage(" ".join(texts(messages[1:])))

    model = replying(*[echo] * 12)
    agent, users = build(model, run_user, memory), [f"user{number}" for number in range(6)]
    with blockbuster_ctx():
        for number in range(2):
            said = [{"messages": [HumanMessage(f"I am {u}", id=str(number))]} for u in users]
            await agent.abatch(said, [on("t", user_id=user) for user in users])
    for call in model.seen:
        assert sum(user in " ".join(texts(call)) for user in users) == 1
    for user in users:
        assert texts(memory.session(user).conversation("t").window())[:3] == [f"I am {user}"] * 3


def test_a_stream_sends_neither_the_window_nor_the_recalled_text(build, memory):
    memory.session("alice").add(FACT)
    agent = build(replying("One.", "Two."), "alice", memory)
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
