"""Clearing the bytes of deleted text out of the ledger's files, while others go on writing."""

import time

from sqlalchemy import bindparam, select, update

from langgraph_memory.errors import StoreError, WaitTimeoutError
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.locks import BUSY_SECONDS
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change
from langgraph_memory.ledger.tables import metadata, sessions
from langgraph_memory.twins import Steps

_marks = select(sessions.c.key, sessions.c.scrub).where(sessions.c.scrub.is_not(None))
_ALL_MARKS = Prepared(_marks)
_ONE_MARK = Prepared(_marks.where(sessions.c.key == bindparam("session")))
_UNMARK = Prepared(
    update(sessions)
    .where(sessions.c.key == bindparam("session"), sessions.c.scrub == bindparam("mark"))
    .values(scrub=None)
)
_READER_IN_THE_WAY = (
    "the deleted text is still in the ledger's files, because a backup, an export or another "
    "program is reading them; flush again when that has ended"
)


def mark(change: Change) -> None:
    """Note that this transaction deleted text, whose bytes the next scrub must remove."""
    change.set(scrub=change.clock)


def is_due(db: Database, key: str | None = None) -> bool:
    """Whether this session, or any, has deleted text whose bytes may be in the files."""
    return bool(db.rows(_ONE_MARK if key else _ALL_MARKS, {"session": key}))


def scrub(db: Database, key: str | None = None) -> bool:
    """Try once, if a scrub is due. False means that a long read is in the way."""
    marks = db.rows(_ONE_MARK if key else _ALL_MARKS, {"session": key})
    if not marks:
        return True
    more = True
    while more:
        with db.write() as connection:
            more = db.dialect.overwrite_deleted(connection)
    with db.between_writes() as connection:
        if not db.dialect.drop_old_pages(connection, metadata.tables.values()):
            return False
    for session, tick in marks:  # A later delete has changed its mark, which then stays.
        with db.write() as connection:
            _UNMARK(connection, {"session": session, "mark": tick})
    return True


def wait(db: Database, key: str | None = None, timeout: float | None = None) -> Steps[None]:
    """Scrub, and try again until the readers that are in the way have finished."""
    started, pause = time.monotonic(), 0.01
    while not scrub(db, key):
        waited = time.monotonic() - started
        if timeout is not None and waited >= timeout:
            raise WaitTimeoutError(_READER_IN_THE_WAY)
        if timeout is None and waited >= BUSY_SECONDS:
            raise StoreError(_READER_IN_THE_WAY)
        yield pause
        pause = min(pause * 1.5, 0.5)
