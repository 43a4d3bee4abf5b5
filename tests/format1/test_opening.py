"""What release 0.1.0 stored opens whole. `make.py` wrote the stores in this folder."""

import lzma
import re
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from langgraph_memory import Memory, MemoryStore, StoreError
from tests.stores import files_holding, new_database, places_holding

HERE = Path(__file__).parent
ALICE = [
    "My desk is on floor 7",
    "My cat is called Mosaic",
    "Mara Voss runs Borealis Ltd",
    "Odd characters: \0 \uffff 茶 🙂",
    "I live in Porto",
    "I moved to Graz",
    "I moved to Tartu",
    "Hello there! I have coeliac disease.",
    "Thanks! Can my iguana eat those?",
    "I play the oboe.",
    "I keep bees",
]


def texts(items):
    return [str(each.text) for each in items]


@pytest.fixture
def folder(tmp_path):
    """The old ledger, beside a file of the kind that cognee kept for each session."""
    (old := tmp_path / "old" / "cognee-data" / "system").mkdir(parents=True)
    (old / "graph.lbug").write_text("The vault word is Xylophrax")
    ledger = tmp_path / "old" / "ledger.sqlite"
    ledger.write_bytes(lzma.decompress((HERE / "ledger.sqlite.xz").read_bytes()))
    return str(ledger.parent)


@pytest.fixture
def database():
    """The old dump, on a server that need not have pgvector."""
    import psycopg

    dump = lzma.decompress((HERE / "postgres.sql.xz").read_bytes()).decode()
    dump = re.sub(r"(?m)^(\\|SET transaction_timeout|(CREATE|COMMENT ON) EXTENSION).*", "", dump)
    dump = re.sub(r"(?m)^CREATE INDEX .* USING hnsw .*", "", dump)
    with new_database() as url:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(re.sub(r"public\.vector(\(\d+\))?", "text", dump))
            # The dump leaves out this table's rows, which name the machine that made it.
            schemas = "SELECT substr(nspname, 4)::uuid FROM pg_namespace WHERE nspname ~ '^ds_'"
            connection.execute(f"INSERT INTO langgraph_memory_cognee.datasets (id) {schemas}")
            connection.execute("CREATE SCHEMA ds_of_another_cognee")
        yield url


def check_memories(alice):
    found = {each.text: each for each in alice.list()}
    assert list(found) == ALICE
    assert texts(alice.history(found[ALICE[0]].id)) == ["My desk is on floor 2", ALICE[0]]
    assert texts(alice.history(found[ALICE[1]].id)) == ["My cat is called Mossy", ALICE[1]]
    mara = found[ALICE[2]]
    assert (mara.author, mara.thread_id, mara.node_set) == ("Alice", "work", ("crm", "people"))
    assert (mara.at.isoformat(), mara.expires_at.year) == ("2025-03-04T10:00:00+00:00", 2126)
    assert alice.list(metadata={"org.id": 7}, author="Alice", node_set="crm") == [mara]
    homes = [found[text] for text in ALICE[4:7]]
    assert [each.superseded_by for each in homes] == [homes[2].id, homes[2].id, None]
    assert texts(alice.history(homes[2].id)) == ALICE[4:7]
    assert texts(alice.history(found[ALICE[7]].id)) == ["I have coeliac disease.", ALICE[7]]
    assert alice.search("Which floor is my desk on?")[0].text == ALICE[0]
    assert "coeliac" in alice.profile()
    assert alice.add("My desk is on floor 9", key="desk").id == found[ALICE[0]].id


def check_conversations(memory):
    alice = memory.session("alice")
    assert alice.threads() == ["chat", "summarised", "unpromoted"]
    chat = alice.conversation("chat")
    assert [each.id for each in chat.messages()] == ["h1", "a1", "t1", "a2", "h2", "a3"]
    assert [each.id for each in chat.window(1)] == ["h2", "a3"]
    assert "buckwheat galettes" in alice.recall("Which galettes did you recommend?")
    assert texts(alice.conversation("summarised").messages()) == ["They talked about music."]
    resent = {"role": "user", "content": "I own a yacht", "id": "h1"}
    assert alice.conversation("retracted").append([resent]) == 0
    assert alice.conversation("unpromoted").promote() == 1
    assert texts(memory.session("bob").conversation("later").messages()) == ["I am learning Basque"]
    alice.delete(*(each.id for each in alice.list() if "coeliac" in each.text))
    assert "h1" not in [each.id for each in chat.messages()]


