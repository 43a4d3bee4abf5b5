"""The tables of memories and of their earlier versions."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from langgraph_memory.ledger.dialects import AnyText
from langgraph_memory.ledger.tables import counter, metadata, partial_index


def _version_columns() -> list[Column[Any]]:
    return [
        Column("id", Text, nullable=False),
        Column("version", Integer, nullable=False),
        Column("at", Double, nullable=False),
        Column("expires", Double),
        Column("key", AnyText),
        Column("author", AnyText),
        Column("thread", AnyText),
        Column("labels", Text),  # A JSON list.
        Column("metadata", Text),  # A JSON object.
        Column("source", AnyText),  # The ingested file.
        Column("origin", Text),  # "turn" while it waits to be distilled; "item" for a store's.
        Column("model", Text),  # The only model that may be sent this text.
        Column("facts", Text),  # An Extraction as JSON, set before cognee sees the text.
        Column("text", AnyText, nullable=False),
    ]


memories = Table(
    "memories",
    metadata,
    Column("session", Text, primary_key=True),
    Column("position", BigInteger, primary_key=True, autoincrement=False),  # Its first tick.
    Column("stamp", BigInteger, nullable=False),  # The tick of its text.
    Column("changed", BigInteger, nullable=False),  # The tick of its last change of any kind.
    Column("fingerprint", LargeBinary, nullable=False),  # Equal for a repeat, or the same key.
    Column("queued", Double),  # When it may next be tried; NULL once it is in the graph.
    counter("attempts"),
    Column("split", Integer),  # The largest batch that it may lead, after a failure.
    *_version_columns(),
    Column("vectors", LargeBinary),
    Index("memories_changed", "session", "changed"),
    Index("memories_fingerprint", "session", "fingerprint"),
    partial_index("memories_queued", "session", "queued", "position", where="queued IS NOT NULL"),
    partial_index("memories_failing", "session", "attempts", where="attempts > 0"),
    partial_index("memories_unembedded", "session", "position", where="vectors IS NULL"),
    partial_index("memories_expires", "expires", where="expires IS NOT NULL"),
    partial_index("memories_source", "session", "source", where="source IS NOT NULL"),
)

history = Table(
    "history",
    metadata,
    Column("session", Text, nullable=False),
    Column("successor", Text, nullable=False),  # The id of the memory that is current.
    Column("replaced_at", Double, nullable=False),
    *_version_columns(),
    Index("history_successor", "session", "successor"),
    Index("history_id", "session", "id", "version", unique=True),
)
