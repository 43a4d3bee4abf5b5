"""The benchmarks score, time and report truthfully."""

import asyncio
import json
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import datasets, layouts, loading, report
from benchmarks.__main__ import PAGE, SECTIONS
from benchmarks.peers import US
from benchmarks.speed import against_fastest
from benchmarks.texts import Texts, distinct
from benchmarks.timing import Timing, sample


@given(st.lists(st.text("ab ", min_size=1), min_size=1))
def test_no_text_comes_twice(texts):
    assert len(set(islice(distinct(texts), 60))) == 60


def test_timed_adds_are_not_already_stored():
    work = Texts(None, 4_000)
    assert len({*work.stored, *islice(work.fresh, 500)}) == 4_500


def test_sampling_awaits_each_call_and_leaves_out_the_first():
    seen = []

    async def call(n):
        await asyncio.sleep(0)
        seen.append(n)

    assert sample(call, range(100), 5).calls == 5
    assert seen == [0, 1, 2, 3, 4, 5]
    assert Timing.of([n / 1000 for n in range(101)]) == pytest.approx((50, 95, 101))


def test_a_ratio_is_against_the_fastest_peer_of_each_mode():
    def adds(**modes):
        return {("add", mode): Timing(ms, ms, 9) for mode, ms in modes.items()}

    systems = {US: adds(sync=2, **{"async": 2}), "A": adds(sync=10, **{"async": 12})}
    systems["B"] = adds(**{"async": 9.9})
    met, missed = against_fastest(systems, "add", 400, 5)
    assert (met.row()[1], missed.row()[1]) == ("5.00× (A 10 ms / 2 ms)", "4.95× (B 9.90 ms / 2 ms)")
    assert (met.verdict()[:4], missed.verdict()[:7]) == ("met:", "MISSED:")


def test_a_cell_cannot_break_its_table():
    rows = report.table(["a", "b", "c"], [["x|y\nz", 1234.5678, None]]).splitlines()
    assert rows[2:] == ["| x\\|y z | 1,235 | – |"]


@pytest.mark.parametrize("section", SECTIONS)
def test_a_section_rewrites_only_itself(section, tmp_path):
    page, before = tmp_path / "page.md", PAGE.read_text("utf-8")
    page.write_text(before, "utf-8")
    report.write(page, section, "old")
    report.write(page, section, r"new \1")
    start, end = f"<!-- {section} -->", f"<!-- /{section} -->"
    kept = before.partition(start)[0], before.partition(end)[2]
    assert page.read_text("utf-8") == f"{kept[0]}{start}\n\nnew \\1\n\n{end}{kept[1]}"


def test_a_page_without_the_markers_is_refused(tmp_path):
    (page := tmp_path / "page.md").write_text("Prose.")
    with pytest.raises(ValueError, match="<!-- speed -->"):
        report.write(page, "speed", "table")
    assert page.read_text() == "Prose."


def test_the_public_layouts_are_read(tmp_path):
    asked = {
        "question": "Who owns Rex?",
        "context": [["Cats", ["They purr."]], ["Rex", ["A dog.", "Ana owns him."]]],
        "supporting_facts": [["Rex", 0], ["Rex", 1]],
    }
    (tmp_path / "2wikimultihopqa.json").write_text(json.dumps([asked]))
    with pytest.raises(FileNotFoundError, match="locomo10"):
        layouts.prepare(tmp_path, tmp_path / "first")
    (tmp_path / "locomo10.json").write_text("[]")
    folder = layouts.prepare(tmp_path, tmp_path / "second")
    corpus = datasets.two_wiki(folder)
    assert corpus.items[1] == {"text": "Rex: A dog. Ana owns him."}
    assert corpus.questions[0].evidence == {1}
    assert datasets.locomo(folder) == []


def test_sessions_loaded_in_bulk_work_like_any_other(memory):
    loading.fill(memory.session("0"), ["Ana keeps bees in Lisbon.", "The rent is due on Friday."])
    loading.clone(memory, "0", ["1", "2"])
    assert memory.status().pending == 0
    memory.session("1").add("Ben plays the violin.")
    assert [len(memory.session(name).list()) for name in "012"] == [2, 3, 2]
    assert memory.session("2").search("Who keeps bees?")[0].text == "Ana keeps bees in Lisbon."
