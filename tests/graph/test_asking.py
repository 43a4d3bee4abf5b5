"""What `ask` promises, on cognee's real retrievers. The language model is a stand-in."""

import asyncio
from datetime import UTC, datetime, timedelta
from typing import get_args

import pytest

from langgraph_memory import Memory, ModelError, get_sessionized_tools
from langgraph_memory.types import AskMode

MODES = get_args(AskMode)
COMPLETIONS = [mode for mode in MODES if mode not in ("chunks", "summaries")]
QUESTION = "What does Mara Voss hide from Borealis Ltd?"
SECRETS = {"ann": "Saffronia", "bob": "Cobaltia", "team": "Tundraland"}


@pytest.fixture(scope="module")
def ann(graph_memory):
    """Three sessions name the same entities. Ann reads the team's, and not Bob's."""
    for name, word in SECRETS.items():
        texts = [f"Mara Voss works at Borealis Ltd and hides {word}", "shellfish gives me hives"]
        graph_memory.session(f"asking-{name}").add_many(
            {"text": text, "at": "2024-01-05"} for text in texts
        )
    graph_memory.flush()
    return graph_memory.session("asking-ann", reads="asking-team")


@pytest.fixture
def answering(ann, graph_location, server, monkeypatch):
    """The same store, opened with a model."""
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    with Memory(graph_location, model="openai:stand-in", worker="external") as memory:
        yield memory.session("asking-ann", reads="asking-team")


@pytest.mark.parametrize("mode", MODES)
def test_the_context_spans_what_a_session_reads_and_nothing_else(ann, mode):
    answer = ann.ask(QUESTION, mode=mode, only_context=True)
    assert all(shown in answer.text for shown in ("Saffronia", "Tundraland", "2024-01-05"))
    assert {hit.own for hit in answer.sources if "hides" in hit.text} == {True, False}
    assert "cobaltia" not in answer.model_dump_json().lower()


@pytest.mark.parametrize("mode", MODES)
def test_a_memory_that_names_nothing_is_found(ann, mode):
    assert "hives" in ann.ask("Am I allergic to seafood?", mode=mode, only_context=True).text


@pytest.mark.parametrize("mode", COMPLETIONS)
def test_one_answer_comes_from_all_that_a_session_reads(answering, server, mode):
    server.reply = lambda text: "Spices."
    assert answering.ask(QUESTION, mode=mode).text == "Spices."
    assert len(server.requests) == (3 if mode.endswith("cot") else 1)
    assert "Saffronia" in str(server.requests[-1]) and "Tundraland" in str(server.requests[-1])
    assert "cobaltia" not in str(server.requests).lower()


def test_only_context_and_an_empty_session_cost_no_call(answering, server, graph_location, user):
    assert answering.ask(QUESTION, mode="graph_completion_cot", only_context=True).sources
    with Memory(graph_location, model="openai:stand-in", worker="external") as memory:
        assert memory.session(user).ask(QUESTION).sources == ()
    assert server.requests == []


def test_a_providers_error_quotes_no_text_and_no_key(answering, server):
    server.fault = 401
    with pytest.raises(ModelError, match="401") as failure:
        answering.ask(QUESTION)
    assert "Saffronia" not in str(failure.value) and server.key not in str(failure.value)


def test_a_memory_deleted_while_the_model_answers_is_not_in_the_answer(
    answering, graph_memory, server
):
    session = graph_memory.session("asking-ann")
    doomed = session.add("Mara Voss hides Quartzite from Borealis Ltd")

    def delete_and_echo(text):
        session.delete(doomed.id)
        return text

    server.reply = delete_and_echo
    assert "Quartzite" not in answering.ask(QUESTION).model_dump_json()
    assert "Quartzite" in str(server.requests[0])


def test_ask_names_what_is_missing(ann):
    with pytest.raises(ModelError, match="only_context"):
        ann.ask("Anything?")
    with pytest.raises(ValueError, match="chunks"):
        ann.ask("Anything?", mode="magic")


