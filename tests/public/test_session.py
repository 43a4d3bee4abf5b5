"""Writing and reading memories."""

import asyncio
import inspect
import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langgraph_memory import LangGraphMemoryError, Memory, NotFoundError, Session, StoreError
from tests.stores import eventually, run_python


def texts(records):
    return [record.text for record in records]


def nested(levels):
    value = {"a": 1}
    for _ in range(levels - 1):
        value = {"a": value}
    return value


def test_a_memory_reads_back_whole(memory):
    session = memory.session("alice")
    at = datetime(2024, 5, 1, 12, 30, 15, 123456, tzinfo=timezone(timedelta(hours=2)))
    added = session.add(
        "Acme signed", at=at, author="Kim", thread_id=7, node_set=["deals"], metadata={"n": [1]}
    )
    assert session.get(added.id) == added == session.list()[0]
    assert (added.at, added.author, added.thread_id) == (at, "Kim", "7")
    assert (added.node_set, added.metadata) == (("deals",), {"n": [1]})
    with pytest.raises(ValueError, match="frozen"):
        added.text = "other"


def test_any_text_stays_as_it_was_written(memory):
    @settings(max_examples=40)
    @given(st.text(min_size=1).filter(str.strip), st.text(min_size=1).filter(str.strip))
    def check(text, label):
        session = memory.session(label)
        added = session.add(text, key=label, author=label, node_set=label, metadata={label: text})
        assert session.get(added.id) == added
        assert (added.text, added.metadata) == (text, {label: text})
        assert added in session.list(node_set=[label])

    check()


@pytest.mark.parametrize(
    "text", ["/etc/passwd", ".", "https://example.com", "'; DROP TABLE memories;--", "a\0b\uffff0"]
)
def test_stored_text_stays_text(memory, text):
    memory.default.add(text)
    assert texts(memory.default.list()) == [text]
    assert texts(memory.default.search(text))[:1] in ([text], [] if text == "." else None)


def test_ids_that_look_alike_are_separate_sessions(memory):
    ids = ["kim_o", "kim-o", "kim", "Kim", "kim ", "%", "shared", "default", "é", "e\u0301"]
    for each in ids:
        memory.session(each).add(f"the secret of <{each}>")
    for each in ids:
        assert texts(memory.session(each).search("secret")) == [f"the secret of <{each}>"]
    assert memory.shared.list() == memory.default.list() == []
    assert memory.sessions() == sorted(ids)


def test_a_number_or_uuid_names_the_session_of_its_text(memory):
    for each in (42, 0, uuid.uuid4()):
        added = memory.session(each).add("mine")
        assert memory.session(str(each)).list() == [added]


@pytest.mark.parametrize("bad", ["", "  ", None, True, 1.5, b"x", ["a"], "x" * 1025])
def test_a_bad_session_id_is_refused(memory, bad):
    with pytest.raises(ValueError, match="session id") as caught:
        memory.session(bad)
    assert isinstance(caught.value, LangGraphMemoryError)


def test_one_session_cannot_reach_anothers_memory_by_id(memory):
    secret = memory.session("alice").add("secret", key="k")
    memory.session("alice").add("newer secret", key="k")
    bob = memory.session("bob", reads=["alice"])
    assert (bob.get(secret.id), bob.history(secret.id), bob.delete(secret.id)) == (None, [], 0)
    for change in (lambda: bob.update(secret.id, "mine"), lambda: bob.restore(secret.id)):
        with pytest.raises(NotFoundError):
            change()
    assert texts(memory.session("alice").history(secret.id)) == ["secret", "newer secret"]


def test_parallel_writes_land_in_their_own_sessions(memory):
    jobs = [(f"user{s}", f"fact {n} of user{s}") for n in range(10) for s in range(5)]
    with ThreadPoolExecutor(25) as pool:
        list(pool.map(lambda job: memory.session(job[0]).add(job[1]), jobs))
    for user in {user for user, _ in jobs}:
        assert sorted(texts(memory.session(user).list())) == [t for u, t in jobs if u == user]


def test_the_same_fact_eight_times_at_once_is_one_memory(memory, location):
    with Memory(location, worker="external") as other, ThreadPoolExecutor(8) as pool:
        added = list(pool.map(lambda m: m.session("a").add("I like tea"), [memory, other] * 4))
    assert len({record.id for record in added}) == len(memory.session("a").list()) == 1


