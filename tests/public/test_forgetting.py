"""Forgetting takes what it was asked to, from everywhere, and nothing else."""

import time
from datetime import timedelta

import pytest
from langchain.agents import create_agent
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from langgraph_memory import Memory, MemoryMiddleware, MemoryStore
from langgraph_memory.testing import ScriptedChatModel
from tests.stores import eventually, places_holding

MASK = "[forgotten]"
TOLD = [("user", "My locker code is 48213"), ("assistant", "Got it, 48213.")]
LATER = [("user", "I have taken up rowing"), ("assistant", "Enjoy the river.")]


@pytest.fixture
def ann(memory):
    return memory.session("ann")


def texts(items):
    return [str(each.text) for each in items]


def transcript(session, thread="t"):
    return texts(session.conversation(thread).messages())


def everything(session):
    """All that a session's public methods return."""
    found = [*session.list(), *session.search("locker code 48213", cutoff=False)]
    threads = [transcript(session, thread) for thread in session.threads()]
    return repr([texts(found), threads, session.profile()])


def exchange(memory, user, thread, question, answer):
    """One turn through the middleware. It returns the prompt."""
    model = ScriptedChatModel([answer])
    agent = create_agent(model, middleware=[MemoryMiddleware(user, memory=memory)])
    agent.invoke({"messages": [("user", question)]}, {"configurable": {"thread_id": thread}})
    return "\n".join(texts(model.seen[0]))


def test_a_typo_fixed_in_a_shared_page_changes_no_transcript(memory, tmp_path):
    page = tmp_path / "help.md"
    page.write_text("Refunds are paid within 14 days, to the original crad.")
    memory.shared.ingest(page)
    turn = ["When are refunds paid?", "Refunds are paid within 14 days, to the original card."]
    for user in ("kim", "lee"):
        assert "original crad" in exchange(memory, user, "t", *turn)
    page.write_text("Refunds are paid within 14 days, to the original card.")
    memory.shared.ingest(page)
    assert [transcript(memory.session(user)) for user in ("kim", "lee")] == [turn, turn]


def test_deleting_ten_memories_of_a_long_chat_removes_ten_messages(ann):
    chat = ann.conversation("t")
    for number in range(177):
        said = HumanMessage(f"My parcel has the code PX{number:04}", id=f"q{number}")
        reply = f"I have noted parcel PX{number:04}, which follows PX{max(number - 1, 0):04}."
        chat.append([said, AIMessage(reply, id=f"a{number}")])
    expected = {each.id: each.text for each in chat.messages()}
    doomed = range(5, 175, 17)
    memories = ann.list(limit=200)

    assert ann.delete(*(memories[number].id for number in doomed)) == 10

    left = {each.id: each.text for each in chat.messages()}
    assert expected.keys() - left.keys() == {f"q{number}" for number in doomed}
    for number in doomed:
        assert f"PX{number:04}" not in repr(left)
        assert (
            left[f"a{number + 1}"]
            == f"I have noted parcel PX{number + 1:04}, which follows {MASK}."
        )
    changed = {id for id, text in left.items() if text != expected[id]}
    assert changed == {f"a{number + step}" for number in doomed for step in (0, 1)}
    assert ann.count() == 167


def test_a_summary_stays_when_a_memory_is_updated(ann):
    chat = ann.conversation("t")
    chat.append([*TOLD, *LATER])
    summary = "Ann's locker code is 48213, and she has taken up rowing."
    chat.replace([SystemMessage(summary)])
    ann.update(ann.list()[0].id, "My locker code is 90417")
    assert transcript(ann) == [summary]


def test_a_summary_loses_only_the_words_of_a_deleted_memory(ann):
    chat = ann.conversation("t")
    chat.append([*TOLD, *LATER])
    chat.replace([SystemMessage("Ann opens it with 48213, and she has taken up rowing.")])
    ann.delete(ann.list()[0].id)
    assert transcript(ann) == [f"Ann opens it with {MASK}, and she has taken up rowing."]


def test_a_delete_masks_replies_only_where_the_memory_was_shown(memory, ann):
    exchange(memory, "ann", "before", "Which postcode is Lakeside?", "It is 48213.")
    code = ann.add("My locker code is 48213")
    exchange(memory, "ann", "after", "What is my locker code?", "Use 48213, then turn the key.")
    exchange(memory, "bob", "t", "Which postcode is Lakeside?", "It is 48213.")
    ann.delete(code.id)
    assert transcript(ann, "after") == [
        "What is my locker code?",
        f"Use {MASK}, then turn the key.",
    ]
    assert transcript(ann, "before")[1] == transcript(memory.session("bob"))[1] == "It is 48213."


def test_a_shared_memory_is_masked_in_every_session_that_was_shown_it(memory):
    code = memory.shared.add("The office alarm code is 7731")
    for user in ("kim", "lee"):
        exchange(memory, user, "t", "What is the alarm code?", "Type 7731 at the door.")
    memory.shared.delete(code.id)
    for user in ("kim", "lee"):
        assert transcript(memory.session(user))[1] == f"Type {MASK} at the door."
        assert "7731" not in memory.session(user).recall("What did you say about the alarm code?")


