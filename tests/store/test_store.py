"""What `MemoryStore` promises beyond agreeing with `InMemoryStore`."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from blockbuster import blockbuster_ctx
from langchain_core.embeddings import DeterministicFakeEmbedding
from langgraph.store.base import InvalidNamespaceError, PutOp

from langgraph_memory import InvalidArgumentError, Memory, MemoryStore, StoreError
from langgraph_memory.defaults import default_memory
from tests.stores import places_holding

KIM = ("memories", "kim")


@pytest.fixture
def store(memory):
    return MemoryStore(memory)


@pytest.fixture
def owned(memory):
    return MemoryStore(memory, session_of=lambda namespace: namespace[1])


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock on by some minutes."""
    real, ahead = time.time, []
    monkeypatch.setattr(time, "time", lambda: real() + sum(ahead) * 60)
    return ahead.append


def keys(found):
    return [item.key for item in found]


def test_items_outlive_the_program(location):
    value = {"text": "I keep bees", "n": [10**30, 0.1, None], "odd": "\0\ud800"}
    with Memory(location, worker="external") as first:
        MemoryStore(first).put(KIM, "hobby", value)
    with Memory(location, worker="external") as second:
        assert MemoryStore(second).get(KIM, "hobby").value == value
        assert keys(MemoryStore(second).search(KIM, query="honey")) == ["hobby"]


def test_a_second_put_keeps_created_at_and_the_place_in_the_order(store):
    before = datetime.now(UTC)
    store.put(KIM, "b", {"v": 1})
    store.put(KIM, "a", {"v": 1})
    first = store.get(KIM, "b")
    store.put(KIM, "b", {"v": 2})
    second = store.get(KIM, "b")
    assert before <= first.created_at == first.updated_at == second.created_at < second.updated_at
    assert keys(store.search(KIM)) == ["b", "a"]


def test_a_query_ranks_by_meaning_within_the_prefix(store):
    store.put(KIM, "car", {"text": "My car is a blue hatchback"})
    store.put((*KIM, "health"), "allergy", {"text": "Shellfish gives me hives"})
    store.put(("memories", "kim_o"), "other", {"text": "Never order prawns for dinner"})
    found = store.search(KIM, query="Which seafood should I not eat?")
    assert keys(found) == ["allergy", "car"]
    assert found[0].score > found[1].score


def test_only_the_indexed_fields_are_searched_and_the_rest_come_last(memory):
    store = MemoryStore(memory, index={"fields": ["title"]})
    store.put(KIM, "off", {"title": "volcano"}, index=False)
    store.put(KIM, "lacks", {"body": "volcano"})
    store.put(KIM, "title", {"title": "tax return", "body": "volcano volcano"})
    store.put(KIM, "path", {"title": "tax", "parts": [{"t": "a volcano"}]}, index=["parts[*].t"])
    found = store.search(KIM, query="volcano")
    assert keys(found) == ["path", "title", "off", "lacks"]
    assert [item.score is None for item in found] == [False, False, True, True]
    store.put(KIM, "path", {"title": "volcano"}, index=False)
    assert keys(store.search(KIM, query="volcano")) == ["title", "off", "lacks", "path"]


@pytest.mark.parametrize("depth", [1, 12])
def test_a_filter_finds_matches_that_rank_far_down(store, depth):
    deep = ("n",) * depth
    ops = [
        PutOp((*deep, "a"), f"t{n}", {"text": "green tea", "n": 0}, ["text"]) for n in range(700)
    ]
    ops += [PutOp((*deep, "b"), "car", {"text": "a red car", "n": 5}, ["text"])]
    ops += [PutOp((*deep, "b"), "cup", {"text": "a cup for tea and soup", "n": 5}, ["text"])]
    store.batch(ops)
    asked = {"query": "green tea", "filter": {"n": {"$gt": 1}}}
    assert keys(store.search(deep, **asked)) == ["cup", "car"]
    assert keys(store.search(deep, offset=1, limit=1, **asked)) == ["car"]
    assert keys(store.search((*deep, "b"), query="green tea", limit=1)) == ["cup"]
    assert len(store.search(deep, filter={"n": 0}, limit=1000)) == 700


