"""The tables of the store and its sessions. Times are seconds since the epoch."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

from langgraph_memory.ledger.dialects import AnyText

metadata = MetaData()


def partial_index(name: str, *columns: str, where: str) -> Index:
    """An index of only the rows that match, so that other rows do not pay for it."""
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


def counter(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, server_default="0")


store = Table(
    "store",  # One row.
    metadata,
    Column("format", Integer, nullable=False),
    Column("id", Text, nullable=False),
    Column("embedder", LargeBinary),  # What the vectors' embedder makes of a fixed sentence.
    Column("engine", Text),  # Where the graph is: "embedded", or a server's URL.
    Column("many_users", Boolean, nullable=False, server_default=text("false")),
    Column("error", AnyText),  # Why the last worker stopped, if it crashed.
    Column("has_leftovers", Boolean),  # Whether `upgrade/leftovers.py` has work to do.
    counter("batches"),
)

sessions = Table(
    "session_states",  # Not "sessions", which release 0.1.0 writes to; see `upgrade/in_place.py`.
    metadata,
    Column("key", Text, primary_key=True),
    Column("name", AnyText),
    # Every change takes a tick of the session's clock, under this row's lock, so a reader that
    # remembers one value finds all later changes. The next three columns hold such ticks.
    counter("clock"),
    counter("epoch"),  # Caches from before it are void.
    counter("removed"),  # The last removal of a memory.
    Column("scrub", BigInteger),  # The last delete whose bytes may be in the ledger's files.
    # The queue; see `worker/queue.py`.
    Column("due", Double),  # When its memories are next extracted.
    Column("deadline", Double),  # The latest `due` for the writes since the last extraction.
    counter("waiting"),  # How many writes those are.
    Column("max_batch", Integer, nullable=False, server_default="256"),
    Column("build_due", Double),  # When its extracted memories next go into the graph.
    Column("error", Text),  # Why its jobs last failed. It quotes no memory.
    # Only for a cognee server; see `worker/uploading.py`.
    Column("dataset", Text),
    Column("purge_due", Double),
    counter("purge_failures"),
    partial_index("sessions_due", "due", where="due IS NOT NULL"),
    partial_index("sessions_build_due", "build_due", where="build_due IS NOT NULL"),
    partial_index("sessions_scrub", "scrub", where="scrub IS NOT NULL"),
)
