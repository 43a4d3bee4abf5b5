"""Automatic memory for `create_agent`."""

import asyncio
import hashlib
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated, Any, NotRequired, Self

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import BaseMessage

from langgraph_memory.agents import runs
from langgraph_memory.agents.automatic import ThreadMemory, placed, prompt
from langgraph_memory.agents.identity import LEFT_OUT, Identity, Reads, SessionId
from langgraph_memory.agents.messages import is_answer, only_as_asked, spoken, turn_start
from langgraph_memory.agents.neighbours import (
    ModelCalls,
    RequestWithMemory,
    already_shown,
    visible_messages,
    without_recall,
)
from langgraph_memory.agents.options import Options, Placement, Redact
from langgraph_memory.agents.tools import tools_for
from langgraph_memory.agents.turns import Turn
from langgraph_memory.checks import Labels
from langgraph_memory.conversations.options import Promote
from langgraph_memory.memory import Memory

_NAME = "LangGraphMemory"


class _State(AgentState[Any]):
    memory_blocked_ids: NotRequired[Annotated[list[str], PrivateStateAttr]]
    """Messages of turns that never reached the model. A checkpointer keeps them; we must not."""


def _recordable(state: Mapping[str, Any], asked: Sequence[BaseMessage]) -> list[BaseMessage]:
    blocked = set(state.get("memory_blocked_ids", ()))
    return only_as_asked([each for each in state["messages"] if each.id not in blocked], asked)


@dataclass
class _Call:
    """One call of the model, with memory in its request."""

    request: ModelRequest[Any]
    thread: ThreadMemory
    turn: Turn
    said: list[BaseMessage]
    model_calls: ModelCalls = field(default_factory=ModelCalls)

    def finish(self, replies: Sequence[BaseMessage]) -> bool:
        """Note what the model saw, and say whether the user's message must be stored now."""
        turn = self.turn
        self.thread.follow(turn, replies)
        if not turn.reached_model:
            if (seen := self.model_calls.as_seen(turn.questions, replies)) is None:
                return False
            turn.questions, turn.reached_model = without_recall(self.request, seen), True
        # The run is about to end, and one transaction can then store the message with its answer.
        is_last = replies and is_answer(replies[-1]) and not runs.has_other_nodes(".after_", _NAME)
        if is_last and runs.runs_to_its_end():
            return not runs.at_exit(lambda _: self.record_question(), lambda: turn.is_stored)
        return True

    def record_question(self) -> None:
        self.thread.record_question(self.turn, self.said)


