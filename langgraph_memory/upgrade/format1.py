"""The tables of format 1 that have changed, with the columns that the upgrade reads."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

from langgraph_memory.ledger.dialects import EscapedText

PREFIX = "old_"
"""The tables have this before their names while they are read."""
UNCHANGED = ("items", "skills", "skill_versions", "skill_runs", "skill_proposals", "skill_quotes")

UserText = Text().with_variant(EscapedText(), "postgresql")
metadata = MetaData()


def _table(name: str, optional: dict[str, Any], **required: Any) -> Table:
    columns = [Column(each, kind, nullable=False) for each, kind in required.items()]
    columns += [Column(each, kind) for each, kind in optional.items()]
    return Table(PREFIX + name, metadata, *columns)


_VERSION = {"session": Text, "id": Text, "version": Integer, "at": Double, "text": UserText}
_ABOUT = {
    "expires": Double,
    **dict.fromkeys(("key", "author", "thread", "source"), UserText),
    **dict.fromkeys(("labels", "metadata", "origin", "model", "facts"), Text),
}

memories = _table("memories", _ABOUT | {"queued": Double, "vectors": LargeBinary}, **_VERSION)
# A memory that a model had superseded was moved here, with its successor's id.
history = _table("history", _ABOUT, **_VERSION, successor=Text, replaced_at=Double)
messages = _table(
    "messages",
    {"due": Double, "model": Text, "thread": UserText, "body": Text},
    **dict.fromkeys(("session", "digest", "thread_key", "role", "mark"), Text),
    position=BigInteger,
    at=Double,
    unpromoted=Boolean,
    deleted=Boolean,
)
# The memory that a message was `promoted` to, or one that it repeats.
links = _table(
    "message_links",
    {"owner": Text},
    **dict.fromkeys(("session", "digest", "memory"), Text),
    place=BigInteger,
    version=Integer,
    promoted=Boolean,
)
files = _table("files", {}, session=Text, path=UserText, digest=Text)
sessions = _table(
    "sessions",
    {"name": UserText},
    key=Text,
    **dict.fromkeys(("clock", "stale", "rebuilt"), BigInteger),
    torn=Boolean,
)

CONVERTED = (memories, history, messages, links, files)
