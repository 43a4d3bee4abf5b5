"""The tables of the workers, of what each is working on, and of the questions for them."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    LargeBinary,
    Table,
    Text,
    false,
)

from langgraph_memory.ledger.tables import metadata

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("host", Text, nullable=False),
    Column("pid", BigInteger, nullable=False),
    Column("seen", Double, nullable=False),
    Column("setup", Text),  # A hash of the keys and endpoints of a worker that an app started.
    Column("retire", Boolean, nullable=False, server_default=false()),
)

leases = Table(
    "leases",  # A lease lasts until it is released, or its worker's heartbeat stops.
    metadata,
    Column("job", Text, primary_key=True),
    Column("key", Text, primary_key=True),  # Of a session, or of a request.
    Column("worker", Text, ForeignKey(workers.c.id, ondelete="CASCADE"), nullable=False),
)

requests = Table(
    "requests",  # Kept only until they are answered. They hold no text of a user's.
    metadata,
    Column("id", Text, primary_key=True),
    Column("asked", Double, nullable=False),
    Column("vector", LargeBinary, nullable=False),  # The question's, as float32.
    Column("body", Text, nullable=False),
    Column("reply", Text),
)
