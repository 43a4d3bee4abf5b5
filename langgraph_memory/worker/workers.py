"""Which workers are alive, and the leases that keep two of them from doing the same work."""

import os
import socket
import time
from collections.abc import Collection

import psutil  # type: ignore[import-untyped, unused-ignore]
from sqlalchemy import ColumnElement, Connection, delete, exists, insert, select, update

from langgraph_memory.ledger.database import Database
from langgraph_memory.memories import rows
from langgraph_memory.types import Worker
from langgraph_memory.worker.tables import leases, workers

HEARTBEAT = 2.0
SILENCE = 15.0
"""A worker that has been silent for this many seconds is taken for dead."""


def _heard_recently() -> ColumnElement[bool]:
    # A heartbeat from the future was made before the clock was put back.
    now = time.time()
    return workers.c.seen.between(now - SILENCE, now + SILENCE)


def beat(db: Database, worker: str, setup: str | None) -> None:
    """Renew a worker's leases, and end those of the dead."""
    now, host = time.time(), socket.gethostname()
    with db.write() as connection:
        renew = update(workers).where(workers.c.id == worker).values(seen=now)
        dead = ~_heard_recently()
        if not connection.execute(renew).rowcount:
            me = {"host": host, "pid": os.getpid(), "setup": setup}
            connection.execute(insert(workers).values(id=worker, seen=now, **me))
            # This worker has the lock file, so those that had it before are dead too.
            if db.dialect.one_writer:
                dead = workers.c.id != worker
            elif setup:
                launched_here = (workers.c.host == host) & workers.c.setup.is_not(None)
                dead |= launched_here & (workers.c.id != worker)
        connection.execute(delete(workers).where(dead))


def leave(db: Database, worker: str) -> None:
    db.change(delete(workers).where(workers.c.id == worker))


def live(db: Database) -> tuple[Worker, ...]:
    recent = db.rows(select(workers).where(_heard_recently()).order_by(workers.c.seen.desc()))
    return tuple(
        Worker(host=row.host, pid=row.pid, seen_at=rows.moment(row.seen))
        for row in recent
        # Containers that share a database may share a host name without seeing each other's pids.
        if not db.dialect.one_writer
        or row.host != socket.gethostname()
        or psutil.pid_exists(row.pid)
    )


def retire_others(db: Database, setup: str) -> bool:
    """Ask this host's launched worker to make way, if it has other keys or endpoints."""
    other = (workers.c.host == socket.gethostname()) & (workers.c.setup != setup)
    return bool(db.rows(select(workers.c.id).where(other))) and bool(
        db.change(update(workers).where(other).values(retire=True))
    )


def must_retire(db: Database, worker: str) -> bool:
    return bool(db.value(select(workers.c.retire).where(workers.c.id == worker)))


class Leases:
    """One worker's leases for one kind of job. A folder has only one worker, and needs none.

    A lease only saves work: what a worker stores is checked against the memory as it is then.
    """

    def __init__(self, db: Database, worker: str, job: str) -> None:
        self._db, self._worker, self._job = db, worker, job
        self._mine = (leases.c.job == job) & (leases.c.worker == worker)

    def free(self, key: ColumnElement[str]) -> ColumnElement[bool]:
        """The condition that no other worker has the lease of the key in this column."""
        taken = (leases.c.job == self._job) & (leases.c.worker != self._worker)
        return ~exists().where(taken, leases.c.key == key)

    def take(self, keys: list[str]) -> list[str]:
        """Lease those of these keys that no other worker has, and return them in order."""
        if self._db.dialect.one_writer or not keys:
            return keys
        # Sorted, so that two workers cannot deadlock.
        new = [{"job": self._job, "key": key, "worker": self._worker} for key in sorted(keys)]
        with self._db.write() as connection:
            connection.execute(self._db.dialect.insert(leases).on_conflict_do_nothing(), new)
            held = set(connection.scalars(select(leases.c.key).where(self._mine)))
        return [key for key in keys if key in held]

    def holds(self, connection: Connection, key: str) -> bool:
        mine = select(leases.c.key).where(self._mine, leases.c.key == key)
        return self._db.dialect.one_writer or connection.scalar(mine) is not None

    def release(self, connection: Connection, keys: Collection[str]) -> None:
        if not self._db.dialect.one_writer:
            connection.execute(delete(leases).where(self._mine, leases.c.key.in_(keys)))
