"""The debounce queue and its worker, on real cognee."""

import asyncio
import gc
import itertools
import os
import signal
from typing import get_args

import pytest

from langgraph_memory import GraphError, Memory, ModelError, WaitTimeoutError, get_sessionized_tools
from langgraph_memory.ledger import sessions
from langgraph_memory.types import AskMode
from langgraph_memory.worker import requests
from tests.stores import ON_POSTGRES, eventually, files_holding, run_python


@pytest.fixture
def open_again(graph_memory):
    """Opens the shared store with other settings, once its queue is empty."""
    graph_memory.flush()
    opened = []

    def open_with(**settings):
        opened.append(Memory(graph_memory._backend.settings.location, **settings))
        return opened[-1]

    yield open_with
    for each in opened:
        each.close()


def in_graph(session):
    return session.graph().model_dump_json().lower()


async def test_fifty_concurrent_adds_make_one_batch(open_again, user):
    memory = open_again(debounce=5)
    add, _ = get_sessionized_tools(user, memory=memory)
    before = memory.status().batches
    await asyncio.gather(*(add.ainvoke(f"Client{n} Ltd signed") for n in range(50)))
    eventually(lambda: memory.status().pending == 0)
    assert memory.status().batches == before + 1


def test_a_steady_stream_still_reaches_the_graph(open_again, user):
    memory, numbers = open_again(debounce=3600, max_delay=1), itertools.count()
    before = memory.status().batches

    def add_and_look():
        memory.session(user).add(f"Reading {next(numbers)}")
        return memory.status().batches >= before + 2

    eventually(add_and_look)
    memory.flush()
    assert f"reading {next(numbers) - 1}" in in_graph(memory.session(user))


def test_a_full_batch_does_not_wait_and_a_bulk_load_starves_nobody(open_again, user):
    memory = open_again(debounce=3600, max_delay=3600, max_batch=5)
    before = memory.status().batches
    memory.session(user).add_many(f"Row {n}" for n in range(150))
    eventually(lambda: memory.status().batches > before)
    memory.session(f"{user}-small").add("One small fact")
    memory.session(f"{user}-small").flush()
    assert memory.status().pending > 0
    memory.session(user).erase()


def test_each_sessions_entities_are_under_its_own_node_set(graph_memory, user):
    ann, bob = graph_memory.session(f"{user}-ann"), graph_memory.session(f"{user}-ANN")
    ann.add("Mara Voss of Borealis Ltd plans to buy Quillfeather Inc")
    bob.add("Mara Voss of Borealis Ltd is suing Thornapple Corp")
    store = sessions.store_id(graph_memory._backend.db)
    for session, mine, other in ((ann, "quillfeather", "thornapple"), (bob, "thornapple", "quill")):
        graph = session.graph()
        [node_set] = [node for node in graph.nodes if node.type == "NodeSet"]
        assert node_set.label == sessions.dataset(store, session._scope.key)
        entities = {n.id: n.label.lower() for n in graph.nodes if n.type == "Entity"}
        assert any(mine in name for name in entities.values())
        assert all(node_set.label in str(n.properties) for n in graph.nodes if n.id in entities)
        assert other not in graph.model_dump_json().lower()
        [hit] = [hit for hit in session.search("Mara Voss") if hit.own]
        assert hit.facts and {fact.memory_id for fact in hit.facts} == {hit.id}


def test_no_mode_page_or_export_leaks_through_a_shared_entity(graph_memory, user, tmp_path):
    ann, bob = graph_memory.session(f"{user}-ann"), graph_memory.session(f"{user}-bob")
    ann.add("Mara Voss of Borealis Ltd plans to buy Quillfeather Inc")
    bob.add("Mara Voss of Borealis Ltd is suing Thornapple Corp")
    known = graph_memory.shared.add("Borealis Ltd is based in Tromso")
    graph_memory.flush()
    question = "What do Mara Voss and Borealis Ltd do?"
    for mode in get_args(AskMode):
        answer = ann.ask(question, mode=mode, only_context=True)
        assert "quillfeather" in answer.text.lower(), mode
        assert "thornapple" not in answer.model_dump_json().lower(), mode
    assert {hit.shared for hit in ann.ask(question, mode="chunks").sources} == {True, False}
    ann.export(tmp_path / "ann.jsonl")
    _, search = get_sessionized_tools(ann.id, memory=graph_memory, mode="graph_completion")
    page = ann.visualize(tmp_path / "ann.html").read_text()
    for shown in (page, (tmp_path / "ann.jsonl").read_text(), search.invoke(question)):
        assert ("quillfeather" in shown.lower(), "thornapple" in shown.lower()) == (True, False)
    both = graph_memory.visualize(tmp_path / "both.html", [ann.id, bob.id]).read_text().lower()
    assert all(name in both for name in ("quillfeather", "thornapple", "tromso"))
    graph_memory.shared.delete(known.id)


def test_ask_names_what_is_missing(graph_memory, user):
    with pytest.raises(ModelError, match="only_context"):
        graph_memory.session(user).ask("Anything?")
    with pytest.raises(ValueError, match="chunks"):
        graph_memory.session(user).ask("Anything?", mode="magic")
    assert not any(hit.own for hit in graph_memory.session(user).ask("Hm?", mode="chunks").sources)


