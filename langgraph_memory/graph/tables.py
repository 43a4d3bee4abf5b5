"""The tables that hold cognee's graph and vectors. Their rows go with their memory."""

from sqlalchemy import (
    BigInteger,
    Column,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from langgraph_memory.ledger.dialects import AnyBytes, AnyText
from langgraph_memory.ledger.tables import metadata
from langgraph_memory.memories.queueing import BUILT_BY_QUEUE
from langgraph_memory.memories.tables import belongs_to_memory

graph_parts = Table(
    "graph_parts",  # The nodes and edges of one passage of a memory.
    metadata,
    Column("session", Text, primary_key=True),
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("built", BigInteger, nullable=False),  # The tick at which it was written.
    Column("body", AnyText, nullable=False),  # A `Part` as JSON.
    belongs_to_memory(),
    info={BUILT_BY_QUEUE: True},
)

graph_vectors = Table(
    "graph_vectors",  # The vector of an entity's name or of a fact. The first `ask` makes it.
    metadata,
    Column("session", Text, primary_key=True),
    Column("digest", LargeBinary, primary_key=True),
    Column("position", BigInteger, nullable=False),  # One of the memories that have this text.
    Column("built", BigInteger, nullable=False),
    Column("vector", AnyBytes, nullable=False),  # float16
    belongs_to_memory(),
    Index("graph_vectors_position", "session", "position"),
    info={BUILT_BY_QUEUE: True},
)
