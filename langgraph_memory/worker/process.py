"""A worker's life as a process: its locks, its heartbeat, its signals and its end."""

import asyncio
import logging
import os
import shutil
import signal
import sys
import threading
import time
from contextlib import nullcontext, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import update

from langgraph_memory.errors import StoreError
from langgraph_memory.graph.engine import describe
from langgraph_memory.ledger import scrubbing
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.tables import store
from langgraph_memory.settings import Settings
from langgraph_memory.worker import workers
from langgraph_memory.worker.launcher import worker_lock
from langgraph_memory.worker.loop import Worker

SWITCH_SECONDS = 0.0005
"""How long cognee may keep Python's lock from a thread that is inside a write transaction."""

log = logging.getLogger(__name__)


def run(
    db: Database,
    settings: Settings,
    *,
    setup: str | None = None,
    orphaned: threading.Event | None = None,
    patience: float = -1,
) -> None:
    """Be the store's worker. This takes the process over: cognee changes its global state.

    Args:
        db: The ledger.
        settings: Where the graph is.
        setup: Set by an app that starts the worker; see `Launcher`.
        orphaned: Set once that app has gone. Without it, the worker runs until SIGTERM.
        patience: Seconds to wait for another worker's lock; negative for no limit.
    """
    os.umask(0o077)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    sys.setswitchinterval(SWITCH_SECONDS)
    lock, loop, stop = worker_lock(db), asyncio.new_event_loop(), threading.Event()
    for each in (signal.SIGTERM, signal.SIGINT):
        signal.signal(each, lambda *_: stop.set())
    # Workers that an operator starts share a Postgres ledger, by leases.
    alone = orphaned is not None or db.dialect.one_writer
    scratch, _scratch_lock = None, None
    while True:
        try:
            held = lock.acquire(patience, cancel_check=stop.is_set) if alone else nullcontext()
        except Timeout:
            return
        with held:
            if scratch is None:
                scratch, _scratch_lock = _free_folder(db.dialect.folder)
            worker = Worker(db, settings, scratch, stop, orphaned)
            _work(db, worker, setup, loop)
        # An app that saw the lock just before it was released counts on this worker.
        if stop.is_set() or not worker.has_work():
            return


def _free_folder(parent: Path) -> tuple[Path, FileLock]:
    """A scratch folder that no live worker uses, and the lock that keeps it ours."""
    for number in count():
        lock = FileLock(parent / f"scratch-{number}.lock")
        with suppress(Timeout):
            lock.acquire(blocking=False)
            break
    return parent / f"scratch-{number}", lock


def _work(db: Database, worker: Worker, setup: str | None, loop: asyncio.AbstractEventLoop) -> None:
    done = threading.Event()
    with suppress(StoreError):
        workers.beat(db, worker.id, setup)
        db.change(update(store).values(error=None))
    heart = threading.Thread(target=_beat, args=(db, worker, setup, done), daemon=True)
    heart.start()
    try:
        loop.run_until_complete(worker.run())
        with suppress(StoreError):  # The next worker or `flush` does it then.
            scrubbing.scrub(db)
    except Exception as error:
        with suppress(StoreError):
            db.change(update(store).values(error=f"the worker stopped: {describe(error)}"))
        raise
    finally:
        done.set()
        heart.join()
        with suppress(StoreError):
            workers.leave(db, worker.id)


def _beat(db: Database, worker: Worker, setup: str | None, done: threading.Event) -> None:
    """On a thread, so that no work can delay it."""
    last = time.monotonic()
    while not done.wait(0.2):
        if db.dialect.removed():
            log.error("the store at %s was removed", db.dialect.name)
            shutil.rmtree(worker.scratch, ignore_errors=True)
            os._exit(0 if setup else 1)
        if not db.dialect.one_writer:  # macOS and systemd remove temporary files that lie unused.
            db.dialect.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(StoreError):
            if setup and workers.must_retire(db, worker.id):
                worker.stop.set()
            if time.monotonic() - last >= workers.HEARTBEAT:
                workers.beat(db, worker.id, setup)
                last = time.monotonic()