class MemoryMiddleware(AgentMiddleware[Any, Any, Any]):
    """Shows the model the user's profile and what bears on each question, and records each turn.

    What it shows goes only into the model's request: never into the state or a checkpoint.

    Args:
        session_id: Whose memory, as for `get_sessionized_tools`.
        memory: The store; by default the one that `Memory()` opens.
        reads: Other sessions to recall from, or a function of the runtime that names them.
        max_tokens: The most that recall puts in the prompt; 0 for no recall.
        profile_tokens: The most that the profile adds to the system message; 0 for no profile.
        placement: Whether recall goes beside the `"user"`'s question or in the `"system"` message.
        window: How many earlier turns the model sees when nothing else supplies them. By default
            it is five to nine, so that the prompt's start seldom changes.
        filters: Show only the memories that match these arguments of `Session.search`.
        promote: When the user's messages become memories: `"turn"`, a `timedelta`, `"never"`, or
            a function that chooses.
        node_set: Labels for the memories that it stores.
        metadata: JSON values to keep with them.
        ttl: Seconds, or a timedelta, after which what it stores expires.
        redact: Cleans each text before it is stored or searched for.
        mask_secrets: Mask keys, tokens and card numbers in the same way.
        tools: Also give the agent `add_tool` and `search_tool`.
        manage: Give it those, and `update_tool` and `forget_tool`.
        name: Its name in the graph, which must be unique. By default it is made of the arguments.
    """

    state_schema = _State

    def __init__(
        self,
        session_id: SessionId = LEFT_OUT,
        *,
        memory: Memory | None = None,
        reads: Reads = (),
        max_tokens: int = 1000,
        profile_tokens: int = 1000,
        placement: Placement = "user",
        window: int | None = None,
        filters: Mapping[str, Any] | None = None,
        promote: Promote = "turn",
        node_set: Labels = (),
        metadata: Mapping[str, Any] | None = None,
        ttl: float | timedelta | None = None,
        redact: Redact | None = None,
        mask_secrets: bool = True,
        tools: bool = False,
        manage: bool = False,
        name: str | None = None,
    ) -> None:
        self._who = Identity(session_id, memory, reads)
        self._options = Options(
            max_tokens=max_tokens,
            profile_tokens=profile_tokens,
            placement=placement,
            window=window,
            filters=filters,
            promote=promote,
            node_set=node_set,
            metadata=metadata,
            ttl=ttl,
            redact=redact,
            mask_secrets=mask_secrets,
        )
        self.session_id = self._who.session_id
        """The session's id, unless each run brings its own."""
        self.tools = tools_for(self._who, self._options, manage=manage) if tools or manage else []
        arguments = (self.session_id or session_id, memory, *vars(self._options).values())
        digest = hashlib.sha256(repr([*map(_described, arguments)]).encode()).hexdigest()
        self._name = f"{_NAME}[{name or digest[:8]}]"

    @property
    def name(self) -> str:
        """Not the class's name: deepagents has one like it, and an agent may have two of ours."""
        return self._name

    def __deepcopy__(self, _: object) -> Self:
        """It holds nothing of any run, so copies of an agent can share it."""
        return self

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        """Call the model with the profile, the window and the recalled memories."""
        call, replies = self._prepare(request), []
        if call is None:
            return handler(request)
        try:
            with call.model_calls.watching():
                response = handler(call.request)
            replies = response.result
            return response
        finally:
            if call.finish(replies):
                call.record_question()

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        """Call the model with the profile, the window and the recalled memories."""
        call, replies = await asyncio.to_thread(self._prepare, request), []
        if call is None:
            return await handler(request)
        try:
            with call.model_calls.watching():
                response = await handler(call.request)
            replies = response.result
            return response
        finally:
            if call.finish(replies):
                await asyncio.to_thread(call.record_question)

    def _prepare(self, request: ModelRequest[Any]) -> _Call | None:
        thread = ThreadMemory.for_recall(self._who, self._options, self._name)
        if thread is None:
            return None
        asked = runs.input_questions()
        said = _recordable(request.state, asked)
        turn = thread.turn(said)
        visible = only_as_asked(visible_messages(request), asked)
        earlier, context = thread.recall(turn, visible, already_shown(request))
        context = placed(context, self._options.placement, request.messages)
        given = [*filter(None, [request.system_message]), *request.messages]
        messages = prompt(earlier, given, context)
        return _Call(RequestWithMemory.of(request, messages, context), thread, turn, said)

    def after_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        """Record the turn as the user saw it, unless it never reached the model."""
        thread = ThreadMemory(self._who.session(runtime), self._options, self._name)
        asked = runs.input_questions()
        messages = _recordable(state, asked)
        turn = thread.find_turn(messages)
        if not (turn.reached_model if turn else thread.reached_model_elsewhere(messages)):
            thread.block(asked)
            said = spoken(messages)
            blocked = [each.id for each in said[turn_start(said) :]]
            update = {"memory_blocked_ids": [*state.get("memory_blocked_ids", ()), *blocked]}
            return update if runs.has_earlier_turns() else None

        def record(final: Sequence[BaseMessage] | None) -> None:
            if final is not None:
                thread.record(turn, _recordable({**state, "messages": final}, asked))

        # Another middleware's `after_agent` may run after this one, and replace the reply.
        if not (runs.has_other_nodes(".after_agent", _NAME) and runs.at_exit(record)):
            record(messages)
        return None

    async def aafter_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        """Record the turn."""
        return await asyncio.to_thread(self.after_agent, state, runtime)


def _described(value: object) -> object:
    """What tells an argument from another, and is the same in every process."""
    if not inspect.isfunction(value):
        return type(value).__name__ if callable(value) else value
    code = value.__code__
    captured = inspect.getclosurevars(value).nonlocals.values()
    constants = (*code.co_consts, *(value.__defaults__ or ()), *captured)
    return value.__qualname__, code.co_names, [c for c in constants if isinstance(c, str | int)]
