"""Automatic memory for `create_agent`."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import SystemMessage
from langchain_core.tools import BaseTool

from langgraph_memory.agents.automatic import Automatic, Placement
from langgraph_memory.agents.identity import LEFT_OUT, Identity, Reads, SessionId
from langgraph_memory.agents.tools import tools_for
from langgraph_memory.conversations import message_codec
from langgraph_memory.conversations.conversation import Promote
from langgraph_memory.conversations.message_codec import Redact
from langgraph_memory.memory import Memory
from langgraph_memory.twins import twin

T = TypeVar("T")

log = logging.getLogger(__name__)


class MemoryMiddleware(AgentMiddleware[Any, Any, Any]):
    """Recalls for each question, and records each turn.

    What it recalls goes only into the model's request: never into state or a checkpoint.

    Args:
        session_id: Whose memory, as for `get_sessionized_tools`.
        memory: The store; by default the one that `Memory()` opens.
        reads: Other sessions to recall from, or a function of the runtime that names them.
        max_tokens: The most that recall puts in the prompt.
        placement: Whether that joins the `"system"` message or the `"user"`'s question.
        window: How many earlier turns the model sees when nothing else supplies them.
        promote: When the user's messages become memories: `"turn"`, a `timedelta` or `"never"`.
        redact: Cleans each text before it is stored.
        tools: Also give the agent `add_tool` and `search_tool`.
        manage: Give it those, and `update_tool` and `forget_tool`.
    """

    def __init__(
        self,
        session_id: SessionId = LEFT_OUT,
        *,
        memory: Memory | None = None,
        reads: Reads = (),
        max_tokens: int = 1000,
        placement: Placement = "system",
        window: int = 5,
        promote: Promote = "turn",
        redact: Redact | None = None,
        tools: bool = False,
        manage: bool = False,
    ) -> None:
        who = Identity(session_id, memory, reads)
        self._automatic = Automatic(who, max_tokens, placement, window, promote, redact)
        self.session_id = who.session_id
        """The session's id, unless each run brings its own."""
        offered = tools_for(who, manage, max_tokens=max_tokens) if tools or manage else []
        self.tools = [_redacting(tool, redact) for tool in offered]

    def _with_memory(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        given = [*filter(None, [request.system_message]), *request.messages]
        messages: list[Any] = self._automatic.prompt(given, request.runtime)
        system = messages.pop(0) if messages and isinstance(messages[0], SystemMessage) else None
        return request.override(system_message=system, messages=messages)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        """Call the model with the window and the recalled memories."""
        return self.wrap_tool_call(self._with_memory(request), handler)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        """Call the model with the window and the recalled memories."""
        return await self.awrap_tool_call(await twin(self._with_memory)(request), handler)

    def wrap_tool_call(self, request: Any, handler: Callable[[Any], T]) -> T:
        """Call a tool or the model. If that ends the run, keep what the user said."""
        try:
            return handler(request)
        except BaseException:
            self._keep_question(request.state)
            raise

    async def awrap_tool_call(self, request: Any, handler: Callable[[Any], Awaitable[T]]) -> T:
        """Call a tool or the model. If that ends the run, keep what the user said."""
        try:
            return await handler(request)
        except (Exception, asyncio.CancelledError):
            await asyncio.to_thread(self._keep_question, request.state)
            raise

    def _keep_question(self, state: Any) -> None:
        try:
            self._automatic.record(message_codec.parse(state["messages"]), failed=True)
        except Exception as error:  # The run's own error is the one to raise.
            log.warning("the failed run's message was not stored: %s", type(error).__name__)

    def after_agent(self, state: Any, runtime: Any) -> None:
        """Record the turn, as every other middleware's `after_model` left it."""
        self._automatic.record(message_codec.parse(state["messages"]), runtime)

    async def aafter_agent(self, state: Any, runtime: Any) -> None:
        """Record the turn."""
        await asyncio.to_thread(self.after_agent, state, runtime)


def _redacting(tool: Any, redact: Redact | None) -> BaseTool:
    write = tool.func

    def redacted(**arguments: Any) -> Any:
        stored = arguments.keys() & {"data", "node_set"}
        return write(
            **arguments | {name: message_codec.clean(arguments[name], redact) for name in stored}
        )

    changes = {"func": redacted, "coroutine": twin(redacted)}
    result: BaseTool = tool.model_copy(update=changes) if redact and "data" in tool.args else tool
    return result
