"""The transcript of one thread."""

from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import Any, Literal

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from langgraph_memory import checks
from langgraph_memory.backend import Backend
from langgraph_memory.checks import Id
from langgraph_memory.conversations import message_codec, replays, shown, transcripts, turns
from langgraph_memory.conversations.message_codec import Redact
from langgraph_memory.conversations.tables import messages
from langgraph_memory.conversations.transcripts import Entry, Thread
from langgraph_memory.errors import InvalidArgumentError, NotFoundError
from langgraph_memory.ledger.sessions import Scope, changing
from langgraph_memory.twins import twin

Promote = Literal["turn", "never"] | timedelta
Messages = Iterable[Any] | BaseMessage
UNNAMED: Any = object()
"""The thread of the runs that name none. It is never listed or read."""


def check_options(promote: Promote, redact: Redact | None) -> float | None:
    """Accept a conversation's options, and return the seconds until a turn is promoted."""
    if redact is not None and not callable(redact):
        raise InvalidArgumentError("redact must be a function from text to text")
    if isinstance(promote, timedelta):
        return checks.duration(promote, "promote")
    if promote not in ("turn", "never"):
        raise InvalidArgumentError(
            f"promote must be 'turn', 'never' or a timedelta, not {promote!r:.80}"
        )
    return 0 if promote == "turn" else None


def _ticks(entries: Iterable[Entry]) -> int:
    return sum(len(each.drafts) for each in entries)


