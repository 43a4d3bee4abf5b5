"""Export and import lose nothing and leak nothing."""

import json
import re
import time
from contextlib import ExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage
from sqlalchemy import select, update

from langgraph_memory import InvalidArgumentError, Memory, MemoryStore
from langgraph_memory.ledger.tables import store
from langgraph_memory.memories.tables import history, memories
from langgraph_memory.transfer import lines
from tests.stores import new_database
from tests.transfer.helpers import (
    FACTS,
    SKILL,
    body,
    fill,
    items_of,
    new_memory,
    rows_of,
    supersede,
    texts,
    words,
)


def check_whole_store_moves(source, target, folder):
    fill(source, folder)
    first, second = folder / "first.jsonl", folder / "second.jsonl"
    count = source.export(first)
    assert target.import_(first) == count == 12
    assert target.import_(first) == 0
    target.export(second)
    assert body(second) == body(first)
    for table in lines.tables():
        assert len(rows_of(target, table)) == len(rows_of(source, table)) > 0, table.name
    before, after = source.session("kim"), target.session("kim")
    assert after.list() == before.list()
    assert [after.history(r.id) for r in after.list()] == [
        before.history(r.id) for r in before.list()
    ]
    assert after.conversation("t").messages() == before.conversation("t").messages()
    assert items_of(target).get(("users", "kim"), "pet").value == {"text": "a cat"}
    assert target.skills.get("triage") == source.skills.get("triage")
    assert target.skills.get("triage").files == ("queues.txt",)
    assert target.sessions() == ["kim", "shared"]
    assert texts(target.shared.list()) == ["The office closes at six"]
    assert target._backend.db.value(select(store.c.many_users))
    assert target.status().pending == count  # No skill, and no item without a session.


def test_a_whole_store_moves_with_every_table(memory, other, tmp_path):
    check_whole_store_moves(memory, other, tmp_path)


@pytest.mark.servers
def test_a_store_moves_from_sqlite_to_postgres(tmp_path):
    with ExitStack() as stack:
        places = (tmp_path / "store", stack.enter_context(new_database()))
        opened = [stack.enter_context(Memory(each, worker="external")) for each in places]
        check_whole_store_moves(*opened, tmp_path)


def test_every_table_has_a_key_by_which_a_second_import_knows_its_rows():
    for table in lines.tables():
        assert len(table.primary_key) or any(index.unique for index in table.indexes), table.name


def test_an_export_is_readable_and_private(memory, file):
    memory.session("kim").add("我对花生过敏", node_set="food", at="2026-03-04", metadata={"a": 1})
    memory.export(file)
    header, row, end = map(json.loads, file.read_text().splitlines())
    assert (header["format"], header["version"], end) == ("langgraph-memory", 2, {"end": True})
    assert (row["session"], row["at"]) == ("kim", "2026-03-04T00:00:00+00:00")
    assert (row["labels"], row["metadata"]) == (["food"], {"a": 1})
    assert "花生" in file.read_text()
    assert file.stat().st_mode & 0o077 == 0


def test_a_sessions_export_holds_nothing_else(memory, other, file):
    kim, lee = memory.session("kim", reads="lee"), memory.session("lee")
    kim.add("Borealis owes us money")
    lee.add("Borealis leesecret")
    memory.shared.add("Borealis sharedsecret")
    kim.delete(kim.update(kim.add("Borealis oldsecret").id, "Borealis deletedsecret").id)
    kim.update(kim.add("Borealis earlysecret", ttl=1.5).id, "Borealis expiredsecret")
    hits = kim._backend.searcher.search(kim._keys, "Borealis", 10, by_meaning=False)
    replies = [AIMessage(hit.text.removeprefix("Borealis "), id=hit.id) for hit in hits]
    turn = [HumanMessage("Is Borealis in debt?", id="q"), *replies]
    kim.conversation("t").record(turn, shown=hits)
    assert "leesecret" in str(kim.conversation("t").messages())
    memory.skills.add(SKILL)
    memory.skills.record_run("triage", task="t", score=0, feedback="runsecret", session_id="lee")
    time.sleep(1.5)

    assert kim.export(file) == 2
    assert "secret" not in file.read_text()
    assert lee._scope.key not in file.read_text()
    other.import_(file)
    said = [each.text for each in other.session("kim").conversation("t").messages()]
    assert sorted(said) == ["Is Borealis in debt?", *["[forgotten]"] * 3, "owes us money"]
    memory.export(file)
    assert not re.search("(old|deleted|early|expired)secret", file.read_text())


