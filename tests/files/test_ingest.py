"""Loading files into a session."""

import io
import os
import time

import pytest
from fastapi import UploadFile
from langchain_core.messages import AIMessage, HumanMessage

from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.files import ingesting
from langgraph_memory.files.text import MAX_FILE_BYTES
from tests.files.documents import epub, presentation, saved, word, workbook
from tests.stores import places_holding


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


def test_a_folder_gives_its_visible_files_in_order_and_lists_the_other_types(session, tmp_path):
    root = tmp_path.resolve() / ".docs"
    names = ["z.txt", "b/c.MD", "x.png", "~$a.docx", ".env.txt", ".git/d.txt", "../out/e.txt"]
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("text")
    os.mkfifo(root / "pipe.txt")
    links = {"loop": ".", "out": "../out", "e.txt": "../out/e.txt", "self.txt": "self.txt"}
    links |= {"hidden.txt": ".env.txt", "broken.txt": "gone", "inside.txt": "z.txt"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    report = session.ingest(root, name="help")
    assert list(report.loaded) == ["help/b/c.MD", "help/inside.txt", "help/z.txt"]
    assert (report.skipped, report.failed) == (("help/x.png",), {})
    assert session.ingest(root).skipped == (str(root / "x.png"),)
    assert "not supported" in session.ingest(root / "x.png").failed[str(root / "x.png")]


def test_a_name_makes_two_copies_of_an_upload_one_document(session, tmp_path):
    for folder, price in (("first", 40), ("second", 45)):
        (tmp_path / folder).mkdir()
        (path := tmp_path / folder / "upload").write_text(f"item,price\nlatte,{price}")
        assert session.ingest(path, name="prices.csv").loaded == {"prices.csv": 1}
    assert [(hit.text, hit.source) for hit in session.search("latte")] == [
        ("item: latte; price: 45", "prices.csv")
    ]


def test_bytes_and_file_objects_load_as_paths_do(session, docs):
    data = (docs / "deals.csv").read_bytes()
    (written := io.BytesIO()).write(data)
    assert session.ingest(data, name="deals.csv").loaded == {"deals.csv": 2}
    for upload in (bytearray(data), written, io.StringIO(data.decode())):
        assert session.ingest(upload, name="deals.csv").unchanged == ("deals.csv",)
    assert session.ingest(UploadFile(written, filename="deals.csv")).unchanged == ("deals.csv",)
    with (docs / "terms.md").open("rb") as file:
        assert session.ingest(file, name="Terms").loaded == {"Terms": 1}
    assert "closed" in session.ingest(file, name="Terms").failed["Terms"]


def test_an_upload_needs_one_name(session, docs):
    with pytest.raises(InvalidArgumentError, match="no name"):
        session.ingest(docs, b"text")
    with pytest.raises(InvalidArgumentError, match="one document"):
        session.ingest(b"a", b"b", name="a.txt")
    assert "must end in" in session.ingest(b"text", name="notes").failed["notes"]
    assert session.sources() == []


def test_an_endless_upload_is_refused(session):
    class Endless:
        def read(self, size):
            return bytes(size)

    assert "100 MB" in session.ingest(Endless(), name="a.txt").failed["a.txt"]


def test_office_files_and_books_are_found_by_their_text(session):
    uploads = {
        "a.docx": ("walrus", word("The walrus sleeps.")),
        "b.xlsx": ("heron", saved(workbook([["bird", "count"], ["heron", 3]]))),
        "c.pptx": ("badger", saved(presentation(("Digging", "The badger digs.")))),
        "d.epub": ("otter", epub("<p>The otter swims.</p>")),
    }
    for name, (_, data) in uploads.items():
        session.ingest(data, name=name)
    assert [session.search(query)[0].source for query, _ in uploads.values()] == list(uploads)


def test_a_passage_is_found_by_its_documents_name(session):
    session.ingest(b"Roll two dice, then trade sheep for ore.", name="games/Catan.md")
    session.ingest(b"The rules: move a pawn, then press the clock.", name="games/Chess.md")
    assert session.search("Catan")[0].source == "games/Catan.md"
    assert session.search("How do I play Catan?")[0].source == "games/Catan.md"


def test_sources_are_listed_and_removed(memory, session, docs):
    session.ingest(docs)
    session.ingest(b"Open at nine.", name="hours.txt")
    memory.shared.ingest(b"Shared.", name="shared.txt")
    assert session.sources() == [str(docs / "deals.csv"), str(docs / "terms.md"), "hours.txt"]
    assert session.delete_where(source=docs / "deals.csv") == 2
    assert session.delete_where(source="hours.txt") == 1
    assert session.sources() == [str(docs / "terms.md")]
    assert session.ingest(b"Open at nine.", name="hours.txt").loaded == {"hours.txt": 1}


def test_the_latest_labels_and_metadata_hold_for_every_passage(session):
    def tags():
        return {(each.node_set, each.metadata.get("v")) for each in session.list()}

    rows = b"name,city\nAcme,Porto\nBorealis,Oslo\n"
    session.ingest(rows, name="a.csv", node_set="draft", metadata={"v": 1})
    assert tags() == {(("draft",), 1)}
    first, second = session.list()
    session.delete(second.id)
    assert session.ingest(rows, name="a.csv", node_set="final").loaded == {"a.csv": 1}
    assert tags() == {(("final",), None)}
    session.ingest(rows + b"Cedar,Graz", name="a.csv", metadata={"v": 2})
    assert tags() == {((), 2)}
    assert (session.count(metadata={"v": 2}), session.count(node_set="final")) == (3, 0)
    assert session.list()[0].id == first.id


def test_of_two_overlapping_loads_the_later_one_stands(session, monkeypatch):
    def overtaken(*_):
        yield from (f"old {n}" for n in range(1000))
        monkeypatch.undo()
        session.ingest(b"new", name="a.txt")
        yield "old again"

    monkeypatch.setattr(ingesting, "passages", overtaken)
    session.ingest(b"old", name="a.txt")
    assert texts(session) == ["new"]


def test_an_interrupted_load_is_finished_by_the_next(session, monkeypatch):
    def interrupted(*_):
        yield from (f"part {n}" for n in range(1000))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ingesting, "passages", interrupted)
        session.ingest(b"whole", name="a.txt")
    session.ingest(b"whole", name="a.txt")
    assert texts(session) == ["whole"]


