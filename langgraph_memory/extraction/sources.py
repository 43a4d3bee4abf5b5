"""Loads the memories that are to be read, and the rows that a model is shown beside them."""

import time
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, func, or_, select

from langgraph_memory.extraction import classifying, kinds
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import Change
from langgraph_memory.memories import rows
from langgraph_memory.memories.tables import memories

SHORT = 1_000
"""Only a memory up to this long gets a note or is outdated: a longer one says too many things."""
_TURNS_BEFORE = 3
_STATING = ("fact", "instruction")
_NEWEST = 2_000


class Source(NamedTuple):
    """One version of a memory or a reply."""

    position: int
    stamp: int
    id: str
    text: str
    author: str | None
    thread_key: int | None
    origin: str
    kind: str
    at: datetime
    """In the user's zone."""
    traits: bytes | None = None
    model: str | None = None
    labels: str | None = None
    metadata: str | None = None
    thread: str | None = None
    note: str | None = None

    @property
    def is_statement(self) -> bool:
        """Whether it is a short thing that its author holds to be true, or wishes."""
        return self.origin in kinds.STATED and self.kind in _STATING and len(self.text) <= SHORT

    @property
    def is_for_graph(self) -> bool:
        """Whether it holds neither a secret nor pasted text or fiction alone."""
        if not self.traits:
            return True
        traits = kinds.unpack(self.traits).traits
        return self.origin != "turn" or (
            traits.secret < 0.5 and (self.kind == "fact" or traits.foreign < 0.5)
        )


def query(session: str, *conditions: ColumnElement[bool]) -> Select[Any]:
    """Select the columns that `source` needs, of a session's rows that have not expired."""
    live = or_(memories.c.expires.is_(None), memories.c.expires > time.time())
    wanted = (memories.c[name] for name in (*Source._fields, "utc_offset"))
    return select(*wanted).where(memories.c.session == session, live, *conditions)


def source(row: Any) -> Source:
    values: dict[str, Any] = dict(zip(Source._fields, row, strict=False))
    values["at"] = rows.moment(row.at, row.utc_offset)
    if row.traits is None and (guessed := classifying.guesses(row.text, row.origin, None)):
        values.update(kind=guessed["kind"], traits=guessed["traits"])
    return Source(**values)


def unchanged(change: Change, sources: Iterable[Source], *also: ColumnElement[bool]) -> set[int]:
    """The positions of those that were not replaced or deleted while a model read them."""
    stamps = {each.position: each.stamp for each in sources}
    found: set[int] = set()
    for page in rows.pages(stamps):
        now = select(memories.c.position, memories.c.stamp).where(
            memories.c.session == change.session, memories.c.position.in_(page), *also
        )
        found |= {at for at, stamp in change.connection.execute(now) if stamps[at] == stamp}
    return found


def any_left(change: Change) -> bool:
    first = select(memories.c.position).where(memories.c.session == change.session).limit(1)
    return change.connection.scalar(first) is not None


def turns_around(db: Database, session: str, memory: Source) -> list[Source]:
    """The last turns before a message and the reply to it, if its model may be sent them."""
    if memory.origin != "turn" or memory.thread_key is None:
        return []
    position = memories.c.position
    thread = query(
        session, memories.c.thread_key == memory.thread_key, memories.c.origin != "summary"
    )
    before = thread.where(position < memory.position).order_by(position.desc())
    after = thread.where(position > memory.position).order_by(position)
    found = [
        *db.rows(before.limit(_TURNS_BEFORE)),
        *(row for row in db.rows(after.limit(1)) if row.origin == "reply"),
    ]
    return [source(row) for row in found if row.model == memory.model]


def statements(
    db: Database, session: str, *conditions: ColumnElement[bool]
) -> dict[Source, bytes | None]:
    """The newest memories that a later one may outdate, newest first, with their vectors."""
    wanted = query(
        session,
        memories.c.origin.in_(kinds.STATED),
        memories.c.kind.in_(_STATING),
        memories.c.key.is_(None),
        memories.c.superseded_by.is_(None),
        func.length(memories.c.text) <= SHORT,
        *conditions,
    ).add_columns(memories.c.vectors)
    found = db.rows(wanted.order_by(memories.c.position.desc()).limit(_NEWEST))
    return {each: row.vectors for row in found if (each := source(row)).is_statement}
