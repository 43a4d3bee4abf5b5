"""What `add`, `graph` and `drop` promise, on real cognee."""

import json
import shutil
import subprocess
import sys

import pytest

from langgraph_memory.errors import GraphError
from langgraph_memory.types import Entity, Graph
from tests.graph.driver import Driver, memory, new_dataset


def holders(engine, word):
    files = [engine.log, *engine.folder.rglob("*")]
    return [f for f in files if f.is_file() and word.lower().encode() in f.read_bytes().lower()]


def test_importing_the_package_does_not_import_cognee():
    code = "import sys, langgraph_memory.graph.embedded; assert 'cognee' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_graph_traces_chunks_and_facts_to_memories_under_the_node_set(engine):
    dataset = new_dataset()
    first = memory("Mara works at Borealis", ("Mara", "works_at", "Borealis"), id="one")
    engine.add(dataset, [first, memory("Nothing to name", id="two", author="kim")])
    engine.add(dataset, [memory("MARA left for Graz", ("MARA", "left_for", "Graz"), id="three")])
    graph = engine.graph(dataset)
    json.dumps(graph.model_dump())
    labels = {node.id: node.label for node in graph.nodes}
    assert sorted(n.label for n in graph.nodes if n.type == "Entity") == [
        "borealis",
        "graz",
        "mara",
    ]
    assert [node.label for node in graph.nodes if node.type == "NodeSet"] == [dataset]
    assert all(
        n.properties["belongs_to_set"] == [dataset] for n in graph.nodes if n.type != "NodeSet"
    )
    chunks = {
        n.properties["memory_id"]: n.properties for n in graph.nodes if n.type == "DocumentChunk"
    }
    assert set(chunks) == {"one", "two", "three"}
    assert (chunks["two"]["at"], chunks["two"]["author"]) == ("2024-01-05T00:00:00+00:00", "kim")
    assert {
        (labels[edge.source], edge.label, labels[edge.target], edge.properties["memory_id"])
        for edge in graph.edges
        if "memory_id" in edge.properties
    } == {("mara", "works_at", "borealis", "one"), ("mara", "left_for", "graz", "three")}


def test_a_batch_is_one_add_and_one_cognify_and_embeds_no_string_twice(engine):
    dataset, fact = new_dataset(), ("Mara", "knows", "Ivo")
    batch = [memory("Same words", fact), memory("Same words", fact), memory("No facts")]
    adds, cognifies, embedded = engine.watched_add(dataset, batch)
    assert (adds, cognifies) == (1, 1)
    assert set(embedded.values()) == {1}
    assert {"mara", "Mara knows Ivo"} < set(embedded)
    _, _, embedded = engine.watched_add(dataset, [memory("Other words", fact)])
    assert "Other words" in embedded
    assert not {"mara", "Mara knows Ivo", "Same words"} & set(embedded)


def test_text_stays_text_and_repeats_are_kept(engine, server, tmp_path):
    (tmp_path / "note.txt").write_text("the file's contents")
    texts = [str(tmp_path / "note.txt"), ".", server.url, "a\r\n\n---\n\x1e b ", "'; -- {{x}} 花生"]
    # Postgres has no NUL in text.
    texts += ["twice", "twice"] + ([] if engine.url else ["a\0b"])
    dataset = new_dataset()
    engine.add(dataset, [memory(text) for text in texts])
    engine.add(dataset, [memory("twice")])
    assert engine.texts(dataset) == sorted([*texts, "twice"])


def test_odd_extractions_are_taken(engine):
    dataset = new_dataset()
    dates = [
        Entity(name=name, type="date") for name in ("2024-01-05", "2024-13-45", "9999", "soon")
    ]
    facts = [
        ("A\0b", "is\0a", "O'Neil"),
        ("x", "contains", "x"),
        ("2024-01-05", "before", "x"),
        ("'", "belongs_to_set", dataset),
        ("a b", "is_a", "A_B"),
    ]
    engine.add(
        dataset,
        [memory("odd\0", *facts, author="\0", entities=[*dates, Entity(name="n", type="")])],
    )
    assert len(engine.context([dataset], "odd\0 x", "hybrid_completion").sources) == 1


