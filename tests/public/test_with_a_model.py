"""The worker with a language model, for which a loopback server stands in."""

import json
import threading

import pytest
from langchain_openai import ChatOpenAI

from langgraph_memory import GraphError, Memory
from tests.model_server import ModelServer
from tests.stores import eventually, new_location, places_holding, run_python

MODEL = "openai:stand-in"


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    with (
        ModelServer() as server,
        pytest.MonkeyPatch.context() as patch,
        new_location(tmp_path_factory.mktemp("model")) as location,
    ):
        for name, value in server.env.items():
            patch.setenv(name, value)
        with Memory(location, model=MODEL, debounce=0.1) as memory:
            yield server, memory, location


@pytest.fixture
def server(setup):
    setup[0].requests.clear()
    yield setup[0]
    setup[0].fault, setup[0].headers = None, {}


@pytest.fixture
def memory(setup):
    return setup[1]


@pytest.fixture
def location(setup):
    return setup[2]


def sent(server):
    return json.dumps(server.requests)


def test_one_call_serves_many_memories_and_each_fact_keeps_its_source(server, memory, user):
    server.fault, calls = "unknown_source", memory.status().model_calls
    session = memory.session(user)
    added = session.add_many(f"Mara Voss signed Client{n} Ltd" for n in range(40))
    session.flush()
    assert len(server.requests) == memory.status().model_calls - calls <= 2
    hit = session.search("Client17")[0]
    assert hit.id == added[17].id
    assert (str(hit.facts[0]), hit.facts[0].memory_id) == ("Mara Voss signed Client17 Ltd", hit.id)
    assert "phantom" not in session.graph().model_dump_json().lower()


def test_a_row_written_with_no_model_is_sent_to_none(server, memory, location, user):
    with Memory(location, debounce=0.1) as plain:
        plain.session(user).add("I live in Privatetown")
        memory.session(user).add("I moved to Graz")
        memory.flush()
    assert ("Graz" in sent(server), "Privatetown" in sent(server)) == (True, False)
    assert len(memory.session(user).list()) == 2


def test_a_contradiction_supersedes_and_can_be_undone(server, memory, user):
    session = memory.session(user)
    old = session.add("I live in Porto")
    session.add_many(f"Invoice {n} was paid" for n in range(60))
    session.flush()
    new = session.add("I moved to Graz")
    session.search("Graz")
    session.flush()
    assert session.get(old.id).superseded_by == new.id
    recalled = session.recall("Where do I live? Porto?")
    assert recalled.index("Graz") < recalled.index("Porto")
    assert [each.text for each in session.history(new.id)] == [old.text, new.text]
    assert session.restore(old.id) == old


def test_ask_answers_with_its_sources(server, memory, user):
    added = memory.session(user).add("Mara Voss runs Borealis Ltd")
    answer = memory.session(user).ask("Who runs Borealis Ltd?")
    assert "Mara Voss" in answer.text
    assert [hit.id for hit in answer.sources] == [added.id]


def test_a_purge_calls_no_model(server, memory, user):
    session = memory.session(user)
    added = session.add_many(f"Mara Voss signed Client{n} Ltd" for n in range(5))
    session.flush()
    server.requests.clear()
    for record in added[:3]:
        session.delete(record.id)
    session.flush()
    assert server.requests == []


def test_changes_during_a_batch_win_and_an_add_joins_the_next(server, memory, location, user):
    session, arrived, go = memory.session(user), threading.Event(), threading.Event()

    def hold(_):
        arrived.set()
        go.wait(120)

    server.fault = hold
    doomed, changed = session.add_many(["The word is Xylophrax", "I work at Oldco Ltd"])
    assert arrived.wait(120)
    session.delete(doomed.id)
    session.update(changed.id, "I work at Newco Ltd")
    session.add("Latecomer Inc called")
    assert session.search("Latecomer")
    go.set()
    session.flush()
    graph = session.graph().model_dump_json().lower()
    assert [word in graph for word in ("newco", "latecomer", "oldco", "phrax")] == [1, 1, 0, 0]
    assert places_holding(location, "xylophrax") == []