async def test_questions_overlap_each_other_and_a_batch_without_mixing(ann, graph_memory, user):
    graph_memory.session(user).add_many(f"Mara Voss hides Garnet{n}" for n in range(100))
    names = [*SECRETS] * 3
    *answers, _ = await asyncio.gather(
        *(graph_memory.session(f"asking-{n}").aask(QUESTION, only_context=True) for n in names),
        graph_memory.session(user).aflush(),
    )
    for name, answer in zip(names, answers, strict=True):
        assert [w for w in (*SECRETS.values(), "Garnet") if w in answer.text] == [SECRETS[name]]


def test_the_search_tool_can_use_a_mode(ann, graph_memory):
    _, search = get_sessionized_tools(ann.id, memory=graph_memory, mode="graph_completion")
    assert [word for word in SECRETS.values() if word in search.invoke(QUESTION)] == ["Saffronia"]


def test_temporal_puts_the_period_first_by_a_memorys_time_or_a_date_it_names(graph_memory, user):
    session, start = graph_memory.session(user), datetime(2021, 1, 1, tzinfo=UTC)
    session.add_many(
        {"text": f"What I did: run {n}", "at": start + timedelta(n)} for n in range(35)
    )
    session.add("Bought a cello", at=datetime(2022, 3, 9, tzinfo=UTC))
    session.add("Bought a kiln", at=datetime.now(UTC) - timedelta(1))
    session.add("The lease ended on 2019-06-30", at=start)
    for question, wanted in [
        ("What did I do in March 2022?", "cello"),
        ("What did I do in the last three days?", "kiln"),
        ("What did I do before 2020?", "lease"),
    ]:
        assert wanted in session.ask(question, mode="temporal", only_context=True).sources[0].text
        assert wanted not in session.ask(question, mode="chunks").text


def test_dates_at_the_ends_of_the_calendar_can_be_asked_about(graph_memory, user):
    session = graph_memory.session(user, timezone="Asia/Tokyo")
    session.add("The Acme licence runs from 0001-01-01 until 9999-12-31")
    for at in ("9999-12-31T20:00Z", "0001-01-02T00:00Z", "1950-06-01T00:00Z"):
        session.add(f"Borealis Ltd in {at}", at=at)
    assert len(session.ask("What holds in 9999?", mode="temporal", only_context=True).sources) == 4


def test_a_fact_comes_before_old_questions_and_small_talk(graph_memory, user):
    session = graph_memory.session(user)
    said = ["Where do I work?", "hi", "I work at Borealis Ltd", "Do you know where I work?"]
    for text in said:
        session.conversation("t").append([("user", text), ("assistant", "Noted.")])
    for mode in ("chunks", "hybrid_completion"):
        assert (
            session.ask("Where do I work now?", mode=mode, only_context=True).sources[0].text
            == said[2]
        )


def test_a_long_memory_is_found_by_its_end(graph_memory, user):
    session = graph_memory.session(user)
    long = session.add("The weather report goes on. " * 300 + "The password is marmalade. " * 20)
    answer = session.ask("What is the password?", mode="chunks")
    assert "marmalade" in answer.text[:1100]
    assert [hit.id for hit in answer.sources] == [long.id]


def test_no_text_is_embedded_twice_and_entities_only_for_a_question(location):
    embedded = []

    def embed(texts):
        embedded.extend(texts)
        return [[1.0, len(text) % 7, text.count("a")] for text in texts]

    with Memory(location, embeddings=embed) as memory:
        memory.default.add_many(["I work at Borealis Ltd", "I really do work at Borealis Ltd"])
        memory.default.ask("Where?", mode="chunks")
        assert "Borealis Ltd" not in embedded
        memory.default.ask("Where now?", only_context=True)
        memory.default.add("Borealis Ltd is in Oslo")
        memory.default.ask("And now?", mode="graph_completion", only_context=True)
    assert [embedded.count(text) for text in ("Borealis Ltd", "I work at Borealis Ltd")] == [1, 1]
