"""The transcript of one thread."""

import json
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from datetime import datetime, tzinfo
from typing import Any, Protocol

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from langgraph_memory import checks
from langgraph_memory.checks import Id, Moment
from langgraph_memory.conversations import (
    forgetting,
    message_codec,
    promotion,
    recording,
    shown,
    transcripts,
)
from langgraph_memory.conversations.options import Options
from langgraph_memory.conversations.replays import Replays
from langgraph_memory.conversations.shown import Seen
from langgraph_memory.conversations.tables import messages as message_table
from langgraph_memory.conversations.telltales import Telltales
from langgraph_memory.conversations.threads import EVERY_TURN, Stored, Thread
from langgraph_memory.conversations.transcripts import Entry
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import Change, Scope
from langgraph_memory.memories.forgetting import expire
from langgraph_memory.memories.rows import Values, pages
from langgraph_memory.settings import Settings
from langgraph_memory.twins import twin
from langgraph_memory.types import Record

Messages = Iterable[Any] | BaseMessage


class OpenStore(Protocol):
    """What a conversation needs of `Backend`."""

    db: Database
    settings: Settings

    def writing(self, scope: Scope, ticks: int = 1) -> AbstractContextManager[Change]: ...
    def storing(self, scope: Scope, drafts: Sequence[Values]) -> AbstractContextManager[Change]: ...
    def removing(self, scope: Scope) -> AbstractContextManager[Change]: ...


