"""The table of the LangGraph store."""

from sqlalchemy import BigInteger, Column, Double, ForeignKeyConstraint, Index, Table, Text

from langgraph_memory.ledger.tables import metadata, partial_index
from langgraph_memory.memories.tables import memories

items = Table(
    "items",
    metadata,
    Column("address", Text, primary_key=True),  # A hash of the path and the key.
    # The namespace, with a "." after each label. In byte order, a prefix is a range.
    Column("path", Text().with_variant(Text(collation="C"), "postgresql"), nullable=False),
    Column("tick", BigInteger, nullable=False),  # Of its first put.
    Column("session", Text, nullable=False),
    Column(
        "position", BigInteger
    ),  # Of the memory that makes it searchable, and that it goes with.
    Column("created", Double, nullable=False),
    Column("updated", Double, nullable=False),
    Column("ttl", Double),
    Column("expires", Double),
    Column("key", Text, nullable=False),  # ASCII JSON, as is the value.
    Column("value", Text, nullable=False),
    ForeignKeyConstraint(
        ["session", "position"], [memories.c.session, memories.c.position], ondelete="CASCADE"
    ),
    Index("items_path", "path", "tick", "expires"),
    Index("items_memory", "session", "position"),
    partial_index("items_owned", "path", "session", where="session <> 'items'"),
    partial_index("items_expires", "expires", where="expires IS NOT NULL"),
)
