"""The tables of extraction: what the models cost, and how far each session was improved."""

from sqlalchemy import BigInteger, Column, Table, Text

from langgraph_memory.ledger.tables import counter, metadata

model_usage = Table(
    "model_usage",
    metadata,
    Column("model", Text, primary_key=True),
    counter("calls"),
    counter("input_tokens"),
    counter("output_tokens"),
    counter("read_locally"),  # Memories that the model refused or could not read.
)

improvements = Table(
    "improvements",
    metadata,
    Column("session", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),  # The session's tick at the last run.
)
