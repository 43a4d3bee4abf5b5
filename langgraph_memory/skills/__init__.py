"""Skills: versioned `SKILL.md` texts, their graded runs, and rewrites that a person approves."""

from langgraph_memory.skills.library import Skills
from langgraph_memory.skills.values import Proposal, Run, Skill

__all__ = ["Proposal", "Run", "Skill", "Skills"]