async def test_an_update_or_expiry_costs_no_rebuild_until_the_graph_is_read(graph_memory, user):
    session = graph_memory.session(user)
    home, _ = session.add_many(["I live in Porto", "I work at Borealis Ltd"])
    brief = session.add("The door code is Kestrel", ttl=3600)
    await graph_memory.aflush()
    assert "kestrel" in in_graph(session)
    session.update(home.id, "I live in Graz")
    session.add(brief.text, key="x", ttl=0.01)
    graph_memory.flush()
    db, s = graph_memory._backend.db, sessions.sessions.c
    rebuilt = sessions.select(s.rebuilt).where(s.key == session._scope.key)
    assert db.value(rebuilt) == 0
    text = (await session.aask("Where do I live? Porto?", only_context=True)).text.lower()
    assert ("graz" in text, "borealis" in text, "porto" in text) == (True, True, False)
    assert db.value(rebuilt) > 0


def test_an_expired_memory_leaves_the_graph(graph_memory, user):
    session = graph_memory.session(user)
    session.add("The door code is Kestrel", key="code")
    assert "kestrel" in in_graph(session)
    session.add("The door code is Kestrel", key="code", ttl=0.001)
    eventually(lambda: not session.list())
    assert "kestrel" not in in_graph(session)


def test_deleted_and_erased_text_is_in_no_result_and_no_file(graph_memory, user):
    location, session = graph_memory._backend.settings.location, graph_memory.session(user)
    secret = session.add("Mara Voss said the code word is Xylophrax", node_set=["Labelphrax"])
    session.update(secret.id, "Mara Voss said the code word is Zymurphrax")
    session.add_many(f"Mara Voss paid invoice {n} to Keepsake Ltd" for n in range(40))
    assert "zymurphrax" in session.ask("Zymurphrax?", only_context=True).text.lower()
    session.delete(secret.id)
    session.add("Mara Voss has left")
    assert "phrax" not in session.recall("code word")
    graph_memory.flush()
    assert ("phrax" in in_graph(session), "keepsake" in in_graph(session)) == (False, True)
    if not ON_POSTGRES:
        assert files_holding(location, "phrax") == []
        assert files_holding(location, "keepsake")
    session.erase()
    session.flush()
    assert (session.graph().nodes, graph_memory.status().purges) == ((), 0)
    if not ON_POSTGRES:
        assert files_holding(location, "keepsake") == files_holding(location, f"{user}") == []


def test_text_that_was_cut_from_a_file_is_purged_with_no_flush(graph_memory, user, tmp_path):
    location, session = graph_memory._backend.settings.location, graph_memory.session(user)
    path, kept = tmp_path / "staff.csv", "name,word\nMara Voss,Keepsafe\n"
    path.write_text(f"{kept}Kim Osei,Redactrax\n")
    session.ingest(path)
    assert "redactrax" in in_graph(session)
    path.write_text(kept)
    session.ingest(path)
    eventually(lambda: not graph_memory.status().purges)
    eventually(lambda: ON_POSTGRES or not files_holding(location, "redactrax"))
    assert ("redactrax" in in_graph(session), "keepsafe" in in_graph(session)) == (False, True)


def test_dates_at_the_ends_of_the_calendar_reach_the_graph(graph_memory, user):
    session = graph_memory.session(user)
    session.add("The Acme licence runs from 0001-01-01 until 9999-12-31")
    session.add_many(
        {"text": f"Borealis Ltd in {at}", "at": at} for at in ("9999-12-31", "0001-01-02")
    )
    session.flush()
    assert (
        "acme"
        in session.ask("What holds in 9999?", mode="temporal", only_context=True).text.lower()
    )


async def test_a_cancelled_ask_withdraws_its_question_and_blocks_no_write(memory):
    gc.disable()
    try:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(memory.default.aask("Anything?", only_context=True), 0.3)
        await asyncio.to_thread(eventually, lambda: not requests.any_open(memory._backend.db))
    finally:
        gc.enable()
    assert memory.default.add("Still writable")


def test_a_search_tool_with_a_mode_outlasts_the_worker(memory, monkeypatch):
    monkeypatch.setattr("langgraph_memory.agents.tools.ASK_SECONDS", 0.1)
    add, search = get_sessionized_tools("alice", memory=memory, mode="chunks")
    add.invoke("I like tea")
    assert "I like tea" in search.invoke("tea")


def test_two_processes_write_to_one_graph(graph_memory, user):
    script = """
        import sys
        from langgraph_memory import Memory
        session = Memory(sys.argv[1]).session(sys.argv[2])
        for n in range(10):
            session.add(f"Theirs{n} Ltd called")
    """
    session = graph_memory.session(user)
    session.add_many(f"Ours{n} Ltd called" for n in range(10))
    run_python(script, graph_memory._backend.settings.location, user)
    assert sum(hit.own for hit in session.search("Ltd called", limit=50)) == 20
    graph = in_graph(session)
    assert all(f"{side}{n} ltd" in graph for side in ("ours", "theirs") for n in range(10))


def test_a_rebuild_gives_the_same_graph(location):
    with Memory(location) as memory:
        memory.default.add_many(["Mara Voss runs Borealis Ltd", "Borealis Ltd paid $5M"])
        before = {node.label for node in memory.default.graph().nodes if node.type == "Entity"}
        os.kill(memory.status().worker.pid, signal.SIGKILL)
        assert "signal 9" in eventually(lambda: memory.status().last_error)
        memory.rebuild()
        memory.flush()
        assert (memory.status().batches, memory.status().last_error) == (2, None)
        assert {n.label for n in memory.default.graph().nodes if n.type == "Entity"} == before


def test_with_no_worker_add_and_search_go_on_and_flush_times_out(memory):
    memory.default.add("I like tea")
    with pytest.raises(WaitTimeoutError, match="nothing is lost") as caught:
        memory.flush(timeout=0.2)
    assert isinstance(caught.value, GraphError | TimeoutError)
    status = memory.status()
    assert (status.pending, status.worker, len(memory.default.search("tea"))) == (1, None, 1)
    assert status.oldest_pending_seconds > 0
