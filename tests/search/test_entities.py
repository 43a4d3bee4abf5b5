"""The local extractor gives a few sensible facts."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langgraph_memory.extraction.by_patterns import extract


@pytest.mark.parametrize(
    ("text", "author", "facts"),
    [
        ("We signed Acme Corp, healthcare, $1.2M", None, ["Acme Corp has amount $1.2M"]),
        ("I'm meeting Acme on Friday", None, ["Acme has date Friday"]),
        ("Acme Corp's contract ends in May", None, ["Acme Corp has date May"]),
        ("I live in Porto", None, ["memory mentions Porto"]),
        ("Mia: Hey! Glad I saw São Paulo.", "Mia", ["Mia mentions São Paulo"]),
        ("Thanks, that sounds great", "Mia", []),
        (
            "Alice joined Bank of Ireland with Dr. Mara O'Neil on March 3, 2021.",
            None,
            [
                "Alice mentioned with Bank of Ireland",
                "Alice mentioned with Dr. Mara O'Neil",
                "Alice has date March 3, 2021",
            ],
        ),
        (
            "Borealis (client): pays 500k EUR by 2027-01-02",
            None,
            ["Borealis has amount 500k EUR", "Borealis has date 2027-01-02"],
        ),
    ],
)
def test_facts_read_sensibly(text, author, facts):
    assert [str(fact) for fact in extract(text, author).facts] == facts


PARTS = ["Acme", "ACME", "Mia", "The", "of", "May", "$5", "memory", "Friday", ": ", ". ", " ", "\n"]


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.text() | st.lists(st.sampled_from(PARTS)).map(" ".join),
    st.sampled_from([None, "", " ", "Mia", "mia"]),
)
def test_facts_and_entities_name_each_other(text, author):
    found = extract(text, author)
    names = [entity.name for entity in found.entities]
    assert {name for fact in found.facts for name in (fact.subject, fact.object)} == set(names)
    assert len({name.casefold() for name in names}) == len(names)
    assert all(name.strip() for name in names)


@pytest.mark.parametrize("unit", ["A", "A ", "Ab of ", "1,", "$1", "A-", " ", "Name{} and "])
def test_a_megabyte_gives_a_few_short_entities(unit):
    found = extract("".join(unit.format(n) for n in range(1_000_000 // len(unit))))
    assert len(found.entities) <= 31
    assert all(len(entity.name) <= 200 for entity in found.entities)
