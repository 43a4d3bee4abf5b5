"""Skills come in from text and files, and go out as folders."""

import codecs
from contextlib import suppress

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from langgraph_memory import InvalidArgumentError
from langgraph_memory.skills import documents, records
from tests.skills.samples import NAME, NEW, OLD, propose, skill

CRLF = OLD.replace("\n", "\r\n")
SPELLINGS = [OLD, CRLF, "\ufeff" + OLD, "\ufeff" + CRLF, "\n" + OLD, OLD.replace("---", "--- ")]


@pytest.mark.parametrize("text", [*SPELLINGS, OLD + "\0 \uffff \u2028 ---\n"])
def test_front_matter_loads_and_the_text_is_kept_exactly(memory, text):
    added = memory.skills.add(text)
    assert added == memory.skills.get(NAME)
    assert (added.markdown, added.version) == (text, 1)
    assert added.description == "Review a pull request for bugs."
    assert added.tools == ("Read", "Grep", "Bash(git diff:*)")


@pytest.mark.parametrize("data", [codecs.BOM_UTF8 + CRLF.encode(), CRLF.encode("utf-16")])
def test_a_file_from_windows_loads(memory, tmp_path, data):
    (tmp_path / "SKILL.md").write_bytes(data)
    assert memory.skills.add(tmp_path / "SKILL.md").markdown == CRLF


def test_a_str_is_never_a_path(memory, tmp_path):
    (tmp_path / "SKILL.md").write_text(OLD)
    with pytest.raises(InvalidArgumentError, match=r"pathlib\.Path"):
        memory.skills.add(str(tmp_path / "SKILL.md"))


def test_a_folder_is_added_whole_or_not_at_all(memory, tmp_path):
    folder = tmp_path / "skills"
    for name, text in {"a": skill("a"), "b": "no front matter"}.items():
        (folder / name).mkdir(parents=True)
        (folder / name / "SKILL.md").write_text(text)
    with pytest.raises(InvalidArgumentError, match=r"b.SKILL\.md: .*no front matter"):
        memory.skills.add(folder)
    (folder / "b/SKILL.md").write_text(skill("a", "Another."))
    with pytest.raises(InvalidArgumentError, match="another skill there is named 'a'"):
        memory.skills.add(folder)
    assert memory.skills.list() == []
    (folder / "b/SKILL.md").write_text(skill("b"))
    assert [each.name for each in memory.skills.add(folder)] == ["a", "b"]
    assert [each.name for each in memory.skills.add(folder / "b")] == ["b"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" ", "blank"),
        (OLD.encode(), "must be text"),
        ("---\nname: a\n---\nDo it.", "no `description`"),
        ("---\n- a\n---\nDo it.", "key: value"),
        (skill("a", body=" "), "empty"),
        (OLD.replace("\n", "\r"), "end in CR"),
        (skill("a", "Use when: it rains"), "line 3.*quotes"),
        (skill("[a]"), "must be text"),
        (skill("a", r'"\ud800"'), "surrogate"),
        (skill("a", r'"\UFFFFFFFF"'), "not YAML"),
        (skill("a", "!!python/object/apply:os.getcwd []"), "must be text"),
        (skill("a", "b\ntools: {c: d}"), "list of names"),
        pytest.param(skill("a", "[" * 2_000), "not YAML", id="deep"),
        pytest.param(skill("a", "b" * 64_000), "64 kB", id="long front matter"),
        pytest.param(skill("a", body="b" * 1_000_000), "1 MB", id="long"),
    ],
)
def test_a_bad_skill_is_refused_with_its_cause(text, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        documents.parse(text)


def test_yaml_values_stay_text_and_aliases_are_not_expanded():
    levels = "".join(f"\nk{n + 1}: &k{n + 1} {{<<: [*k{n}, *k{n}]}}" for n in range(200))
    found = documents.parse(skill("no", f"1.10\ntools: [on]\nk0: &k0 {{a: b}}{levels}"))
    assert found[:3] == ("no", "1.10", ("on",))


@pytest.mark.parametrize(
    "name", ["../out", "/tmp/out", "..", ".", "a/b", "a\\b", "C:out", ".git", "a\nb", "a" * 65]
)
def test_a_name_cannot_steer_an_export_out_of_its_folder(name):
    with pytest.raises(InvalidArgumentError, match="cannot name"):
        documents.parse(f"---\n{yaml.safe_dump({'name': name, 'description': 'b'})}---\nDo it.")


@given(st.text("ab:-[]{}&*!|>'\"#%@ \t\r\n\\/.\ufeff\0", max_size=40), st.text(max_size=20))
def test_any_front_matter_is_read_or_refused(name, description):
    with suppress(InvalidArgumentError):
        found = documents.parse(skill(name, description))
        assert found.description and not {"/", "\\"} & set(found.name) and found.name[0] != "."


def test_an_export_follows_no_link(skills, tmp_path):
    outside, folder = tmp_path / "outside", tmp_path / "out"
    outside.mkdir(), folder.mkdir()
    (outside / "SKILL.md").write_text("mine")
    (folder / NAME).symlink_to(outside)
    with pytest.raises(InvalidArgumentError, match="lead out of"):
        skills.export(folder)
    (folder / NAME).unlink(), (folder / NAME).mkdir()
    (folder / NAME / "SKILL.md").symlink_to(outside / "SKILL.md")
    assert [file.read_text() for file in skills.export(folder)] == [OLD]
    assert (outside / "SKILL.md").read_text() == "mine"


def test_two_skills_never_share_an_exported_folder(skills, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "check_new_name", lambda name: None)  # As in release 0.1.0.
    skills.add(skill("Code-Review"))
    with pytest.raises(InvalidArgumentError, match="letter case"):
        skills.export(tmp_path / "out")
    assert skills.export(tmp_path / "out", NAME) == [tmp_path / "out" / NAME / "SKILL.md"]


def test_the_exported_folder_loads_in_deepagents(skills, tmp_path):
    from deepagents.backends.filesystem import FilesystemBackend
    from deepagents.middleware.skills import SkillsMiddleware
    from langchain.agents import create_agent

    from langgraph_memory.testing import ScriptedChatModel

    skills.approve(propose(skills).id)
    for number, text in enumerate(SPELLINGS):
        skills.add(text.replace(NAME, f"spelling-{number}"))
    assert skills.export(tmp_path / "out")[0].read_text() == NEW
    backend = FilesystemBackend(root_dir=tmp_path, virtual_mode=True)
    model = ScriptedChatModel(["Hello."])
    agent = create_agent(model, middleware=[SkillsMiddleware(backend=backend, sources=["/out/"])])
    agent.invoke({"messages": "Hi"})
    assert all(f"/out/{each.name}/SKILL.md" in model.seen[0][0].text for each in skills.list())
