"""A session's row: its key, its lock, its clock, and when the worker is needed."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Double,
    bindparam,
    case,
    func,
    select,
    update,
)

from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.tables import sessions, store
from langgraph_memory.settings import Settings


class Scope(NamedTuple):
    """A session as the ledger knows it."""

    key: str
    name: str | None = None


SHARED = Scope("shared")
DEFAULT = Scope("default")


def named(session_id: str) -> Scope:
    """The session with this id. No id gives the key of the shared or the default session."""
    return Scope(hashlib.sha256(session_id.encode()).hexdigest()[:32], session_id)


def dataset(store_id: str, key: str) -> str:
    """The name of a session's cognee dataset and node_set. Stores may share one cognee."""
    return "s" + hashlib.sha256(f"{store_id} {key}".encode()).hexdigest()[:32]


def store_id(db: Database) -> str:
    return str(db.value(select(store.c.id)))


def sooner(column: ColumnElement[Any], moment: Any) -> ColumnElement[Any]:
    """The earlier of a time and a column that may be NULL."""
    return case((column < moment, column), else_=moment)


# The clock keeps up with the wall clock's microseconds, so ticks from two stores seldom meet.
_micros, _ticks = bindparam("micros", type_=BigInteger), bindparam("ticks", type_=BigInteger)
_tick = (
    update(sessions)
    .where(sessions.c.key == bindparam("session"))
    .values(clock=case((sessions.c.clock > _micros, sessions.c.clock), else_=_micros) + _ticks)
    .returning(sessions.c.clock, sessions.c.name)
)
_deadline = func.coalesce(sessions.c.deadline, bindparam("latest", type_=Double))
_debounced = _tick.values(
    deadline=_deadline,
    waiting=sessions.c.waiting + _ticks,
    max_batch=bindparam("most"),
    due=case(
        # It keeps its place in the line. With no deadline, the worker has it already.
        (
            sessions.c.deadline.is_not(None) & (sessions.c.due <= bindparam("now", type_=Double)),
            sessions.c.due,
        ),
        (sessions.c.waiting + _ticks >= bindparam("most"), bindparam("now", type_=Double)),
        else_=sooner(_deadline, bindparam("quiet", type_=Double)),
    ),
)
_TICK, _TICK_AND_DEBOUNCE = Prepared(_tick), Prepared(_debounced)
_SET = Prepared(update(sessions).where(sessions.c.key == bindparam("session")))


@dataclass(slots=True)
class Change:
    """A transaction that holds one session's lock."""

    connection: Connection
    session: str
    now: float
    clock: int
    """The last of the ticks that were taken."""

    def set(self, **values: Any) -> None:
        """Change the session's row."""
        if any(isinstance(value, ColumnElement) for value in values.values()):
            self.connection.execute(
                update(sessions).where(sessions.c.key == self.session).values(**values)
            )
        else:
            _SET(self.connection, {"session": self.session, **values})


def lock(
    db: Database,
    connection: Connection,
    scope: Scope,
    ticks: int = 1,
    debounce: Settings | None = None,
) -> Change:
    """Lock a session within a transaction, and take ticks of its clock.

    With `debounce`, the ticks are writes for which the worker is scheduled.
    """
    now = time.time()
    values = {"session": scope.key, "micros": int(now * 1e6), "ticks": ticks}
    statement = _TICK
    if debounce:
        statement = _TICK_AND_DEBOUNCE
        values.update(
            now=now,
            quiet=now + debounce.debounce,
            latest=now + debounce.max_delay,
            most=debounce.max_batch,
        )
    while not (found := statement(connection, values)):
        new = db.dialect.insert(sessions).values(key=scope.key, name=scope.name)
        connection.execute(new.on_conflict_do_nothing())
    change = Change(connection, scope.key, now, found[0].clock)
    if found[0].name is None and scope.name is not None:  # `erase` took the name away.
        change.set(name=scope.name)
    return change


@contextmanager
def changing(
    db: Database, scope: Scope, ticks: int = 1, debounce: Settings | None = None
) -> Iterator[Change]:
    """One transaction on one session; see `lock`."""
    with db.write() as connection:
        yield lock(db, connection, scope, ticks, debounce)


def has_many_users(db: Database) -> bool:
    """Whether a run on this store has named a user."""
    return bool(db.value(select(store.c.many_users)))


def set_many_users(db: Database) -> None:
    db.change(update(store).values(many_users=True))
