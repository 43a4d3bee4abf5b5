"""A store that real cognee wrote is imported as its user maps it, and never guessed."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from langgraph_memory import InvalidArgumentError
from tests.stores import run_python

MAPPING = {"sessions": {"alice": "alice", "bob": 42}, "shared": ["contracts"], "untagged": "skip"}


@pytest.fixture(scope="module")
def cognee(tmp_path_factory):
    """It has moved since cognee wrote it, so the paths in its rows lead nowhere."""
    folder = tmp_path_factory.mktemp("cognee")
    script = Path(__file__).with_name("write_cognee_store.py")
    done = subprocess.run([sys.executable, script, folder], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return folder.rename(folder.with_name(f"{folder.name} moved"))


def texts(session):
    return [each.text for each in session.list()]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_texts_go_where_they_are_mapped_and_cognees_files_stay_as_they_were(cognee, memory):
    before = contents(cognee)
    assert memory.import_cognee(cognee, **MAPPING) == 4
    assert memory.import_cognee(cognee / ".cognee_system", **MAPPING) == 0
    assert [(each.text, each.node_set) for each in memory.session("alice").list()] == [
        ("Alice is allergic to 花生.", ()),
        ("Alice renewed the Acme contract.", ("contracts",)),
    ]
    assert texts(memory.session(42)) == ["Bob's code word is tangerine."]
    assert texts(memory.shared) == ["Meridian has a healthcare contract."]
    assert texts(memory.default) == []
    assert contents(cognee) == before


@pytest.mark.parametrize("where", ["shared", "default"])
def test_untagged_text_goes_where_it_is_sent_and_a_document_is_split(cognee, memory, where):
    memory.import_cognee(cognee, **MAPPING | {"untagged": where})
    found = getattr(memory, where).list()
    passages = [each for each in found if each.source]
    assert "The office closes at six." in [each.text for each in found]
    assert len(passages) > 5 and all(each.source.endswith("handbook.txt") for each in passages)
    assert all(f"Rule {n}." in " ".join(each.text for each in passages) for n in range(20))


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"sessions": {"alice": "alice"}}, "whose text is under 'bob'"),
        ({"sessions": {"bob": "bob"}}, "whose text is under 'alice'"),
        ({"shared": []}, "whose text is under 'contracts'"),
        ({"shared": ["contracts", "Contract"]}, "has no node_set 'Contract'"),
        ({"untagged": None}, "untagged="),
    ],
)
def test_nothing_is_guessed_and_the_error_lists_the_node_sets(cognee, memory, change, cause):
    with pytest.raises(InvalidArgumentError, match=f"{cause}.*'alice', 'bob', 'contracts'"):
        memory.import_cognee(cognee, **MAPPING | change)
    assert (memory.sessions(), texts(memory.shared)) == ([], [])


def test_a_missing_text_stops_the_import_before_it_begins(cognee, memory, tmp_path):
    copy = shutil.copytree(cognee, tmp_path / "copy")
    next(path for path in copy.rglob("text_*") if "Meridian" in path.read_text()).unlink()
    with pytest.raises(InvalidArgumentError, match="its text is not at"):
        memory.import_cognee(copy, **MAPPING)
    assert memory.sessions() == []


def test_a_folder_that_holds_no_cognee_store_is_named(memory, tmp_path):
    with pytest.raises(InvalidArgumentError, match="SYSTEM_ROOT_DIRECTORY"):
        memory.import_cognee(tmp_path, **MAPPING)
    (tmp_path / "cognee_db").write_text("not a database, but long enough to be taken for one" * 9)
    with pytest.raises(InvalidArgumentError, match="cannot read the cognee store"):
        memory.import_cognee(tmp_path, **MAPPING)


def test_the_command_imports_it_without_importing_cognee(cognee, memory, location):
    script = """
        import atexit, os, sys
        from langgraph_memory.cli import main

        os.environ["LANGGRAPH_MEMORY_WORKER"] = "external"
        atexit.register(lambda: print("cognee" in sys.modules))
        main(sys.argv[1:])
    """
    mapping = ["--map", "alice", "--map", "bob=42", "--share", "contracts", "--untagged", "skip"]
    done = run_python(script, "import", cognee, "-l", location, *mapping)
    assert done.stdout.splitlines() == ["Imported 4 new memories.", "False"]
    assert memory.sessions() == ["42", "alice"]
