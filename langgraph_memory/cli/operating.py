"""The commands that look after a store and its worker."""

import logging
import os
import signal
import sys
from typing import Annotated

import typer
from typer import Option

from langgraph_memory.cli import output
from langgraph_memory.cli.common import FAILED, Run, Timeout, Wait, Yes, command, confirm, new_app
from langgraph_memory.cli.output import count
from langgraph_memory.errors import InvalidArgumentError, without_secrets

app = new_app("Look after a store.")


@command(app, "sessions")
def sessions(
    run: Run,
    prefix: Annotated[str, Option(help="Keep to the ids that begin with this.")] = "",
    limit: Annotated[int | None, Option("--limit", "-n", min=1, help="The most to print.")] = None,
    after: Annotated[str | None, Option(help="The last id of the page before.")] = None,
) -> None:
    """Print the ids of the sessions that hold anything."""
    ids = run.memory().sessions(prefix=prefix, limit=limit, after=after)
    run.show_table(ids, ["session"], ([each] for each in ids))


@command(app, "status")
def status(
    run: Run,
    max_age: Annotated[float, Option(help="Seconds that work may wait with no worker.")] = 60,
) -> None:
    """Show the queue and the workers. Exits with 1 if the store is unhealthy."""
    now = run.memory().status()
    age = now.oldest_pending_seconds
    problems = []
    if now.failed:
        problems.append(f"{count(now.failed)} parked; mend the cause, then run `retry`")
    if age > max_age and not now.workers:
        problems.append(f"work has waited {age:,.0f} s with no worker; run `worker` or `flush`")
    error = now.last_error and without_secrets(now.last_error)
    lines = {
        "store": run.memory().location,
        "health": "; ".join(problems) or "ok",
        "pending": f"{now.pending:,}",
        "oldest": f"{now.oldest_pending_seconds:,.0f} s",
        "failed": f"{now.failed:,}",
        "purges": f"{now.purges:,}",
        "workers": ", ".join(f"{each.host} pid {each.pid}" for each in now.workers) or "none",
        "batches": f"{now.batches:,}",
        "model calls": f"{now.model_calls:,}",
        "model tokens": f"{now.input_tokens:,} in, {now.output_tokens:,} out",
        "read locally": f"{now.read_locally:,}",
        "last error": error or "none",
    }
    run.show(
        dict(now) | {"last_error": error, "healthy": not problems, "problems": problems},
        "\n".join(f"{name:<14}{value}" for name, value in lines.items()),
    )
    if problems:
        raise typer.Exit(FAILED)


@command(app, "flush", session=True)
def flush(run: Run, timeout: Timeout = None) -> None:
    """Wait until writes are embedded and in the graph, and deletes are purged."""
    run.flush(run.subject(), timeout)
    run.show({"flushed": True}, "Flushed.")


@command(app, "retry")
def retry(run: Run, wait: Wait = False) -> None:
    """Try parked memories again, with the keys of this environment."""
    parked = run.memory().retry_failed()
    run.show({"retried": parked}, f"Queued {count(parked)} again.")
    if wait:
        run.flush(run.memory())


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
    if vectors:
        if not run.embeddings and not run.load_embedder():
            raise InvalidArgumentError(
                "the store has an embedder of its own; name the one to use with --embeddings, "
                "which is `local` for the default model"
            )
        name = run.embeddings or "the local model"
        confirm(f"Embed every memory with {name}? Programs must then use that embedder.", yes)
        with output.progress("Embedding"):
            memory.reembed()
    if graph:
        memory.rebuild()
        run.flush(memory, timeout)
    done = [what for what, asked in (("vectors", vectors), ("graph", graph)) if asked]
    run.show({"rebuilt": done}, f"Rebuilt the {' and the '.join(done)}.")


@command(app, "download")
def download(run: Run) -> None:
    """Fetch the local embedder, as when building an image, and print its folder."""
    from langgraph_memory.search import embedding

    folder = embedding.download(run.embeddings, progress=sys.stderr.isatty())
    run.show({"path": folder}, str(folder))


@command(app, "worker")
def worker(run: Run) -> None:
    """Run a worker in the foreground, until SIGTERM or Ctrl-C."""
    for each in (signal.SIGTERM, signal.SIGINT):  # Until the worker has work to finish.
        signal.signal(each, lambda *_: sys.exit(0))
    from langgraph_memory.graph.engine import describe
    from langgraph_memory.opening import open_database
    from langgraph_memory.worker import process

    log = logging.getLogger("langgraph_memory")
    log.setLevel(logging.INFO)
    output.LOG.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log.info("starting a worker for %s", run.memory(create=True).location)
    run.closing.close()
    code = 0
    try:
        process.run(open_database(run.settings.location), run.settings)
        log.info("stopped")
    except Exception as error:
        log.error("stopped: %s", describe(error))
        code = FAILED
    os._exit(code)  # Some of cognee's threads never end.
