"""How a memory is cut into chunks, and which period a question asks about."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langgraph_memory.extraction.by_model import split
from langgraph_memory.graph.cognee.passages import key, passages
from langgraph_memory.graph.cognee.periods import period_of
from tests.graph.driver import memory

NOW = datetime(2024, 4, 17, 15, 30, tzinfo=UTC)  # A Wednesday.


@given(st.text("ab \n\0花", max_size=200), st.integers(2, 30))
def test_parts_are_bounded_and_add_up_to_the_text(text, length):
    parts = split(text, length)
    assert "".join(parts) == text
    assert all(0 < len(part) <= length for part in parts)


def test_a_fact_goes_to_the_part_that_states_it_with_both_its_ends():
    text = "Mara spoke. " + "word " * 200_000 + "She met Ivo."
    parts = passages(*memory(text, ("Mara", "met", "Ivo"), ("Mara", "is", "absent")))
    assert "".join(part.text for part in parts) == text
    assert [[fact.predicate for fact in parts[n].facts] for n in (0, -1)] == [["is"], ["met"]]
    assert set(parts[-1].entities) == {key("Mara"), key("Ivo")}


@pytest.mark.parametrize(
    ("question", "start", "end"),
    [
        ("What happened in 2023?", "2023-01-01", "2024-01-01"),
        ("and on 2023-02-28T10:00?", "2023-02-28", "2023-03-01"),
        ("on the 3rd of May, 2022", "2022-05-03", "2022-05-04"),
        ("on Sept 3, 2022", "2022-09-03", "2022-09-04"),
        ("in december", "2023-12-01", "2024-01-01"),
        ("between March and May 2021", "2021-03-01", "2021-06-01"),
        ("from 2020 until 2021", "2020-01-01", "2022-01-01"),
        ("after 2020 but before June 2022", "2021-01-01", "2022-06-01"),
        ("before March 2024", None, "2024-03-01"),
        ("since yesterday", "2024-04-16", None),
        ("last week", "2024-04-08", "2024-04-15"),
        ("last Wednesday", "2024-04-10", "2024-04-11"),
        ("two months ago", "2024-02-01", "2024-03-01"),
        ("in the past 10 days", "2024-04-07", "2024-04-18"),
        ("2023年に何をした", "2023-01-01", "2024-01-01"),
        ("May I ask what Jan paid, $2000 or 120245?", None, None),
        ("Where does April live, and the market?", None, None),
        ("on 2023-02-30", None, None),
    ],
)
def test_a_question_names_a_period(question, start, end):
    assert [side and side.date().isoformat() for side in period_of(question, NOW)] == [start, end]


WORDS = "before after since last 999 0 31 years ago week may feb 0000 9999 9999-12-31 2024 ſince"


@given(st.lists(st.sampled_from(WORDS.split()), max_size=8).map(" ".join))
def test_a_period_is_never_backwards(question):
    start, end = period_of(question, NOW)
    assert not (start and end) or start < end
