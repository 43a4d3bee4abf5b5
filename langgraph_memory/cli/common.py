"""What every command shares: its options, its store, and how it fails.

    app = new_app("What these commands are for.")

    @command(app, "show")
    def show(run: Run, name: str) -> None:
        skill = run.memory().skills.get(name)
        run.show(skill, skill.markdown)

To keep `--help` quick, a command imports the rest of the package inside its function.
"""

import inspect
import logging
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from typer.core import TyperGroup

from langgraph_memory.cli import output
from langgraph_memory.errors import (
    InvalidArgumentError,
    LangGraphMemoryError,
    ModelError,
    NotFoundError,
    StoreError,
)

if TYPE_CHECKING:
    from langgraph_memory.ledger.database import Database
    from langgraph_memory.memory import Memory
    from langgraph_memory.session import Session
    from langgraph_memory.settings import Settings

F = TypeVar("F", bound=Callable[..., None])
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]

FAILED, MISUSED = 1, 2
_SESSION_VARIABLE = "LANGGRAPH_MEMORY_SESSION"
_STORE_OPTIONS = {
    "location": (str, "--location -l", "The store: a folder or a postgresql:// URL."),
    "model": (str, "--model", "The language model, such as openai:gpt-4o-mini."),
    "embeddings": (str, "--embeddings", "The embedder, such as openai:text-embedding-3-small."),
    "json": (bool, "--json", "Print JSON."),
}
_SESSION_OPTIONS = {
    "session_id": (str, "--session -s", "The session with this id."),
    "shared": (bool, "--shared", "The knowledge that every session reads."),
    "default": (bool, "--default", "The session of a program that has one user."),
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


@dataclass
class Run:
    """One run of a command: its shared options, and the store that they name."""

    location: str | None = None
    model: str | None = None
    embeddings: str | None = None
    json: bool = False
    session_id: str | None = None
    shared: bool = False
    default: bool = False
    closing: ExitStack = field(default_factory=ExitStack)
    _memory: "Memory | None" = None

    def __post_init__(self) -> None:
        self.embeddings = self.embeddings or os.environ.get("LANGGRAPH_MEMORY_EMBEDDINGS") or None
        if (self.session_id is not None) + self.shared + self.default > 1:
            raise InvalidArgumentError("pass only one of --session, --shared and --default")
        if not self.names_session:  # A variable that is set but empty is an id that went missing.
            self.session_id = os.environ.get(_SESSION_VARIABLE)

    @property
    def names_session(self) -> bool:
        return self.session_id is not None or self.shared or self.default

    @property
    def whose(self) -> str:
        """The chosen session, in words."""
        if self.session_id is not None:
            return f"session {self.session_id!r}"
        return "the shared knowledge" if self.shared else "the default session"

    @cached_property
    def settings(self) -> "Settings":
        from langgraph_memory import settings

        return settings.load(location=self.location, model=self.model)

    def ledger(self, *, create: bool = False) -> "Database":
        """The store's ledger alone, which is quicker to open than `memory`."""
        from langgraph_memory.opening import open_database

        self._check_location(create)
        return self.closing.enter_context(closing(open_database(self.settings.location)))

    def _check_location(self, create: bool) -> None:
        import sqlalchemy

        from langgraph_memory.ledger.database import Database

        place = self.settings.location
        if create:
            if not self.settings.on_postgres and output.has_password(place):
                raise InvalidArgumentError("a database's location must begin with postgresql://")
            return
        if self.settings.on_postgres:
            with closing(Database(place)) as db, db.connect() as connection:
                place, exists = (
                    db.dialect.name,
                    sqlalchemy.inspect(connection).has_table("store", "langgraph_memory"),
                )
        else:
            exists = Path(place, "ledger.sqlite").is_file()
        if not exists:
            raise StoreError(
                f"there is no store at {place}; pass --location, or set LANGGRAPH_MEMORY_LOCATION"
            )

    def memory(self, *, create: bool = False) -> "Memory":
        """The store, which must exist unless `create`. It is closed when the command ends."""
        if self._memory is None:
            self._check_location(create)
            from langgraph_memory.memory import Memory

            memory = Memory(self.settings.location, model=self.model, embeddings=self._embedder())
            self._memory = self.closing.enter_context(memory)
            # A command embeds, or starts a worker, only where its own work needs that.
            memory._backend.upkeep.stop()
        return self._memory

    def _embedder(self) -> Any:
        if self.embeddings in (None, "local"):
            return None
        from langchain.embeddings import init_embeddings

        try:
            return init_embeddings(str(self.embeddings))
        except Exception as error:
            raise ModelError(f"cannot use the embedder {self.embeddings!r}: {error}") from None

    def session(self, *, create: bool = False, reads: Iterable[str] = ()) -> "Session":
        """The chosen session, or else the default one."""
        from langgraph_memory.ledger.sessions import DEFAULT, SHARED
        from langgraph_memory.memories.session_ids import scope_of, scopes_of
        from langgraph_memory.session import Session

        unnamed = SHARED if self.shared else DEFAULT
        scope = unnamed if self.session_id is None else scope_of(self.session_id)
        return Session(self.memory(create=create)._backend, scope, scopes_of(reads))

    def show(self, value: object, text: str) -> None:
        """Print `value` under `--json`, and otherwise `text`."""
        output.say_json(value) if self.json else output.say(text)

    def show_table(
        self, value: object, headings: Sequence[str], rows: Iterable[Sequence[object]]
    ) -> None:
        """Print `value` under `--json`, and otherwise a table."""
        output.say_json(value) if self.json else output.table(headings, rows)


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


def command(app: typer.Typer, name: str, *, session: bool = False) -> Callable[[F], F]:
    """Add a command, whose first parameter is a `Run`. `session` adds the session's options."""
    shared = _STORE_OPTIONS | (_SESSION_OPTIONS if session else {})

    def register(body: F) -> F:
        @wraps(body)
        def call(**values: Any) -> None:
            run = Run(**{option: values.pop(option) for option in shared})
            with run.closing:
                body(run, **values)

        parameters = [*inspect.signature(body, eval_str=True).parameters.values()][1:]
        for option, (kind, flags, text) in shared.items():
            info = typer.Option(*flags.split(), help=text, rich_help_panel="Shared options")
            parameters.append(
                inspect.Parameter(
                    option,
                    inspect.Parameter.KEYWORD_ONLY,
                    default=None if kind is str else False,
                    annotation=Annotated[str | None if kind is str else bool, info],
                )
            )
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
            error.message = output.plain(output.redact(error.message))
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
