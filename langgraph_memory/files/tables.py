"""The table of the documents that a session has loaded."""

from sqlalchemy import (
    Column,
    Table,
    Text,
)

from langgraph_memory.ledger.dialects import AnyText
from langgraph_memory.ledger.tables import metadata

files = Table(
    "files",
    metadata,
    Column("session", Text, primary_key=True),
    Column("path", AnyText, primary_key=True),
    Column("digest", Text, nullable=False),
)
