"""How a memory is cut into cognee's chunks."""

from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from langgraph_memory.graph.passages import LENGTH, passages
from langgraph_memory.types import Extraction, Fact, Record


def cut(text, *facts):
    stated = [Fact(subject=s, predicate=p, object=o) for s, p, o in facts]
    return passages(Record(id="1", text=text, at=datetime.now(UTC)), Extraction(facts=stated))


@given(st.text("ab \n\0花", min_size=1, max_size=40), st.integers(1, 200))
def test_passages_are_bounded_and_add_up_to_the_text(text, times):
    found = [passage.text for passage in cut(text * times)]
    assert "".join(found) == text * times
    assert all(0 < len(each) <= LENGTH for each in found)


def test_a_fact_goes_to_the_passage_that_states_it_with_both_its_ends():
    text = "Mara spoke. " + "word " * 2_000 + "She met Ivo."
    found = cut(text, ("Mara", "met", "Ivo"), ("Mara", "is", "absent"))
    assert [[fact.predicate for fact in found[n].facts] for n in (0, -1)] == [["is"], ["met"]]
    assert set(found[-1].entities) == {"mara", "ivo"}