def test_a_long_chain_of_facts_does_not_overflow_the_stack(engine):
    dataset = new_dataset()
    engine.add(dataset, [memory("chain", *((f"n{n}", "knows", f"n{n + 1}") for n in range(400)))])
    assert sum(edge.label == "knows" for edge in engine.graph(dataset).edges) == 400


def test_a_long_memory_is_found_by_its_end(engine):
    dataset = new_dataset()
    text = "The weather report goes on. " * 500 + "\nThe vault's password is marmalade. " * 20
    engine.add(dataset, [memory(text, id="long")])
    assert sum(map(len, engine.texts(dataset))) == len(text)
    reply = engine.context([dataset], "What is the vault's password?")
    assert "marmalade" in reply.text[:1100]
    assert reply.sources == [(dataset, "long")]


def test_a_missing_dataset_is_empty_and_can_be_dropped(engine):
    dataset = new_dataset()
    engine.drop(dataset)
    assert engine.add(dataset, []) == {}
    assert engine.graph(dataset) == Graph()


def test_cognees_own_search_reads_what_was_built(engine):
    dataset = new_dataset()
    engine.add(dataset, [memory("Mara keeps bees")])
    assert engine.cognee_search(dataset, "bees") == ["Mara keeps bees"]


def test_a_drop_leaves_no_byte_even_after_a_failed_batch_and_drop(engine):
    dataset, other = new_dataset(), new_dataset()
    engine.add(other, [memory("Stays put")])
    engine.add(dataset, [memory("Code word Zyxwv", ("Qwertz", "guards", "Zyxwv"))])
    engine.context([dataset], "Zyxwv", "hybrid_completion")
    assert bool(holders(engine, "Zyxwv")) == (not engine.url)
    with pytest.raises(GraphError, match="ValueError") as failure:
        engine.broken_add(dataset, [memory("Zyxwv again")], False)
    assert "Zyxwv" not in str(failure.value)
    with pytest.raises(GraphError, match="drop"):
        engine.broken_drop(dataset)
    engine.drop(dataset)
    assert holders(engine, "Zyxwv") == holders(engine, "Qwertz") == []
    engine.add(dataset, [memory("A fresh start")])
    assert (engine.texts(dataset), engine.texts(other)) == (["A fresh start"], ["Stays put"])
    assert "Zyxwv" not in engine.context([dataset], "Zyxwv", "hybrid_completion").text


def test_stray_settings_and_keys_cause_no_call_log_or_file(engine, server, outside):
    engine.contacted()
    dataset = new_dataset()
    engine.add(dataset, [memory("Quiet please", ("Mara", "asks", "Ivo"))])
    for mode in ("temporal", "graph_completion_cot", "hybrid_completion"):
        assert engine.context([dataset], "What happened in 2024?", mode).sources
    assert server.requests == []
    assert engine.contacted() <= ({"127.0.0.1", "localhost", "::1"} if engine.url else set())
    assert engine.log.read_text() == ""
    assert [path.name for path in outside.iterdir()] == [".env"]
    assert not engine.worn_out()


def test_a_killed_batch_is_rebuilt_and_a_copied_store_keeps_to_its_own_files(on_files, tmp_path):
    whole, broken = new_dataset(), new_dataset()
    on_files.add(whole, [memory("Acknowledged")])
    folder = shutil.copytree(on_files.folder, tmp_path / "cognee")
    with Driver(folder) as doomed:
        doomed.add(broken, [memory("First")])
        doomed.add(whole, [memory("Only in the copy")])
        assert not doomed.imported("litellm")
        with pytest.raises(EOFError):
            doomed.broken_add(broken, [memory("Half written Plugh")], True)
    with Driver(folder) as engine:
        engine.drop(broken)
        assert holders(engine, "Plugh") == []
        engine.add(broken, [memory("First"), memory("Second")])
        assert engine.texts(broken) == ["First", "Second"]
        assert len(engine.context([whole], "anything").sources) == 2
        engine.close()
    assert len(on_files.context([whole], "anything").sources) == 1
