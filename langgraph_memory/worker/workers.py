"""Which workers are alive."""

import os
import socket
import time

from sqlalchemy import delete, insert, select, update

from langgraph_memory.ledger.database import Database
from langgraph_memory.memories import rows
from langgraph_memory.types import Worker
from langgraph_memory.worker.tables import workers

HEARTBEAT = 2.0
SILENCE = 20.0
"""A worker that has been silent for this many seconds is taken for dead."""


def beat(db: Database, worker: str, setup: str | None) -> None:
    now = time.time()
    with db.write() as connection:
        if not connection.execute(
            update(workers).where(workers.c.id == worker).values(seen=now)
        ).rowcount:
            dead = workers.c.seen < now - SILENCE
            connection.execute(delete(workers).where(dead | db.dialect.one_writer))
            me = {"host": socket.gethostname(), "pid": os.getpid(), "setup": setup}
            connection.execute(insert(workers).values(id=worker, seen=now, **me))


def leave(db: Database, worker: str) -> None:
    db.change(delete(workers).where(workers.c.id == worker))


def live(db: Database) -> tuple[Worker, ...]:
    recent = db.rows(
        select(workers)
        .where(workers.c.seen > time.time() - SILENCE)
        .order_by(workers.c.seen.desc())
    )
    return tuple(
        Worker(host=row.host, pid=row.pid, seen_at=rows.moment(row.seen))
        for row in recent
        # Containers that share a database may share a host name without seeing each other's pids.
        if not db.dialect.one_writer or row.host != socket.gethostname() or _is_running(row.pid)
    )


def _is_running(pid: int) -> bool:
    if os.name != "posix":  # Elsewhere signal 0 is no probe.
        return True
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def retire_others(db: Database, setup: str) -> bool:
    """Ask this host's launched worker to make way, if it has other keys or endpoints."""
    other = (workers.c.host == socket.gethostname()) & (workers.c.setup != setup)
    return bool(db.rows(select(workers.c.id).where(other))) and bool(
        db.change(update(workers).where(other).values(retire=True))
    )


def must_retire(db: Database, worker: str) -> bool:
    return bool(db.value(select(workers.c.retire).where(workers.c.id == worker)))
