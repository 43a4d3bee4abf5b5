"""Loading files into a session."""

import time

import pytest

from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.files.text import MAX_FILE_BYTES


@pytest.fixture
def docs(tmp_path):
    folder = tmp_path.resolve() / "docs"
    folder.mkdir()
    (folder / "deals.csv").write_text("name,city\nAcme,Porto\nBorealis,Oslo\n")
    (folder / "terms.md").write_text("# Terms\n\nInvoices are due in thirty days.\n")
    return folder


@pytest.fixture
def session(memory):
    return memory.session("kim")


def texts(session):
    return sorted(record.text for record in session.list())


def test_hits_name_their_file(session, docs):
    report = session.ingest(docs)
    assert report.loaded == {str(docs / "deals.csv"): 2, str(docs / "terms.md"): 1}
    hit = session.search("Borealis")[0]
    assert (hit.text, hit.source) == ("name: Borealis; city: Oslo", str(docs / "deals.csv"))


def test_only_shared_files_reach_other_sessions(memory, session, docs):
    session.ingest(docs / "deals.csv")
    memory.shared.ingest(docs / "terms.md")
    hits = memory.session("lee").search("Borealis invoices")
    assert [(hit.source, hit.shared) for hit in hits] == [(str(docs / "terms.md"), True)]


def test_each_session_loads_a_file_for_itself(memory, session, docs):
    session.ingest(docs)
    memory.session("lee").ingest(docs)
    assert texts(memory.session("lee")) == texts(session) != []


def test_an_unchanged_file_changes_nothing_however_it_is_named(session, docs, monkeypatch):
    session.ingest(docs)
    before = session.list()
    monkeypatch.chdir(docs)
    (docs / "deals.csv").touch()
    report = session.ingest("../docs/deals.csv")
    assert (report.loaded, report.unchanged) == ({}, (str(docs / "deals.csv"),))
    assert session.list() == before


def test_a_changed_file_replaces_only_the_passages_that_changed(session, docs):
    path = docs / "deals.csv"
    session.ingest(path)
    acme = session.list()[0]
    path.write_text("name,city\nAcme,Porto\nCedar,Graz\n")
    session.ingest(path)
    assert texts(session) == ["name: Acme; city: Porto", "name: Cedar; city: Graz"]
    assert session.get(acme.id).text == acme.text
    assert not any("Borealis" in hit.text for hit in session.search("Borealis"))


def test_a_file_changed_on_a_later_day_keeps_its_other_passages(session, docs, monkeypatch):
    path = docs / "deals.csv"
    session.ingest(path)
    before = {record.id for record in session.list()}
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 2 * 86_400)
    path.write_text(path.read_text() + "Cedar,Graz\n")
    session.ingest(path)
    assert before < {record.id for record in session.list()}


def test_an_emptied_file_takes_only_its_own_passages_away(session, docs):
    for name in ("a.txt", "b.txt"):
        (docs / name).write_text("The same words.")
        session.ingest(docs / name)
    session.add("The same words.")
    (docs / "a.txt").write_text("")
    session.ingest(docs / "a.txt")
    assert [record.source for record in session.list()] == [str(docs / "b.txt"), None]


def test_a_bad_file_is_named_and_stops_no_other(session, docs):
    (docs / "a.json").write_text("{")
    with (docs / "big.txt").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    report = session.ingest(docs / "gone.txt", docs / ("x" * 300), docs)
    causes = {"gone.txt": "No such", "x" * 300: "too long"}
    causes |= {"a.json": "not valid JSON", "big.txt": "100 MB"}
    assert list(report.failed) == [str(docs / name) for name in causes]
    assert all(cause in report.failed[str(docs / name)] for name, cause in causes.items())
    assert len(texts(session)) == 3


def test_a_link_to_itself_is_named_and_stops_no_other(session, docs):
    (docs / "loop.txt").symlink_to("loop.txt")
    assert list(session.ingest(docs / "loop.txt", docs).failed) == [str(docs / "loop.txt")]
    assert len(texts(session)) == 3


def test_a_file_that_is_gone_keeps_its_passages(session, docs):
    session.ingest(docs)
    (docs / "terms.md").unlink()
    session.ingest(docs)
    assert len(texts(session)) == 3


def test_a_file_that_breaks_late_keeps_its_old_passages(session, docs):
    path = docs / "log.jsonl"
    path.write_text('{"n": "old"}')
    session.ingest(path)
    path.write_text("".join(f'{{"n": {n}}}\n' for n in range(1200)) + "{")
    assert "line 1201" in session.ingest(path).failed[str(path)]
    assert texts(session) == ["n: old"]


def test_a_file_loads_again_after_an_erase(session, docs):
    session.ingest(docs)
    before = texts(session)
    session.erase()
    session.ingest(docs)
    assert texts(session) == before


def test_a_deleted_passage_stays_deleted_until_all_of_its_file_has_gone(session, docs):
    session.ingest(docs / "deals.csv")
    session.delete(session.list()[0].id)
    session.ingest(docs / "deals.csv")
    assert texts(session) == ["name: Borealis; city: Oslo"]
    session.delete(session.list()[0].id)
    session.ingest(docs / "deals.csv")
    assert texts(session) == ["name: Acme; city: Porto", "name: Borealis; city: Oslo"]


def test_a_wrong_argument_loads_nothing(session, docs):
    with pytest.raises(InvalidArgumentError, match="expected a path"):
        session.ingest(docs, "")
    assert texts(session) == []


async def test_the_async_twin_loads_the_same(session, docs):
    assert sum((await session.aingest(docs)).loaded.values()) == len(texts(session)) == 3


def test_an_export_left_in_a_folder_is_not_shared(memory, tmp_path):
    (folder := tmp_path / "folder").mkdir()
    memory.session("kim").add("My salary is 90K")
    memory.export(folder / "backup.jsonl")
    [reason] = memory.shared.ingest(folder).failed.values()
    assert "load it with import" in reason
    assert memory.shared.list() == []