def test_an_order_compares_dates_as_text_and_skips_what_it_cannot_compare(store):
    for key, day in {"old": "2025-01-02", "new": "2026-03-04", "number": 7, "list": []}.items():
        store.put(KIM, key, {"day": day})
    store.put(KIM, "none", {})
    assert keys(store.search(KIM, filter={"day": {"$gt": "2026-01-01"}})) == ["new"]
    assert keys(store.search(KIM, filter={"day": {"$gt": 1}})) == ["number"]


@pytest.mark.parametrize("index", [None, False])
def test_an_item_expires_unless_a_read_refreshes_it(location, wait, index):
    memory = Memory(location, worker="external", background=False)  # It would sweep first.
    store = MemoryStore(memory, ttl={"default_ttl": 10})
    for key in ("got", "searched", "peeked", "left"):
        store.put((*KIM, key), key, {"text": "a note"}, index)
    store.put(KIM, "lasting", {"text": "a note"}, index, ttl=None)
    born = store.get((*KIM, "left"), "left", refresh_ttl=False).created_at
    wait(6)
    assert store.get((*KIM, "got"), "got")
    assert store.search((*KIM, "searched"))
    assert store.get((*KIM, "peeked"), "peeked", refresh_ttl=False)
    wait(6)
    assert store.get((*KIM, "left"), "left") is None
    assert store.list_namespaces() == [KIM, (*KIM, "got"), (*KIM, "searched")]
    for query in (None, "note"):
        found = store.search(KIM, query=query, refresh_ttl=False)
        assert sorted(keys(found)) == ["got", "lasting", "searched"]
    assert {item.score is None for item in found} == {index is False}
    store.put((*KIM, "left"), "left", {"text": "a note"}, index)
    assert store.get((*KIM, "left"), "left").created_at > born
    assert store.sweep_ttl() == 1
    assert store.sweep_ttl() == 0


def test_a_value_over_the_memory_limit_is_kept_whole_and_found_by_its_start(store):
    value = {"text": "zeppelin " + "🐝" * 300_000}
    store.put(KIM, "small", {"text": "a bicycle"})
    store.put(KIM, "big", value)
    assert store.get(KIM, "big").value == value
    assert keys(store.search(KIM, query="zeppelin", limit=1)) == ["big"]


def test_by_default_items_belong_to_no_session_and_need_no_worker(memory, store):
    store.put(KIM, "a", {"text": "I keep bees"})
    assert memory.sessions() == []
    for session in (memory.session("kim"), memory.session("items"), memory.default, memory.shared):
        assert session.search("bees") == []
    assert memory.status().pending == 0
    memory.flush(timeout=30)


@pytest.mark.parametrize("how", ["delete", "expire", "replace"])
@pytest.mark.parametrize("index", [None, False, {"embed": DeterministicFakeEmbedding(size=4)}])
def test_an_item_that_is_gone_is_nowhere_after_flush(memory, location, wait, index, how):
    store = MemoryStore(memory, index=index)
    # Enough rows, of changing sizes, that SQLite moves them between its pages.
    for size in (1, 3):
        store.batch(
            PutOp(KIM, f"quokkaberry{n}", {"text": "quokkaberry" * size}, ttl=5)
            if n % 3
            else PutOp(KIM, f"k{n}", {"text": "kept" * size})
            for n in range(90)
        )
    assert places_holding(location, "quokkaberry")
    if how == "expire":
        wait(6)
    else:
        value = {"text": "new"} if how == "replace" else None
        store.batch(PutOp(KIM, f"quokkaberry{n}", value) for n in range(90) if n % 3)
    memory.flush(timeout=60, embed=False)
    assert places_holding(location, "quokkaberry" * (2 if how == "replace" else 1)) == []
    assert len(store.search(KIM, limit=100)) == (90 if how == "replace" else 30)


