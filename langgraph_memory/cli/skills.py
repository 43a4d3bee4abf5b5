"""The commands that keep skills and decide on their proposals."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from langgraph_memory.cli import output
from langgraph_memory.cli.common import Run, Yes, command, confirm, new_app
from langgraph_memory.errors import NotFoundError

if TYPE_CHECKING:
    from langgraph_memory.skills.library import Skills
    from langgraph_memory.skills.values import Proposal, Skill

app = new_app("Keep skills, and approve or reject their rewrites.")

Name = Annotated[str, typer.Argument(help="The skill's name.")]
Id = Annotated[str, typer.Argument(help="The proposal's id, as `skills proposals` shows it.")]
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def _said(skill: "Skill") -> str:
    return f"{skill.name} is at version {skill.version}."


@command(app, "add")
def add(
    run: Run,
    path: Annotated[Path, typer.Argument(help="A SKILL.md, or a folder of */SKILL.md.")],
) -> None:
    """Add skills. A changed text becomes a new version."""
    added = run.memory(create=True).skills.add(path)
    skills = added if isinstance(added, list) else [added]
    run.show(skills, "\n".join(map(_said, skills)))


@command(app, "list")
def list_(run: Run) -> None:
    """List the skills."""
    skills = run.memory().skills.list()
    rows = ((each.name, each.version, each.description) for each in skills)
    run.show_table(skills, ("name", "version", "description"), rows)


@command(app, "show")
def show(
    run: Run,
    name: Name,
    version: Annotated[int | None, typer.Option(help="By default the current one.")] = None,
) -> None:
    """Print a skill's text."""
    skill = run.memory().skills.get(name, version=version)
    run.show(skill, skill.markdown.removesuffix("\n").removesuffix("\r"))


@command(app, "runs")
def runs(
    run: Run, name: Name, limit: Annotated[int, typer.Option(help="The most to show.")] = 20
) -> None:
    """List a skill's runs, newest first."""
    found = run.memory().skills.runs(name, limit=limit)
    rows = (
        (f"{r.at:%Y-%m-%d %H:%M}", r.version, r.score, r.task[:200], r.feedback[:200])
        for r in found
    )
    run.show_table(found, ("at", "version", "score", "task", "feedback"), rows)


@command(app, "proposals")
def proposals(
    run: Run,
    name: Annotated[str | None, typer.Argument(help="Only this skill's.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Decided ones too.")] = False,
) -> None:
    """List the proposals that wait for a decision, newest first."""
    found = run.memory().skills.proposals(name, status=None if everything else "proposed")
    rows = ((p.id, p.name, p.version, p.status, p.confidence, p.rationale[:200]) for p in found)
    run.show_table(found, ("id", "skill", "version", "status", "confidence", "rationale"), rows)


@command(app, "diff")
def diff(
    run: Run,
    id: Annotated[str, typer.Argument(help="A proposal's id, or a skill's name for its newest.")],
) -> None:
    """Show what a proposal would change."""
    proposal = _find(run.memory().skills, id)
    if run.json:
        return output.say_json(proposal)
    output.note(f"Proposal {proposal.id} ({proposal.status}, confidence {proposal.confidence})")
    output.note(proposal.rationale)
    for line in proposal.diff.replace("\r\n", "\n").removesuffix("\n").split("\n"):
        # A model reads characters that a terminal does not draw, so the reviewer must see them.
        seen = "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in line)
        output.say(seen, fg=_COLOURS.get(line[:1]))
    return None


def _find(skills: "Skills", id_or_name: str) -> "Proposal":
    try:
        return skills.proposal(id_or_name)
    except NotFoundError:
        waiting = skills.proposals(status="proposed")
        if newest := next((each for each in waiting if each.name == id_or_name), None):
            return newest
        raise


@command(app, "approve")
def approve(
    run: Run,
    id: Id,
    edited: Annotated[
        Path | None, typer.Option(help="A file with your edit of the proposed text.")
    ] = None,
) -> None:
    """Make a proposal the skill's next version."""
    from langgraph_memory.files.text import read_text

    skill = run.memory().skills.approve(id, markdown=read_text(edited) if edited else None)
    run.show(skill, f"Approved as version {skill.version} of {skill.name}.")


@command(app, "reject")
def reject(run: Run, id: Id) -> None:
    """Close a proposal, and leave the skill as it is."""
    run.show(run.memory().skills.reject(id), "Rejected.")


@command(app, "rollback")
def rollback(
    run: Run, name: Name, version: Annotated[int, typer.Argument(help="An existing version.")]
) -> None:
    """Make an earlier version current."""
    skill = run.memory().skills.rollback(name, version)
    run.show(skill, _said(skill))


@command(app, "export")
def export(
    run: Run,
    folder: Annotated[Path, typer.Argument(help="Where each NAME/SKILL.md goes.")],
    names: Annotated[list[str] | None, typer.Argument(help="By default, every skill.")] = None,
) -> None:
    """Write the current versions as a folder of */SKILL.md."""
    files = run.memory().skills.export(folder, *names or ())
    run.show(files, f"Wrote {output.count(len(files), 'skill', 'skills')} to {folder}.")


@command(app, "delete")
def delete(run: Run, name: Name, yes: Yes = False) -> None:
    """Forget a skill, with its versions, runs and proposals."""
    skills = run.memory().skills
    confirm(f"Delete {skills.get(name).name} with its versions, runs and proposals?", yes)
    run.show({"deleted": skills.delete(name)}, "Deleted.")
