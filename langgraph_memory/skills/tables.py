"""The tables of skills, their runs and their proposals."""

from sqlalchemy import Column, Double, Index, Integer, Table, Text

from langgraph_memory.ledger.dialects import AnyBytes, AnyText
from langgraph_memory.ledger.sessions import Scope
from langgraph_memory.ledger.tables import metadata

SKILLS = Scope("skills")
"""No id names this session. Its memories are the search index of the current skills."""

skills = Table(
    "skills",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", Integer, nullable=False),  # The current one.
    Column("added", Integer, nullable=False),  # The one whose text the program last added.
)

versions = Table(
    "skill_versions",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
    Column("description", AnyText, nullable=False),
    Column("tools", Text, nullable=False),  # A JSON list.
    Column("markdown", AnyText, nullable=False),
    # A JSON list of each file's path, its digest, and whether it is executable.
    Column("files", AnyText, nullable=False, server_default="[]"),
)

contents = Table(
    "skill_contents",  # The bytes of a skill's files. Versions share those that have not changed.
    metadata,
    Column("name", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("content", AnyBytes, nullable=False),
)

# No foreign key leads to a skill, so that a session's export loads in a store that lacks it.
runs = Table(
    "skill_runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("session", Text),
    Column("at", Double, nullable=False),
    Column("score", Double, nullable=False),
    Column("scores", AnyText, nullable=False),  # A JSON object.
    Column("task", AnyText, nullable=False),
    Column("feedback", AnyText, nullable=False),
    Column("missing_instruction", AnyText, nullable=False),
    Index("skill_runs_name", "name", "at"),
    Index("skill_runs_session", "session"),
)

proposals = Table(
    "skill_proposals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("version", Integer, nullable=False),  # The one that it rewrites.
    Column("new_version", Integer),
    Column("status", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("confidence", Double, nullable=False),
    Column("rationale", AnyText, nullable=False),
    Column("new_text", AnyText, nullable=False),
    Index("skill_proposals_name", "name", "at"),
)

quotes = Table(
    "skill_quotes",  # Each session whose text a run or a proposal may quote.
    metadata,
    Column("id", Text, primary_key=True),
    Column("session", Text, primary_key=True),
    Index("skill_quotes_session", "session"),
)
