"""The commands that read a session."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from langgraph_memory.cli import output
from langgraph_memory.cli.common import Run, Timeout, command, new_app
from langgraph_memory.errors import ModelError, NotFoundError

if TYPE_CHECKING:
    from langgraph_memory.types import Hit, Record

app = new_app("Read a session.")

Limit = Annotated[int, Option("--limit", "-n", help="The most memories to print.")]
Reads = Annotated[list[str] | None, Option(help="Read this session too. May be repeated.")]


@command(app, "search", session=True, filters=True)
def search(
    run: Run,
    query: Annotated[str, Argument(help="Plain words.")],
    limit: Limit = 10,
    reads: Reads = None,
    words: Annotated[bool, Option("--words", help="Match words only: no embedder loads.")] = False,
) -> None:
    """Find memories in a session and in the shared knowledge."""
    session = run.session(reads=reads)
    by_meaning = not words and _by_meaning(run)
    hits = session.search(query, limit=limit, by_meaning=by_meaning, **run.filters)
    _show_hits(run, hits, hits)
    if not hits:
        _nothing(run)


def _by_meaning(run: Run) -> bool:
    try:
        if run.load_embedder():
            return True
        why = "the store has an embedder of its own; name it with --embeddings"
    except ModelError as error:
        why = str(error)
    output.note(f"Searching by words only: {why}")
    return False


def _cells(record: "Record") -> list[str]:
    source = f"\n({record.source})" if record.source else ""
    return [record.id, f"{record.at:%Y-%m-%d}", record.text + source]


def _show_hits(run: Run, value: object, hits: Sequence["Hit"]) -> None:
    def row(hit: "Hit") -> list[str]:
        *first, text = _cells(hit)
        return [*first, "shared" if hit.shared else "own" if hit.own else "read", text]

    run.show_table(value, ["id", "date", "from", "memory"], map(row, hits))


def _nothing(run: Run) -> None:
    hint = "" if run.names_session else " Pass --session to choose another."
    output.note(f"Found nothing for {run.whose}.{hint}")


@command(app, "ask", session=True)
def ask(
    run: Run,
    question: Annotated[str, Argument(help="Plain words.")],
    mode: Annotated[
        str, Option(help="The retriever, such as graph_completion, temporal or chunks.")
    ] = "hybrid_completion",
    only_context: Annotated[
        bool, Option("--only-context", help="Print what was retrieved. Needs no model.")
    ] = False,
    reads: Reads = None,
    timeout: Timeout = None,
) -> None:
    """Put a question to cognee's retrievers, and print the answer with its sources."""
    session = run.session(reads=reads)
    with output.progress("Asking the graph"):
        answer = session.ask(question, mode=mode, only_context=only_context, timeout=timeout)  # type: ignore[arg-type]
    if not run.json:
        output.say(answer.text + ("\n\nSources:" if answer.sources else ""))
    _show_hits(run, answer, answer.sources)


@command(app, "list", session=True, filters=True)
def list_(
    run: Run,
    limit: Limit = 100,
    after: Annotated[str | None, Option(help="The last id of the page before.")] = None,
    newest_first: Annotated[bool, Option("--newest-first", help="Begin at the newest.")] = False,
) -> None:
    """Print a session's own memories, oldest first."""
    page = run.session().list(limit=limit, after=after, newest_first=newest_first, **run.filters)
    run.show_table(page, ["id", "date", "memory"], map(_cells, page))
    if len(page) == limit:
        output.note(f"For the next page, pass --after {page[-1].id}")
    elif not page and not after:
        _nothing(run)


@command(app, "count", session=True, filters=True)
def count(run: Run) -> None:
    """Count a session's own memories."""
    found = run.session().count(**run.filters)
    run.show({"count": found}, str(found))


@command(app, "history", session=True)
def history(run: Run, id: Annotated[str, Argument(help="An id from `list` or `search`.")]) -> None:
    """Print a memory's versions and the memories that it outdates, ending in the latest."""
    if not (versions := run.session().history(id)):
        raise NotFoundError(f"{run.whose} has no memory with that id")
    rows = ([each.id, each.version, *_cells(each)[1:]] for each in versions)
    run.show_table(versions, ["id", "version", "date", "memory"], rows)


@command(app, "profile", session=True, filters=True)
def profile(run: Run, max_tokens: Annotated[int, Option(help="The budget for it.")] = 1000) -> None:
    """Print what an assistant is always told of a user."""
    session = run.session()
    _by_meaning(run)
    text = session.profile(max_tokens=max_tokens, **run.filters)
    if text or run.json:
        run.show({"profile": text}, text)
    if not text:
        _nothing(run)


@command(app, "threads", session=True)
def threads(
    run: Run, thread: Annotated[str | None, Argument(help="Print this one's messages.")] = None
) -> None:
    """Print a session's threads, or one's messages with the memories shown for each reply."""
    session = run.session()
    if thread is None:
        return _show_names(run, "thread", session.threads())
    conversation = session.conversation(thread)
    if not (messages := conversation.messages()):
        raise NotFoundError(f"{run.whose} has no such thread; `threads` lists those that it has")
    shown = conversation.shown()
    found = [
        {"id": each.id, "type": each.type, "text": each.text, "shown": shown.get(each.id or "", ())}
        for each in messages
    ]
    rows = ([each.type, each.text, " ".join(shown.get(each.id or "", ()))] for each in messages)
    return run.show_table(found, ["from", "message", "shown"], rows)


@command(app, "sources", session=True)
def sources(run: Run) -> None:
    """Print the names of a session's documents."""
    _show_names(run, "document", run.session().sources())


def _show_names(run: Run, heading: str, names: Sequence[str]) -> None:
    run.show_table(names, [heading], ([each] for each in names))
    if not names:
        _nothing(run)


@command(app, "graph", session=True)
def graph(
    run: Run,
    path: Annotated[Path, Argument(help="The page to write.")] = Path("graph.html"),
    timeout: Timeout = None,
) -> None:
    """Draw the graph of one session, or of all, as an HTML page."""
    subject = run.subject()
    with output.progress("Reading the graph"):
        page = subject.visualize(path, timeout=timeout)
    run.show({"path": page}, f"Wrote {page}")
