"""The periods that questions name."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langgraph_memory.search.dates import period_of

NOW = datetime(2024, 4, 17, 15, 30, tzinfo=UTC)  # A Wednesday.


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
        ("this may help", None, None),
        ("I think 2 may be enough", None, None),
        ("what happened this May?", "2024-05-01", "2024-06-01"),
        ("last April", "2023-04-01", "2023-05-01"),
        ("on 10.01.2024", "2024-01-10", "2024-01-11"),
        ("on 1/30/2024", "2024-01-30", "2024-01-31"),
        ("ticket ZX-2019", None, None),
        ("in 1955", "1955-01-01", "1956-01-01"),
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


def test_a_day_is_that_of_the_time_zone():
    start, end = period_of("yesterday", NOW.astimezone(ZoneInfo("Pacific/Auckland")))
    assert start == datetime(2024, 4, 16, 12, tzinfo=UTC)
    assert end == datetime(2024, 4, 17, 12, tzinfo=UTC)
