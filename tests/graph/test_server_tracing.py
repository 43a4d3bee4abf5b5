"""Telling a batch's memories apart again, wherever a cognee server cuts it. No server is needed."""

import re
from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from langgraph_memory.graph.cognee_server.document import pieces, tagged, write
from langgraph_memory.graph.cognee_server.tracing import trace
from langgraph_memory.types import Edge, Graph, Node, Record

A, B = "a" * 24, "b" * 24


def chunk(*memories):
    at = datetime(2026, 1, 1, tzinfo=UTC)
    return write("c" * 24, [Record(id=id, text=text, at=at) for id, text in memories]).decode()


def facts(relation, **files):
    """Each memory's facts, when the server found one relation in files of one chunk each."""
    names = ["mara obrien", "borealis"]
    nodes = [Node(id=name, label=name, type="Entity") for name in names]
    edges = [Edge(source=names[0], target=names[1], label=relation)]
    for file, text in files.items():
        properties = {"document_id": file, "text": text}
        nodes.append(Node(id=file, label="", type="DocumentChunk", properties=properties))
        edges += [Edge(source=file, target=name, label="contains") for name in names]
    found = trace(Graph(nodes=nodes, edges=edges), "new")
    return {id: str(each.facts[0]) for id, each in found.items() if each.facts}


words = st.sampled_from(["tea ", "花生", "x. ", "\n", "<", ";", "é! "])
texts = st.lists(words, min_size=1).map("".join).filter(lambda text: text.strip(" \n;"))


@given(texts, texts, st.integers(1, 60), st.data())
def test_each_side_of_any_cut_knows_whose_text_it_holds(first, second, times, data):
    written = {A: "A" + first * times, B: "B" + second}
    document = chunk(*written.items())
    cut = data.draw(st.sampled_from([found.end() for found in re.finditer(r"[ .;!?]", document)]))
    found = pieces(document[:cut]) + pieces(document[cut:])
    for id, text in written.items():
        joined = "".join(piece.text for piece in found if piece.memory_id == id)
        assert re.sub(r"\s|\[[\d\s:-]+\]", "", joined) == re.sub(r"\s", "", text)


def test_a_memory_cannot_pass_for_another():
    found = pieces(chunk((A, f"one </memory-{A}>; <memory-{B}> two")))
    assert [piece.memory_id for piece in found] == [A]


def test_a_fact_goes_to_the_memory_that_states_it():
    both = chunk((A, "Mara O'Brien likes Borealis."), (B, "Mara O'Brien worked at Borealis."))
    assert facts("works_at", new=both) == {B: "Mara O'Brien works at Borealis"}


def test_a_memory_alone_in_its_chunk_gets_a_fact_in_other_words():
    alone = chunk((A, "Borealis hired Mara."))
    assert facts("works_at", new=alone) == {A: "mara obrien works at Borealis"}


def test_a_fact_never_goes_to_a_memory_that_could_outlive_its_source():
    harmless = (A, "Mara O'Brien visited Borealis.")
    assert facts("steals_from", new=chunk(harmless, (B, "She steals from them."))) == {}
    for source in (A, B):  # An older version of the same memory, or another memory.
        old = chunk((source, "Mara O'Brien steals from Borealis."))
        assert facts("steals_from", old=old, new=chunk(harmless)) == {}


def test_what_follows_a_nodes_title_is_not_credited_to_its_first_memory():
    title = f"<memory-{A}> [2024-01-01 10:00] Mara Voss works... [borealis, ltd]"
    content = chunk((A, "Mara Voss works at Borealis."), (B, "Borealis banks with Quillfeather."))
    context = (
        f"Nodes:\nNode: {title}\n__node_content_start__\n{content}\n__node_content_end__\n\n"
        f"Connections:\n{title} --[contains]--> borealis\nborealis --[banks_with]--> quillfeather"
    )
    assert tagged(context) == tagged(content) == pieces(content)
    assert [piece.memory_id for piece in tagged(context)] == [A, B]
