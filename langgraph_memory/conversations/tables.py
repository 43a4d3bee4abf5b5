"""The tables of conversations."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, Table, Text

from langgraph_memory.ledger.dialects import AnyText
from langgraph_memory.ledger.tables import metadata, partial_index

# A removed message keeps its row, without its body, so that a replay is recognised.
messages = Table(
    "messages",
    metadata,
    Column("session", Text, primary_key=True),
    Column("digest", Text, primary_key=True),  # A hash of the thread's id and the message's.
    Column("thread_key", Text, nullable=False),  # Postgres cannot index the longest ids.
    Column("position", BigInteger, nullable=False),
    Column("role", Text, nullable=False),  # "user", "assistant", "tool" or "system".
    Column("mark", Text, nullable=False),  # A short hash of its text, for those with no fixed id.
    Column("at", Double, nullable=False),
    Column("unpromoted", Boolean, nullable=False),  # A user's text that is not yet a memory.
    Column("due", Double),  # When the clock promotes it.
    Column("model", Text),  # The only model that may be sent this text.
    Column("deleted", Boolean, nullable=False),  # For good, unlike one that was replaced.
    Column("thread", AnyText),
    Column("body", Text),  # JSON.
    Index("messages_all", "session", "thread_key", "position"),
    partial_index("messages_live", "session", "thread_key", "position", where="body IS NOT NULL"),
    partial_index("messages_due", "due", where="due IS NOT NULL"),
)

message_links = Table(
    "message_links",  # The memories whose text a message holds.
    metadata,
    Column("session", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("memory", Text, primary_key=True),
    Column("place", BigInteger, nullable=False),  # The position in the memory's id.
    Column("version", Integer, nullable=False),
    Column("owner", Text),  # The key of the memory's session, if that is another.
    Column("promoted", Boolean, nullable=False),  # The message is its origin, and not an echo.
    Index("message_links_memory", "memory"),
    partial_index("message_links_owner", "owner", where="owner IS NOT NULL"),
)