def test_an_add_during_a_batch_gets_a_debounce_of_its_own(server, memory, location, user):
    with Memory(location, model=MODEL, debounce=3600, max_delay=3600) as patient:

        def add_once(_):
            server.fault = None
            patient.session(user).add("Latecomer Inc called")

        server.fault, batches = add_once, memory.status().batches
        memory.session(user).add("Mara Voss runs Borealis Ltd")
        eventually(lambda: memory.status().batches > batches)
        memory.session(f"{user}-other").add("The worker has moved on")
        memory.session(f"{user}-other").flush()
        assert memory.status().pending == 1
        memory.flush()


@pytest.mark.parametrize("fault", [429, 500])
def test_a_failure_shows_in_status_and_the_write_lands_later(server, memory, user, fault):
    server.fault, session = fault, memory.session(user)
    session.add_many(["Mara Voss runs Borealis Ltd", "Borealis Ltd paid $5M"])
    error = eventually(lambda: memory.status().last_error)
    assert str(fault) in error
    assert "Borealis" not in error and server.key not in error
    assert len(session.search("Borealis")) == 2
    server.fault = None
    memory.flush()
    assert (memory.status().last_error, memory.status().pending) == (None, 0)


def test_a_rate_limit_parks_nothing_however_often_it_comes(server, memory, user):
    server.headers = {"Retry-After": "1"}
    server.fault = lambda _: 429 if len(server.requests) <= 6 else None
    memory.session(user).add_many(f"Mara Voss signed Client{n} Ltd" for n in range(6))
    memory.session(user).flush()
    assert (len(server.requests), memory.status().failed) == (7, 0)


@pytest.mark.parametrize("fault", [400, 500, "malformed"])
def test_a_memory_that_the_model_cannot_read_holds_up_nothing(server, memory, user, fault):
    server.fault = lambda text: fault if "Poison" in text else None
    session, before = memory.session(user), memory.status().read_locally
    session.add_many([*(f"Client{n} Ltd signed" for n in range(12)), "Poison Ltd signed"])
    assert "poison ltd" in session.graph().model_dump_json().lower()
    status = memory.status()
    assert (status.failed, status.pending, status.read_locally) == (0, 0, before + 1)
    if fault != "malformed":
        assert "Client3 Ltd" in session.ask("Has Client3 signed?", mode="rag_completion").text


def test_flush_names_a_failing_model_object_and_retry_failed_mends_it(
    server, memory, location, user, monkeypatch
):
    monkeypatch.setattr("langgraph_memory.extraction.in_app._PAUSES", (0, 300))
    server.fault = 401
    with Memory(location, model=ChatOpenAI(model="stand-in")) as app:
        app.session(user).add("Mara Voss quietly runs Borealis Ltd")
        with pytest.raises(GraphError, match=r"rejected the key.*retry_failed"):
            app.flush()
        server.fault = None
        app.retry_failed()
        assert "quietly" in {edge.label[:7] for edge in app.session(user).graph().edges}
        assert "Mara Voss" in app.session(user).ask("Who runs Borealis Ltd?").text


def test_writes_that_failed_land_after_a_restart(server, tmp_path, user, monkeypatch):
    script = """
        import sys, time
        from langgraph_memory import Memory
        memory = Memory(sys.argv[1], model=sys.argv[2], debounce=0)
        memory.session(sys.argv[3]).add_many(f"Client{n} Ltd signed" for n in range(20))
        while not (status := memory.status()).last_error or status.failed < int(sys.argv[4]):
            time.sleep(0.1)
        print(status.failed + status.pending, status.last_error)
    """
    with new_location(tmp_path) as location:
        with monkeypatch.context() as patch:
            patch.setenv("OPENAI_API_KEY", "wrong")
            shown = run_python(script, location, MODEL, user, 20).stdout
            assert shown.startswith("20 the model")
        with Memory(location, model=MODEL) as restarted:
            restarted.flush()
            graph = restarted.session(user).graph().model_dump_json().lower()
    assert all(f"client{n} ltd" in graph for n in range(20))
