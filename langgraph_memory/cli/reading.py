"""The commands that read a session: `search`, `ask`, `list` and `graph`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from langgraph_memory.cli import output
from langgraph_memory.cli.common import Run, command, new_app
from langgraph_memory.cli.waiting import Timeout, can_embed, load_embedder, unembedded
from langgraph_memory.errors import ModelError

if TYPE_CHECKING:
    from langgraph_memory.types import Hit, Record

app = new_app("Read a session.")

Limit = Annotated[int, Option("--limit", "-n", help="The most memories to print.")]
Labels = Annotated[list[str] | None, Option(help="Keep to this label. May be repeated.")]
Since = Annotated[str | None, Option(help="Keep to memories from this date or time on.")]
Until = Annotated[str | None, Option(help="Keep to memories up to this date or time.")]
Reads = Annotated[list[str] | None, Option(help="Read this session too. May be repeated.")]


@command(app, "search", session=True)
def search(
    run: Run,
    query: Annotated[str, Argument(help="Plain words.")],
    limit: Limit = 10,
    node_set: Labels = None,
    since: Since = None,
    until: Until = None,
    reads: Reads = None,
    words: Annotated[bool, Option("--words", help="Match words only: no embedder loads.")] = False,
) -> None:
    """Find memories in a session and in the shared knowledge."""
    from langgraph_memory import checks
    from langgraph_memory.memories.filters import Filters

    query, limit = checks.query(query), checks.count(limit, "--limit")
    filters = {
        "labels": checks.labels(node_set),
        "since": checks.moment(since, "since"),
        "until": checks.moment(until, "until", day_end=True),
    }
    session = run.session(reads=reads or ())
    backend, keys = session._backend, session._keys
    by_meaning = not words and _by_meaning(run)
    hits = backend.searcher.search(
        keys, query, limit, by_meaning=by_meaning, filters=Filters(**filters)
    )
    _show_hits(run, hits, hits)
    if by_meaning and backend.vectorizer.problem:
        output.note(f"Searched by words only: {backend.vectorizer.problem}")
    elif by_meaning and (left := unembedded(backend, keys)):
        output.note(f"{output.count(left)} can be found by words only, until `flush` has run.")
    if not hits:
        _nothing(run)


def _by_meaning(run: Run) -> bool:
    backend = run.memory()._backend
    try:
        if can_embed(backend):
            load_embedder(backend)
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
    session = run.session(reads=reads or ())
    with output.progress("Asking the graph"):
        answer = session.ask(question, mode=mode, only_context=only_context, timeout=timeout)  # type: ignore[arg-type]
    if not run.json:
        output.say(answer.text + ("\n\nSources:" if answer.sources else ""))
    _show_hits(run, answer, answer.sources)


@command(app, "list", session=True)
def list_(
    run: Run,
    limit: Limit = 100,
    after: Annotated[str | None, Option(help="The last id of the page before.")] = None,
    node_set: Labels = None,
    since: Since = None,
    until: Until = None,
) -> None:
    """Print a session's own memories, oldest first."""
    page = run.session().list(limit=limit, after=after, node_set=node_set, since=since, until=until)
    run.show_table(page, ["id", "date", "memory"], map(_cells, page))
    if len(page) == limit:
        output.note(f"For the next page, pass --after {page[-1].id}")
    elif not page and not after:
        _nothing(run)


@command(app, "graph", session=True)
def graph(
    run: Run,
    path: Annotated[Path, Argument(help="The page to write.")] = Path("graph.html"),
    timeout: Timeout = None,
) -> None:
    """Draw the graph of one session, or of all, as an HTML page."""
    subject = run.session() if run.names_session else run.memory()
    with output.progress("Reading the graph"):
        page = subject.visualize(path, timeout=timeout)
    run.show({"path": page}, f"Wrote {page}")
