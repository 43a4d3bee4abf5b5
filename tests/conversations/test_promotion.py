"""Turns become memories, and forgetting either one takes the other along."""

import time
from datetime import timedelta

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from sqlalchemy import select

from langgraph_memory import Memory, get_sessionized_tools
from langgraph_memory.conversations import timers
from langgraph_memory.memories.tables import memories
from langgraph_memory.search.embedding import Embedder
from langgraph_memory.testing import tool_call
from tests.conversations.helpers import calling, stored, texts, turn
from tests.servers.postgres import ending, start_worker
from tests.stores import eventually

TOLD = [HumanMessage("My code word is zebrafish", id="q"), AIMessage("Zebrafish it is", id="a")]


@pytest.fixture
def alice(memory):
    return memory.session("alice")


def test_only_the_users_words_are_promoted(alice):
    alice.add("Likes tea")
    asked = HumanMessage(f"{alice.recall('tea')}I keep bees", name="Alice")
    result = ToolMessage("Sunny", tool_call_id="a")
    alice.conversation("t").append(
        [SystemMessage("Rules"), asked, calling("a"), result, ("ai", "Hi")]
    )
    assert texts(alice.list()) == ["Likes tea", "I keep bees"]
    best = alice.search("bees")[0]
    assert (best.text, best.thread_id, best.author) == ("I keep bees", "t", "Alice")


@pytest.mark.parametrize("rival", [False, True])
def test_a_turn_keeps_its_searchs_vectors_unless_the_embedder_has_changed(memory, location, rival):
    memory._backend.background.stop()
    session, asked = memory.default, "Where do my bees spend the winter?"
    session.add("I keep bees")
    session.search(asked)
    if rival:
        other = DeterministicFakeEmbedding(size=8)
        with Memory(location, embeddings=other, worker="external") as changed:
            changed.reembed()
    session.conversation("t").append([("user", asked)])
    kept = memory._backend.db.value(select(memories.c.vectors).where(memories.c.text == asked))
    assert kept == (None if rival else Embedder().documents([asked])[0])


def test_never_waits_for_promote(alice):
    chat = alice.conversation("t", promote="never")
    chat.append(TOLD)
    alice.conversation("other", promote="never").append(turn(1))
    assert alice.list() == []
    assert (chat.promote(), chat.promote()) == (1, 0)
    assert texts(alice.list()) == [TOLD[0].text]


def test_the_clock_promotes_a_quiet_thread(alice):
    alice.conversation("slow", promote=timedelta(hours=1)).append(turn(1))
    alice.conversation("t", promote=timedelta(seconds=0.05)).append(TOLD)
    assert texts(eventually(alice.list)) == [TOLD[0].text]


def test_a_worker_promotes_a_quiet_thread_with_no_app(memory, alice, location):
    memory._backend.background.stop()
    alice.conversation("t", promote=timedelta(seconds=0.05)).append(TOLD)
    assert alice.list() == []
    with ending([start_worker(location)]):
        assert texts(eventually(alice.list)) == [TOLD[0].text]


def test_a_waiting_turn_keeps_its_writers_model_across_a_restart(location):
    with Memory(location, worker="external") as first:
        first.default.conversation("t", promote=timedelta(seconds=0.1)).append(TOLD)
    with Memory(location, worker="external", model="openai:stand-in") as second:
        assert texts(eventually(second.default.list)) == [TOLD[0].text]
        assert "stand-in" not in stored(second)
        assert second.status().pending == 1


def test_a_summary_does_not_cost_a_waiting_turn(alice):
    chat = alice.conversation("t", promote=timedelta(hours=1))
    chat.append(TOLD)
    chat.replace([SystemMessage("The code word is zebrafish")])
    alice.delete(alice.list()[0].id)
    assert texts(chat.window()) == ["The [forgotten]"]


@pytest.mark.parametrize("promote", ["turn", "never"])
@pytest.mark.parametrize("how", ["memory", "message", "thread"])
def test_what_was_deleted_is_nowhere_and_no_replay_restores_it(memory, alice, how, promote):
    chat = alice.conversation("t", promote=promote)
    later = [HumanMessage("Say it again", id="q2"), AIMessage("ZEBRAFISH!", id="a2"), *turn(3)]
    chat.append(TOLD + later)
    chat.promote()
    delete = {"memory": lambda: alice.delete(alice.list()[0].id), "thread": chat.clear}
    delete.get(how, lambda: chat.delete("q"))()
    left = ["[forgotten] it is", "Say it again", "[forgotten]!", "question 3", "ok"]
    left = [] if how == "thread" else left
    assert texts(chat.window()) == left
    chat.append(TOLD + later)
    chat.append([TOLD[0], AIMessage("Zebrafish, again")])
    chat.append([(each.type, each.text) for each in TOLD + later])
    chat.promote()
    assert texts(chat.window()) == left
    assert "zebrafish" not in stored(memory).lower()
    assert alice.threads() == (["t"] if left else [])


def test_a_repeat_stays_until_its_last_message_goes(alice):
    here, there = alice.conversation("t"), alice.conversation("u")
    here.append([HumanMessage("I keep bees", id=id) for id in "abc"])
    there.append("I keep bees")
    here.delete("a")
    assert [each.thread_id for each in alice.list()] == ["t", "u"]
    alice.delete(alice.list()[0].id)
    assert here.window() == []
    here.clear()
    assert texts(there.window()) == texts(alice.list()) == ["I keep bees"]


def test_an_update_leaves_the_transcript_and_search_drops_the_echo(alice):
    chat = alice.conversation("t")
    chat.append(turn(1) + TOLD)
    assert TOLD[1].text in texts(alice.search("zebrafish"))
    alice.update(alice.list()[-1].id, "My code word is otter")
    assert chat.window() == turn(1) + TOLD
    assert TOLD[1].text not in texts(alice.search("zebrafish"))


@pytest.mark.parametrize("change", ["delete", "update", "expire", "delete shared", "erase shared"])
def test_a_search_result_does_not_outlive_its_memory(memory, alice, change, monkeypatch):
    owner = memory.shared if "shared" in change else alice
    record = owner.add("The code word is zebrafish", ttl=3600)
    call = tool_call("search_tool", query_text="code word")
    result = get_sessionized_tools("alice", memory=memory)[1].invoke(call.tool_calls[0])
    chat = alice.conversation("t")
    chat.append([("user", "Which code word?"), call, result, ("ai", "Zebrafish."), *turn(2)])
    assert texts(chat.window())[:4] == ["Which code word?", "", "[not kept]", "Zebrafish."]
    if change == "expire":
        later = time.time() + 7200
        monkeypatch.setattr(time, "time", lambda: later)
    elif change == "update":
        owner.update(record.id, "The code word is otter")
    elif change == "erase shared":
        owner.erase()
    else:
        owner.delete(record.id)
        assert "zebrafish" not in stored(memory).lower()
    assert texts(chat.window())[3] == ("Zebrafish." if change == "update" else "[forgotten].")
    assert "Zebrafish." not in texts(alice.search("zebrafish"))
    assert chat.window(1) == turn(2)


def test_erase_takes_every_thread(memory, alice):
    alice.conversation("t", promote=timedelta(seconds=0.01)).append(TOLD)
    alice.erase()
    timers.run_due(memory._backend.db)
    assert alice.threads() == alice.list() == memory.sessions() == []
