"""What is in a session's graph, on real cognee."""

import json
import re
from typing import get_args

from langgraph_memory import Memory
from langgraph_memory.memories import guesses
from langgraph_memory.types import AskMode, Entity, Extraction, Fact
from tests.stores import eventually, places_holding, run_python


def in_graph(session):
    return session.graph().model_dump_json().lower()


def chunks(session):
    return [node.properties for node in session.graph().nodes if node.type == "DocumentChunk"]


def relations(session):
    graph = session.graph()
    labels = {node.id: node.label for node in graph.nodes}
    return {
        (labels[edge.source], edge.label, labels[edge.target]): edge.properties["memory_id"]
        for edge in graph.edges
        if "memory_id" in edge.properties
    }


def add_with_facts(session, text, facts, entities=()):
    """Store a memory as if a model had found these facts in it."""
    record = session.add(text)
    stated = [Fact(subject=s, predicate=p, object=o) for s, p, o in facts]
    found = Extraction(entities=entities, facts=stated).model_dump_json()
    with session._backend.writing(session._scope) as change:
        guesses.set_facts(change, guesses.rows.position_of(record.id), found)


def test_an_app_never_imports_cognee(graph_location, user):
    script = """
        import sys
        from langgraph_memory import Memory
        session = Memory(sys.argv[1]).session(sys.argv[2])
        session.add("I work at Borealis Ltd")
        assert session.graph().nodes and session.graph_page() and "cognee" not in sys.modules
    """
    run_python(script, graph_location, user)


def test_chunks_and_facts_lead_back_to_their_memories(graph_memory, user):
    session = graph_memory.session(user)
    job, sister = session.add_many(["I work at McKinley GmbH", "My sister is called Ada O'Neil"])
    plain = session.add("nothing to name", author="kim", at="2024-01-05")
    graph = session.graph()
    json.dumps(graph.model_dump())
    assert relations(session) == {
        ("user", "works_at", "McKinley GmbH"): job.id,
        ("user", "has_sister", "Ada O'Neil"): sister.id,
    }
    [node_set] = [node for node in graph.nodes if node.type == "NodeSet"]
    members = [node for node in graph.nodes if node is not node_set]
    assert all(node.properties["belongs_to_set"] == [node_set.label] for node in members)
    [chunk] = [each for each in chunks(session) if each["memory_id"] == plain.id]
    assert (chunk["at"], chunk["author"]) == ("2024-01-05T00:00:00+00:00", "kim")


def test_fifty_sessions_share_one_cognify_and_nothing_else(graph_memory, graph_location, user):
    graph_memory.flush()
    with Memory(graph_location, debounce=3600, max_delay=3600) as memory:
        sessions = {f"Secret{n}x": memory.session(f"{user}-{n}") for n in range(50)}
        for word, session in sessions.items():
            session.add(f"Mara Voss works at Borealis Ltd. Mara Voss owns {word}.")
        before = memory.status().batches
        memory.flush()
        assert memory.status().batches == before + 1
        for word, session in sessions.items():
            seen = [in_graph(session), session.graph_page()]
            for mode in get_args(AskMode):
                answer = session.ask("What does Mara Voss own?", mode=mode, only_context=True)
                seen.append(answer.model_dump_json())
            for each in seen:
                assert set(re.findall(r"secret\d+x", each.lower())) == {word.lower()}


def test_text_stays_text_and_repeats_are_kept(graph_memory, user, server, tmp_path):
    (tmp_path / "note.txt").write_text("the file's contents")
    texts = [str(tmp_path / "note.txt"), ".", server.url, "a\r\n\n---\n\x1e b", "'; -- {{x}} 花生"]
    session = graph_memory.session(user)
    records = session.add_many([*texts, "a\0b"])
    records += [session.add("twice", at=day) for day in ("2024-01-05", "2024-02-05")]
    assert [chunk["text"] for chunk in chunks(session)] == [record.text for record in records]
    assert server.requests == []


