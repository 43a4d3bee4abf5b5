"""What holds for any content: nothing is lost, and passages are fit to store."""

import csv
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.files.splitting import PASSAGE_CHARS, split

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
words = st.sampled_from([" café ", " año ", " für ", " 5 € ", " it’s ", " abc "])
cells = st.lists(words | st.sampled_from([",", ";", '"', "\n", "|"]), max_size=3).map(
    lambda middle: f"x{''.join(middle)}y"
)
marks = st.sampled_from(
    [
        *'\n\r\t ,;"[]{}:#`<>&=-\ufeff',
        "\n# ",
        "```",
        "sep=",
        "<h1>",
        "</h1>",
        "<pre>",
        "w " * 600,
        "<table>",
        "<tr>",
        "<td rowspan=2>",
        "<th colspan=3>",
        "<ol><li>",
        "|a|b|\n|-|-|\n",
        "---\n",
    ]
)


@pytest.mark.parametrize("suffix", ["txt", "md", "csv", "json", "jsonl", "html", "pdf"])
@seeded
@given(data=st.binary() | st.lists(marks | st.text(max_size=3)).map("".join).map(str.encode))
def test_any_bytes_give_storable_passages_or_a_named_error(read, suffix, data):
    try:
        found = read(f"a.{suffix}", data)
    except InvalidArgumentError as error:
        assert f"a.{suffix}" in str(error)
    else:
        for passage in found:
            assert passage.strip().encode() and "\0" not in passage
            assert len(passage) <= PASSAGE_CHARS


@pytest.mark.parametrize("suffix", ["txt", "md"])
@seeded
@given(st.lists(st.tuples(st.sampled_from(["\n", "\n\n", "\n# ", "\n### "]), st.integers(1, 400))))
def test_splitting_loses_no_word(read, suffix, lines):
    text = "".join(
        start + " ".join(f"w{line}x{word}" for word in range(count))
        for line, (start, count) in enumerate(lines)
    )
    found = read(f"a.{suffix}", text.encode())
    assert set(text.split()) <= set(" ".join(found).split())
    assert all(len(passage) <= PASSAGE_CHARS for passage in found)


def test_a_very_long_text_loses_no_word():
    numbers = [str(number) for number in range(80_000)]
    assert set(" ".join(split(" ".join(numbers))).split()) == set(numbers)


@seeded
@given(
    rows=st.integers(2, 5).flatmap(
        lambda width: st.lists(st.tuples(*[cells] * width), min_size=1, max_size=6)
    ),
    delimiter=st.sampled_from(",;\t"),
    end=st.sampled_from(["\r\n", "\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "Deals\n", "Deals\nMarch\n\n"]),
)
def test_a_table_reads_the_same_however_it_was_saved(read, rows, delimiter, end, encoding, title):
    header = [f"h{number}" for number in range(len(rows[0]))]
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter, lineterminator=end).writerows([header, *rows])
    top = title.replace("\n\n", "\n")
    expected = [top + "; ".join(map(": ".join, zip(header, row, strict=True))) for row in rows]
    expected = [passage.replace(" \n", "\n") for passage in expected]
    assert read("a.csv", (title + saved.getvalue()).encode(encoding)) == expected


@seeded
@given(
    st.recursive(
        st.uuids().map(str) | st.none(),
        lambda inner: st.lists(inner, max_size=4) | st.dictionaries(words, inner, max_size=4),
        max_leaves=20,
    )
)
def test_json_of_any_shape_loses_no_value(read, value):
    text = json.dumps(value, ensure_ascii=False)
    found = " ".join(read("a.json", text.encode()))
    assert all(leaf in found for leaf in text.split('"')[1::2] if len(leaf) == 36)
