"""The commands that change one session: `add`, `ingest` and `forget`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from langgraph_memory.cli import output
from langgraph_memory.cli.common import FAILED, Run, Yes, command, confirm, new_app
from langgraph_memory.cli.output import count
from langgraph_memory.cli.waiting import Wait, settle
from langgraph_memory.errors import InvalidArgumentError, NotFoundError

app = new_app("Change a session.")


@command(app, "add", session=True)
def add(
    run: Run,
    text: Annotated[str, Argument(help="What to remember, or - to read it from stdin.")],
    key: Annotated[str | None, Option(help="Replace the memory that has this key.")] = None,
    at: Annotated[str | None, Option(help="When it was said, in ISO 8601.")] = None,
    author: Annotated[str | None, Option(help="Who said it.")] = None,
    thread: Annotated[str | None, Option(help="The thread that it belongs to.")] = None,
    node_set: Annotated[list[str] | None, Option(help="A label. May be repeated.")] = None,
    metadata: Annotated[str | None, Option(help="A JSON object to keep with it.")] = None,
    ttl: Annotated[float | None, Option(help="Seconds until it expires.")] = None,
    wait: Wait = False,
) -> None:
    """Store a memory, and print its id."""
    from langgraph_memory.memories import rows

    memory: dict[str, Any] = {"text": _stdin() if text == "-" else text, "key": key, "at": at}
    memory.update(author=author, thread_id=thread, node_set=node_set, ttl=ttl)
    try:
        memory["metadata"] = None if metadata is None else json.loads(metadata)
    except (ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"--metadata is not JSON: {error}") from None
    rows.draft(**memory)  # A memory that is refused creates no store.
    session = run.session(create=True)
    record = session.add(**memory)
    run.show(record, record.id)
    if wait:
        settle(session._backend, session._scope.key)


def _stdin() -> str:
    from langgraph_memory.checks import MEMORY_BYTES

    try:  # Twice the limit is enough to be refused for length.
        return sys.stdin.buffer.read(2 * MEMORY_BYTES).decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise InvalidArgumentError("stdin is not UTF-8 text of up to 1 MB; use `ingest`") from None


@command(app, "ingest", session=True)
def ingest(
    run: Run,
    paths: Annotated[list[Path], Argument(help="Files or folders.")],
    wait: Wait = False,
) -> None:
    """Load text, Markdown, CSV, JSON, HTML and PDF files as passages."""
    from langgraph_memory.files.finding import find
    from langgraph_memory.types import IngestReport

    found = [Path(each.name) for each in find(paths) if not each.skipped]
    if not any(path.exists() for path in found):
        raise NotFoundError(f"found no file to load at {', '.join(map(str, paths))}")
    session, reports = run.session(create=True), []
    with output.progress("Reading files") as advance:
        for path in found:  # The library logs each file that it cannot read.
            reports.append(session.ingest(path))
            advance(len(reports), len(found))
    report = IngestReport(
        loaded={name: passages for each in reports for name, passages in each.loaded.items()},
        unchanged=tuple(name for each in reports for name in each.unchanged),
        failed={name: why for each in reports for name, why in each.failed.items()},
    )
    passages = count(sum(report.loaded.values()), "passage", "passages")
    run.show(
        report,
        f"Loaded {passages} from {count(len(report.loaded), 'file', 'files')} into {run.whose}; "
        f"{len(report.unchanged):,} unchanged, {len(report.failed):,} failed.",
    )
    if wait:
        settle(session._backend, session._scope.key)
    if report.failed:
        raise typer.Exit(FAILED)


@command(app, "forget", session=True)
def forget(
    run: Run,
    ids: Annotated[list[str] | None, Argument(help="Ids from `list` or `search`.")] = None,
    everything: Annotated[bool, Option("--all", help="Erase the whole session.")] = False,
    yes: Yes = False,
    wait: Wait = False,
) -> None:
    """Delete memories for good, or erase a session."""
    if bool(ids) == everything:
        raise InvalidArgumentError("pass the ids to delete, or --all to erase the session")
    session, missing = run.session(), 0
    if ids:
        deleted = session.delete(*ids)
        missing = len(set(ids)) - deleted
        run.show({"deleted": deleted}, f"Deleted {count(deleted)} from {run.whose}.")
    else:
        if session.id is not None and session.id not in run.memory().sessions():
            raise NotFoundError(f"{run.whose} holds nothing; `sessions` lists those that do")
        confirm(f"Erase everything in {run.whose}? This cannot be undone.", yes)
        session.erase()
        run.show({"erased": True}, f"Erased {run.whose}.")
    if wait:
        settle(session._backend, session._scope.key)
    if missing:
        raise NotFoundError(f"{run.whose} has no memory for {missing} of those ids")