def test_loading_a_changed_file_changes_no_transcript(memory, session):
    memory.shared.ingest(b"Refunds take fourteen dayz, code QX-4471.", name="help.md")
    session.ingest(b"The vault code is ZK-9913.", name="vault.txt")
    chat = session.conversation("one")
    reply = AIMessage("Refunds take fourteen dayz, code QX-4471. The vault is ZK-9913.")
    shown = session.search("refund vault code")
    assert chat.record([HumanMessage("What are the codes?"), reply], shown=shown) == len(shown) == 2
    before = chat.messages()
    memory.shared.ingest(b"Refunds take fourteen days.", name="help.md")
    session.ingest(b"Ask Mia for the vault code.", name="vault.txt")
    assert chat.messages() == before
    assert [each.text for each in session.list(kind="passage")] == ["Ask Mia for the vault code."]


def test_a_removed_document_leaves_neither_its_text_nor_its_name(
    graph_memory, graph_location, user
):
    session = graph_memory.session(user)
    session.ingest(b"The gate code is WQ-5528.", name="zanzibar-gate.txt")
    session.ingest(b"The gate is open.", name="zanzibar-gate.txt")
    session.flush()
    assert not places_holding(graph_location, "WQ-5528")
    session.delete_where(source="zanzibar-gate.txt")
    session.flush()
    assert not places_holding(graph_location, "zanzibar")


def test_a_list_of_files_is_refused_with_the_remedy(memory, tmp_path):
    for several in ([tmp_path], tmp_path.glob("*")):
        with pytest.raises(ValueError, match=r"ingest\(\*files\)"):
            memory.default.ingest(several)
