"""The table of the LangGraph store."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, Table, Text

from langgraph_memory.ledger.dialects import AnyBytes, AnyText
from langgraph_memory.ledger.sessions import Scope
from langgraph_memory.ledger.tables import metadata, partial_index
from langgraph_memory.memories.tables import belongs_to_memory

NO_SESSION = Scope("items")
"""Holds the items that belong to no session. No id names it, and the worker never takes it."""

PATH_BYTES = 2_000
"""Postgres cannot index much more."""

items = Table(
    "items",
    metadata,
    Column("address", Text, primary_key=True),  # A hash of the path and the key.
    # The namespace, with a "." after each label. In byte order, a prefix is a range.
    Column("path", Text().with_variant(Text(collation="C"), "postgresql"), nullable=False),
    Column("tick", BigInteger, nullable=False),  # Of its first put.
    Column("session", Text, nullable=False),
    Column("position", BigInteger),  # Of the memory that holds its indexed text, if it has one.
    Column("created", Double, nullable=False),
    Column("updated", Double, nullable=False),
    Column("ttl", Double),
    Column("expires", Double),
    Column("key", AnyText, nullable=False),  # ASCII JSON, as is the value.
    Column("value", AnyText, nullable=False),
    # Only with `index={"embed": ...}`: a unit vector of float32 for each indexed text.
    Column("dims", Integer),
    Column("vectors", AnyBytes),
    belongs_to_memory(),
    Index("items_path", "path", "tick", "address", "expires"),
    Index("items_memory", "session", "position"),
    partial_index("items_owned", "path", "session", where="session <> 'items'"),
    partial_index("items_expires", "expires", where="expires IS NOT NULL"),
)
