"""The tables of sessions, memories and the worker."""

from typing import Any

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

files = Table(
    "files",
    metadata,
    Column("session", Text, primary_key=True),
    Column("path", AnyText, primary_key=True),
    Column("digest", Text, nullable=False),
)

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
