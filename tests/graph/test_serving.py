"""A question beside another worker's write, and what the ledger records of the graph's place."""

import asyncio

import pytest
from sqlalchemy import select

from langgraph_memory import settings
from langgraph_memory.errors import GraphError
from langgraph_memory.ledger.migrations import open_database
from langgraph_memory.ledger.sessions import SHARED, changing
from langgraph_memory.ledger.tables import store
from langgraph_memory.worker import requests, serving
from langgraph_memory.worker.claims import Claim
from langgraph_memory.worker.engines import Engines
from tests.stores import new_location


@pytest.fixture
def db(tmp_path):
    with new_location(tmp_path) as location:
        db = open_database(location)
        yield db
        db.close()


def start_write(db):
    with changing(db, SHARED) as change:
        change.set(torn=True, due=change.now)
    return Claim(db, SHARED.key, "another worker", lambda: True)


def served(db, monkeypatch, *outcomes):
    """The reply, when each try calls the next of these and fails unless it gives a message."""
    request, tries = requests.submit(db, [SHARED.key], {}), iter(outcomes)

    async def read(*_):
        if isinstance(reply := next(tries)(request), dict):
            return reply
        raise GraphError("no such table")

    monkeypatch.setattr(serving, "_graph", read)
    asyncio.run(asyncio.wait_for(serving.serve(db, None, request, [SHARED.key], {}), 60))
    return requests.reply_to(db, request)


def test_a_read_that_meets_a_half_made_dataset_waits_for_its_writer(db, monkeypatch):
    claim, done = start_write(db), []

    def too_early(_):
        asyncio.get_running_loop().call_later(0.1, lambda: done.append(claim.acknowledge([], {})))

    assert served(db, monkeypatch, too_early, lambda _: {"writes": len(done)}) == {"writes": 1}


def test_a_read_is_repeated_if_the_write_ended_before_it_failed(db, monkeypatch):
    outcomes = (lambda _: start_write(db).acknowledge([], {}), lambda _: {"graphs": []})
    assert served(db, monkeypatch, *outcomes) == {"graphs": []}


def test_a_failure_with_no_write_beside_it_is_reported_at_once(db, monkeypatch):
    assert served(db, monkeypatch, lambda _: None)["error"] == "no such table"


def test_a_read_stops_waiting_when_its_asker_does(db, monkeypatch):
    start_write(db)
    assert served(db, monkeypatch, lambda request: requests.withdraw(db, request)) is None


def test_a_password_in_the_servers_url_stays_out_of_the_ledger(db):
    Engines(db, settings.load(cognee_url="http://proxy:p@ss@127.0.0.1:1/cognee")).settle()
    assert db.value(select(store.c.engine)) == "http://127.0.0.1:1/cognee"
