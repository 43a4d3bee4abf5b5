"""What every part of `Session` has: whose it is, which sessions it reads, and its time zone."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, tzinfo
from typing import TYPE_CHECKING, Any, Self

from langgraph_memory import checks
from langgraph_memory.backend import Backend
from langgraph_memory.checks import Id
from langgraph_memory.ledger.sessions import SHARED, Scope
from langgraph_memory.memories.filters import Filters
from langgraph_memory.memories.filters import parse as parse_filters
from langgraph_memory.memories.session_ids import scopes_of

if TYPE_CHECKING:
    pass


class SessionBase:
    """A session of an open store."""

    def __init__(
        self, backend: Backend, scope: Scope, reads: Sequence[Scope] = (), timezone: tzinfo = UTC
    ) -> None:
        self._backend, self._scope, self._db = backend, scope, backend.db
        self._reads = reads
        self.scopes = [*dict.fromkeys((scope, *reads, SHARED))]
        """The ledger's names for this session and then for those that it reads."""
        self._keys = [each.key for each in self.scopes]
        self.timezone = timezone
        """The zone of the user's days, and of every time that is passed with no zone."""

    def using(self, *, reads: Id | Iterable[Id] = (), timezone: str | tzinfo | None = None) -> Self:
        """Return the same session, reading these others as well, or in another time zone."""
        zone = checks.zone(timezone or self.timezone)
        return type(self)(self._backend, self._scope, [*self._reads, *scopes_of(reads)], zone)

    def __deepcopy__(self, memo: object) -> Self:
        """A copy of an agent works on the same store."""
        return self

    @property
    def id(self) -> str | None:
        """The session's id. The shared and the default session have none."""
        return self._scope.name

    @property
    def can_answer(self) -> bool:
        """Whether `ask` has a language model to write an answer with."""
        return bool(self._backend.settings.model or self._backend.settings.cognee_url)

    def __repr__(self) -> str:
        return f"Session({self.id!r})" if self.id else f"<the {self._scope.key} session>"

    def _filters(self, given: Mapping[str, Any]) -> Filters:
        chosen = parse_filters(self.timezone, **given)
        for key in self._keys if chosen.kinds else ():
            self._backend.classify(key)
        return chosen
