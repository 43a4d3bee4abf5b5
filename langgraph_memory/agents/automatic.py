"""Recall before a model call and recording after a turn: the logic under every automatic face."""

import logging
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from langgraph_memory import checks
from langgraph_memory.agents.identity import Identity, configurable
from langgraph_memory.context.rendering import render
from langgraph_memory.conversations import message_codec
from langgraph_memory.conversations.conversation import (
    UNNAMED,
    Conversation,
    Promote,
    check_options,
)
from langgraph_memory.conversations.message_codec import Redact
from langgraph_memory.errors import InvalidArgumentError, LangGraphMemoryError, StoreError
from langgraph_memory.memories.reading import at_positions
from langgraph_memory.memories.rows import position_of
from langgraph_memory.session import Session
from langgraph_memory.types import Hit

Placement = Literal["system", "user"]

TURNS_IN_FLIGHT = 512
_QUERY_CHARACTERS = checks.QUERY_BYTES // 8

log = logging.getLogger(__name__)


class _Recall(NamedTuple):
    hits: list[Hit]
    seen: list[Hit]
    """Every hit of the turn so far, also those that have changed since."""


# Not in the graph's state, which is saved; and not on a face, since two of them share a turn.
_recalls: OrderedDict[object, _Recall] = OrderedDict()


