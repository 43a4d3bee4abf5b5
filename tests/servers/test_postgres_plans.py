"""A call on Postgres reads the rows that it needs, whatever the planner last knew of the tables."""

import itertools

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.store.base import PutOp
from sqlalchemy import text

from langgraph_memory import Memory, MemoryStore
from tests.servers.postgres import sql
from tests.stores import eventually, new_database

pytestmark = pytest.mark.servers

BULK = 3_000
READ = (
    "SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_user_tables "
    "WHERE relname IN ('memories', 'history', 'messages', 'message_links', 'items')"
)
numbers = itertools.count()


def turns(count):
    kinds = (HumanMessage, AIMessage)
    return [kind(f"Line {next(numbers)}") for _ in range(count) for kind in kinds]


def everyday_calls(memory):
    session, store = memory.session("large"), MemoryStore(memory)
    chat, key = session.conversation("t"), f"new {next(numbers)}"
    added = session.add(f"Note {key}")
    assert session.get(added.id) == added
    session.update(added.id, f"Changed {key}")
    assert len(session.history(added.id)) == 2
    session.list(limit=5)
    session.delete(added.id)
    chat.append(turns(1))
    assert chat.window()
    store.put(("a",), key, {"n": 1}, index=False)
    assert store.get(("a",), key)
    assert store.search(("a",))


def rows_read(db):
    db.rows(text("SELECT pg_stat_force_next_flush()"))
    return db.value(text(READ))


@pytest.mark.parametrize("small_sessions", [0, 200])
def test_a_session_that_has_grown_is_not_scanned(small_sessions):
    with new_database() as url, Memory(url, worker="external") as memory:
        db, large = memory._backend.db, memory.session("large")
        memory._backend.background.stop()  # Its reads would be counted.
        for name in range(small_sessions):
            memory.session(name).conversation("t").append(turns(1))
        if small_sessions:
            sql(url, "ANALYZE")
        for _ in range(12):  # By now Postgres keeps a plan for each statement.
            everyday_calls(memory)

        before = rows_read(db)
        large.conversation("t").append(turns(BULK))
        MemoryStore(memory).batch(PutOp(("a",), str(n), {"n": n}, index=False) for n in range(BULK))
        assert rows_read(db) - before < 5 * BULK

        for _ in range(12):
            before = rows_read(db)
            everyday_calls(memory)
            assert rows_read(db) - before < BULK / 10


@pytest.mark.parametrize("count", [50, 1_000])
def test_a_list_reads_rows_by_its_own_length_and_not_by_the_sessions(tmp_path, count):
    with new_database() as url, Memory(url, worker="external") as memory:
        db, large, path = memory._backend.db, memory.session("large"), tmp_path / "small.jsonl"
        memory._backend.background.stop()
        store = MemoryStore(memory, session_of=lambda namespace: namespace[0])
        store.batch(PutOp(("large",), str(n), {"n": n}, index=False) for n in range(BULK))
        large.conversation("t").append(turns(2 * BULK))
        memory.session("small").add_many(f"Small {n}" for n in range(count))
        sql(url, "ANALYZE")
        added = []
        for call in (
            lambda: added.extend(large.add_many(f"Note {n}" for n in range(count))),
            lambda: large.conversation("t").append(turns(count)),
            lambda: large.delete(*(each.id for each in added)),
            lambda: memory.session("small").export(path),
            lambda: large.import_(path),
        ):
            before = rows_read(db)
            call()
            assert rows_read(db) - before < 5 * count


def test_a_table_that_grows_by_single_writes_is_analysed_once_it_has_doubled():
    with new_database() as url, Memory(url, worker="external") as memory:
        chat = memory.default.conversation("t", promote="never")
        for _ in range(40):
            chat.append(turns(20))
        analyses = "SELECT relname, analyze_count FROM pg_stat_user_tables WHERE analyze_count > 0"
        eventually(lambda: sql(url, analyses), seconds=30)
        memory._backend.background.stop()
        memory._backend.db.replan()
        [(table, count)] = sql(url, analyses)
        memory._backend.db.replan()
        assert (table, sql(url, analyses)) == ("messages", [(table, count)])
