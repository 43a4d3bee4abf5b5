"""The commands that move data: `export` and `import`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from langgraph_memory.cli import output
from langgraph_memory.cli.common import Run, Wait, Yes, command, confirm, new_app
from langgraph_memory.cli.output import count
from langgraph_memory.errors import InvalidArgumentError, NotFoundError

app = new_app("Move data.")


@command(app, "export", session=True)
def export(
    run: Run, path: Annotated[Path, Argument(help="The file to write.")], yes: Yes = False
) -> None:
    """Write one session, or the whole store, as JSON Lines."""
    from langgraph_memory.transfer import jsonl

    path = path.expanduser()
    if path.is_file() and path.stat().st_size and not jsonl.is_export(path):
        confirm(f"{path} is not an export. Overwrite it?", yes)
    subject = run.subject()
    run.require_session()
    with output.progress("Exporting"):
        written = subject.export(path)
    whose = run.whose if run.names_session else "the whole store"
    run.show({"exported": written, "path": path}, f"Wrote {count(written)} of {whose} to {path}")


@command(app, "import", session=True)
def import_(
    run: Run,
    path: Annotated[Path, Argument(help="An export, or the folder of a cognee store.")],
    mapped: Annotated[
        list[str] | None,
        Option("--map", help="From cognee: NODE_SET=SESSION, or one name for both. Repeatable."),
    ] = None,
    share: Annotated[
        list[str] | None, Option(help="From cognee: a node_set to make shared. Repeatable.")
    ] = None,
    untagged: Annotated[
        Literal["skip", "shared", "default"] | None,
        Option(help="From cognee: what becomes of text with no node_set."),
    ] = None,
    wait: Wait = False,
) -> None:
    """Load an export, or the texts of an existing cognee store."""
    from langgraph_memory.transfer import cognee_store, jsonl

    if not (path := path.expanduser()).exists():
        raise NotFoundError(f"there is nothing at {path}")
    if path.is_dir():
        if run.names_session:
            raise InvalidArgumentError("a cognee store's sessions come from --map and --share")
        sessions = _pairs(mapped or [])
        cognee_store.find_database(path)  # A mistyped folder creates no store.
        with output.progress("Importing"):
            new = run.memory(create=True).import_cognee(
                path, sessions=sessions, shared=share, untagged=untagged
            )
    elif mapped or share or untagged:
        raise InvalidArgumentError("--map, --share and --untagged are for a cognee store's folder")
    elif not (path.is_file() and jsonl.is_export(path)):
        raise InvalidArgumentError(f"{path} is not an export; to load a document, use `ingest`")
    else:
        with output.progress("Importing"):
            new = run.subject(create=True).import_(path)
    run.show({"imported": new}, f"Imported {count(new, 'new memory', 'new memories')}.")
    if wait:
        run.flush(run.memory())


def _pairs(given: list[str]) -> dict[str, str]:
    sessions: dict[str, str] = {}
    for each in given:
        node_set, equals, session_id = each.partition("=")
        chosen = session_id if equals else node_set
        if sessions.setdefault(node_set, chosen) != chosen:
            raise InvalidArgumentError(f"--map names two sessions for {node_set!r}")
    return sessions
