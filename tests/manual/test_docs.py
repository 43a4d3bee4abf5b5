"""The manual runs, links to what exists, and leaves no public name out."""

import inspect
import re

import pytest
import typer

import langgraph_memory
from langgraph_memory.cli.app import app
from tests.manual.helpers import ROOT
from tests.stores import run_python

PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [*filter(blocks, PAGES)], ids=lambda page: page.name)
def test_every_python_block_runs(page, folder):
    run_python("\n".join(blocks(page)), cwd=folder)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [p.name for p in ROOT.glob("docs/*.md") if f"(docs/{p.name})" not in readme] == []


def test_every_public_name_is_documented():
    names = set(langgraph_memory.__all__)
    for kind in ("Memory", "Session", "Conversation", "Skills"):
        members = {n for n, _ in inspect.getmembers(getattr(langgraph_memory, kind)) if n[0] != "_"}
        names |= {name for name in members if not (name[0] == "a" and name[1:] in members)}
    code = " ".join(re.findall(r"`+([^`]+)`+", MANUAL))
    assert [name for name in names if not re.search(rf"\b{name}\b", code)] == []


def test_every_command_is_documented():
    def commands(group, prefix=""):
        for name, command in group.commands.items():
            if hasattr(command, "commands"):
                yield from commands(command, f"{name} ")
            elif not command.hidden:
                yield prefix + name

    found = list(commands(typer.main.get_command(app)))
    assert "skills approve" in found
    assert [n for n in found if not re.search(rf"(`|langgraph-memory ){n}\b", MANUAL)] == []
