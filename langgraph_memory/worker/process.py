"""A worker's life as a process: its lock, its heartbeat, its signals and its end."""

import asyncio
import logging
import os
import secrets
import signal
import sys
import threading
import time
from contextlib import nullcontext, suppress

from filelock import Timeout
from sqlalchemy import update

from langgraph_memory.errors import StoreError
from langgraph_memory.graph.engine import describe
from langgraph_memory.ledger import scrubbing
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.migrations import open_database
from langgraph_memory.ledger.tables import store
from langgraph_memory.settings import Settings
from langgraph_memory.worker import workers
from langgraph_memory.worker.launcher import worker_lock
from langgraph_memory.worker.loop import Worker


def run(
    settings: Settings,
    *,
    setup: str | None = None,
    orphaned: threading.Event | None = None,
    patience: float = -1,
) -> None:
    """Be the store's worker. This takes the process over: cognee changes its global state.

    Args:
        settings: Where the store and its graph are.
        setup: Set by an app that starts the worker; see `Launcher`.
        orphaned: Set once that app has gone. Without it, the worker runs until SIGTERM.
        patience: Seconds to wait for another worker's lock; negative for no limit.
    """
    os.umask(0o077)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if not settings.on_postgres and orphaned and not os.path.isdir(settings.location):  # noqa: PTH112
        return
    db = open_database(settings.location)
    lock = worker_lock(db)
    while True:
        try:
            # Workers that an operator starts share a Postgres ledger session by session.
            alone = lock.acquire(patience) if orphaned or db.dialect.one_writer else nullcontext()
        except Timeout:
            return
        with alone:
            worker = Worker(db, settings, secrets.token_hex(8), orphaned)
            _work(db, worker, setup)
        # An app that saw the lock just before it was released counts on this worker.
        if worker.stopped or (orphaned and not worker.has_work()):
            return
        if worker.engines.opened:  # cognee is set up once in a process, and only grows.
            db.close()
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def _work(db: Database, worker: Worker, setup: str | None) -> None:
    for each in (signal.SIGTERM, signal.SIGINT):
        signal.signal(each, lambda *_: worker.stop())
    done = threading.Event()
    with suppress(StoreError):
        workers.beat(db, worker.id, setup)
        db.change(update(store).values(error=None))
    heart = threading.Thread(target=_beat, args=(db, worker, setup, done), daemon=True)
    heart.start()
    try:
        asyncio.new_event_loop().run_until_complete(worker.run())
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
    """On a thread, because cognee holds the event loop for seconds at a time."""
    last = time.monotonic()
    while not done.wait(0.2):
        if db.dialect.removed():
            logging.getLogger(__name__).error("the store at %s was removed", db.dialect.name)
            os._exit(0 if setup else 1)
        with suppress(StoreError):
            if setup and workers.must_retire(db, worker.id):
                worker.stop()
            if time.monotonic() - last >= workers.HEARTBEAT:
                workers.beat(db, worker.id, setup)
                last = time.monotonic()
