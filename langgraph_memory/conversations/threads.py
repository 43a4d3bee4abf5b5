"""Names a thread and its messages in the ledger, and reads its transcript."""

import hashlib
import json
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import Connection, Double, Integer, bindparam, exists, func, or_, select

from langgraph_memory.conversations.tables import messages
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.memories.rows import pages
from langgraph_memory.memories.tables import memories

EVERY_TURN = 2**31 - 1
REMOVED = {"body": None, "shown": None, "due": None, "expires": None, "unpromoted": False}
"""The columns of a message that has left its transcript."""

INSIDE = (messages.c.session == bindparam("session")) & (
    messages.c.thread_key == bindparam("thread_key")
)
_PRESENT = messages.c.body.is_not(None) & or_(
    messages.c.expires.is_(None), messages.c.expires > bindparam("now", type_=Double)
)
_KNOWN = Prepared(
    select(messages.c.digest, messages.c.position, messages.c.deleted).where(
        messages.c.session == bindparam("session"),
        messages.c.digest.in_(bindparam("digests", expanding=True)),
    )
)
_EARLIER_QUESTION = (
    select(messages.c.position)
    .where(INSIDE, messages.c.body.is_not(None), messages.c.role == "user")
    .order_by(messages.c.position.desc())
    .limit(1)
    .offset(bindparam("turns", type_=Integer))
    .correlate(None)
    .scalar_subquery()
)
_ANY_EXPIRED = exists().where(memories.c.expires <= bindparam("now", type_=Double)).label("stale")
_RECENT = Prepared(
    select(messages.c.role, messages.c.body, messages.c.turn, messages.c.shown, _ANY_EXPIRED)
    .where(INSIDE, _PRESENT, messages.c.position >= func.coalesce(_EARLIER_QUESTION, 0))
    .order_by(messages.c.position)
)


class Stored(NamedTuple):
    """A message of a transcript."""

    role: str
    body: str
    turn: int
    shown: str | None
    may_be_stale: bool
    """Whether the store has an expired memory that is yet to be masked in transcripts."""


def _hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


class Thread:
    """One thread of a session. Runs with no `thread_id` share the one whose name is None."""

    def __init__(self, session: str, name: str | None) -> None:
        self.session, self.name, self.key = session, name, _hash(name)
        self.values = {"session": session, "thread_key": self.key}
        """The parameters of `INSIDE`."""

    def digest(self, message_id: str) -> str:
        return _hash(self.name, message_id)

    def mark(self, role: str, text: str) -> str:
        """A hash of a message. It stays after a delete, so it is too short to reveal the text."""
        return _hash(self.name, role, text.strip())[:6]

    def known(self, connection: Connection, digests: Iterable[str]) -> dict[str, Any]:
        """The rows that these messages have, removed or not, by digest."""
        return {
            row.digest: row
            for page in pages(digests)
            for row in _KNOWN(connection, {"session": self.session, "digests": page})
        }

    def recent(self, db: Database, turns: int, step: int = 1) -> list[Stored]:
        """The last `turns` turns, and as many more as make the first one change every `step`."""
        most = min(turns + step - 1, EVERY_TURN)
        values = {**self.values, "turns": most, "now": time.time()}
        found = [Stored._make(row) for row in db.rows(_RECENT, values)]
        starts = [place for place, each in enumerate(found) if each.role == "user"]
        if len(starts) <= turns:
            return found
        allowed = starts[-most : len(starts) - turns + 1]
        steady = (place for place in allowed if (found[place].turn - 1) % step == 0)
        return found[next(steady, allowed[0]) :]


def names(db: Database, session: str, *, ever: bool) -> list[str]:
    """The ids of a session's threads. With `ever`, also of those that have no message left."""
    query = select(messages.c.thread).where(
        messages.c.session == session, messages.c.thread.is_not(None)
    )
    found = db.rows((query if ever else query.where(_PRESENT)).distinct(), {"now": time.time()})
    return sorted(row.thread for row in found)
