"""The tables of transcripts, and of what forgetting needs to know about them."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Table, Text

from langgraph_memory.ledger.dialects import AnyText
from langgraph_memory.ledger.tables import counter, metadata, partial_index
from langgraph_memory.memories.tables import belongs_to_memory

# A removed message keeps its row, without its body, so that it is recognised if it is sent again.
messages = Table(
    "messages",
    metadata,
    Column("session", Text, primary_key=True),
    Column("digest", Text, primary_key=True),  # A hash of the thread's id and the message's.
    Column("thread_key", Text, nullable=False),  # A hash of the thread's id.
    Column("position", BigInteger, nullable=False),
    counter("turn"),  # How many of the user's messages the thread had, up to and with this one.
    Column("role", Text, nullable=False),  # "user", "assistant", "tool" or "system".
    Column("mark", Text, nullable=False),  # A short hash of its text, for those with no fixed id.
    Column("at", Double, nullable=False),
    Column("unpromoted", Boolean, nullable=False),  # It can still be made searchable.
    Column("due", Double),  # When it is promoted without a call.
    Column("expires", Double),
    Column("model", Text),  # The only model that may be sent this text.
    Column("deleted", Boolean, nullable=False),  # Removed for good, and not just replaced.
    Column("shown", Text),  # The ids of the memories that the model saw, joined by spaces.
    Column("thread", AnyText),
    Column("body", AnyText),  # JSON; see `message_codec`.
    Index("messages_all", "session", "thread_key", "position"),
    partial_index("messages_live", "session", "thread_key", "position", where="body IS NOT NULL"),
    partial_index("messages_shown", "session", where="shown IS NOT NULL"),
    partial_index("messages_due", "due", where="due IS NOT NULL"),
    partial_index("messages_expires", "expires", where="expires IS NOT NULL"),
)

promotions = Table(
    "promotions",  # The message with this digest became the row of `memories` at this position.
    metadata,
    Column("session", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    belongs_to_memory(),
    Index("promotions_memory", "session", "position"),
)

readers = Table(
    "memory_readers",  # A thread of `session` was shown this memory of another session.
    metadata,
    Column("owner", Text, primary_key=True),
    Column("memory", Text, primary_key=True),
    Column("session", Text, primary_key=True),
    Index("memory_readers_session", "session"),
)

# Its column is not named `session`, because these rows must outlast `erase`.
tombstones = Table(
    "tombstones",  # Short hashes of deleted messages; see `tombstones.py`.
    metadata,
    Column("owner", Text, primary_key=True),
    Column("hash", BigInteger, primary_key=True),
)