@pytest.mark.parametrize("thread", ["t", "another"])
@pytest.mark.parametrize("how", ["delete", "erase", "clear"])
def test_a_client_that_sends_the_thread_again_brings_nothing_back(ann, how, thread):
    ann.conversation("t").append([*TOLD, *LATER])
    if how == "delete":
        ann.delete(ann.list()[0].id)
    elif how == "erase":
        ann.erase()
    else:
        ann.conversation("t").clear()
    ann.conversation(thread).append([*TOLD, *LATER, ("user", "I moved to Graz")])
    assert "48213" not in everything(ann)
    assert "I moved to Graz" in texts(ann.list())


def test_a_user_may_say_again_what_was_deleted(ann):
    ann.conversation("t").append(TOLD)
    ann.erase()
    ann.conversation("new").append([TOLD[0], ("assistant", "I will keep that in mind.")])
    assert texts(ann.list()) == [TOLD[0][1]]


def test_a_hit_names_the_ids_of_all_its_repeats(ann):
    added = [ann.add("I took my pill", at=f"2024-01-0{day}").id for day in (1, 2, 3)]
    [hit] = ann.search("pill")
    assert sorted(hit.ids) == sorted(added)
    assert ann.delete(*hit.ids) == 3
    assert ann.search("pill") == []


def test_a_passage_that_left_its_file_is_gone_and_transcripts_stay(memory, ann, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("The vault code is 55120.")
    ann.ingest(notes)
    exchange(memory, "ann", "t", "What is the vault code?", "It is 55120.")
    notes.write_text("Ask the manager about the vault.")
    ann.ingest(notes)
    assert "55120" not in repr(ann.search("vault code 55120", cutoff=False))
    assert transcript(ann) == ["What is the vault code?", "It is 55120."]


def test_what_expires_leaves_the_files(graph_memory, graph_location, user):
    session, store = graph_memory.session(user), MemoryStore(graph_memory)
    words = ["Quillwort", "Marrowfat", "Sandgrouse"]
    session.add("The password is Quillwort", ttl=1)
    store.put((user,), "k", {"text": "The password is Marrowfat"}, ttl=1 / 60)
    session.conversation("t", memory_ttl=1).append(
        [("user", "The password is Sandgrouse"), ("assistant", "Sandgrouse, understood.")]
    )
    expired = time.time() + 1
    assert all(places_holding(graph_location, word) for word in words)
    session.flush()
    eventually(lambda: time.time() > expired)
    graph_memory.flush()
    assert [word for word in words if places_holding(graph_location, word)] == []


def test_a_transcript_expires_and_its_memories_stay(ann):
    chat = ann.conversation("t", ttl=timedelta(seconds=0.2))
    chat.append(LATER)
    eventually(lambda: not chat.messages())
    assert (ann.threads(), texts(ann.list())) == ([], [LATER[0][1]])
    assert LATER[1][1] not in texts(ann.search("enjoy the river", cutoff=False))


def test_a_purge_does_not_need_the_embedder(location):
    class Unavailable(DeterministicFakeEmbedding):
        def embed_documents(self, texts):
            raise ConnectionError("the service is down")

        embed_query = embed_documents

    with Memory(location, embeddings=Unavailable(size=8), worker="external") as memory:
        memory.default.delete(memory.default.add("The password is Quillwort").id)
        memory.flush(timeout=60)
        assert places_holding(location, "Quillwort") == []


def test_a_delete_that_matches_nothing_does_nothing(memory, ann):
    kept = ann.add("I like tea")
    assert ann.delete("0" * 24, "no id") == ann.delete_where(author="nobody") == 0
    assert memory.session("bob").delete(kept.id) == 0
    assert (memory.status().purges, memory.sessions()) == (0, ["ann"])


@pytest.mark.parametrize(
    ("said", "reply", "left"),
    [
        (
            "I earn 84000 a year",
            "On 84,000 you can borrow 378,000.",
            "On {} you can borrow 378,000.",
        ),
        ("my phone is 07700 900461", "Dial 07700900461.", "Dial {}."),
        ("My ex is José Muñoz", "Jose Munoz, you said.", "{}, you said."),
        ("Mieszkam w Gdańsku na ulicy Kwiatowej", "Kwiatowa jest zalana.", "{} jest zalana."),
        ("내 여자친구 이름은 김서연이야", "김서연에게 꽃을 주세요.", "{} 꽃을 주세요."),
        ("my daughter is called rose", "Your daughter is Rose.", "Your daughter is Rose."),
    ],
)
def test_a_reply_that_writes_a_deleted_memory_another_way_is_not_recalled(
    memory, ann, said, reply, left
):
    told = ann.add(said, pinned=True)
    exchange(memory, "ann", "t", "Remind me?", reply)
    ann.delete(told.id)
    assert transcript(ann) == ["Remind me?", left.format(MASK)]
    assert ann.search(reply, kind="reply", cutoff=False) == []
