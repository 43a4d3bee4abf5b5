"""The table that says which version of each document a session has loaded."""

from sqlalchemy import BigInteger, Boolean, Column, Table, Text, true

from langgraph_memory.ledger.tables import metadata

files = Table(
    "files",
    metadata,
    Column("session", Text, primary_key=True),
    Column("source_key", BigInteger, primary_key=True, autoincrement=False),  # As in `memories`.
    Column("digest", Text, nullable=False),  # The SHA-256 of the document's bytes.
    Column("tagging", BigInteger),  # A digest of its labels and metadata, if it has any.
    Column("complete", Boolean, nullable=False, server_default=true()),
)
