"""A skill, a run and a proposal, as users get them."""

import json
from datetime import datetime
from difflib import unified_diff
from typing import Any, Literal

from sqlalchemy import Row

from langgraph_memory.files.text import lines
from langgraph_memory.types import Frozen

ProposalStatus = Literal["proposed", "approved", "rejected"]


class Skill(Frozen):
    """One version of a skill."""

    name: str
    version: int
    description: str
    tools: tuple[str, ...]
    """The tools that its front matter declares."""
    markdown: str
    """The whole `SKILL.md`, exactly as it was given."""
    at: datetime
    files: tuple[str, ...] = ()
    """The paths of the other files in its folder, such as `scripts/fill.py`."""


class Run(Frozen):
    """How well one version of a skill did one task."""

    id: str
    name: str
    version: int
    task: str
    score: float
    scores: dict[str, float]
    """The score in each dimension."""
    feedback: str
    missing_instruction: str
    session_id: str | None
    at: datetime

    @property
    def summary(self) -> str:
        """The same as `feedback`."""
        return self.feedback


class Proposal(Frozen):
    """A rewrite of one version of a skill."""

    id: str
    name: str
    version: int
    """The version that it rewrites."""
    new_version: int | None
    """The version that its approval made."""
    status: ProposalStatus
    old_text: str
    new_text: str
    """What the model wrote or, once approved, the text with the reviewer's edits."""
    diff: str
    """A unified diff, which `git apply` applies in an exported folder."""
    rationale: str
    confidence: float
    at: datetime


def skill(row: Row[Any]) -> Skill:
    paths: Any = [path for path, *_ in json.loads(row.files)]
    return Skill(**row._asdict() | {"tools": json.loads(row.tools), "files": paths})


def run(row: Row[Any]) -> Run:
    return Run(**row._asdict() | {"scores": json.loads(row.scores)})


def proposal(row: Row[Any]) -> Proposal:
    old, new = list(lines(row.old_text)), list(lines(row.new_text))
    diff = "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for line in unified_diff(old, new, f"a/{row.name}/SKILL.md", f"b/{row.name}/SKILL.md")
    )
    return Proposal(**row._asdict(), diff=diff)
