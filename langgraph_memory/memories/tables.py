"""The tables of memories, their earlier versions, their tags, and the sources of guesses."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    false,
)

from langgraph_memory.ledger.dialects import AnyBytes, AnyText
from langgraph_memory.ledger.tables import counter, metadata, partial_index


def _version_columns() -> list[Column[Any]]:
    return [
        Column("id", Text, nullable=False),
        Column("version", Integer, nullable=False),
        Column("at", Double, nullable=False),
        Column("utc_offset", Integer, nullable=False, server_default="0"),  # In seconds.
        Column("expires", Double),
        Column("origin", Text, nullable=False, server_default="add"),  # See `types.Origin`.
        Column("kind", Text, nullable=False, server_default="fact"),  # A guess; see `types.Kind`.
        Column("key", AnyText),
        Column("author", AnyText),
        Column("thread", AnyText),
        Column("labels", AnyText),  # A JSON list.
        Column("metadata", AnyText),  # A JSON object.
        Column("source", AnyText),  # The name of the document that it is a passage of.
        Column("model", Text),  # The only model that may be sent this text.
        Column("text", AnyText, nullable=False),
    ]


UNCLASSIFIED = "traits IS NULL AND origin IN ('add', 'tool', 'turn')"
IMPORTANT = "importance > 0"
AWAITS_MODEL = "model IS NOT NULL AND model_due IS NOT NULL AND kind <> 'reply'"
"""The condition for a memory that its model has yet to read."""

memories = Table(
    "memories",
    metadata,
    Column("session", Text, primary_key=True),
    # The next three hold ticks of the session's clock.
    Column("position", BigInteger, primary_key=True, autoincrement=False),  # When it was added.
    Column("stamp", BigInteger, nullable=False),  # When its text was last written.
    Column("changed", BigInteger, nullable=False),  # When any column was last written.
    Column("fingerprint", LargeBinary, nullable=False),  # Equal for a repeat, or the same key.
    # Its job in the queue; see `worker/queue.py`.
    Column("job", Text),  # "extract", "build", or NULL when there is nothing to do.
    Column("queued", Double),  # When it entered the queue.
    Column("retry_at", Double),  # When it is next tried, after a failure.
    counter("attempts"),
    Column("pinned", Boolean, nullable=False, server_default=false()),
    # Digests of the author, the thread and the source, because a user's text cannot be indexed.
    Column("author_key", BigInteger),
    Column("thread_key", BigInteger),
    Column("source_key", BigInteger),
    *_version_columns(),
    # Guesses, each of which can be dropped and made again.
    Column("superseded_by", Text),  # The id of the memory that outdates it.
    Column("restored", Boolean, nullable=False, server_default=false()),  # Refuses that link.
    Column("note", AnyText),
    Column("facts", AnyText),  # An Extraction as JSON.
    Column("vectors", AnyBytes),
    Column("traits", LargeBinary),  # What the classifier made of the text; see `kinds.Reading`.
    Column("importance", Integer),  # From 0 to 100: its claim to a place in the profile.
    Column("model_due", Double),  # When its model may read it. NULL once it has.
    partial_index("memories_awaiting_model", "model", "session", "position", where=AWAITS_MODEL),
    Index("memories_changed", "session", "changed"),
    # These two let a count or a filtered page read only indexes.
    partial_index(
        "memories_listed", "session", "position", "at", "kind", "expires", where="kind <> 'reply'"
    ),
    partial_index("memories_replies", "session", "position", where="kind = 'reply'"),
    Index("memories_fingerprint", "session", "fingerprint"),
    partial_index("memories_job", "session", "job", "position", where="job IS NOT NULL"),
    partial_index("memories_retrying", "session", "retry_at", where="retry_at IS NOT NULL"),
    partial_index("memories_unembedded", "session", "position", where="vectors IS NULL"),
    partial_index("memories_unclassified", "session", "position", where=UNCLASSIFIED),
    partial_index("memories_important", "session", "importance", "position", where=IMPORTANT),
    partial_index("memories_pinned", "session", "position", where="pinned"),
    partial_index("memories_expires", "expires", where="expires IS NOT NULL"),
    partial_index(
        "memories_superseded", "session", "superseded_by", where="superseded_by IS NOT NULL"
    ),
    *(
        partial_index(f"memories_{key}", "session", key, "position", where=f"{key} IS NOT NULL")
        for key in ("author_key", "thread_key", "source_key")
    ),
)


def belongs_to_memory() -> ForeignKeyConstraint:
    """The constraint by which a row with a `session` and a `position` goes with its memory."""
    return ForeignKeyConstraint(
        ["session", "position"], [memories.c.session, memories.c.position], ondelete="CASCADE"
    )


history = Table(
    "history",
    metadata,
    Column("session", Text, nullable=False),
    Column("replaced_at", Double, nullable=False),
    *_version_columns(),
    Index("history_id", "session", "id", "version", unique=True),
)

VERSION = [column.name for column in history.c if column.name in memories.c]
"""The columns that are copied to `history` when a version is replaced."""

tags = Table(
    "memory_tags",  # The filters' index: a row for each label and each field of metadata.
    metadata,
    Column("session", Text, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("field", BigInteger, nullable=False),  # A digest of the field's dotted path.
    Column("value", BigInteger, nullable=False),  # A digest of the value.
    Column("number", Double),  # The value, if it is a number or spells one.
    Column("text", AnyText),  # The start of the value, if it is text.
    Column("text_order", BigInteger),  # Sorts as `text` does, as far as its leading digits go.
    belongs_to_memory(),
    # With the session first, SQLite would read all of a session's tags for this index's order.
    Index("memory_tags_memory", "position", "session"),
    Index("memory_tags_value", "session", "field", "value", "position", "text_order"),
    partial_index(
        "memory_tags_number", "session", "field", "number", "position", where="number IS NOT NULL"
    ),
)

citations = Table(
    "memory_citations",  # The guesses about the memory at `position` also draw on `source`.
    metadata,
    Column("session", Text, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("source", BigInteger, primary_key=True),
    belongs_to_memory(),
    Index("memory_citations_source", "session", "source"),
)