def test_a_session_loads_under_another_id_and_stays_apart(memory, file):
    kim, lee = memory.session("kim"), memory.session("lee")
    first = kim.update(kim.add("one").id, "two")
    items_of(memory).put(("users", "kim"), "pet", {"text": "a cat"})
    kim.export(file)
    assert lee.import_(file) == 2
    assert texts(lee.history(first.id)) == ["one", "two"]
    lee.erase()
    assert texts(kim.history(first.id)) == ["one", "two"]
    assert items_of(memory).get(("users", "kim"), "pet")


def test_a_session_refuses_a_whole_store(memory, other, file):
    memory.session("kim").add("one")
    memory.export(file)
    with pytest.raises(InvalidArgumentError, match="whole store"):
        other.session("lee").import_(file)
    assert other.sessions() == []


def test_an_old_export_undoes_no_later_change(memory, file, tmp_path):
    kim, notes = memory.session("kim"), tmp_path / "notes.txt"
    edited, beaten = kim.add("I drive a Fiat"), kim.add("I drink tea")
    kim.add("I live in Porto", key="home")
    notes.write_text("The ferry leaves at nine.")
    kim.ingest(notes)
    items_of(memory).put(("config",), "theme", {"colour": "teal"})
    items_of(memory).put(("config",), "font", {"name": "serif"})
    memory.skills.add(SKILL)
    memory.export(file)
    kim.update(edited.id, "I drive a Volvo")
    supersede(kim, beaten, kim.add("I gave up tea"))
    kim.add("I live in Graz", key="home")
    notes.write_text("The ferry leaves at ten.")
    kim.ingest(notes)
    items_of(memory).put(("config",), "theme", {"colour": "red"})
    items_of(memory).put(("config",), "font", {"name": "mono"}, index=False)
    memory.skills.add(SKILL + "Then answer.")
    memory.export(before := tmp_path / "before.jsonl")

    assert memory.import_(file) == 0
    memory.export(file)
    assert body(file) == body(before)


def test_a_newer_export_brings_a_copy_up_to_date(memory, other, file):
    kim, copy = memory.session("kim"), other.session("kim")
    car = kim.add("I drive a Fiat")
    kim.add("I keep bees", ttl=60)
    chat = kim.conversation("t", promote="never")
    chat.append([HumanMessage("I sail")])
    items_of(memory).put(("config",), "theme", {"colour": "teal"})
    memory.export(file)
    other.import_(file)
    assert words(copy, "Fiat") == ["I drive a Fiat"]
    kim.update(car.id, "I drive a Volvo")
    kim.add("I keep bees", node_set="hobby")
    chat.promote()
    items_of(memory).put(("config",), "theme", {"colour": "red"})
    memory.export(file)
    assert other.import_(file) == 1
    assert copy.list() == kim.list()
    assert words(copy, "Fiat") == []
    assert texts(copy.history(car.id)) == ["I drive a Fiat", "I drive a Volvo"]
    assert items_of(other).get(("config",), "theme").value == {"colour": "red"}
    assert copy.conversation("t").promote() == 0


@pytest.mark.parametrize("here, there", [("2020", "2021"), ("2021", "2020")])
def test_a_key_keeps_one_memory_the_later(memory, other, file, here, there):
    for each, year in ((other, here), (memory, there)):
        each.default.add(f"before {year}", key="home", at="2000-01-01")
        each.default.add(year, key="home", at=f"{year}-01-01")
    memory.export(file)
    other.import_(file)
    assert other.import_(file) == 0
    [current] = other.default.list()
    versions = other.default.history(current.id)
    assert current.text == "2021"
    assert sorted(texts(versions)) == ["2020", "2021", "before 2020", "before 2021"]
    assert other.default.restore(current.id).key == "home"
    other.default.delete(*(each.id for each in other.default.list()))
    assert not rows_of(other, history)


def test_a_repeat_joins_its_memory_and_takes_its_messages_when_deleted(memory, other, file):
    memory.default.conversation("t").append([HumanMessage("I keep bees")])
    here = other.default.add("I keep bees", thread_id="t", ttl=60)
    memory.export(file)
    assert other.import_(file) == 0
    assert [(r.id, r.expires_at) for r in other.default.list()] == [(here.id, None)]
    assert len(other.default.conversation("t").messages()) == 1
    other.default.delete(here.id)
    assert other.default.conversation("t").messages() == []


