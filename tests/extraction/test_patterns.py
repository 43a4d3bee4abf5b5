"""With no model, patterns find the names in a memory and the plain relations that it states."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langgraph_memory.extraction.by_patterns import extract


def facts(text, author=None, **options):
    return [str(fact) for fact in extract(text, author, **options).facts]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("My sister is called Mia", ["user has sister Mia"]),
        ("we got a puppy!! his name is Biscuit", ["user has puppy Biscuit"]),
        ("Ana de la Cruz is my manager", ["user has manager Ana de la Cruz"]),
        (
            "i work at McKinsey as a data analyst",
            ["user works at McKinsey", "user works as data analyst"],
        ),
        ("We moved to São Paulo last year", ["user moved to São Paulo"]),
        ("big news, just moved to Graz", ["user moved to Graz"]),
        ("I live in Porto and work at IBM", ["user lives in Porto", "user works at IBM"]),
        ("My brother lives in Oslo", ["user's brother lives in Oslo"]),
        ("I'm severely allergic to peanuts.", ["user allergic to peanuts"]),
        ("hi. Omkar here, hello", ["user is called Omkar"]),
        ("Meine Schwester heißt Jule", ["user has sister Jule"]),
        ("Vivo en Sevilla", ["user lives in Sevilla"]),
        ("Ich fahre mit dem Fahrrad nach Altona", ["user mentions Altona"]),
        ("Acme Corp acquired Borealis Ltd", ["Acme Corp acquired Borealis Ltd"]),
        (
            "Acme Corp's contract ends in May 2027",
            ["user mentions Acme Corp", "Acme Corp has date May 2027"],
        ),
        ("I don't live in Porto", ["user dont live in Porto"]),
        ("What if I moved to Berlin", ["user mentions Berlin"]),
        ("I used to work at Oldco", ["user used to work at Oldco"]),
        ("my wife is Italian", ["user's wife is Italian"]),
        ("I'm a registered nurse", ["user works as registered nurse"]),
        ("I'm a bit tired", []),
        ("I have no allergy", []),
        ("I have coeliac disease", ["user has coeliac disease"]),
        ("My favourite colour is green", ["user has favourite colour green"]),
        ("we rent a flat in Kothrud", ["user rent a flat in Kothrud"]),
        ("I'm driving to Oslo", ["user is driving to Oslo"]),
        ("our partner bank is Monzo", ["user has partner bank Monzo"]),
        ("My rent is 975 euros", ["user has rent 975 euros"]),
        ("Craig has taken a job in Mackay", ["Craig has taken a job in Mackay"]),
        ("ask Spiro at Halfpenny", ["Spiro at Halfpenny", "user mentions Spiro"]),
        ("since I bought Craig out", ["user mentions Craig"]),
        ("open a PR with the DDL, by 14 May", []),
        ("Borealis Ltd is based in Oslo", ["Borealis Ltd is based in Oslo"]),
        ("i live in berlin", ["user lives in berlin"]),
        ("I'm allergic to nuts and eggs", ["user allergic to nuts", "user allergic to eggs"]),
        ("my aunt Bea, who lives in Cork", ["user has aunt Bea", "Bea lives in Cork"]),
        ("我住在成都。我对花生过敏", ["user lives in 成都", "user allergic to 花生"]),
        ("Thanks, that sounds great", []),
        ("12:00:01 ERROR Pool Exhausted in OrderService\n```\nSELECT Name FROM Users\n```", []),
    ],
)
def test_facts_read_sensibly(text, expected):
    assert facts(text) == expected


def test_a_part_of_a_name_is_no_second_entity():
    found = extract("I work at Sanjeevak hospital")
    assert [entity.name for entity in found.entities] == ["user", "Sanjeevak hospital"]


def test_i_is_the_author_and_nobody_in_a_passage():
    assert facts("I work at Acme", "Mia") == ["Mia works at Acme"]
    assert facts("I work at Acme. Ana Silva joined Borealis.", personal=False) == [
        "Ana Silva joined Borealis"
    ]


PARTS = ["Acme", "ACME", "Mia", "The", "of", "May", "$5", "my sister", "I", "work at", "owns"]
PARTS += [": ", ". ", " ", "\n", "here,", "is called"]


@settings(max_examples=60)
@given(
    st.text() | st.lists(st.sampled_from(PARTS)).map(" ".join),
    st.sampled_from([None, "", " ", "Mia", "mia"]),
)
def test_every_fact_joins_two_of_the_entities(text, author):
    found = extract(text, author)
    names = [entity.name for entity in found.entities]
    assert {name for fact in found.facts for name in (fact.subject, fact.object)} <= set(names)
    assert len({name.casefold() for name in names}) == len(names)
    assert all(name.strip() for name in names)


@pytest.mark.parametrize(
    "unit", ["A", "A ", "Ab of ", "1,", "$1", "A-", " ", "Name{} and ", "I live "]
)
def test_a_megabyte_gives_a_few_short_entities(unit):
    found = extract("".join(unit.format(n) for n in range(1_000_000 // len(unit))))
    assert len(found.entities) <= 80
    assert all(len(entity.name) <= 200 for entity in found.entities)
