"""Programs that were written for LangGraph's stores run with only the class changed."""

import asyncio
from datetime import UTC, date, datetime
from uuid import UUID

import pytest
from langgraph.graph import START, MessagesState, StateGraph

from langgraph_memory import InvalidArgumentError, Memory, MemoryStore, ModelError, StoreError

KIM = ("kim", "memories")
TOPICS = ("pizza", "bees", "tax")


def embed(texts):
    return [[float(topic in text) for topic in TOPICS] for text in texts]


def scores(found):
    return {item.key: item.score and round(item.score, 4) for item in found}


def test_the_tutorials_set_up_runs_in_a_graph(location):
    index = {"embed": embed, "dims": 3, "fields": ["text"]}

    def recall(state, *, store):
        best = store.search(KIM, query=state["messages"][-1].text, limit=1)
        return {"messages": [("ai", best[0].value["text"])]}

    with MemoryStore.from_conn_string(location, index=index, ttl={"default_ttl": 60}) as store:
        store.setup()
        assert store.start_ttl_sweeper().result() is None
        store.put(KIM, "1", {"text": "I love pizza"})
        store.put(KIM, "2", {"text": "bees on a pizza"})
        store.put(KIM, "3", {"text": "pizza"}, index=False)
        graph = StateGraph(MessagesState).add_node(recall).add_edge(START, "recall")
        answer = graph.compile(store=store).invoke({"messages": "Any pizza?"})
        assert answer["messages"][-1].text == "I love pizza"
        assert store.index_config["dims"] == 3
        assert store.sweep_ttl() == 0
        assert store.stop_ttl_sweeper() is True
    with pytest.raises(StoreError, match="closed"):
        store.get(KIM, "1")
    with MemoryStore.from_conn_string(location, index=index) as again:
        assert scores(again.search(KIM, query="pizza")) == {"1": 1, "2": 0.7071, "3": None}


async def test_the_async_set_up_awaits_its_embedder_on_the_callers_loop():
    loops = set()

    async def aembed(texts):
        loops.add(asyncio.get_running_loop())
        return embed(texts)

    async with MemoryStore.from_conn_string(":memory:", index={"embed": aembed}) as store:
        await store.setup()
        await store.start_ttl_sweeper()
        await asyncio.gather(*(store.aput(KIM, str(n), {"a": TOPICS[n % 3]}) for n in range(60)))
        assert scores(await store.asearch(KIM, query="bees", limit=1)).popitem()[1] == 1
        assert await store.sweep_ttl() == await store.asweep_ttl() == 0
        assert await store.stop_ttl_sweeper() is True
    assert loops == {asyncio.get_running_loop()}


def test_times_and_ids_are_stored_as_text_and_filters_find_them(memory):
    store, noon = MemoryStore(memory), datetime(2026, 3, 4, 12, tzinfo=UTC)
    store.put(KIM, "a", {"at": noon, "org": {"id": UUID(int=7), "since": date(2020, 1, 2)}})
    store.put(KIM, "b", {"at": noon.replace(year=2024), "org": {"id": UUID(int=8)}})
    assert store.get(KIM, "a").value == {
        "at": "2026-03-04T12:00:00+00:00",
        "org": {"id": "00000000-0000-0000-0000-000000000007", "since": "2020-01-02"},
    }
    for wanted in (
        {"at": noon},
        {"at": {"$gt": date(2025, 1, 1)}},
        {"org.id": UUID(int=7)},
        {"org": {"id": {"$in": [UUID(int=7), UUID(int=9)]}}},
    ):
        assert [item.key for item in store.search(KIM, filter=wanted)] == ["a"]


def test_items_from_before_the_embedder_are_scored_too(memory):
    before = MemoryStore(memory, index=["text"])
    before.put(KIM, "old", {"text": "I keep bees", "private": "tax"})
    before.put(KIM, "off", {"text": "bees"}, index=False)
    seen = []
    store = MemoryStore(memory, index={"embed": lambda texts: seen.extend(texts) or embed(texts)})
    for _ in range(2):
        assert scores(store.search(KIM, query="bees")) == {"old": 1, "off": None}
    assert seen == ["bees", "I keep bees", "bees"]


def test_a_sessions_items_keep_their_scores_through_an_export(memory, tmp_path):
    options = {"index": {"embed": embed}, "session_of": lambda namespace: namespace[0]}
    MemoryStore(memory, **options).put(KIM, "a", {"text": "I keep bees"})
    memory.export(tmp_path / "all.jsonl")
    with Memory(tmp_path / "copy", worker="external") as copy:
        copy.import_(tmp_path / "all.jsonl")
        assert scores(MemoryStore(copy, **options).search(KIM, query="bees")) == {"a": 1}
        assert copy.session("kim").search("honey")[0].text == "I keep bees"


def test_a_faulty_or_changed_embedder_is_named_and_nothing_is_lost(memory):
    MemoryStore(memory, index={"embed": embed}).put(KIM, "a", {"text": "bees"})
    faulty = MemoryStore(memory, index={"embed": lambda texts: []})
    with pytest.raises(ModelError, match="shape"):
        faulty.put(KIM, "a", {"text": "wasps"})
    wider = MemoryStore(memory, index={"embed": lambda texts: [[1] * 6 for _ in texts]})
    with pytest.raises(StoreError, match="3 numbers"):
        wider.search(KIM, query="bees")
    assert wider.get(KIM, "a").value == {"text": "bees"}
    with pytest.raises(InvalidArgumentError, match="cosine"):
        MemoryStore(memory, index={"embed": embed, "distance_type": "l2"})
