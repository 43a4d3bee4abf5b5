"""Recall before a model call, and recording after it: the logic of the middleware and the nodes."""

import logging
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Self

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from langgraph_memory.agents import runs, turns
from langgraph_memory.agents.identity import Identity
from langgraph_memory.agents.messages import (
    from_first_question,
    is_answer,
    is_from_model,
    is_system_text,
    joined,
    last_question,
    questions,
    spoken,
    turn_start,
)
from langgraph_memory.agents.options import Options, Placement
from langgraph_memory.agents.retriever import as_retriever_run
from langgraph_memory.agents.turns import Turn
from langgraph_memory.context.prompt import Context
from langgraph_memory.errors import LangGraphMemoryError, StoreError
from langgraph_memory.session import Session

DEFAULT_WINDOW = 5

log = logging.getLogger(__name__)


class ThreadMemory:
    """The memory of the thread that the run in progress is on. Its methods block.

    Those with the same `name` share what they know of a turn.
    """

    def __init__(self, session: Session, options: Options, name: str = "") -> None:
        self._session, self._options = session, options
        self._conversation = options.conversation(session, runs.thread_id())
        self._key: Hashable = (name, repr(session), self._conversation.thread_id)

    @classmethod
    def for_recall(cls, who: Identity, options: Options, name: str = "") -> Self | None:
        """The run's thread, or None if the store cannot be opened: the model can still answer."""
        try:
            return cls(who.session(), options, name)
        except StoreError as error:
            _warn("recall", error)
            return None

    def find_turn(self, state: Sequence[BaseMessage]) -> Turn | None:
        return turns.find(self._key, spoken(state))

    def turn(self, state: Sequence[BaseMessage]) -> Turn:
        """The turn that the next model call belongs to."""
        said = spoken(state)
        is_first_call = not said or isinstance(said[-1], HumanMessage)
        if not is_first_call and (known := turns.find(self._key, said)):
            return known
        turn = turns.begin(self._key, said)
        if not turn.questions and not is_first_call:  # It was summarised in another process.
            with _tolerated("recall"):
                turn.questions = self._stored_questions()
        return turn

    def follow(self, turn: Turn, replies: Sequence[BaseMessage]) -> None:
        """Know the turn by these replies too, in case a summary replaces its question."""
        turns.follow(self._key, turn, replies)

    def block(self, asked: Sequence[BaseMessage]) -> None:
        """Keep these messages out of the store, even if a client sends them again as history."""
        turns.block(self._key, asked)
        register_thread(self._session)

    def reached_model_elsewhere(self, state: Sequence[BaseMessage]) -> bool:
        """Whether a model saw this turn, which another process began."""
        if not state or not runs.is_resumed():
            return False
        if is_from_model(state[-1]):
            return True
        asked = {each.id for each in questions(spoken(state))}
        return any(not asked or each.id in asked for each in self._stored_questions())

    def _stored_questions(self) -> list[BaseMessage]:
        return questions(self._conversation.window(1)) if self._conversation.thread_id else []

    def recall(
        self, turn: Turn, messages: Sequence[BaseMessage], shown: Sequence[str] = ()
    ) -> tuple[list[BaseMessage], Context]:
        """The earlier turns that these messages lack, and the memories to show beside them.

        `shown` has further texts that the prompt holds, which are not recalled again.
        """
        earlier: list[BaseMessage] = []
        context = Context()
        with _tolerated("recall"):
            earlier = self._window(turn, messages)
            said = spoken([*earlier, *messages])
            if last_question(said) is None:
                said = [*turn.questions, *said]
            said += map(AIMessage, shown)
            context = as_retriever_run(
                lambda: self._query(said), lambda: turn.steady(self._options, self._context(said))
            )
            turn.show([*context.profile_hits, *context.hits])
        return earlier, context

    def _query(self, said: Sequence[BaseMessage]) -> str:
        return str(self._conversation.clean("\n".join(each.text for each in questions(said))))

    def _context(self, said: Sequence[BaseMessage]) -> Context:
        return self._session.context(
            said,
            max_tokens=self._options.max_tokens,
            profile_tokens=self._options.profile_tokens,
            thread_id=self._conversation.thread_id,
            filters=self._options.filters,
            redact=self._conversation.clean,
        )

    def _window(self, turn: Turn, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
        """The last turns, unless a checkpointer or the client has supplied them."""
        size = self._options.window
        if size == 0 or self._conversation.thread_id is None or runs.has_earlier_turns():
            return []
        own = [each for each in messages if each.type != "system"]
        has_summary = questions(own) != spoken(questions(own))
        if turn_start(own) or has_summary:
            return []
        # A window that moved with every turn would void the provider's prompt cache each time.
        size, step = (DEFAULT_WINDOW, DEFAULT_WINDOW) if size is None else (size, 1)
        window = self._conversation.window(size + turn.is_stored, step=step)
        ids = {each.id for each in own}
        window = window[: next((n for n, each in enumerate(window) if each.id in ids), None)]
        if window and isinstance(window[-1], HumanMessage):  # This may be a failed run's retry.
            window = window[: len(window) - self._conversation.retried(turn.questions)]
        return from_first_question(window)

    def record_question(self, turn: Turn, state: Sequence[BaseMessage]) -> None:
        """Store what the user said, now that the model has seen it. `record` tries again."""
        said = spoken(state)
        if turn.read_tool_results(said[turn_start(said) :]) or not turn.is_stored:
            with _tolerated("recording"):
                self._store(turn, said[: turn_start(said)], [])

    def record(self, turn: Turn | None, state: Sequence[BaseMessage]) -> None:
        """Store the turn in which the state ends, and any earlier ones that are new."""
        said = spoken(state)
        start = turn_start(said)
        replies = [each for each in said[start:] if not isinstance(each, HumanMessage)]
        if turn is None:
            turn = self.turn(said)
            if replies:  # Another process recalled for this turn, and would have shown the same.
                with _tolerated("recall"):
                    context = self._context(said)
                    turn.show([*context.profile_hits, *context.hits])
        turn.read_tool_results(replies)
        self._store(turn, said[:start], replies)
        if replies and is_answer(replies[-1]):
            turns.end(turn)
        else:
            self.follow(turn, replies[-1:])

    def _store(self, turn: Turn, earlier: list[BaseMessage], replies: list[BaseMessage]) -> None:
        turns.unblock(self._key, turn.questions)
        self._conversation.record(
            [*turns.unblocked(self._key, earlier), *turn.questions, *replies],
            shown=list(turn.shown.values()),
            forgotten=list(turn.forgotten.values()),
        )
        turn.is_stored = True


def register_thread(session: Session) -> None:
    """Let `erase` find the checkpointer's copy of a thread in which nothing may be recorded."""
    if runs.is_checkpointed():
        with _tolerated("recording"):
            session.conversation(str(runs.configurable()["thread_id"])).register()


def placed(context: Context, placement: Placement, messages: Sequence[BaseMessage]) -> Context:
    """Move what is recalled to the system message, if it is not to go beside a question."""
    if placement == "user" and last_question(messages) is not None:
        return context
    both = "\n\n".join(filter(None, [context.profile, context.recalled]))
    return context.model_copy(update={"profile": both, "recalled": ""})


def prompt(
    earlier: Sequence[BaseMessage], messages: Sequence[BaseMessage], context: Context
) -> list[BaseMessage]:
    """The messages for a model: one system message, the earlier turns, and the run's own."""
    system = [each for each in (*messages, *earlier) if is_system_text(each)]
    rest = [each for each in (*earlier, *messages) if not is_system_text(each)]
    if context.recalled and (last := last_question(rest)) is not None:
        # Joined to the question, since some providers want the roles to alternate.
        rest[last] = joined(rest[last], [context.recalled, rest[last].content])
    if context.profile:
        system.append(SystemMessage(context.profile))
    if len(system) > 1:
        system = [joined(system[0], [each.content for each in system])]
    return [*system, *rest]


@contextmanager
def _tolerated(work: str) -> Iterator[None]:
    """Log a failure and let the turn go on. An embedder or a `redact` may raise anything."""
    try:
        yield
    except Exception as error:
        _warn(work, error)


def _warn(work: str, error: Exception) -> None:
    # Another library's message may quote the user's text.
    cause = error if isinstance(error, LangGraphMemoryError) else type(error).__name__
    log.warning("memory %s failed, and the turn goes on: %s", work, cause)
