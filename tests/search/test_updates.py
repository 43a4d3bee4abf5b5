"""A newer value comes before the one that it outdates, and nothing else is taken for one."""

import pytest

from benchmarks.everyday import PARAPHRASES

OLD, NEW = "2024-01-10", "2025-01-10"
UPDATES = [
    ("My rent is 900", "My rent is 975", "How much is my rent?"),
    ("My rent is 900 a month", "Rent went up to 975", "What rent do I pay each month?"),
    ("The launch is on 3 May", "The launch is on 17 May", "When is the launch?"),
    ("I run 5 km every week", "I run 12 km every week", "How far do I run?"),
    ("My manager is Sandeep", "My manager is Farida", "Who is my manager now?"),
    ("My manager is Sandeep", "I have a new manager now, Farida", "Who is my manager?"),
    ("Meine Miete beträgt 900 Euro", "Meine Miete beträgt 975 Euro", "Wie hoch ist meine Miete?"),
    ("我的房租是900元", "我的房租是975元", "我的房租是多少？"),
]
NO_UPDATES = [
    ("My sister's birthday is on 4 June", "My brother's birthday is on 2 May", "sister's birthday"),
    ("My flight to Paris is at 9", "My flight to Rome is at 11", "When is my flight to Paris?"),
    ("Invoice 12 came to 300", "Invoice 13 came to 450", "How much was invoice 12?"),
    (
        "My doctor's appointment is at 3",
        "My dentist moved my appointment to 4",
        "doctor's appointment",
    ),
    ("My rent is 900", "My rent is 975", "What was my rent in January 2024?"),
]


def first(session, old, new, question):
    session.add_many([{"text": old, "at": OLD}, {"text": new, "at": NEW}])
    return session.search(question)[0]


@pytest.fixture
def session(memory):
    memory.default.add_many({"text": text, "at": "2024-06-01"} for text in list(PARAPHRASES)[:12])
    return memory.default


@pytest.mark.parametrize(("old", "new", "question"), UPDATES)
def test_the_update_comes_first(session, old, new, question):
    assert first(session, old, new, question).text == new


@pytest.mark.parametrize(("old", "new", "question"), NO_UPDATES)
def test_a_later_memory_on_another_subject_or_time_is_no_update(session, old, new, question):
    assert first(session, old, new, question).text == old


def test_another_authors_value_is_no_update(session):
    session.add("My rent is 900", author="Ana", at=OLD)
    session.add("My rent is 975", author="Ben", at=NEW)
    assert session.search("How much is Ana's rent?")[0].author == "Ana"


@pytest.mark.parametrize("question", ["What is my weight now?", "my latest weight"])
def test_the_newest_of_many_alike_comes_first(session, question):
    days = [f"2024-{month:02}-{day:02}" for month in range(1, 8) for day in range(1, 29, 4)]
    weights = [
        {"text": f"My weight is {60 + n * 7 % 50} kg", "at": at} for n, at in enumerate(days)
    ]
    session.add_many(reversed(weights))
    assert session.search(question)[0].text == weights[-1]["text"]
