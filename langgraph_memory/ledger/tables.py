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
    counter("batches"),
    counter("model_calls"),
)

sessions = Table(
    "sessions",
    metadata,
    Column("key", Text, primary_key=True),
    Column("name", AnyText),
    # Every change takes a tick of the session's clock, under this row's lock, so a reader that
    # remembers one value finds all later changes. The next five columns hold such ticks.
    counter("clock"),
    counter("epoch"),  # Caches from before it are void.
    counter("removed"),  # The last removal of a memory.
    counter("stale"),  # The last change to text that the dataset may hold.
    counter("rebuilt"),  # The last time that the dataset was dropped.
    Column("scrub", BigInteger),  # The last delete whose bytes may be in the ledger's files.
    Column("purge", Double),  # When the dataset is to be dropped and built again.
    Column("calm", Double),  # Until when a delete that nobody waits for puts that off.
    Column("due", Double),  # When the worker is next needed.
    Column("deadline", Double),  # The latest `due` for the writes since the last batch.
    counter("waiting"),  # How many writes those are.
    Column("max_batch", Integer, nullable=False, server_default="256"),
    Column("owner", Text),  # The worker that last claimed it.
    Column("torn", Boolean, nullable=False, server_default=text("false")),  # Half written.
    counter("failures"),  # Failed purges in a row.
    Column("error", AnyText),
    partial_index("sessions_due", "due", where="due IS NOT NULL"),
    partial_index("sessions_scrub", "scrub", where="scrub IS NOT NULL"),
)
