"""On SQLite, a call's work does not grow with the rest of the ledger."""

import itertools
from collections import Counter

import pytest
from sqlalchemy import event

from benchmarks import loading
from langgraph_memory import Memory
from tests.stores import ON_POSTGRES

pytestmark = pytest.mark.skipif(ON_POSTGRES, reason="counts the steps of SQLite's engine")

numbers = itertools.count()


def turn(session):
    chat, question = session.conversation("t"), ("user", f"Where is parcel {next(numbers)}?")
    session.context([*chat.window(), question], thread_id="t")
    chat.append([question, ("assistant", "It is on its way.")])


def forget(session):
    session.delete(session.list(limit=1)[0].id)
    session.flush()


CALLS = {
    "delete and flush": forget,
    "add": lambda session: session.add(f"Note {next(numbers)}"),
    "search": lambda session: session.search("parcel"),
    "turn": turn,
    "erase": lambda session: session.erase(),
}


def steps_by_call(location, sessions):
    """Count the instructions that SQLite runs for each call on one of these many sessions."""
    steps, call = Counter(), None
    with Memory(location, worker="external") as memory:
        loading.fill(memory.session("0"), [f"Parcel {n} went to Oslo" for n in range(20)])
        loading.clone(memory, "0", [str(n) for n in range(1, sessions)])
        db = memory._backend.db
        memory._backend.background.stop()
        db._hang_up()  # Only new connections are counted.

        @event.listens_for(db.dialect.engine, "connect")
        def count(driver, _):
            driver.set_progress_handler(lambda: steps.update([call]), 10)

        for call in CALLS:
            CALLS[call](memory.session("1"))
    return steps


def test_other_sessions_cost_a_call_nothing(tmp_path):
    alone, among_many = (steps_by_call(tmp_path / str(size), size) for size in (2, 500))
    assert all(alone[call] for call in CALLS)
    assert {
        call: (alone[call], among_many[call])
        for call in CALLS
        if among_many[call] > 1.3 * alone[call] + 10
    } == {}