def test_a_repeat_has_the_later_time_both_labels_and_the_longer_life(memory):
    noon, session = datetime(2024, 1, 1, 12, tzinfo=UTC), memory.default
    first = session.add("Took my pill", at=noon, node_set=["a"], ttl=1000)
    again = session.add("Took my pill", at=noon - timedelta(hours=1), node_set=["b"], ttl=10)
    assert again == first.model_copy(update={"node_set": ("a", "b")})
    last = session.add("Took my pill", at=noon + timedelta(hours=1))
    assert (last.id, last.at.hour, last.expires_at) == (first.id, 13, None)
    assert session.list() == [last]


@pytest.mark.parametrize(
    "other", [{"at": "2024-01-02"}, {"author": "Kim"}, {"thread_id": "t"}, {"metadata": {"a": 1}}]
)
def test_another_day_author_thread_or_metadata_is_no_repeat(memory, other):
    same = {"text": "Took my pill", "at": "2024-01-01"}
    memory.default.add_many([same, same | other, same])
    assert len(memory.default.list()) == 2


def test_add_many_stores_all_or_nothing(memory):
    for bad in (" ", {"text": "x", "colour": 1}, {"key": "k"}, 5):
        with pytest.raises(ValueError, match="item 1"):
            memory.default.add_many(["fine", bad])
    with pytest.raises(ValueError, match="call add"):
        memory.default.add_many("one text")
    assert memory.default.list() == memory.default.add_many([]) == []
    added = memory.default.add_many(f"fact {n % 1200}" for n in range(2500))
    assert len(added) == 2500
    assert len({r.id for r in added}) == len(memory.default.list(limit=5000)) == 1200


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"text": "x" * 1_000_001}, "1 MB"),
        ({"text": "é" * 500_001}, "1 MB"),
        ({"text": "\n\t "}, "blank"),
        ({"text": "a\ud800"}, "surrogate"),
        ({"text": b"x"}, "must be text"),
        ({"metadata": {"a": "x" * 64_000}}, "64 kB"),
        ({"metadata": nested(33)}, "32 levels"),
        ({"metadata": nested(5000)}, "32 levels"),
        ({"metadata": {"a": {1, 2}}}, "JSON"),
        ({"metadata": {"a": float("nan")}}, "JSON"),
        ({"metadata": {1: "a"}}, "key"),
        ({"key": "k" * 1025}, "1,024"),
        ({"thread_id": "t" * 1025}, "1,024"),
        ({"node_set": [" "]}, "blank"),
        ({"at": "last week"}, "ISO 8601"),
        ({"ttl": 0}, "above zero"),
        ({"ttl": float("inf")}, "above zero"),
    ],
)
def test_bad_input_is_refused_with_its_cause(memory, arguments, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        memory.default.add(**{"text": "fine", **arguments})
    assert isinstance(caught.value, LangGraphMemoryError)
    assert memory.default.list() == []


def test_input_at_the_limits_is_accepted(memory):
    added = memory.session("s" * 1024).add("x" * 1_000_000, key="k" * 1024, metadata=nested(32))
    assert (len(added.text), json.dumps(added.metadata).count("{")) == (1_000_000, 32)
    assert memory.default.search("q " * 50_000) == []
    with pytest.raises(ValueError, match="100 kB"):
        memory.default.search("q" * 100_001)


@pytest.mark.parametrize(
    "bad", [{"debounce": -1}, {"max_batch": 0}, {"worker": "x"}, {"model": 5}, {"embeddings": "x"}]
)
def test_a_bad_setting_is_named(location, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Memory(location, **bad)


def test_paging_survives_the_deletion_of_the_last_page(memory):
    added, seen, after = memory.default.add_many(f"fact {n}" for n in range(25)), [], None
    while page := memory.default.list(limit=10, after=after):
        seen, after = seen + page, page[-1].id
        memory.default.delete(*(record.id for record in page))
    assert seen == added


def test_list_and_search_filter_by_label_and_time(memory):
    session = memory.default
    session.add("tea in winter", at="2024-01-10T18:00", node_set=["Drinks"])
    session.add("tea in summer", at=date(2024, 7, 1), node_set=["drinks", 'x", "Drinks'])
    for find in (session.list, lambda **filters: session.search("tea", **filters)):
        assert texts(find(node_set="Drinks")) == ["tea in winter"]
        assert texts(find(node_set=["Drink"])) == []
        assert texts(find(since="2024-02-01")) == ["tea in summer"]
        assert texts(find(until=date(2024, 1, 10))) == ["tea in winter"]


def test_a_key_or_an_update_replaces_a_memory_and_keeps_its_history(memory):
    session = memory.default
    first = session.add("I live in Porto", key="home", node_set=["me"])
    assert session.add("I live in Porto", key="home", node_set=["me"]).version == 1
    session.add("I live in Graz", key="home", node_set=["me"])
    last = session.update(first.id, "I live in Oslo")
    assert (last.id, last.version, last.key, last.node_set) == (first.id, 3, "home", ("me",))
    assert texts(session.search("Where do I live? Porto? Graz?")) == ["I live in Oslo"]
    history = session.history(first.id)
    assert [r.text[10:] for r in history] == ["Porto", "Graz", "Oslo"]
    assert [r.replaced_at is None for r in history] == [False, False, True]
    assert session.restore(first.id).text == "I live in Graz"


def test_an_expired_memory_is_returned_by_nothing(memory):
    session = memory.default
    brief = session.add("The door code is 4711", ttl=timedelta(seconds=0.3), node_set="codes")
    eventually(lambda: time.time() > brief.expires_at.timestamp())
    assert session.get(brief.id) is None
    assert session.list() == session.search("door code") == session.history(brief.id) == []
    assert session.labels() == []
    with pytest.raises(NotFoundError):
        session.update(brief.id, "x")
    anew = session.add("The door code is 4711")
    assert (anew.id != brief.id, anew.node_set) == (True, ())


def test_the_next_search_of_any_process_sees_a_change(memory, location):
    session = memory.session("alice")
    old, kept = session.add_many(["The code word is walrus", "The meeting is in Lyon"])
    assert len(session.search("code word, meeting")) == 2
    script = """
        import sys
        from langgraph_memory import Memory
        session = Memory(sys.argv[1], worker="external").session("alice")
        assert session.search("walrus")[0].id == sys.argv[2]
        session.delete(sys.argv[2])
        session.update(sys.argv[3], "The meeting is in Ghent")
        session.add("The code word is heron")
    """
    run_python(script, location, old.id, kept.id)
    found = set(texts(session.search("code word, meeting, walrus, Lyon")))
    assert found == {"The meeting is in Ghent", "The code word is heron"}


def test_parallel_adds_work_in_one_event_loop_after_another(memory):
    async def burst(name):
        await asyncio.gather(*(memory.default.aadd(f"{name} {n}") for n in range(10)))
        return await memory.default.alist()

    asyncio.run(burst("first"))
    assert len(asyncio.run(burst("second"))) == 20


@pytest.mark.parametrize("kind", [Memory, Session])
def test_every_data_method_has_an_async_twin(kind):
    methods = {n: f for n, f in vars(kind).items() if inspect.isfunction(f) and n[0] != "_"}
    plain = {n for n, f in methods.items() if not inspect.iscoroutinefunction(f)}
    for name in plain - {"session", "conversation", "using"}:
        assert inspect.iscoroutinefunction(methods[f"a{name}"])
        assert inspect.signature(methods[f"a{name}"]) == inspect.signature(methods[name])


def test_an_erased_session_is_listed_again_once_it_is_used(memory):
    memory.session("alice").add("before")
    memory.session("alice").erase()
    assert memory.sessions() == []
    memory.session("alice").add("after")
    assert memory.sessions() == ["alice"]


def test_deleting_what_never_reached_the_graph_needs_no_worker(memory):
    memory.default.delete(memory.default.add("brief").id)
    memory.flush(timeout=0)
    assert memory.status().purges == 0


def test_deletes_and_flushes_at_once_all_succeed(memory):
    def churn(user):
        for n in range(8):
            memory.session(user).delete(memory.session(user).add(f"brief {n}").id)
            memory.session(user).flush()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(churn, range(4)))
    assert (memory.sessions(), memory.status().purges) == ([], 0)


def test_a_closed_memory_says_so(location):
    with Memory(location, worker="external") as memory:
        memory.default.add("kept")
    memory.close()
    with pytest.raises(StoreError, match="closed"):
        memory.default.add("lost")