class Conversation:
    """One thread's messages, kept apart from the memories. Get it from `Session.conversation`.

    Every method that reads or writes has an async twin, named with a leading `a`.
    """

    def __init__(
        self,
        store: OpenStore,
        scope: Scope,
        reads: Sequence[str],
        timezone: tzinfo,
        thread_id: Id | None,
        options: Options,
    ) -> None:
        self._store, self._db, self._settings = store, store.db, store.settings
        self._scope, self._reads, self._timezone, self._options = scope, reads, timezone, options
        self.thread_id = None if thread_id is None else checks.name(thread_id, "thread_id")
        """None for the runs that name no thread. Their messages are promoted, but never listed."""
        self._thread = Thread(scope.key, self.thread_id)

    def __repr__(self) -> str:
        return f"Conversation({self.thread_id!r})"

    def clean(self, value: Any) -> Any:
        """Return a text, or a JSON value, as it would be stored: redacted and masked."""
        return message_codec.clean(value, self._options.redact)

    def append(self, messages: Messages, *, at: Moment | None = None) -> int:
        """Add messages, and count those that were new.

        A message whose id the thread has seen is skipped, even if it was deleted since. So are
        earlier turns that come again without ids, and a system prompt. A system message that
        comes without any of the user's is kept, as a summary.

        Args:
            messages: One or several, in any form that LangChain takes.
            at: When they were said, for loading old chats; now by default.
        """
        said = None if at is None else checks.aware(at, "at", self._timezone)
        given = message_codec.parse(messages)
        if any(isinstance(each, HumanMessage) for each in given):
            given = [each for each in given if not isinstance(each, SystemMessage)]
        return self._add(given, self._replays(given).new_by_id(), at=said)

    def record(
        self,
        messages: Sequence[BaseMessage],
        *,
        shown: Iterable[Record] = (),
        forgotten: Iterable[Record] = (),
    ) -> int:
        """Add what is new in a graph's state, and count it. It can be called at every step.

        Unlike `append`, this expects that the graph gave fresh ids to messages that had none.

        Args:
            messages: The state's messages, ending in the turn in progress.
            shown: The memories that were in this turn's prompt.
            forgotten: The memories that the user asked in this turn to forget. What gives them
                away is masked in the request too.
        """
        given = [each for each in messages if not isinstance(each, SystemMessage)]
        if self.thread_id is None:
            given = given[message_codec.turn_start(given) :]
        replays = self._replays(given)
        new = replays.new_in_run()
        if self.thread_id is None:  # Nothing reads it, so it keeps only what will be promoted.
            new = [each for each in new if isinstance(each, HumanMessage) and self._promotes(each)]
        return self._add(replays.messages, new, recalled=shown, forgotten=forgotten)

    def register(self) -> None:
        """Note that the thread is this session's, so that `erase(checkpointer=…)` finds it.

        A thread in which a message was stored needs no such note.
        """
        if self.thread_id is not None and not transcripts.is_known(self._db, self._thread):
            with self._store.storing(self._scope, []) as change:
                transcripts.register(change, self._thread)

    def retried(self, messages: Sequence[BaseMessage]) -> int:
        """Count the leading questions that the thread ends in, because their run just failed."""
        return self._replays(messages).unanswered()

    def window(self, n: int = 5, *, step: int = 1) -> list[BaseMessage]:
        """Return the last `n` turns, ready for a model. A turn begins at a user's message.

        A tool call and its result come together, or not at all. With `step`, the window's start
        moves only once in that many turns, so that a provider's prompt cache holds meanwhile.
        The window then has up to `step - 1` more turns.
        """
        found = self._read(checks.count(n, "n"), checks.count(step, "step"))
        return message_codec.paired(message_codec.decode(each.role, each.body) for each in found)

    def messages(self) -> list[BaseMessage]:
        """Return the whole transcript, unanswered tool calls included."""
        return [message_codec.decode(each.role, each.body) for each in self._read(EVERY_TURN)]

    def shown(self) -> dict[str, tuple[str, ...]]:
        """Return the ids of the memories that the model had been shown, by the id of each reply."""
        return {
            json.loads(each.body)["id"]: tuple(each.shown.split())
            for each in self._read(EVERY_TURN)
            if each.shown and each.role == "assistant"
        }

    def replace(self, messages: Messages, *, ids: Iterable[str] | None = None) -> None:
        """Put these messages, such as a summary, in the place of those with `ids`, or of all.

        What was promoted from the old ones stays in memory. A message that keeps its id and
        changes its text is a correction: its old text is deleted, from memory too.
        """
        entries = self._entries(message_codec.parse(messages))
        digests = None if ids is None else self._digests([ids] if isinstance(ids, str) else ids)
        model, delay = self._settings.model, self._settings.max_delay
        with self._store.writing(self._scope, len(_drafts(entries)) or 1) as change:
            transcripts.replace(change, self._thread, entries, digests, model, delay)

    def delete(self, *ids: str) -> int:
        """Delete messages, with what was promoted from them, and count those that were there."""
        with self._db.connect() as connection:
            known = self._thread.known(connection, self._digests(ids))
        present = [digest for digest, row in known.items() if not row.deleted]
        for page in pages(present):
            self._delete(message_table.c.digest.in_(page))
        return len(present)

    def clear(self) -> None:
        """Delete the whole transcript, and the memories that were promoted from it."""
        self._delete(message_table.c.thread_key == self._thread.key)

    def promote(self) -> int:
        """Make memories of the user's messages that are not yet promoted, and count them."""
        forgetting.expire(self._db)
        with self._store.writing(self._scope) as change:
            return promotion.promote(change, message_table.c.thread_key == self._thread.key)

    def _delete(self, which: Any) -> None:
        with self._store.removing(self._scope) as change:
            forgetting.delete_messages(change, which, self._settings.max_delay)

    def _add(
        self,
        given: Sequence[BaseMessage],
        new: Sequence[BaseMessage],
        *,
        at: datetime | None = None,
        recalled: Iterable[Record] = (),
        forgotten: Iterable[Record] = (),
    ) -> int:
        """Store the messages `new`, which are among those `given`."""
        asked_to_forget = [each.text for each in shown.seen(forgotten)]
        if not new and not asked_to_forget:
            return 0
        entries = self._entries(new, at, self._question_before(given, new))
        recording.withhold_deleted_turns(self._db, self._scope.key, entries)
        in_prompt: list[Seen] = [*shown.seen(recalled), *shown.seen(forgotten)]
        seen = recording.note_shown(given, list(zip(new, entries, strict=True)), in_prompt)
        with self._store.storing(self._scope, _drafts(entries)) as change:
            if seen:
                recording.cover_up(entries, shown.register(change, self._reads, seen))
            added = transcripts.add(change, self._thread, entries, self._settings.model)
        if asked_to_forget:
            digests = self._replays(given[message_codec.turn_start(given) :]).stored_questions()
            with self._store.writing(self._scope) as change:
                transcripts.mask_questions(change, digests, Telltales(asked_to_forget))
        return added

    def _question_before(self, given: Sequence[BaseMessage], new: Sequence[BaseMessage]) -> str:
        """The text that the first new message answers, if that is a reply."""
        if not new or isinstance(new[0], HumanMessage):
            return ""
        asked = next((m for m in reversed(given[: -len(new)]) if isinstance(m, HumanMessage)), None)
        if asked is not None:
            return self._said(asked)
        stored = [each for each in self._thread.recent(self._db, 1) if each.role == "user"]
        return str(json.loads(stored[-1].body)["text"]) if stored else ""

    def _entries(
        self, messages: Sequence[BaseMessage], at: datetime | None = None, question: str = ""
    ) -> list[Entry]:
        return recording.entries(
            self._thread,
            self._options,
            messages,
            at=at or datetime.now(self._timezone),
            model=self._settings.model,
            question=question,
        )

    def _said(self, message: BaseMessage) -> str:
        return str(self.clean(message_codec.text_of(message)))

    def _promotes(self, message: BaseMessage) -> bool:
        return self._options.wait(self._said(message)) is not None

    def _replays(self, messages: Sequence[BaseMessage]) -> Replays:
        return Replays(self._db, self._thread, messages, self._said)

    def _digests(self, ids: Iterable[str]) -> set[str]:
        return {self._thread.digest(checks.text(each, "a message's id")) for each in ids}

    def _read(self, turns: int, step: int = 1) -> list[Stored]:
        found = self._thread.recent(self._db, turns, step)
        if found and found[0].may_be_stale:
            expire(self._db, [self._scope.key, *self._reads])
            return self._thread.recent(self._db, turns, step)
        return found

    aappend = twin(append)
    arecord = twin(record)
    aregister = twin(register)
    aretried = twin(retried)
    awindow = twin(window)
    amessages = twin(messages)
    ashown = twin(shown)
    areplace = twin(replace)
    adelete = twin(delete)
    aclear = twin(clear)
    apromote = twin(promote)


def _drafts(entries: Iterable[Entry]) -> list[Values]:
    return [draft for each in entries for draft in each.drafts]
