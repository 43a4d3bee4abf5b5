"""The methods of `Session` that search, and that word what a model is shown."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from langgraph_memory import checks, telemetry
from langgraph_memory.checks import Id
from langgraph_memory.context.prompt import Context
from langgraph_memory.context.turns import Turn, last_turn
from langgraph_memory.context.views import View
from langgraph_memory.memories.filters import FilterArguments
from langgraph_memory.session.base import SessionBase
from langgraph_memory.twins import twin
from langgraph_memory.types import Hit

if TYPE_CHECKING:
    pass


class Recalling(SessionBase):
    """Finds what bears on a question, here and in the sessions that this one reads."""

    @telemetry.operation("search")
    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        cutoff: bool = True,
        by_meaning: bool = True,
        **filters: Unpack[FilterArguments],
    ) -> list[Hit]:
        """Find memories here, in the sessions that this one reads, and in the shared knowledge.

        Args:
            query: Plain words, up to 100 kB.
            limit: The most hits to return, best first.
            cutoff: Leave out the memories that have nothing to do with the query.
            by_meaning: False matches words only, and needs no embedder.
            filters: Keep to the memories that pass these; see `FilterArguments`.
        """
        hits = self._backend.searcher.search(
            self._keys,
            checks.query(query),
            checks.count(limit, "limit"),
            filters=self._filters(filters),
            zone=self.timezone,
            cutoff=cutoff,
            by_meaning=by_meaning,
        )
        telemetry.note_hits(hits)
        return hits

    def recall(
        self, query: str, *, max_tokens: int = 1000, **filters: Unpack[FilterArguments]
    ) -> str:
        """Search, and return one fenced block for a prompt. It is empty if nothing is relevant."""
        return self.lookup(query, max_tokens=max_tokens, **filters).recalled

    @telemetry.operation("search")
    def lookup(
        self,
        query: str,
        *,
        max_tokens: int = 1000,
        ids: bool = False,
        visible: Iterable[str] = (),
        **filters: Unpack[FilterArguments],
    ) -> Context:
        """Like `recall`, with the hits beside the text.

        Args:
            query: Plain words, up to 100 kB.
            max_tokens: The budget.
            ids: Show a short id with each of this session's own memories.
            visible: Texts that the model has already, which are left out.
            filters: Keep to the memories that pass these; see `FilterArguments`.
        """
        turn = Turn(checks.query(query), visible=frozenset(text.strip() for text in visible))
        self._backend.searcher.start(turn.question)
        found = self._view(filters).context(turn, checks.count(max_tokens, "max_tokens"), 0, ids)
        telemetry.note_hits(found.hits)
        return found

    def profile(self, *, max_tokens: int = 1000, **filters: Unpack[FilterArguments]) -> str:
        """Return what an assistant should always know of this user, as one fenced block."""
        return (
            self._view(filters).context(Turn(), 0, checks.count(max_tokens, "max_tokens")).profile
        )

    @telemetry.operation("context")
    def context(
        self,
        messages: Any,
        *,
        max_tokens: int = 1000,
        profile_tokens: int = 1000,
        thread_id: Id | None = None,
        filters: Mapping[str, Any] | None = None,
        redact: Callable[[str], str] | None = None,
    ) -> Context:
        """Return what a model should be shown beside these messages. Nothing is stored.

        Args:
            messages: All that the prompt holds already, ending in the turn to be answered.
            max_tokens: The budget for recall. 0 turns recall off.
            profile_tokens: The budget for the profile. 0 turns the profile off.
            thread_id: The thread that the messages belong to.
            filters: Keep to the memories that match these arguments of `search`.
            redact: Applied to the messages' text before it is searched for.
        """
        thread = None if thread_id is None else checks.name(thread_id, "thread_id")
        turn = last_turn(messages, thread, redact)
        if max_tokens and turn.question.strip():
            self._backend.searcher.start(turn.question)
        found = self._view(filters or {}).context(
            turn,
            max_tokens and checks.count(max_tokens, "max_tokens"),
            profile_tokens and checks.count(profile_tokens, "profile_tokens"),
        )
        telemetry.note_hits(found.hits)
        return found

    def _view(self, filters: Mapping[str, Any]) -> View:
        return self._backend.views.of(self._keys, self._filters(filters), self.timezone)

    asearch = twin(search)
    arecall = twin(recall)
    alookup = twin(lookup)
    aprofile = twin(profile)
    acontext = twin(context)