def test_a_namespace_ranks_as_if_it_were_alone(memory, store):
    store.put(KIM, "bees", {"text": "I keep bees"})
    store.put(KIM, "car", {"text": "My car is blue"})
    memory.flush(timeout=60)
    alone = {item.key: item.score for item in store.search(KIM, query="bees")}
    store.batch(PutOp(("memories", "lee"), f"k{n}", {"text": f"bees {n}"}) for n in range(50))
    store.delete(("memories", "lee"), "k7")
    found = store.search(KIM, query="bees")
    assert {item.key: item.score for item in found} == pytest.approx(alone, abs=1e-4)
    store.delete(KIM, "bees")
    store.put(KIM, "car", {"text": "My car is full of bees"})
    store.put(KIM, "tax", {"text": "The tax return is due"})
    assert keys(store.search(KIM, query="bees")) == ["car", "tax"]


def test_a_large_namespace_is_ranked_within_the_index_of_all_items(store, monkeypatch):
    monkeypatch.setattr("langgraph_memory.store.searching._MOST_RANKED_ALONE", 1)
    store.put(("memories", "lee"), "bees", {"text": "I keep bees"})
    store.put(KIM, "car", {"text": "My car is blue"})
    store.put(KIM, "honey", {"text": "I sell honey"})
    assert keys(store.search(KIM, query="bees", limit=1)) == ["honey"]


def test_session_of_makes_items_the_sessions_memories(memory, owned, store):
    kim = memory.session("kim")
    kim.add("I also keep hens")
    owned.put(KIM, "hobby", {"content": "I keep wasps"})
    owned.put(KIM, "hobby", {"content": "I keep bees"})
    owned.put(KIM, "hidden", {"content": "bees"}, index=False)
    owned.put(("memories", "lee"), "hobby", {"content": "Lee keeps bees too"})
    (hit,) = kim.search("bees", node_set="memories")
    assert [each.text for each in kim.history(hit.id)] == ["I keep bees"]
    assert memory.status().pending == 3
    assert keys(store.search(KIM, query="hens")) == ["hobby", "hidden"]
    assert len(owned.search((), query="hens")) == 3
    with pytest.raises(InvalidArgumentError, match="put"):
        kim.update(hit.id, "I keep ants")
    kim.delete(hit.id)
    assert keys(owned.search(KIM)) == ["hidden"]
    kim.erase()
    assert owned.list_namespaces() == [("memories", "lee")]
    owned.delete(("memories", "lee"), "hobby")
    assert memory.session("lee").search("bees") == []
    assert memory.sessions() == []


def test_an_item_moves_to_the_session_of_its_last_put(memory, owned, store):
    store.put(KIM, "a", {"text": "bees"})
    owned.put(KIM, "a", {"text": "wasps"})
    assert [each.text for each in memory.session("kim").list()] == ["wasps"]
    store.put(KIM, "a", {"text": "ants"})
    assert memory.session("kim").list() == []
    assert [item.value for item in owned.search(KIM, query="bees")] == [{"text": "ants"}]


def test_a_sessions_items_reach_its_graph_and_leave_it(graph_memory, user):
    store = MemoryStore(graph_memory, session_of=lambda namespace: namespace[0])
    session = graph_memory.session(user)
    store.put((user,), "job", {"text": "Mara Voss works at Borealis Ltd"})
    assert "borealis" in session.graph(timeout=180).model_dump_json().lower()
    store.delete((user,), "job")
    assert "borealis" not in session.graph(timeout=180).model_dump_json().lower()


