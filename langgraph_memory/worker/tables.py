"""The tables of the workers, and of the questions that wait for them."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Table,
    Text,
    text,
)

from langgraph_memory.ledger.tables import metadata

requests = Table(
    "requests",  # Questions for the worker, kept only until they are answered.
    metadata,
    Column("id", Text, primary_key=True),
    Column("sessions", Text, nullable=False),  # The keys that it reads, joined by spaces.
    Column("asked", Double, nullable=False),
    Column("owner", Text),
    Column("body", Text, nullable=False),
    Column("reply", Text),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("host", Text, nullable=False),
    Column("pid", BigInteger, nullable=False),
    Column("seen", Double, nullable=False),
    Column("setup", Text),  # A hash of a launched worker's keys and endpoints.
    Column("retire", Boolean, nullable=False, server_default=text("false")),
)
