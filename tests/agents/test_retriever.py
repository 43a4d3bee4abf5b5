"""`MemoryRetriever` is a standard retriever that keeps to one session."""

import json
from typing import TypedDict

import pytest
from blockbuster import blockbuster_ctx
from langchain_core.runnables import RunnableLambda
from langchain_tests.integration_tests import RetrieversIntegrationTests
from langgraph.graph import START, StateGraph

from langgraph_memory import IdentityError, MemoryRetriever, run_user


@pytest.fixture
def filled(memory):
    memory.session("kim").add_many(["I keep bees", "My car is blue", "Rent is due on Friday"])
    memory.session("lee").add("Lee keeps wasps", node_set="pets", metadata={"page": 3, "id": 1})
    return memory


def texts(documents):
    return [each.page_content for each in documents]


def as_user(user):
    return {"configurable": {"user_id": user}}


class TestStandardSuite(RetrieversIntegrationTests):
    @pytest.fixture(autouse=True)
    def _memory(self, filled):
        self.memory = filled

    @property
    def retriever_constructor(self):
        return MemoryRetriever

    @property
    def retriever_constructor_params(self):
        return {"memory": self.memory, "session_id": "kim", "k": 2}

    @property
    def retriever_query_example(self):
        return "bees"


def test_a_document_carries_its_memorys_fields_as_json(filled):
    (document,) = MemoryRetriever(memory=filled, session_id="lee").invoke("insects")
    (record,) = filled.session("lee").list()
    assert (document.id, document.page_content) == (record.id, record.text)
    assert json.loads(json.dumps(document.metadata)) == document.metadata
    assert (document.metadata["page"], document.metadata["id"]) == (3, record.id)


def test_reads_and_filters_widen_and_narrow_the_search(filled):
    retriever = MemoryRetriever(memory=filled, session_id="kim", reads=iter(["lee"]), k=9)
    assert len(retriever.invoke("insects")) == 4
    assert texts(retriever.invoke("insects", node_set="pets")) == ["Lee keeps wasps"]
    assert retriever.invoke("insects", until="2001-01-01") == []
    for where in ({"metadata": {"page": 3}}, {"filters": {"metadata": {"page": {"$lt": 4}}}}):
        narrowed = MemoryRetriever(memory=filled, session_id="kim", reads="lee", **where)
        assert texts(narrowed.invoke("insects")) == ["Lee keeps wasps"]


@pytest.mark.parametrize("who", [{}, {"session_id": run_user}])
async def test_the_user_comes_from_the_calls_config(filled, who):
    retriever = MemoryRetriever(memory=filled, k=1, **who)
    configs, expected = [as_user("kim"), as_user("lee")], [["I keep bees"], ["Lee keeps wasps"]]
    assert [texts(retriever.invoke("insects", each)) for each in configs] == expected
    assert retriever.batch(["insects"] * 2, configs)[1][0].page_content == "Lee keeps wasps"
    assert (retriever | RunnableLambda(texts)).batch(["insects"] * 2, configs) == expected
    with blockbuster_ctx():
        assert [*map(texts, await retriever.abatch(["insects"] * 2, configs))] == expected
    with pytest.raises(IdentityError):
        retriever.invoke("insects")


def test_the_user_comes_from_the_graphs_context(filled):
    class State(TypedDict):
        found: list

    retriever = MemoryRetriever(memory=filled)
    graph = StateGraph(State).add_edge(START, "find")
    graph.add_node(
        "find", lambda _: {"found": retriever.invoke("bees", {"configurable": {"a": 1}})}
    )
    state = graph.compile().invoke({"found": []}, context={"user_id": "lee"})
    assert texts(state["found"]) == ["Lee keeps wasps"]


def test_a_copy_for_another_user_reads_that_users_memory(filled):
    copy = MemoryRetriever(memory=filled, session_id="kim").model_copy(update={"session_id": "lee"})
    assert texts(copy.invoke("bees")) == ["Lee keeps wasps"]


def test_a_missing_or_misspelt_id_never_reads_the_default_session(filled):
    filled.default.add("The default session keeps ants")
    private = MemoryRetriever(memory=filled, session_id=None)
    assert private.invoke("ants") == []
    filled.session(private.session_id).add("Mine")
    assert texts(private.invoke("ants")) == ["Mine"]
    for bad in ({"user_id": "kim"}, {"session_id": " "}, {"k": 0}):
        with pytest.raises(ValueError, match=r"user_id|blank|k must"):
            MemoryRetriever(memory=filled, **bad)


@pytest.mark.parametrize("wrong", [{"filter": {"page": 4}}, {"session_id": "kim"}, {"limit": 1}])
async def test_an_unknown_argument_of_a_call_is_refused_and_widens_nothing(filled, wrong):
    retriever = MemoryRetriever(memory=filled, session_id="lee")
    assert texts(retriever.invoke("insects", verbose=False, k=1)) == ["Lee keeps wasps"]
    with pytest.raises(ValueError, match=f"'{min(wrong)}' is no filter"):
        retriever.invoke("insects", **wrong)
    with pytest.raises(ValueError, match="is no filter"):
        await retriever.ainvoke("insects", **wrong)