@dataclass(frozen=True)
class Automatic:
    """A face's options. It holds nothing of any run, so runs may share it. Its methods block."""

    who: Identity
    max_tokens: int = 1000
    placement: Placement = "system"
    window: int = 5
    promote: Promote = "turn"
    redact: Redact | None = None

    def __post_init__(self) -> None:
        checks.count(self.max_tokens, "max_tokens")
        if self.window != 0:
            checks.count(self.window, "window")
        if self.placement not in ("system", "user"):
            raise InvalidArgumentError(
                f"placement must be 'system' or 'user', not {self.placement!r:.80}"
            )
        check_options(self.promote, self.redact)

    def prompt(self, messages: Sequence[BaseMessage], runtime: object = None) -> list[BaseMessage]:
        """The messages for a model: one system message, the window, and then the run's own."""
        earlier: list[BaseMessage] = []
        block = ""
        try:
            session = self.who.session(runtime)
        except StoreError as error:
            _warn(error)
        else:
            conversation = self._conversation(session)
            try:
                earlier = self._earlier(conversation, messages)
                block = self._block(session, conversation, messages, earlier)
            except Exception as error:  # An embedder may raise anything.
                _warn(error)
        system: list[BaseMessage] = [
            each for each in (*messages, *earlier) if isinstance(each, SystemMessage)
        ]
        rest = [each for each in (*earlier, *messages) if not isinstance(each, SystemMessage)]
        if block and self.placement == "user":
            # Joined to the question, since some providers want the roles to alternate.
            last = max(n for n, each in enumerate(rest) if isinstance(each, HumanMessage))
            rest[last] = joined(rest[last], [block, rest[last].content])
        elif block:
            system.append(SystemMessage(block))
        if len(system) > 1:
            system = [joined(system[0], [each.content for each in system])]
        return [*system, *rest]

    def record(
        self, messages: Sequence[BaseMessage], runtime: object = None, *, failed: bool = False
    ) -> None:
        """Store what is new in a run's messages. Of a turn that `failed`, only the user's."""
        session = self.who.session(runtime)
        conversation = self._conversation(session)

        def recalled() -> list[Hit]:
            if known := _recalls.get(_turn_key(session, conversation, messages)):
                return known.seen
            with suppress(Exception):  # Another process recalled for this turn, or none did.
                return self._recall(session, conversation, messages)
            return []

        conversation._record(messages, recalled, session._keys[1:], failed=failed)

    def _conversation(self, session: Session) -> Conversation:
        thread_id = configurable().get("thread_id")
        thread_id = UNNAMED if thread_id is None or not str(thread_id).strip() else str(thread_id)
        return session.conversation(thread_id, promote=self.promote, redact=self.redact)

    def _earlier(
        self, conversation: Conversation, messages: Sequence[BaseMessage]
    ) -> list[BaseMessage]:
        """The window, unless a checkpointer or the client has supplied the earlier turns."""
        own = [each for each in messages if not isinstance(each, SystemMessage)]
        supplied = configurable().get("__pregel_checkpointer") or message_codec.turn_start(own)
        if supplied or not self.window or conversation.thread_id is None:
            return []
        window, ids = conversation.window(self.window), {each.id for each in own}
        window = window[: next((n for n, each in enumerate(window) if each.id in ids), None)]
        if window and isinstance(window[-1], HumanMessage):  # This may be a failed run's retry.
            return window[: len(window) - conversation._replays(own).unanswered()]
        return window

    def _block(
        self,
        session: Session,
        conversation: Conversation,
        messages: Sequence[BaseMessage],
        earlier: Sequence[BaseMessage],
    ) -> str:
        if not (hits := self._recall(session, conversation, messages)):
            return ""
        questions = [each for each in (*earlier, *messages) if isinstance(each, HumanMessage)]
        visible = {message_codec.text_of(each).strip() for each in questions}
        query = _query(conversation, messages)
        news = [hit for hit in hits if hit.text.strip() not in visible and hit.text != query]
        return render(news[: self._limit], query, self.max_tokens)

    @property
    def _limit(self) -> int:
        return max(10, self.max_tokens // 100)

    def _recall(
        self, session: Session, conversation: Conversation, messages: Sequence[BaseMessage]
    ) -> list[Hit]:
        """Search once for a question, and again only if a hit changes before the turn ends."""
        if not (query := _query(conversation, messages)).strip():
            return []
        key = _turn_key(session, conversation, messages)
        known = None if isinstance(messages[-1], HumanMessage) else _recalls.get(key)
        if known and _current(session, known.hits):
            return known.hits
        # The extra hits stand in for those that the prompt has already.
        hits = session.search(query, limit=self._limit + min(self.window, 5))
        _recalls.pop(key, None)
        _recalls[key] = _Recall(hits, hits + (known.seen if known else []))
        while len(_recalls) > TURNS_IN_FLIGHT:
            _recalls.popitem(last=False)
        return hits


def _questions(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    turn = messages[message_codec.turn_start(messages) :]
    return [each for each in turn if isinstance(each, HumanMessage)]


def _query(conversation: Conversation, messages: Sequence[BaseMessage]) -> str:
    """The user's words, redacted since an embedder may be remote. Of a long text, both ends."""
    text, size = "\n".join(map(conversation._said, _questions(messages))), _QUERY_CHARACTERS
    return text if len(text) < 2 * size else f"{text[-size + 1 :]}\n{text[:size]}"


def _turn_key(
    session: Session, conversation: Conversation, messages: Sequence[BaseMessage]
) -> object:
    asked = [(each.id, hash(message_codec.text_of(each))) for each in _questions(messages)]
    return (session._backend.settings.location, session._keys[0], conversation.thread_id, *asked)


def _current(session: Session, hits: Sequence[Hit]) -> bool:
    places = [position_of(hit.id) or 0 for hit in hits]
    found = {
        (row.id, row.version)
        for key in session._keys
        for row in at_positions(session._db, key, places)
    }
    return all((hit.id, hit.version) in found for hit in hits)


def joined(message: BaseMessage, contents: Sequence[Any]) -> BaseMessage:
    """A copy of a message with these contents in a row. Blocks keep their cache marks."""
    if all(isinstance(each, str) for each in contents):
        return message.model_copy(update={"content": "\n\n".join(filter(None, contents))})
    blocks = [[{"type": "text", "text": c}] if isinstance(c, str) else c for c in contents if c]
    return message.model_copy(update={"content": [block for each in blocks for block in each]})


def _warn(error: Exception) -> None:
    # Another library's message may quote the user's text.
    cause = error if isinstance(error, LangGraphMemoryError) else type(error).__name__
    log.warning("memory recall failed, and the turn goes on without it: %s", cause)
