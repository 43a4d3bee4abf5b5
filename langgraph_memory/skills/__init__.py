"""Skills: versioned `SKILL.md` texts, their graded runs, and rewrites that a person approves."""
