"""Stores to export, and ways to look into them."""

from contextlib import contextmanager
from datetime import timedelta

from langchain_core.messages import AIMessage, HumanMessage
from sqlalchemy import select, update

from langgraph_memory import Memory, MemoryStore
from langgraph_memory.ledger.sessions import changing
from langgraph_memory.ledger.tables import metadata, store
from langgraph_memory.memories import guesses
from langgraph_memory.memories.tables import memories
from tests.stores import new_location

SKILL = "---\nname: triage\ndescription: Sort tickets\n---\nRead the ticket first.\n"


FACTS = '{"facts":[{"subject":"Kim","predicate":"lives_in","object":"Graz"}]}'


@contextmanager
def new_memory(folder, **options):
    with new_location(folder) as place, Memory(place, worker="external", **options) as opened:
        yield opened


def texts(records):
    return [each.text for each in records]


def words(session, query):
    return texts(session._backend.searcher.search(session._keys, query, 10, by_meaning=False))


def rows_of(memory, table):
    return memory._backend.db.rows(select(table))


def body(path):
    """An export without its header, which is dated."""
    return sorted(path.read_text().splitlines()[1:])


def items_of(memory):
    return MemoryStore(memory, session_of=lambda ns: ns[1] if ns[0] == "users" else None)


def supersede(session, old, new):
    with changing(session._db, session._scope) as change:
        assert guesses.link(change, old.id, new.id)
        guesses.cite(change, int(new.id[10:], 16), [int(old.id[10:], 16)])


def fill(memory, folder):
    """Put rows in every table."""
    kim = memory.session("kim")
    kim.add("I live in Porto", key="home", at="2020-01-02")
    kim.add("I live in Graz\0\u2028花", key="home", node_set=["a", "b"], metadata={"n": [1, None]})
    kim.add("The door code is 4417", ttl=3600, author="Kim", thread_id="t")
    supersede(kim, kim.add("I drink tea"), kim.add("I gave up tea"))
    memory._backend.db.change(update(memories).values(facts=FACTS, job=None, model="x:y"))
    (folder / "notes.txt").write_text("The ferry leaves at nine.")
    kim.ingest(folder / "notes.txt")
    kim.conversation("t").append([HumanMessage("I keep bees"), AIMessage("Good to know.")])
    kim.conversation("u", promote=timedelta(days=1)).append([HumanMessage("I sail")])
    memory.session("shared").add("A user may be called shared")
    hours = memory.shared.add("The office closes at six")
    asked = [HumanMessage("I leave early on Fridays"), AIMessage("Then go before it closes.")]
    kim.conversation("v").record(asked, shown=[hours])
    kim.pin(kim.add("I am left-handed", at="2024-05-01T09:00+02:00").id)
    kim.conversation("w").append([HumanMessage("I own a yacht", id="yacht")])
    kim.conversation("w").delete("yacht")
    memory.default.add("A program with one user")
    items_of(memory).put(("users", "kim"), "pet", {"text": "a cat"}, ttl=60)
    items_of(memory).put(("config",), "theme", {"colour": "teal"})
    items_of(memory).put(("config",), "raw", {"n": 1}, index=False)
    (folder / "triage").mkdir()
    (folder / "triage" / "SKILL.md").write_text(SKILL)
    (folder / "triage" / "queues.txt").write_text("billing, shipping")
    memory.skills.add(folder / "triage")
    memory.skills.record_run("triage", task="sort", score=0.1, feedback="slow", session_id="kim")
    proposal = {
        "id": "p",
        "name": "triage",
        "version": 1,
        "status": "pending",
        "at": 1,
        "confidence": 1,
    }
    proposals = metadata.tables["skill_proposals"]
    memory._backend.db.change(proposals.insert().values(**proposal, rationale="r", new_text=SKILL))
    memory._backend.db.change(update(store).values(many_users=True))
