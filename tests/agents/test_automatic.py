"""The promises that the middleware, the nodes and the prompt all keep."""

import logging
import os
from collections import OrderedDict
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from blockbuster import blockbuster_ctx
from langchain_core.messages import (
    AIMessage,
    ChatMessage,
    HumanMessage,
    SystemMessage,
)
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from langgraph_memory import (
    IdentityError,
    InvalidArgumentError,
    Memory,
    MemoryMiddleware,
    ModelError,
    Session,
    StoreError,
    get_sessionized_tools,
    memory_prompt,
    recall_node,
    remember_node,
    run_user,
)
from langgraph_memory.testing import ScriptedChatModel, tool_call
from tests.agents.builders import checkpointer, middleware
from tests.agents.helpers import (
    ASK,
    FACT,
    RULES,
    confirm,
    on,
    prompt_of,
    replying,
    run,
    saying,
    texts,
    transcript,
    weather,
)
from tests.conversations.helpers import stored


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
