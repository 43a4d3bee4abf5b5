"""What is deleted, erased or secret stays out of automatic memory."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import before_agent
from langchain_core.embeddings import DeterministicFakeEmbedding
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import Field

from langgraph_memory import (
    Context,
    InvalidArgumentError,
    Memory,
    MemoryMiddleware,
    MemoryStore,
    ModelError,
    Session,
    get_sessionized_tools,
    run_user,
)
from langgraph_memory.testing import ScriptedChatModel, tool_call
from tests.agents.builders import checkpointer, middleware
from tests.agents.helpers import (
    ASK,
    FACT,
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


def test_a_request_to_forget_goes_even_if_it_was_stored_first(build, memory):
    record = memory.session("alice").add(FACT)
    with pytest.raises(ModelError):
        build(ScriptedChatModel([]), "alice", memory).invoke(saying("Forget zebrafish"), on("t"))
    model = replying(tool_call("weather"), tool_call("forget_tool", id=record.id))
    tools = [weather, *get_sessionized_tools("alice", memory=memory, manage=True)]
    build(model, "alice", memory, tools=tools).invoke(saying("Forget zebrafish"), on("t"))
    assert "zebrafish" not in stored(memory).lower()
