"""An import changes nothing unless its file is whole, and a failed export spoils nothing."""

import json
import os
import threading
import tracemalloc

import pytest
from sqlalchemy import func, select

from langgraph_memory import InvalidArgumentError, StoreError
from langgraph_memory.memories.tables import memories
from langgraph_memory.transfer import jsonl, merging
from tests.stores import run_python
from tests.transfer.helpers import (
    body,
    fill,
)


def edit(**values):
    return lambda line: json.dumps(json.loads(line) | values)


@pytest.mark.parametrize(
    "spoil, cause",
    [
        (lambda line: line[:40], "cut short"),
        (lambda line: "[]", "not a JSON object"),
        (lambda line: "[" * 100_000, "nested too deeply"),
        (edit(text=" "), "blank"),
        (edit(text="x" * 1_000_001), "1 MB"),
        (edit(text="\ud800"), "surrogate"),
        (edit(metadata={"a": "x" * 70_000}), "64 kB"),
        (edit(key="k" * 1_025), "1,024"),
        (edit(session=""), "blank"),
        (edit(session={"reserved": 3}), "session"),
        (edit(id="f" * 24), "id"),
        (edit(at="soon"), "at must be"),
        (edit(version=2**40), "version"),
        (edit(version=None), "missing"),
        (edit(facts={"facts": [1]}), "facts"),
        (edit(labels={"a": 1}), "labels"),
        (edit(table="workers"), "no table"),
        (edit(colour="red"), "no column"),
        (edit(kind="order"), "kind"),
        (edit(utc_offset=90_000), "utc_offset"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_imported(
    memory, other, file, monkeypatch, spoil, cause
):
    monkeypatch.setattr(merging, "PAGE_ROWS", 1)
    memory.default.add_many(["one", "two", "three"])
    memory.export(file)
    text = file.read_text().splitlines()
    file.write_text("\n".join([*text[:3], spoil(text[3]), *text[4:]]))
    with pytest.raises(InvalidArgumentError, match=f"line 4: .*{cause}"):
        other.import_(file)
    assert other.default.list() == []


@pytest.mark.parametrize(
    "spoil, cause",
    [
        (lambda text: text.rsplit("\n", 2)[0], "line 2: the file is cut short"),
        (lambda text: text + text, "line 4: .*one file at a time"),
        (lambda text: text.replace('"version": 2', '"version": 3', 1), "version 3.*upgrade"),
        (lambda text: '{"text": "a document"}', "line 1: this is not an export"),
        (lambda text: "", "line 1: this is not an export"),
    ],
)
def test_a_file_that_is_not_one_whole_export_is_refused(memory, other, file, spoil, cause):
    memory.default.add("one")
    memory.export(file)
    file.write_text(spoil(file.read_text()))
    with pytest.raises(InvalidArgumentError, match=cause):
        other.import_(file)
    assert other.default.list() == []


def test_an_export_saved_again_with_a_bom_and_crlf_loads(memory, other, file):
    memory.default.add("two\nlines, café")
    memory.export(file)
    file.write_text(file.read_text() + "\n", encoding="utf-8-sig", newline="\r\n")
    other.import_(file)
    assert other.default.list() == memory.default.list()


def test_a_path_that_is_no_plain_file_is_refused(memory, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    ledger = memory._backend.db.dialect.folder / "ledger.sqlite"
    for path in (tmp_path, tmp_path / "pipe", tmp_path / "missing" / "x.jsonl", ledger):
        for call in (memory.export, memory.import_):
            with pytest.raises(InvalidArgumentError, match=path.name):
                call(path)


def test_a_failed_export_leaves_the_old_file(memory, tmp_path, monkeypatch):
    (folder := tmp_path / "out").mkdir()
    (file := folder / "export.jsonl").write_text("old")
    monkeypatch.setattr(jsonl, "_REPORT_EVERY", 1)
    memory.default.add_many(["one", "two"])

    def fill_the_disk(*_):
        raise OSError(28, "No space left on device")

    with pytest.raises(StoreError, match="No space"):
        jsonl.export(memory._backend, file, None, fill_the_disk)
    assert ([*folder.iterdir()], file.read_text()) == ([file], "old")
    assert memory.default.add("three")


def test_the_next_export_clears_the_partial_file_of_one_that_was_killed(location, memory, tmp_path):
    (folder := tmp_path / "out").mkdir()
    memory.default.add("one")
    script = """
        import os, sys
        from langgraph_memory import Memory
        os.fsync = lambda _: os._exit(0)
        Memory(sys.argv[1], worker="external").export(sys.argv[2])
    """
    run_python(script, location, folder / "first.jsonl")
    assert [path.name[:8] for path in folder.iterdir()] == [".export-"]
    memory.export(folder / "second.jsonl")
    assert [path.name for path in folder.iterdir()] == ["second.jsonl"]


def test_an_export_is_one_moment_and_blocks_no_writer(memory, file, monkeypatch):
    monkeypatch.setattr(jsonl, "_REPORT_EVERY", 1)
    last = memory.default.add_many([f"note {n}" for n in range(200)])[-1]

    def write(done, _):
        if done == 1:
            writer = threading.Thread(target=memory.default.update, args=(last.id, "changed"))
            writer.start()
            writer.join()

    assert jsonl.export(memory._backend, file, None, write) == 200
    assert memory.default.get(last.id).text == "changed"
    assert "changed" not in file.read_text() and "history" not in file.read_text()


def test_an_import_that_was_cut_short_is_finished_by_the_next(memory, other, tmp_path, monkeypatch):
    monkeypatch.setattr(merging, "PAGE_ROWS", 2)
    fill(memory, tmp_path)
    memory.export(first := tmp_path / "first.jsonl")

    def interrupt(done, total):
        if done > total * 0.7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        jsonl.load(other._backend, first, None, interrupt)
    assert other._backend.db.value(select(func.count()).select_from(memories))
    other.import_(first)
    other.export(second := tmp_path / "second.jsonl")
    assert body(second) == body(first)


def test_memory_use_does_not_follow_the_size_of_the_file(memory, other, file):
    for each in (memory, other):
        each._backend.background.stop()
    memory.default.add_many([f"{n} " + "x" * 100_000 for n in range(300)])
    tracemalloc.start()
    try:
        memory.export(file)
        other.import_(file)
        assert tracemalloc.get_traced_memory()[1] < file.stat().st_size / 2
    finally:
        tracemalloc.stop()
