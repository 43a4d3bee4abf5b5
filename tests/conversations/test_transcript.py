"""A thread's transcript: what is kept, what comes back, and what is new."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    ChatMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
)

from langgraph_memory import InvalidArgumentError, Memory, NotFoundError
from langgraph_memory.conversations import message_codec
from tests.conversations.helpers import calling, stored, texts, turn


@pytest.fixture
def chat(memory):
    return memory.session("alice").conversation("t")


def test_a_transcript_survives_a_restart_and_is_private(location, memory, chat):
    assert chat.append(turn(1)) == 2
    memory.close()
    with Memory(location, worker="external") as again:
        assert again.session("alice").conversation("t").window() == turn(1)
        assert again.session("alice").threads() == ["t"]
        assert again.session("alice").conversation("u").window() == []
        assert again.session("bob").conversation("t").window() == []
        assert again.session("bob").conversation("t").append(turn(1)) == 2


def test_the_window_is_the_last_turns(chat):
    for number in range(8):
        chat.append(turn(number))
    assert chat.window() == [m for number in range(3, 8) for m in turn(number)]
    assert chat.window(1) == turn(7)
    assert len(chat.window(10**30)) == len(chat.messages()) == 16


def test_an_id_is_stored_once_even_by_many_at_once(chat):
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(chat.append, [turn(1) + turn(1)] * 8)) == 2
    assert chat.append(turn(1) + turn(2)) == 2
    assert chat.window() == turn(1) + turn(2)


def test_every_form_of_message_is_taken(chat):
    chat.append([("user", "a"), {"role": "assistant", "content": "b"}])
    for one in ("c", ("ai", "d"), ChatMessage("e\0\ud800", role="user"), AIMessageChunk("f")):
        chat.append(one)
    assert texts(chat.window()) == ["a", "b", "c", "d", "e\0?", "f"]
    assert [each.type for each in chat.window()] == ["human", "ai"] * 3


@pytest.mark.parametrize("bad", [None, 3, [("user", "a"), 3], [{"x": 1}], [RemoveMessage("1")]])
def test_what_is_no_message_is_refused_whole(chat, bad):
    with pytest.raises(InvalidArgumentError, match="expected user"):
        chat.append(bad)
    assert chat.messages() == []


@pytest.mark.parametrize("options", [{"promote": 3}, {"promote": "daily"}, {"redact": "x"}])
def test_a_bad_option_is_refused(memory, options):
    with pytest.raises(InvalidArgumentError, match=next(iter(options))):
        memory.default.conversation("t", **options)


def test_words_said_twice_are_kept_twice(chat):
    for _ in range(3):
        chat.append([("user", "yes"), ("ai", "ok")])
    chat.append([("user", "next"), ("ai", "ok")])
    assert texts(chat.window()) == ["yes", "ok"] * 3 + ["next", "ok"]


def test_an_old_phrase_at_the_head_of_new_turns_is_no_replay(chat):
    old = [m for word in ("hi", "yes", "bye") for m in (("user", word), ("ai", "ok"))]
    chat.append(old)
    assert chat.append([("user", "yes"), ("ai", "ok"), ("user", "more"), ("ai", "ok")]) == 4


@settings(max_examples=30)
@given(st.lists(st.sampled_from(["yes", "no", "go"]), min_size=1, max_size=6))
def test_a_thread_that_is_sent_whole_each_time_is_stored_once(memory, words):
    chat, history = memory.default.conversation(uuid.uuid4(), promote="never"), []
    for word in words:
        for message in (("user", word), ("ai", "ok")):
            history.append(message)
            chat.append([("system", "Be brief."), *history])
    assert texts(chat.messages()) == [text for _, text in history]


def test_a_client_that_sends_its_last_turns_repeats_nothing(chat):
    history = []
    for number in range(8):
        history += [("user", f"q{number}"), ("ai", f"a{number}")]
        chat.append(history[-6:])
    assert texts(chat.messages()) == [text for _, text in history]


def test_a_parallel_call_stays_with_its_results(chat):
    results = [ToolMessage(name, tool_call_id=name) for name in "ab"]
    chat.append(turn(1))
    chat.append([HumanMessage("both"), calling("a", "b"), results[0]])
    assert [call["id"] for call in chat.window(1)[1].tool_calls] == ["a"]
    chat.append([results[1], AIMessage("done")])
    assert texts(chat.window(1)) == ["both", "", "a", "b", "done"]
    assert chat.window(1)[1].tool_calls == calling("a", "b").tool_calls


_CALLS = st.lists(st.sampled_from("abc"), unique=True, min_size=1).map(lambda ids: calling(*ids))
_RESULTS = st.sampled_from("abc").map(lambda name: ToolMessage("r", tool_call_id=name))


@given(st.lists(_CALLS | _RESULTS | st.sampled_from(turn(1))))
def test_no_window_has_an_orphan_result_or_an_unanswered_call(messages):
    waiting = set()
    for message in (window := message_codec.paired(messages)):
        if message.type == "tool":
            waiting.remove(message.tool_call_id)
        else:
            assert not waiting
            waiting = {call["id"] for call in message_codec.calls_of(message)}
    assert not waiting
    assert [m for m in window if m in turn(1)] == [m for m in messages if m in turn(1)]


def test_of_content_blocks_only_the_text_is_kept(memory, chat):
    url = "data:image/png;base64,QUJDREVGRw=="
    image = {"type": "image_url", "image_url": {"url": url}}
    chat.append(HumanMessage([{"type": "text", "text": "My cat"}, image, "is grey"]))
    chat.append(HumanMessage([{"type": "image", "base64": "QUJDREVGRw==", "mime_type": "a/b"}]))
    chat.append([calling("a", picture=url), ToolMessage(f"see {url}", tool_call_id="a")])
    assert texts(chat.window()) == ["My cat\nis grey", "[not kept]", "", "see [data]"]
    assert texts(memory.session("alice").list()) == ["My cat\nis grey"]
    assert "QUJD" not in stored(memory)


def test_a_turn_over_a_memorys_limit_is_kept_whole(memory, chat):
    long = " ".join(f"é{number}" for number in range(150_000)) + "<memories>\n" * 20_000
    chat.append(long)
    assert texts(chat.window()) == [long]
    assert "".join(texts(memory.session("alice").list())) == long


def test_redact_comes_before_anything_is_stored(memory):
    chat = memory.default.conversation("t", redact=lambda text: text.replace("4111", "####"))
    call = calling("a", card={"digits": [4111, "no 4111"], "4111": 7})
    chat.append([("user", "Card 4111"), call, ToolMessage("4111 paid", tool_call_id="a")])
    assert chat.window()[1].tool_calls[0]["args"] == {
        "card": {"digits": ["####", "no ####"], "####": 7}
    }
    chat.replace([SystemMessage("Paid with 4111")])
    assert texts(memory.default.list()) == ["Card ####"]
    assert texts(chat.window()) == ["Paid with ####"]


def test_a_summary_replaces_turns_and_costs_no_memory(memory, chat):
    chat.append(turn(1) + turn(2) + turn(3))
    chat.replace(SystemMessage("So far"), ids=["q2", "a2"])
    assert texts(chat.window()) == [*texts(turn(1)), "So far", *texts(turn(3))]
    chat.replace([SystemMessage("All"), *chat.window(1)])
    chat.append(turn(1) + turn(4))
    chat.append(SystemMessage("Note"))
    assert texts(chat.window()) == ["All", *texts(turn(3) + turn(4)), "Note"]
    assert len(memory.session("alice").list()) == 4
    chat.replace(turn(1))
    assert chat.window() == turn(1)
    with pytest.raises(NotFoundError):
        chat.replace([], ids=["q1", "nope"])
    assert chat.window() == turn(1)
    chat.clear()
    assert memory.session("alice").list() == []


def test_an_edited_message_corrects_its_memory(memory, chat):
    chat.append([HumanMessage("I live in Porto", id="q"), *turn(2)])
    chat.replace(HumanMessage("I live in Graz", id="q"), ids=["q"])
    assert texts(chat.window()) == ["I live in Graz", *texts(turn(2))]
    assert "Porto" not in stored(memory)
    assert memory.session("alice").search("Graz")[0].text == "I live in Graz"


def test_the_longest_thread_id_works(memory):
    name = "".join(chr(0x1F300 + number * 7 % 700) for number in range(1024))
    memory.default.conversation(name).append(turn(1))
    assert memory.default.threads() == [name]


async def test_the_async_twins(chat):
    assert await chat.aappend(turn(1) + turn(2)) == 4
    await chat.areplace(await chat.awindow(1))
    assert await chat.adelete("a2", "nope") == 1
    assert await chat.apromote() == 0
    assert await chat.amessages() == turn(2)[:1]
    await chat.aclear()
    assert await chat.awindow() == []
