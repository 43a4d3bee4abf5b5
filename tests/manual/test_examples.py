"""Every example and notebook runs from top to bottom, with no key."""

import re
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient

from tests.manual.helpers import ROOT
from tests.stores import new_database

NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
SHOWS = {
    "personal_assistant": ["peanuts", "in Spanish", "risotto"],
    "quick_start": ["We signed Acme Corp", "Nothing relevant"],
    "support_bot": ["from billing.md", "I paid for the yearly plan"],
    "sales_helper": ["ends in May", "10% discount"],
    "research_assistant": ["born in Warsaw"],
    "service": ["Shellfish gives me hives", "bob: I do not know."],
    "skill_loop": ["0.42", "+3. The caller owns"],
}


def run(name, folder, *arguments):
    command = [sys.executable, ROOT / "examples" / f"{name}.py", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert [text for text in SHOWS[name] if text not in done.stdout] == [], done.stdout


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("examples/*.py")))
def test_an_example_runs_and_ends(name, folder):
    run(name, folder)


@pytest.mark.servers
def test_the_service_runs_on_postgres(folder):
    with new_database() as url:
        run("service", folder, url)
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_keeps_its_outputs_with_no_error_or_local_path(path):
    cells = nbformat.read(path, as_version=4).cells
    outputs = [each for cell in cells for each in cell.get("outputs", ())]
    assert outputs
    assert not any(each.output_type == "error" or each.get("name") == "stderr" for each in outputs)
    assert not re.search(r"/(tmp|home|root|Users|var)/|site-packages", repr(outputs))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs(path, folder):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}}).execute()
    shown = {
        cell.id: "".join(each.get("text", "") for each in cell.outputs)
        for cell in notebook.cells
        if cell.cell_type == "code"
    }
    assert any(shown.values())
    if path.stem == "guide":
        assert "Acme" in shown["recall"] and "Acme" not in shown["second-user"]
        assert "Acme" in shown["hand-built"] and "Meridian" in shown["hand-built"]
        assert (folder / "graph.html").stat().st_size
