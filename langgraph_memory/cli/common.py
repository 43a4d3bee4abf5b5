"""What every command shares: its options, and how it fails.

    app = new_app("What these commands are for.")

    @command(app, "show")
    def show(run: Run, name: str) -> None:
        skill = run.memory().skills.get(name)
        run.show(skill, skill.markdown)

To keep `--help` quick, a command imports the rest of the package inside its function.
"""

import inspect
import logging
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from langgraph_memory.cli import output
from langgraph_memory.cli.run import Run
from langgraph_memory.errors import LangGraphMemoryError, NotFoundError, without_secrets

__all__ = ["FAILED", "Run", "Timeout", "Wait", "Yes", "command", "confirm", "new_app"]

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]
Wait = Annotated[bool, typer.Option("--wait", help="Then wait, as `flush` does.")]
Timeout = Annotated[float | None, typer.Option(help="The most seconds to wait.")]

FAILED, MISUSED = 1, 2

Options = dict[str, tuple[Any, str, str]]
"""Each option's type, flags and help, by the name of its value."""
_STORE_OPTIONS: Options = {
    "location": (str, "--location -l", "The store: a folder or a postgresql:// URL."),
    "model": (str, "--model", "The language model, such as openai:gpt-4o-mini."),
    "embeddings": (str, "--embeddings", "The embedder: local, multilingual or another's name."),
    "json": (bool, "--json", "Print JSON."),
}
_SESSION_OPTIONS: Options = {
    "session_id": (str, "--session -s", "The session with this id."),
    "shared": (bool, "--shared", "The knowledge that every session reads."),
    "default": (bool, "--default", "The session of a program that has one user."),
}
_FILTERS: Options = {
    "node_set": (list[str], "--node-set", "It has this label."),
    "since": (str, "--since", "It was said at this date or time, or later."),
    "until": (str, "--until", "It was said no later than this date or time."),
    "author": (list[str], "--author", "This person said it."),
    "thread_id": (list[str], "--thread --thread-id", "It belongs to this thread."),
    "source": (list[str], "--source", "It is from the document with this name or path."),
    "kind": (list[str], "--kind", "It is a fact, instruction, request, chatter or passage."),
    "metadata": (str, "--metadata", 'Its metadata passes this, such as {"org.id": 7}.'),
}
_TAKES_VALUE = {
    flag: kind is str
    for kind, flags, _ in (_STORE_OPTIONS | _SESSION_OPTIONS).values()
    for flag in flags.split()
}
# The library's errors name Python remedies.
_REMEDIES = {
    "pass model= to Memory": "pass --model",
    "only_context=True": "--only-context",
    "embeddings=": "--embeddings",
    "call Memory.reembed()": "run `langgraph-memory rebuild --vectors`",
    "call Memory.rebuild()": "run `langgraph-memory rebuild`",
    "retry_failed()": "run `langgraph-memory retry`",
    "sessions=": "--map",
    "shared=": "--share",
    "untagged=": "--untagged",
}


def confirm(question: str, yes: bool) -> None:
    """Go on only if the user agrees, or has passed `--yes`."""
    try:
        if yes or typer.confirm(output.plain(question), err=True):
            return
    except typer.Abort as abort:
        output.note("")
        if isinstance(abort.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
    output.note("Nothing was changed." + ("" if sys.stdin.isatty() else " Pass --yes to agree."))
    raise typer.Exit(FAILED)


def _parameters(options: Options, panel: str) -> list[inspect.Parameter]:
    return [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=False if kind is bool else None,
            annotation=Annotated[
                bool if kind is bool else kind | None,
                typer.Option(*flags.split(), help=text, rich_help_panel=panel),
            ],
        )
        for name, (kind, flags, text) in options.items()
    ]


def command[F: Callable[..., None]](
    app: typer.Typer, name: str, *, session: bool = False, filters: bool = False
) -> Callable[[F], F]:
    """Add a command, whose first parameter is a `Run`, with the shared options that it takes."""
    shared = _STORE_OPTIONS | (_SESSION_OPTIONS if session else {})
    narrowing = _FILTERS if filters else {}

    def register(body: F) -> F:
        @wraps(body)
        def call(**values: Any) -> None:
            from langgraph_memory import checks

            given = {key: value for key in narrowing if (value := values.pop(key)) is not None}
            if "metadata" in given:
                given["metadata"] = checks.json_text(given["metadata"], "--metadata")
            if "source" in given:  # A document goes by its name, or else by its file's real path.
                given["source"] = [*given["source"], *map(Path, filter(None, given["source"]))]
            run = Run(**{option: values.pop(option) for option in shared}, filters=given)
            with run.closing:
                body(run, **values)

        parameters = [*inspect.signature(body, eval_str=True).parameters.values()][1:]
        parameters += _parameters(narrowing, "Filters") + _parameters(shared, "Shared options")
        call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        call.__annotations__ = {each.name: each.annotation for each in parameters}
        app.command(name)(call)
        return body

    return register


class Group(TyperGroup):
    """Commands whose shared options may also come first, and whose errors are one line."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        at = 0
        while at < len(args) and (flag := args[at].partition("=")[0]) in _TAKES_VALUE:
            at += 1 + (_TAKES_VALUE[flag] and flag == args[at])
        moved = [args[at], *args[:at], *args[at + 1 :]] if args[at:] else []
        return super().parse_args(ctx, args[at:] if moved[:1] in (["--help"], ["-h"]) else moved)

    def invoke(self, ctx: Any) -> Any:
        log = logging.getLogger("langgraph_memory")
        log.addHandler(output.LOG)
        ctx.call_on_close(lambda: log.removeHandler(output.LOG))
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:  # It may quote an argument.
            error.message = output.plain(without_secrets(error.message))
            raise
        except BrokenPipeError:  # Typer ends quietly.
            raise
        except (LangGraphMemoryError, OSError) as error:
            message = " ".join(str(error).split())
            for in_python, here in _REMEDIES.items():
                message = message.replace(in_python, here)
            output.note(f"error: {message}", fg="red")
            misused = isinstance(error, ValueError) and not isinstance(error, NotFoundError)
            raise typer.Exit(MISUSED if misused else FAILED) from None


def new_app(help: str) -> typer.Typer:
    """A group of commands."""
    return typer.Typer(
        cls=Group,
        help=help,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