class Conversation:
    """One thread's messages, kept apart from the memories. Get it from `Session.conversation`.

    Every method has an async twin, named with a leading `a`.

    Args:
        promote: When a user's message becomes a memory: with its `"turn"`, after a `timedelta`,
            or `"never"` unless `promote()` is called.
        redact: Cleans each text, tool arguments included, before it is stored.
    """

    def __init__(
        self,
        backend: Backend,
        scope: Scope,
        thread_id: Id,
        *,
        promote: Promote = "turn",
        redact: Redact | None = None,
    ) -> None:
        self._backend, self._scope, self._db = backend, scope, backend.db
        self._wait, self._redact = check_options(promote, redact), redact
        self.thread_id = None if thread_id is UNNAMED else checks.name(thread_id, "thread_id")
        self._thread = Thread(scope.key, self.thread_id)

    def __repr__(self) -> str:
        return f"Conversation({self.thread_id!r})"

    def append(self, messages: Messages) -> int:
        """Add messages, and count those that were new.

        A message whose id the thread has seen is skipped, even if it was deleted since. So are
        earlier turns that come again without ids, and a system prompt. A system message that
        comes without any of the user's is kept, as a summary.
        """
        given = message_codec.parse(messages)
        if any(isinstance(each, HumanMessage) for each in given):
            given = [each for each in given if not isinstance(each, SystemMessage)]
        return self._store(given, self._replays(given).new_by_id(), [])

    def window(self, n: int = 5) -> list[BaseMessage]:
        """Return the last `n` turns, ready for a model. A turn begins at a user's message.

        A tool call and its result come together, or not at all.
        """
        return message_codec.paired(self._read(checks.count(n, "n")))

    def messages(self) -> list[BaseMessage]:
        """Return the whole transcript, unanswered tool calls included."""
        return self._read(2**31 - 1)

    def replace(self, messages: Messages, *, ids: Iterable[str] | None = None) -> None:
        """Put these messages, such as a summary, in the place of those with `ids`, or of all.

        What was promoted from the old ones stays in memory. A message that keeps its id and
        changes its text is a correction: its old text is deleted, from memory too.
        """
        entries, settings = self._entries(message_codec.parse(messages)), self._backend.settings
        digests = None if ids is None else self._digests([ids] if isinstance(ids, str) else ids)
        with self._backend.writing(self._scope, _ticks(entries) or 1) as change:
            if not transcripts.replace(
                self._db, change, self._thread, entries, digests, settings.model, settings.max_delay
            ):
                raise NotFoundError("ids names a message that this thread does not have")

    def delete(self, *ids: str) -> int:
        """Delete messages, with what was promoted from them, and count those that were there."""
        return self._take_back(self._digests(ids))

    def _take_back(self, digests: Iterable[str]) -> int:
        with self._backend.removing(self._scope) as change:
            known = self._thread.known(change.connection, digests)
            turns.take_back(change, known, self._backend.settings.max_delay)
        return sum(not row.deleted for row in known.values())

    def clear(self) -> None:
        """Delete the whole transcript, and the memories that were promoted from it."""
        with self._backend.removing(self._scope) as change:
            turns.clear(change, self._thread.key, self._backend.settings.max_delay)

    def promote(self) -> int:
        """Make memories of the user's messages that are not yet promoted, and count them."""
        with self._backend.writing(self._scope) as change:
            return turns.promote(self._db, change, messages.c.thread_key == self._thread.key)

    def _record(
        self,
        messages: Sequence[BaseMessage],
        recalled: Callable[[], Sequence[Any]],
        keys: list[str],
        *,
        failed: bool = False,
    ) -> None:
        """Store what is new in a graph's state. `recalled` gives the hits that the model saw."""
        given = [
            each
            for each in messages
            if not isinstance(each, SystemMessage)
            and each.additional_kwargs.get("lc_source") != "summarization"
        ]
        if self.thread_id is None:
            given = given[message_codec.turn_start(given) :]
        sorter = self._replays(given)
        new, given = sorter.new_in_run(), sorter.messages
        if self.thread_id is None:  # Nothing reads it, so it keeps only what will be promoted.
            new = [m for m in new if isinstance(m, HumanMessage) and self._wait is not None]
        if failed:  # A turn keeps its first answer, so half of one would shut out the retry's.
            turn = set(map(id, given[message_codec.turn_start(given) :]))
            new = [m for m in new if isinstance(m, HumanMessage) or id(m) not in turn]
        replied = any(not isinstance(each, HumanMessage) for each in new)
        self._store(given, new, recalled() if replied else [], keys)

    def _store(
        self,
        given: Sequence[BaseMessage],
        new: Sequence[BaseMessage],
        recalled: Sequence[Any],
        keys: Sequence[str] = (),
    ) -> int:
        turn = given[message_codec.turn_start(given) :]
        # A request to forget something names it, and would make it a memory again.
        forgets = any(
            call["name"] == "forget_tool" for m in turn for call in message_codec.calls_of(m)
        )
        if forgets and all(each is not turn[0] for each in new):  # It was stored before that.
            self._take_back(self._replays(turn).stored_questions())
        if not new:
            return 0
        entries = self._entries(new)
        involved = {id(each): each for each in (*turn, *new)}.values()
        asked = self._said(turn[0]) if isinstance(turn[0], HumanMessage) else ""
        sources = shown.sources(
            self._db, [self._scope.key, *keys], involved, recalled, self._redact
        )
        echoed = transcripts.echoed(self._db, self._thread) if self.thread_id else []
        transcripts.trace(entries, [*echoed, *sources], asked)
        if forgets:
            inside = set(map(id, turn))
            for message, entry in zip(new, entries, strict=True):
                if id(message) in inside:
                    transcripts.withhold(entry)
        scope, ticks = self._scope, _ticks(entries)
        # With nothing for the graph, no worker is woken.
        with self._backend.writing(scope, ticks) if ticks else changing(self._db, scope) as change:
            self._backend.vectorizer.supply(change, [d for each in entries for d in each.drafts])
            return transcripts.add(change, self._thread, entries, self._backend.settings.model)

    def _entries(self, messages: Iterable[BaseMessage]) -> list[Entry]:
        model = self._backend.settings.model
        return [
            transcripts.entry(
                self._thread, role, message_codec.encode(each, self._redact), self._wait, model
            )
            for each in messages
            if (role := message_codec.role_of(each))
        ]

    def _said(self, message: BaseMessage) -> str:
        return str(message_codec.clean(message_codec.text_of(message), self._redact))

    def _replays(self, messages: Sequence[BaseMessage]) -> replays.Replays:
        return replays.Replays(self._db, self._thread, messages, self._said)

    def _digests(self, ids: Iterable[str]) -> set[str]:
        return {self._thread.digest(checks.text(each, "a message's id")) for each in ids}

    def _read(self, count: int) -> list[BaseMessage]:
        found = transcripts.recent(self._db, self._thread, count)
        return [message_codec.decode(row.role, row.body) for row in found]

    aappend = twin(append)
    awindow = twin(window)
    amessages = twin(messages)
    areplace = twin(replace)
    adelete = twin(delete)
    aclear = twin(clear)
    apromote = twin(promote)
