"""Skills follow the Agent Skills specification, and keep the files in their folders."""

import os

import pytest

from langgraph_memory import InvalidArgumentError, Memory, NotFoundError, get_skill_tools
from langgraph_memory.skills import folders, records
from langgraph_memory.testing import ScriptedChatModel, tool_call
from tests.stores import places_holding

FILES = {
    "LICENSE": b"",
    "assets/logo.png": b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
    "references/forms.md": "Sign in the quokkaberry box, s'il te plaît.".encode(),
    "scripts/fill.py": b"print('filled')\r\n",
}


def text(name="pdf", body="See references/forms.md."):
    return f"---\nname: '{name}'\ndescription: Fill in forms.\n---\n{body}\n"


def tree(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


@pytest.fixture
def folder(tmp_path):
    skipped = {".env": b"KEY=1", "scripts/__pycache__/fill.pyc": b"\0"}
    for path, content in {"SKILL.md": text().encode(), **FILES, **skipped}.items():
        (file := tmp_path / "pdf" / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    (tmp_path / "pdf/scripts/fill.py").chmod(0o755)
    (tmp_path / "outside.txt").write_text("private")
    (tmp_path / "pdf/references/link.txt").symlink_to(tmp_path / "outside.txt")
    return tmp_path / "pdf"


@pytest.mark.parametrize("name", ["PDF Processing", "Pdf", "-pdf", "pdf-", "pdf--x", "a_b", "a.b"])
def test_a_new_name_must_follow_the_specification(memory, name):
    with pytest.raises(InvalidArgumentError, match="lowercase letters and digits"):
        memory.skills.add(text(name))
    assert memory.skills.list() == []


def test_a_stored_skill_keeps_a_name_that_a_new_one_could_not_have(memory, monkeypatch, tmp_path):
    skills = memory.skills
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(records, "check_new_name", lambda name: None)
        skills.add(text("PDF Processing"))
    assert skills.add(text("PDF Processing", "Be brief.")).version == 2
    assert skills.rollback("PDF Processing", 1).version == 1
    assert skills.export(tmp_path) == [tmp_path / "PDF Processing/SKILL.md"]
    assert [skills.add(text(name)).version for name in ("pdf-2", "büro", "表格")] == [1, 1, 1]


def test_files_come_back_from_both_kinds_of_export(memory, folder, tmp_path):
    [skill] = memory.skills.add(folder)
    assert skill.files == tuple(FILES)
    memory.export(tmp_path / "all.jsonl")
    with Memory(tmp_path / "copy", worker="external") as copy:
        copy.import_(tmp_path / "all.jsonl")
        copy.skills.export(tmp_path / "out")
    assert tree(tmp_path / "out/pdf") == {"SKILL.md": text().encode(), **FILES}
    assert os.access(tmp_path / "out/pdf/scripts/fill.py", os.X_OK)
    assert not os.access(tmp_path / "out/pdf/LICENSE", os.X_OK)
    assert memory.skills.add(tmp_path / "out")[0].version == 1


def test_each_version_has_its_files(memory, folder):
    skills = memory.skills
    assert skills.add(folder / "SKILL.md").files == tuple(FILES)
    skills.record_run("pdf", task="Fill it in", score=0)
    rewrite = tool_call("Rewrite", new_markdown=text(body="Date it."), rationale="", confidence=1)
    approved = skills.approve(skills.propose("pdf", model=ScriptedChatModel([rewrite])).id)
    assert (approved.version, approved.files) == (2, tuple(FILES))
    assert skills.add(folder)[0].version == 2
    (folder / "scripts/fill.py").write_text("pass")
    assert skills.add(folder)[0].version == 3
    assert skills.add(text(body="Stamp it.")).files == tuple(FILES)
    assert skills.read_file("pdf", "scripts/fill.py") == b"pass"
    skills.rollback("pdf", 1)
    assert skills.read_file("pdf", "scripts/fill.py") == FILES["scripts/fill.py"]
    with pytest.raises(NotFoundError, match="no file"):
        skills.read_file("pdf", "../outside.txt")


def test_a_file_in_a_projects_folder_brings_only_the_standard_folders(memory, folder):
    project = folder.rename(folder.with_name("project"))
    assert memory.skills.add(project / "SKILL.md").files == tuple(FILES)[1:]


def test_a_folder_over_the_limit_is_refused(memory, folder, monkeypatch):
    monkeypatch.setattr(folders, "MOST_BYTES", 100)
    with pytest.raises(InvalidArgumentError, match="limit"):
        memory.skills.add(folder)
    assert memory.skills.list() == []


@pytest.mark.parametrize("path", ["../../fill.py", "scripts/../../../fill.py", "linked/fill.py"])
def test_an_imported_path_cannot_lead_out_of_the_folder(memory, folder, tmp_path, path):
    memory.skills.add(folder)
    memory.export(export := tmp_path / "all.jsonl")
    export.write_text(export.read_text().replace("scripts/fill.py", path))
    (tmp_path / "out/pdf").mkdir(parents=True)
    (tmp_path / "out/pdf/linked").symlink_to(tmp_path)
    with Memory(tmp_path / "copy", worker="external") as copy:
        copy.import_(export)
        with pytest.raises(InvalidArgumentError, match="lead out"):
            copy.skills.export(tmp_path / "out")
    assert not (tmp_path / "fill.py").exists()


def test_a_model_sees_the_files_and_reads_one(memory, folder):
    memory.skills.add(folder)
    _, load_skill = get_skill_tools(memory=memory)
    assert "scripts/fill.py" in load_skill.invoke({"name": "pdf"})
    assert "plaît" in load_skill.invoke({"name": "pdf", "file": "./references/forms.md"})
    assert "binary" in load_skill.invoke({"name": "pdf", "file": "assets/logo.png"})
    assert "no file" in load_skill.invoke({"name": "pdf", "file": ".env"})


def test_erased_runs_and_deleted_files_leave_no_bytes(memory, location, folder):
    skills = memory.skills
    skills.add(folder)
    for n in range(60):  # Enough rows that SQLite moves them between its pages.
        user, word = ("kim", "wombatcake") if n % 3 else ("lee", "kept")
        said = dict.fromkeys(("task", "feedback", "missing_instruction"), word * (n % 7 + 1))
        skills.record_run("pdf", score=0, scores={word: 0}, session_id=user, **said)
    memory.session("kim").erase()
    memory.flush(timeout=60, embed=False)
    assert (places_holding(location, "wombatcake"), len(skills.runs("pdf"))) == ([], 20)
    assert places_holding(location, "quokkaberry")
    skills.delete("pdf")
    memory.flush(timeout=60, embed=False)
    assert places_holding(location, "quokkaberry") == []
