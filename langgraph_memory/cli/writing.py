"""The commands that change one session."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from langgraph_memory import checks
from langgraph_memory.cli import output
from langgraph_memory.cli.common import FAILED, Run, Wait, Yes, command, confirm, new_app
from langgraph_memory.cli.output import count
from langgraph_memory.errors import InvalidArgumentError, NotFoundError

app = new_app("Change a session.")

Id = Annotated[str, Argument(help="An id from `list` or `search`.")]
Labels = Annotated[list[str] | None, Option(help="A label. May be repeated.")]
Metadata = Annotated[str | None, Option(help="A JSON object to keep with it.")]


@command(app, "add", session=True)
def add(
    run: Run,
    text: Annotated[str, Argument(help="What to remember, or - to read it from stdin.")],
    key: Annotated[str | None, Option(help="Replace the memory that has this key.")] = None,
    at: Annotated[str | None, Option(help="When it was said, in ISO 8601.")] = None,
    author: Annotated[str | None, Option(help="Who said it.")] = None,
    thread: Annotated[str | None, Option(help="The thread that it belongs to.")] = None,
    node_set: Labels = None,
    metadata: Metadata = None,
    ttl: Annotated[float | None, Option(help="Seconds until it expires.")] = None,
    pin: Annotated[bool, Option("--pin", help="Keep it in the profile.")] = False,
    wait: Wait = False,
) -> None:
    """Store a memory, and print its id."""
    text, values = _text(text), checks.json_text(metadata, "--metadata")
    session = run.session(create=True)
    record = session.add(
        text,
        key=key,
        at=at,
        author=author,
        thread_id=thread,
        node_set=node_set,
        metadata=values,
        ttl=ttl,
        pinned=pin,
    )
    run.show(record, record.id)
    if wait:
        run.flush(session)


def _text(given: str) -> str:
    if given != "-":
        return checks.text(given)
    try:  # Twice the limit is enough to be refused for length.
        piped = sys.stdin.buffer.read(2 * checks.MEMORY_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidArgumentError("stdin is not UTF-8 text of up to 1 MB; use `ingest`") from None
    return checks.text(piped.rstrip("\r\n"))


@command(app, "update", session=True)
def update(
    run: Run,
    id: Id,
    text: Annotated[str | None, Argument(help="The new text, or - to read it from stdin.")] = None,
    node_set: Labels = None,
    metadata: Metadata = None,
    pin: Annotated[bool | None, Option("--pin/--unpin", help="Keep it in the profile.")] = None,
    wait: Wait = False,
) -> None:
    """Correct a memory. It keeps its id, and what is left out stays as it is."""
    session = run.session()
    if pin is None or (text, node_set, metadata) != (None, None, None):
        values = checks.json_text(metadata, "--metadata")
        record = session.update(id, text and _text(text), metadata=values, node_set=node_set)
    if pin is not None:
        record = session.pin(id) if pin else session.unpin(id)
    run.show(record, record.id)
    if wait:
        run.flush(session)


@command(app, "restore", session=True)
def restore(run: Run, id: Id) -> None:
    """Make an outdated memory current again, or else undo its last update."""
    record = run.session().restore(id)
    run.show(record, record.text)


@command(app, "ingest", session=True)
def ingest(
    run: Run,
    paths: Annotated[list[Path], Argument(help="Files or folders, or - to read stdin.")],
    name: Annotated[str | None, Option(help="One document's name, such as prices.csv.")] = None,
    node_set: Labels = None,
    metadata: Metadata = None,
    wait: Wait = False,
) -> None:
    """Load documents as passages. Each replaces an earlier one of the same name."""
    given = [sys.stdin.buffer if str(each) == "-" else each.expanduser() for each in paths]
    if all(isinstance(each, Path) and not each.exists() for each in given):
        raise NotFoundError(f"found no file to load at {', '.join(map(str, paths))}")
    if Path("-") in paths and not name:
        raise InvalidArgumentError("a document from stdin needs a --name, such as prices.csv")
    values, session = checks.json_text(metadata, "--metadata"), run.session(create=True)
    with output.progress("Reading files"):  # The library logs each file that it cannot read.
        report = session.ingest(*given, name=name, node_set=node_set, metadata=values)
    for skipped in report.skipped:
        output.note(f"skipped, as its type is not read: {skipped}")
    passages = count(sum(report.loaded.values()), "passage", "passages")
    run.show(
        report,
        f"Loaded {passages} from {count(len(report.loaded), 'file', 'files')} into {run.whose}; "
        f"{len(report.unchanged):,} unchanged, {len(report.failed):,} failed.",
    )
    if wait:
        run.flush(session)
    if report.failed or not (report.loaded or report.unchanged):
        raise typer.Exit(FAILED)


@command(app, "forget", session=True, filters=True)
def forget(
    run: Run,
    ids: Annotated[list[str] | None, Argument(help="Ids from `list` or `search`.")] = None,
    everything: Annotated[bool, Option("--all", help="Erase the whole session.")] = False,
    yes: Yes = False,
    wait: Wait = False,
) -> None:
    """Delete memories for good, by id or by filters, or erase a session."""
    if bool(ids) + bool(run.filters) + everything != 1:
        raise InvalidArgumentError("pass one of: ids, filters, or --all to erase the session")
    session, deleted = run.session(), 0
    if everything:
        run.require_session()
        confirm(f"Erase everything in {run.whose}? This cannot be undone.", yes)
        session.erase()
        run.show({"erased": True}, f"Erased {run.whose}.")
    else:
        if ids:
            deleted = session.delete(*ids)
        elif matching := session.count(**run.filters):
            confirm(f"Delete {count(matching)} from {run.whose}? This cannot be undone.", yes)
            deleted = session.delete_where(**run.filters)
        run.show({"deleted": deleted}, f"Deleted {count(deleted)} from {run.whose}.")
    if wait:
        run.flush(session)
    if ids and (missing := len(set(ids)) - deleted):
        raise NotFoundError(f"{run.whose} has no memory for {missing} of those ids")