def test_two_stores_that_took_the_same_tick_lose_neither_memory(memory, other, file):
    here = other.default.add("here")
    there = memory.default.update(memory.default.add("earlier").id, "there")
    memory.export(file)
    file.write_text(file.read_text().replace(there.id, there.id[:10] + here.id[10:]))
    assert (other.import_(file), other.import_(file)) == (1, 0)
    first, second = other.default.list()
    assert (first, texts(other.default.history(second.id))) == (here, ["earlier", "there"])


def test_writes_follow_memories_from_a_clock_that_ran_ahead(memory, other, file):
    record = memory.default.add("first")
    memory.export(file)
    ahead = f"{record.id[:10]}{int(record.id[10:], 16) + 10**10:014x}"
    file.write_text(file.read_text().replace(record.id, ahead))
    other.import_(file)
    other.default.add("second")
    assert texts(other.default.list()) == ["first", "second"]


def test_another_process_finds_the_rows_at_its_next_search(memory, other, file):
    memory.default.add("I keep bees")  # Its tick is earlier than any that the reader has seen.
    other.default.add("I sail")
    with Memory(other._backend.settings.location, worker="external") as reader:
        assert words(reader.default, "bees") == []
        memory.export(file)
        other.import_(file)
        assert words(reader.default, "bees") == ["I keep bees"]


def test_only_the_model_that_a_row_names_may_see_it(memory, file, tmp_path):
    memory.default.add("written with no model")
    memory.export(file)
    with new_memory(tmp_path / "with-model", model="openai:gpt-4o-mini") as target:
        target.import_(file)
        assert [row.model for row in rows_of(target, memories)] == [None]


def test_facts_reach_the_graph_with_no_model_call(memory, graph_memory, user, file):
    memory.default.add("I moved")
    memory._backend.db.change(update(memories).values(facts=FACTS, model="openai:unreachable"))
    memory.default.export(file)
    calls, session = graph_memory.status().model_calls, graph_memory.session(user)
    session.import_(file)
    assert "lives_in" in {edge.label for edge in session.graph(timeout=240).edges}
    assert graph_memory.status().model_calls == calls


anything = st.text(min_size=1, max_size=12).filter(str.strip)


writes = st.fixed_dictionaries(
    {"text": anything | st.sampled_from(["a", "b"])},
    optional={
        "key": st.sampled_from(["k", "K\0"]),
        "author": anything,
        "at": st.datetimes().filter(lambda moment: 1 < moment.year < 9999),
        "node_set": st.lists(anything, max_size=2),
        "metadata": st.dictionaries(anything, st.integers() | anything, max_size=2),
        "ttl": st.floats(600, 10**9),
    },
)


@settings(max_examples=15)
@given(anything, st.lists(writes, min_size=1, max_size=8), st.booleans())
def test_any_session_reads_the_same_after_a_move(tmp_path_factory, session_id, items, alike):
    folder = tmp_path_factory.mktemp("move")
    with new_memory(folder / "a") as source, new_memory(folder / "b") as target:
        before, after = source.session(session_id), target.session(session_id)
        for record in before.add_many(items) if alike else ():
            before.update(record.id, "the same")
        before.add_many(items)
        assert before.export(folder / "x") == target.import_(folder / "x") == len(before.list())
        assert target.import_(folder / "x") == 0
        assert after.list() == before.list()
        assert all(after.history(each.id) == before.history(each.id) for each in after.list())


def test_an_item_that_another_session_holds_arrives_as_an_ordinary_memory(memory, file):
    held = items_of(memory)
    held.put(("users", "kim"), "diet", {"text": "No shellfish"})
    memory.session("kim").export(file)
    lee = memory.session("lee")
    assert (lee.import_(file), lee.import_(file)) == (1, 0)
    [copy] = lee.list()
    lee.update(copy.id, "No peanuts")
    assert lee.import_(file) == 0
    assert texts(lee.history(copy.id)) == ["No shellfish", "No peanuts"]
    assert held.get(("users", "kim"), "diet").value == {"text": "No shellfish"}


def test_an_item_that_a_session_holds_leaves_no_hidden_copy(memory, other, file):
    MemoryStore(other).put(("users", "kim"), "diet", {"text": "No shellfish"})
    other.export(file)
    items_of(memory).put(("users", "kim"), "diet", {"text": "No shellfish"})
    memory.import_(file)
    memory.session("kim").erase()
    assert rows_of(memory, memories) == []
