"""The debounce queue and its worker, on real cognee."""

import asyncio
import gc
import itertools
import time
from unittest import mock

import pytest

from langgraph_memory import GraphError, Memory, WaitTimeoutError, get_sessionized_tools
from langgraph_memory.worker import requests
from tests.stores import eventually, run_python


@pytest.fixture
def open_again(graph_memory, graph_location):
    """Opens the shared store with other settings, once its queue is empty."""
    graph_memory.flush()
    opened = []

    def open_with(**settings):
        opened.append(Memory(graph_location, **settings))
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


def test_a_full_batch_does_not_wait(open_again, user):
    memory = open_again(debounce=3600, max_delay=3600, max_batch=5)
    memory.session(user).add_many(f"Row {n}" for n in range(15))
    eventually(lambda: not memory.status().pending)
    assert "row 14" in in_graph(memory.session(user))


def test_a_question_ends_the_debounce_of_every_session_that_it_reads(open_again, user):
    memory, teams = open_again(debounce=3600, max_delay=3600), [f"{user}-a", f"{user}-b"]
    for name in (user, *teams):
        memory.session(name).add(f"A note of {name}")
    assert len(memory.session(user, reads=teams).ask("Notes?", mode="chunks").sources) == 3


def test_work_that_was_queued_while_the_clock_was_fast_is_finished(open_again, user):
    memory, real_time = open_again(), time.time
    waited_for, left_alone = memory.session(user), memory.session(f"{user}-left")
    with mock.patch("time.time", lambda: real_time() + 3600):
        waited_for.add("I work at Borealis Ltd")
        left_alone.add("I live in Porto")
    waited_for.add("I live in Graz")
    waited_for.flush(timeout=120)
    assert len(waited_for.ask("Where?", only_context=True, timeout=120).sources) == 2
    eventually(lambda: not memory.status().pending)


async def test_a_cancelled_ask_withdraws_its_question_and_blocks_no_write(memory):
    gc.disable()
    try:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(memory.default.aask("Anything?", only_context=True), 0.3)
        await asyncio.to_thread(eventually, lambda: not requests.unanswered(memory._backend.db))
    finally:
        gc.enable()
    assert memory.default.add("Still writable")


def test_a_search_tool_with_a_mode_outlasts_the_worker(memory, monkeypatch):
    monkeypatch.setattr("langgraph_memory.agents.tools.ASK_SECONDS", 0.1)
    add, search = get_sessionized_tools("alice", memory=memory, mode="chunks")
    add.invoke("I like tea")
    assert "I like tea" in search.invoke("tea")


def test_two_processes_write_to_one_graph(graph_memory, graph_location, user):
    script = """
        import sys
        from langgraph_memory import Memory
        session = Memory(sys.argv[1]).session(sys.argv[2])
        for n in range(10):
            session.add(f"Theirs{n} Ltd called")
    """
    session = graph_memory.session(user)
    session.add_many(f"Ours{n} Ltd called" for n in range(10))
    run_python(script, graph_location, user)
    assert sum(hit.own for hit in session.search("Ltd called", limit=50)) == 20
    graph = in_graph(session)
    assert all(f"{side}{n} ltd" in graph for side in ("ours", "theirs") for n in range(10))


def test_with_no_worker_add_and_search_go_on_and_flush_times_out(memory):
    memory.default.add("I like tea")
    with pytest.raises(WaitTimeoutError, match="nothing is lost") as caught:
        memory.flush(timeout=0.2)
    assert isinstance(caught.value, GraphError | TimeoutError)
    status = memory.status()
    assert (status.pending, status.worker, len(memory.default.search("tea"))) == (1, None, 1)
    assert status.oldest_pending_seconds > 0
