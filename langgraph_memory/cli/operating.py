"""The commands that look after a store and its worker."""

import logging
import os
import signal
import sys
from typing import Annotated

import typer
from typer import Option

from langgraph_memory.cli import output
from langgraph_memory.cli.common import FAILED, Run, Yes, command, confirm, new_app
from langgraph_memory.cli.output import count
from langgraph_memory.cli.waiting import (
    Timeout,
    Wait,
    can_embed,
    follow,
    load_embedder,
    settle,
    unembedded,
)
from langgraph_memory.errors import InvalidArgumentError

app = new_app("Look after a store.")


@command(app, "sessions")
def sessions(run: Run) -> None:
    """Print the ids of the sessions that hold anything."""
    from langgraph_memory.memories.reading import session_ids

    ids = session_ids(run.ledger())
    run.show_table(ids, ["session"], ([each] for each in ids))


@command(app, "status")
def status(
    run: Run,
    max_age: Annotated[float, Option(help="Seconds that work may wait with no worker.")] = 60,
) -> None:
    """Show the queue and the workers. Exits with 1 if the store is unhealthy."""
    from langgraph_memory.worker import queue

    db = run.ledger()
    now = queue.status(db, None)
    age = now.oldest_pending_seconds
    problems = []
    if now.failed:
        problems.append(f"{count(now.failed)} parked; mend the cause, then run `retry`")
    if age > max_age and not now.workers:
        problems.append(f"work has waited {age:,.0f} s with no worker; run `worker` or `flush`")
    error = now.last_error and output.redact(now.last_error)
    lines = {
        "store": db.dialect.name,
        "health": "; ".join(problems) or "ok",
        "pending": f"{now.pending:,}",
        "oldest": f"{now.oldest_pending_seconds:,.0f} s",
        "failed": f"{now.failed:,}",
        "purges": f"{now.purges:,}",
        "workers": ", ".join(f"{each.host} pid {each.pid}" for each in now.workers) or "none",
        "batches": f"{now.batches:,}",
        "model calls": f"{now.model_calls:,}",
        "last error": error or "none",
    }
    run.show(
        dict(now) | {"last_error": error, "healthy": not problems, "problems": problems},
        "\n".join(f"{name:<13}{value}" for name, value in lines.items()),
    )
    if problems:
        raise typer.Exit(FAILED)


@command(app, "flush", session=True)
def flush(run: Run, timeout: Timeout = None) -> None:
    """Wait until writes are embedded and in the graph, and deletes are purged."""
    settle(run.memory()._backend, run.session()._scope.key if run.names_session else None, timeout)
    run.show({"flushed": True}, "Flushed.")


@command(app, "retry")
def retry(run: Run, wait: Wait = False) -> None:
    """Try parked memories again, with the keys of this environment."""
    parked = run.memory().retry_failed()
    run.show({"retried": parked}, f"Queued {count(parked)} again.")
    if wait:
        settle(run.memory()._backend, None)


@command(app, "rebuild")
def rebuild(
    run: Run,
    graph: Annotated[bool, Option("--graph", help="Build the graph again. The default.")] = False,
    vectors: Annotated[
        bool, Option("--vectors", help="Embed all again, with --embeddings from now on.")
    ] = False,
    yes: Yes = False,
    timeout: Timeout = None,
) -> None:
    """Build the graph, or the vectors, again from the ledger."""
    memory, graph = run.memory(), graph or not vectors
    backend = memory._backend
    if vectors:
        if not run.embeddings and not can_embed(backend):
            raise InvalidArgumentError(
                "the store has an embedder of its own; name the one to use with --embeddings, "
                "which is `local` for the default model"
            )
        load_embedder(backend)  # One that cannot be loaded must not cost the old vectors.
        name = run.embeddings or "the local model"
        confirm(f"Embed every memory with {name}? Programs must then use that embedder.", yes)
        follow("Embedding", memory._reembed(), lambda: unembedded(backend, None))
    if graph:
        memory.rebuild()
        settle(backend, None, timeout)
    done = [what for what, asked in (("vectors", vectors), ("graph", graph)) if asked]
    run.show({"rebuilt": done}, f"Rebuilt the {' and the '.join(done)}.")


@command(app, "worker")
def worker(run: Run) -> None:
    """Run a worker in the foreground, until SIGTERM or Ctrl-C."""
    for each in (signal.SIGTERM, signal.SIGINT):  # Until the worker has work to finish.
        signal.signal(each, lambda *_: sys.exit(0))
    from langgraph_memory.graph.engine import describe
    from langgraph_memory.worker import process

    log = logging.getLogger("langgraph_memory")
    log.setLevel(logging.INFO)
    output.LOG.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log.info("starting a worker for %s", run.ledger(create=True).dialect.name)
    run.closing.close()
    code = 0
    try:
        process.run(run.settings)
        log.info("stopped")
    except Exception as error:
        log.error("stopped: %s", describe(error))
        code = FAILED
    os._exit(code)  # Some of cognee's threads never end.