def check_whole(memory):
    assert memory.sessions() == ["alice", "bob"]
    check_memories(memory.session("alice"))
    check_conversations(memory)
    assert texts(memory.session("bob").list()) == ["Ines Prado joined Quillon Inc"]
    assert texts(memory.default.list()) == ["The boiler was serviced in May"]
    [passage] = memory.shared.list(source="/tmp/format1/returns.md")
    assert (passage.kind, "45 days" in passage.text) == ("passage", True)
    store = MemoryStore(memory)
    assert store.get(("users", "kim"), "settings").value == {"theme": "sombre é"}
    assert store.get(("notes", "alice"), "hobby").value == {"text": "I keep bees"}
    assert store.search(("users",), query="seafood allergy")[0].key == "diet"
    assert store.get(("cache",), "quote").value == {"text": "The quote is 90 euros"}
    skills = memory.skills
    assert (skills.get("code-review").version, len(skills.runs("code-review"))) == (2, 2)
    assert sorted(each.status for each in skills.proposals(status=None)) == ["approved", "proposed"]
    memory.session("alice").erase()
    assert skills.runs("code-review") == []


def check_store(location):
    with Memory(location) as memory:
        calls = memory.status().model_calls
        memory.flush(timeout=240)
        assert calls == memory.status().model_calls > 0
        assert "cat_is_called" in {edge.label for edge in memory.session("alice").graph().edges}
        assert "Ines Prado" in {node.label for node in memory.session("bob").graph().nodes}
        assert places_holding(location, "Xylophrax") == []
    with Memory(location, worker="external") as memory:
        check_whole(memory)


def test_a_folder_opens_whole(folder):
    assert len(files_holding(folder, "Xylophrax")) == 2
    check_store(folder)


@pytest.mark.servers
def test_a_database_opens_whole(database):
    import psycopg

    check_store(database)
    with psycopg.connect(database) as connection:
        query = "SELECT nspname FROM pg_namespace WHERE nspname ~ '^(ds_|langgraph)' ORDER BY 1"
        left = [name for (name,) in connection.execute(query)]
    assert left == ["ds_of_another_cognee", "langgraph_memory"]


def test_an_export_loads_whole(memory):
    assert [memory.import_(HERE / "export.jsonl") for _ in range(2)] == [len(ALICE) + 3, 0]
    check_whole(memory)


@pytest.mark.parametrize("place", ["folder", pytest.param("database", marks=pytest.mark.servers)])
def test_several_programs_may_open_it_at_once(place, request):
    location = request.getfixturevalue(place)

    def count(_):
        with Memory(location, worker="external") as memory:
            return memory.session("alice").count()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, range(4))) == [len(ALICE)] * 4


def test_an_upgrade_that_is_killed_at_any_statement_loses_nothing(folder):
    script = """if True:
        import os, sys
        from sqlalchemy import Engine, event
        from langgraph_memory import Memory
        event.listen(
            Engine,
            "before_cursor_execute",
            lambda _, __, sql, *___: os._exit(9) if sql.startswith(sys.argv[2]) else None,
        )
        Memory(sys.argv[1], worker="external")
    """
    for statement in (
        "ALTER TABLE messages",
        "INSERT INTO messages",
        "DROP TABLE old_st",
        "VACUUM",
    ):
        assert subprocess.run([sys.executable, "-c", script, folder, statement]).returncode == 9
    with Memory(folder, worker="external") as memory:
        check_whole(memory)
    assert files_holding(folder, "Xylophrax") == []


def test_a_program_of_the_old_release_can_no_longer_write(folder):
    with closing(sqlite3.connect(Path(folder, "ledger.sqlite"))) as old:
        first_step_of_every_write = "UPDATE sessions SET clock = clock + 1"
        old.execute(first_step_of_every_write)
        old.commit()
        # `old` rolls back, as the old release does. Its open transaction would hold the lock.
        with Memory(folder, worker="external"), pytest.raises(sqlite3.OperationalError), old:
            old.execute(first_step_of_every_write)


def test_a_newer_format_is_refused(folder):
    with closing(sqlite3.connect(Path(folder, "ledger.sqlite"))) as connection, connection:
        connection.execute("UPDATE store SET format = 3")
    with pytest.raises(StoreError, match="format 3"):
        Memory(folder)
