"""Writes the stores of format 1 in this folder. Run it with release 0.1.0, from its checkout:

    TEST_POSTGRES_URL=postgresql://... PYTHONPATH=. python path/to/make.py path/to/pg_dump

The language model is that checkout's stand-in. The output is `ledger.sqlite.xz`, `postgres.sql.xz`
and `export.jsonl`. `test_opening.py` says what each must hold.
"""

import lzma
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import psutil
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from langgraph_memory import Memory, MemoryStore
from langgraph_memory.testing import ScriptedChatModel, tool_call
from tests.model_server import ModelServer
from tests.stores import new_database

HERE = Path(__file__).parent
# A store keeps the full paths of the files that it loaded, so they must say nothing of a machine.
SCRATCH = Path("/tmp/format1")
CENTURY = timedelta(days=36_500)
SKILL = """---
name: code-review
description: Review a pull request for bugs.
allowed-tools: Read Grep
---
1. Check that inputs are validated.
"""


def write_memories(memory):
    alice = memory.session("alice")
    alice.add("My desk is on floor 2", key="desk", at="2025-01-10")
    alice.add("My desk is on floor 7", key="desk", at="2025-06-10")
    alice.update(alice.add("My cat is called Mossy").id, "My cat is called Mosaic")
    alice.add(
        "Mara Voss runs Borealis Ltd",
        at="2025-03-04T10:00:00+00:00",
        author="Alice",
        thread_id="work",
        node_set=["crm", "people"],
        metadata={"org": {"id": 7}},
        ttl=CENTURY,
    )
    alice.add("Odd characters: \0 \uffff 茶 🙂")
    # The stand-in lets each move supersede the home before it.
    for text in ("I live in Porto", "I moved to Graz", "I moved to Tartu"):
        alice.add(text)
        alice.flush()
    (SCRATCH / "returns.md").write_text("# Returns\n\nYou may return a parcel within 45 days.\n")
    memory.shared.ingest(SCRATCH / "returns.md")


def write_conversations(memory):
    alice = memory.session("alice")
    # The stand-in distils the first turn to its second sentence, and drops the last turn.
    alice.conversation("chat").append(
        [
            HumanMessage("Hello there! I have coeliac disease.", id="h1"),
            AIMessage("", id="a1", tool_calls=[{"id": "c1", "name": "recipes", "args": {"n": 1}}]),
            ToolMessage("One recipe was found", id="t1", tool_call_id="c1"),
            AIMessage("Try the buckwheat galettes from Brittany.", id="a2"),
            HumanMessage("Thanks! Can my iguana eat those?", id="h2"),
            AIMessage("No, give it collard greens.", id="a3"),
        ]
    )
    summarised = alice.conversation("summarised")
    summarised.append([HumanMessage("Hi! I play the oboe.", id="h1"), AIMessage("Fine.", id="a1")])
    alice.conversation("unpromoted", promote="never").append(HumanMessage("I collect stamps"))
    alice.flush()
    summarised.replace([SystemMessage("They talked about music.", id="s1")])
    retracted = alice.conversation("retracted")
    retracted.append([HumanMessage("I own a yacht", id="h1")])
    retracted.delete("h1")


def write_items(memory):
    store = MemoryStore(memory)
    store.put(("users", "kim"), "diet", {"text": "Shellfish gives me hives", "priority": 3})
    store.put(("users", "kim"), "settings", {"theme": "sombre é"}, index=False)
    store.put(("cache",), "quote", {"text": "The quote is 90 euros"}, ttl=36_500 * 24 * 60)
    owned = MemoryStore(memory, session_of=lambda namespace: namespace[1])
    owned.put(("notes", "alice"), "hobby", {"text": "I keep bees"})


def write_skills(memory):
    skills = memory.skills
    skills.add(SKILL)
    for step in ("2. Check who owns the record.\n", "2. Check the tests.\n"):
        skills.record_run(
            "code-review", task="Review it", score=0.4, feedback="Too lax", session_id="alice"
        )
        rewrite = tool_call("Rewrite", new_markdown=SKILL + step, rationale="More", confidence=0.9)
        proposal = skills.propose("code-review", model=ScriptedChatModel([rewrite]))
        if "owns" in step:
            skills.approve(proposal.id)


def leave_work_undone(memory):
    alice = memory.session("alice")
    [doomed] = [each for each in alice.list() if "Xylophrax" in each.text]
    alice.delete(doomed.id)
    memory.session("bob").add("Ines Prado joined Quillon Inc")
    memory.default.add("The boiler was serviced in May")
    later = memory.session("bob").conversation("later", promote=CENTURY)
    later.append([HumanMessage("I am learning Basque", id="h1")])


def stop_workers(memory):
    for worker in psutil.Process().children(recursive=True):
        worker.terminate()
    while memory.status().workers:
        time.sleep(0.2)


def write(location, export=None):
    with Memory(location, model="openai:stand-in", worker="external") as memory:
        variables = {**os.environ, "LANGGRAPH_MEMORY_LOCATION": location}
        subprocess.Popen([sys.executable, "-m", "langgraph_memory", "worker"], env=variables)
        memory.session("alice").add("The vault word is Xylophrax")
        for step in (write_memories, write_conversations, write_items, write_skills):
            step(memory)
        memory.flush()
        stop_workers(memory)
    with Memory(location, worker="external") as memory:
        leave_work_undone(memory)
        if export:
            memory.export(export)


def main(pg_dump):
    SCRATCH.mkdir()
    with ModelServer() as server, new_database() as url:
        os.environ.update(server.env)
        ledger = SCRATCH / "store" / "ledger.sqlite"
        write(str(ledger.parent), HERE / "export.jsonl")
        with closing(sqlite3.connect(ledger)) as connection:
            connection.execute("DELETE FROM workers")  # It names this host.
            # A copy that a page kept of a moved row, as a larger store has here and there.
            connection.executescript(
                "PRAGMA secure_delete=OFF; CREATE TABLE old AS SELECT 'Xylophrax'; DROP TABLE old"
            )
        (HERE / "ledger.sqlite.xz").write_bytes(lzma.compress(ledger.read_bytes()))
        write(url)
        # These tables name this host and its temporary folders.
        private = ("langgraph_memory.workers", "langgraph_memory_cognee.*")
        options = ["--inserts", "--no-owner", *(f"--exclude-table-data={t}" for t in private)]
        dump = subprocess.run([pg_dump, *options, url], check=True, capture_output=True).stdout
        (HERE / "postgres.sql.xz").write_bytes(lzma.compress(dump))
    shutil.rmtree(SCRATCH)


if __name__ == "__main__":
    main(sys.argv[1])
