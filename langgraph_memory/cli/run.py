"""One run of a command: its shared options, and the store and the session that they name."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from langgraph_memory.cli import output
from langgraph_memory.errors import (
    PASSWORD,
    InvalidArgumentError,
    ModelError,
    NotFoundError,
    StoreError,
)

if TYPE_CHECKING:
    from langgraph_memory.memory import Memory
    from langgraph_memory.session import Session
    from langgraph_memory.settings import Settings


@dataclass
class Run:
    """What it opens is closed when the command ends."""

    location: str | None = None
    model: str | None = None
    embeddings: str | None = None
    json: bool = False
    session_id: str | None = None
    shared: bool = False
    default: bool = False
    filters: dict[str, Any] = field(default_factory=dict)
    """The filters that were given, as the library takes them."""
    closing: ExitStack = field(default_factory=ExitStack)
    _memory: "Memory | None" = None

    def __post_init__(self) -> None:
        self.embeddings = self.embeddings or os.environ.get("LANGGRAPH_MEMORY_EMBEDDINGS") or None
        if (self.session_id is not None) + self.shared + self.default > 1:
            raise InvalidArgumentError("pass only one of --session, --shared and --default")
        if not self.names_session:  # A variable that is set but empty is an id that went missing.
            self.session_id = os.environ.get("LANGGRAPH_MEMORY_SESSION")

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

    def memory(self, *, create: bool = False, background: bool = False) -> "Memory":
        """The store, which must exist unless `create`.

        Without `background`, a command embeds or starts a worker only if its own work needs that.
        """
        if self._memory is None:
            from langgraph_memory.memory import Memory
            from langgraph_memory.opening import require_store

            place, embeddings = self.settings.location, self.embeddings
            if not create:
                require_store(place)
            elif not self.settings.on_postgres and PASSWORD.search(place):
                raise InvalidArgumentError("a database's location must begin with postgresql://")
            memory = Memory(place, model=self.model, embeddings=embeddings, background=background)
            self._memory = self.closing.enter_context(memory)
        return self._memory

    def session(self, *, create: bool = False, reads: Iterable[str] | None = None) -> "Session":
        """The chosen session, or else the default one."""
        if self.session_id is not None:
            from langgraph_memory.memories.session_ids import scope_of

            scope_of(self.session_id)  # An id that is refused creates no store.
        memory = self.memory(create=create)
        unnamed = memory.shared if self.shared else memory.default
        chosen = unnamed if self.session_id is None else self.session_id
        return memory.session(chosen, reads=reads or ())

    def subject(self, *, create: bool = False) -> "Session | Memory":
        """The chosen session, or else the whole store."""
        return self.session(create=create) if self.names_session else self.memory(create=create)

    def require_session(self) -> None:
        """Refuse an id that holds nothing, which is likely a typo."""
        name = self.session_id
        if name is not None and self.memory().sessions(prefix=name, limit=1) != [name]:
            raise NotFoundError(f"{self.whose} holds nothing; `sessions` lists those that do")

    def load_embedder(self) -> bool:
        """Load the store's embedder, or say False if it has one of its own that was not named."""
        memory = self.memory()
        try:
            memory.load_embedder(progress=sys.stderr.isatty())
        except StoreError:
            if self.embeddings:
                raise
            return False
        return True

    def flush(self, subject: "Session | Memory", timeout: float | None = None) -> None:
        """`flush`, which leaves the vectors to the program that has the store's embedder."""
        embed = True
        with suppress(ModelError):  # `flush` purges first, and fails only if it needs the model.
            embed = self.load_embedder()
        with output.progress("Embedding and building the graph"):
            subject.flush(timeout, embed=embed)

    def show(self, value: object, text: str) -> None:
        """Print `value` under `--json`, and otherwise `text`."""
        output.say_json(value) if self.json else output.say(text)

    def show_table(
        self, value: object, headings: Sequence[str], rows: Iterable[Sequence[object]]
    ) -> None:
        """Print `value` under `--json`, and otherwise a table."""
        output.say_json(value) if self.json else output.table(headings, rows)