def test_odd_extractions_are_taken(graph_memory, user):
    session = graph_memory.session(user)
    dates = [Entity(name=n, type="date") for n in ("2024-01-05", "2024-13-45", "9999", "soon")]
    facts = [
        ("A\0b", "is\0a", "O'Neil"),
        ("x", "contains", "x"),
        ("2024-01-05", "before", "x"),
        ("'", "belongs_to_set", "y"),
        ("a b", "is_a", "A_B"),
    ]
    add_with_facts(session, "odd", facts, [*dates, Entity(name="n", type="")])
    add_with_facts(session, "chain", [(f"n{n}", "knows", f"n{n + 1}") for n in range(400)])
    for mode in get_args(AskMode):
        assert "odd" in [
            hit.text for hit in session.ask("odd", mode=mode, only_context=True).sources
        ]


def test_a_fact_stays_for_as_long_as_any_memory_states_it(graph_memory, user):
    session = graph_memory.session(user)
    first, second = session.add_many(["I live in Porto", "I live in Porto, by the sea"])
    assert relations(session)["user", "lives_in", "Porto"] == first.id
    session.delete(first.id)
    assert relations(session)["user", "lives_in", "Porto"] == second.id
    session.update(second.id, "I live in Graz")
    assert "porto" not in in_graph(session) + session.ask("Porto?", only_context=True).text.lower()


def test_an_expired_memory_leaves_the_graph(graph_memory, user):
    session = graph_memory.session(user)
    session.add("The door code is Kestrel", key="code")
    assert "Kestrel" in session.ask("Which code?", only_context=True).text
    session.add("The door code is Kestrel", key="code", ttl=0.001)
    eventually(lambda: not session.list())
    assert "kestrel" not in in_graph(session)
    assert session.ask("Which code?", only_context=True).sources == ()


def test_a_delete_needs_no_worker_and_leaves_no_byte(graph_memory, graph_location, user):
    session = graph_memory.session(user)
    secret = session.add("My sister is called Xylophrax", node_set=["Labelphrax"])
    session.update(secret.id, "My sister is called Zymurphrax")
    session.add_many(f"Mara Voss paid invoice {n} to Keepsake Ltd" for n in range(40))
    assert "Zymurphrax" in session.ask("Zymurphrax?", only_context=True).text
    graph_memory.flush()
    before = graph_memory.status().batches
    session.delete(secret.id)
    session.flush()
    assert places_holding(graph_location, "phrax") == []
    assert ("phrax" in in_graph(session), "keepsake" in in_graph(session)) == (False, True)
    assert "phrax" not in session.ask("Who is my sister?", only_context=True).text
    session.erase()
    session.flush()
    assert (session.graph().nodes, graph_memory.status().batches) == ((), before)
    assert places_holding(graph_location, "keepsake") == places_holding(graph_location, user) == []


def test_text_that_was_cut_from_a_file_goes_with_no_flush(
    graph_memory, graph_location, user, tmp_path
):
    session = graph_memory.session(user)
    path, kept = tmp_path / "staff.csv", "name,word\nMara Voss,Keepsafe\n"
    path.write_text(f"{kept}Kim Osei,Redactrax\n")
    session.ingest(path)
    assert "redactrax" in in_graph(session)
    path.write_text(kept)
    session.ingest(path)
    eventually(lambda: not places_holding(graph_location, "redactrax"))
    assert ("redactrax" in in_graph(session), "keepsafe" in in_graph(session)) == (False, True)


def test_replies_requests_and_chatter_give_no_entity(graph_memory, user):
    session = graph_memory.session(user)
    session.conversation("t").append(
        [
            ("user", "My sister is called Ada"),
            ("assistant", "Ada may like Zanzibar."),
            ("user", "Can you write a poem about Mount Fuji?"),
        ]
    )
    session.flush()
    assert {n.label for n in session.graph().nodes if n.type == "Entity"} == {"user", "Ada"}