def nested(depth):
    return {"a": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (PutOp(KIM, "k", {"a": {1, 2}}), "JSON"),
        (PutOp(KIM, "k", {"a": [{1: "one"}]}), "key that is not text"),
        (PutOp(KIM, "k", nested(100)), "100 levels"),
        (PutOp(KIM, "k", "text"), "dict"),
        (PutOp(KIM, "k" * 1025, {}), "1,024"),
        (PutOp(("n" * 2000,), "k", {}), "2,000"),
        (PutOp("kim", "k", {}), "tuple"),
        (PutOp(("a.b",), "k", {}), "periods"),
        (PutOp(KIM, "k", {}, index="text"), "list of fields"),
        (PutOp(KIM, "k", {}, ttl=-1), "above zero"),
        (PutOp(KIM, "k", {}, ttl="1"), "minutes"),
        (object(), "no operation"),
    ],
)
def test_a_batch_with_a_bad_operation_changes_nothing(store, bad, message):
    with pytest.raises((InvalidArgumentError, InvalidNamespaceError), match=message):
        store.batch([PutOp(KIM, "good", {"text": "fine"}), bad])
    assert store.search(()) == []


@pytest.mark.parametrize(
    "asked",
    [
        {"filter": {"n": {"$near": [1]}}},
        {"filter": {"n": {"$gt": None}}},
        {"filter": ["n"]},
        {"limit": -1},
        {"offset": None},
        {"query": "q" * 100_001},
    ],
)
def test_a_bad_search_is_refused_even_in_an_empty_store(store, asked):
    with pytest.raises(InvalidArgumentError):
        store.search(KIM, **asked)


def test_parallel_writers_leave_one_item_and_one_memory_for_each_key(memory, owned):
    def write(n):
        users = ["kim", "lee"][:: 1 if n % 2 else -1]
        owned.batch([PutOp(("m", user), f"k{n % 3}", {"text": f"note {n}"}) for user in users])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(30)))
    for user in ("kim", "lee"):
        texts = sorted(item.value["text"] for item in owned.search(("m", user)))
        assert len(texts) == 3
        assert sorted(each.text for each in memory.session(user).list()) == texts


def test_async_calls_never_block_the_loop_even_on_an_unopened_store(location, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_MEMORY_LOCATION", location)
    monkeypatch.setenv("LANGGRAPH_MEMORY_WORKER", "external")

    async def use():
        with blockbuster_ctx():
            store = MemoryStore()
            await store.aput(KIM, "a", {"text": "I keep bees"}, ttl=5)
            assert (await store.aget(KIM, "a")).value == {"text": "I keep bees"}
            assert keys(await store.asearch(KIM, query="honey")) == ["a"]
            assert await store.alist_namespaces() == [KIM]
            await store.adelete(KIM, "a")
            return store

    store = asyncio.run(use())
    assert asyncio.run(store.asearch(())) == []
    default_memory().close()


@pytest.mark.parametrize("users", [2, 40])
def test_a_query_spans_many_sessions_and_refuses_another_embedder(memory, location, owned, users):
    owned.batch([PutOp(("m", f"u{n}"), f"k{n}", {"text": f"tax form {n}"}) for n in range(users)])
    owned.put(("m", "u1"), "bees", {"text": "I keep bees"})
    found = owned.search(("m",), query="bees", limit=100)
    assert (found[0].key, len(found)) == ("bees", users + 1)
    list(memory._backend.embed(None, 2**62))  # `flush` would wait for the graph too.
    other = DeterministicFakeEmbedding(size=8)
    with (
        Memory(location, worker="external", embeddings=other) as reopened,
        pytest.raises(StoreError, match="another embedder"),
    ):
        MemoryStore(reopened).search(("m",), query="bees")


def test_a_cosine_is_never_over_one(memory):
    def embed(texts):
        return [[len(text), 3, 7] for text in texts]

    store = MemoryStore(memory, index={"embed": embed, "dims": 3, "fields": ["text"]})
    for text in ("x" * length for length in range(1, 30)):
        store.put(("sizes",), text, {"text": text})
        assert 0.999 < store.search(("sizes",), query=text)[0].score <= 1
