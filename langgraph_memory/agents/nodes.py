"""Automatic memory for a hand-built graph, and for `create_react_agent`."""

from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.runnables import Runnable, RunnableLambda
from langgraph.channels import BinaryOperatorAggregate, LastValue
from langgraph.types import Overwrite

from langgraph_memory.agents.automatic import Automatic, Placement, joined
from langgraph_memory.agents.identity import LEFT_OUT, Identity, Reads, SessionId, configurable
from langgraph_memory.agents.unsaved import as_saved, showing
from langgraph_memory.conversations import message_codec, shown
from langgraph_memory.conversations.conversation import Promote
from langgraph_memory.conversations.message_codec import Redact
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.memory import Memory

Node = Callable[..., dict[str, Any]]

_ADDED = "langgraph-memory-recall"
"""The id of a system message that the state did not have."""


def _state_messages(state: Any) -> list[BaseMessage]:
    found = (
        state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", state)
    )
    if not isinstance(found, list):
        raise InvalidArgumentError("the graph's state needs a list of messages under 'messages'")
    return message_codec.parse(found)


def _without_recall(messages: list[BaseMessage]) -> list[BaseMessage]:
    return [as_saved(each) for each in messages if each.id != _ADDED]


def _in_place(messages: list[BaseMessage]) -> dict[str, Any]:
    """The update that makes these the state's messages, whatever its reducer."""
    # Only LangGraph's reader of the state leads to the channel, and so to its reducer.
    arguments = getattr(configurable().get("__pregel_read"), "args", ())
    channels = next((each for each in arguments if isinstance(each, Mapping)), {})
    if isinstance(channel := channels.get("messages"), LastValue):
        return {"messages": messages}
    if isinstance(channel, BinaryOperatorAggregate):
        probe = showing("shown", SystemMessage("saved", id=_ADDED))
        if any(
            getattr(as_saved(m), "content", "") == "shown"
            for m in channel.operator([probe], [AIMessage("")])
        ):
            raise InvalidArgumentError(
                "the reducer of 'messages' rebuilds them, as add_messages(format=...) does, and "
                "would save the recalled text; use memory_prompt in the model's node instead"
            )
    # A reducer could only append, and a stream would send the window as new messages.
    return {"messages": Overwrite(messages)}


def _last_question(messages: list[BaseMessage]) -> int | None:
    return max((n for n, m in enumerate(messages) if isinstance(m, HumanMessage)), default=None)


def _instructions(system_prompt: str | SystemMessage | None) -> list[BaseMessage]:
    if isinstance(system_prompt, str):
        return [SystemMessage(system_prompt)]
    return [system_prompt] if system_prompt else []


def memory_prompt(
    session_id: SessionId = LEFT_OUT,
    *,
    memory: Memory | None = None,
    reads: Reads = (),
    system_prompt: str | SystemMessage | None = None,
    max_tokens: int = 1000,
    placement: Placement = "system",
    window: int = 5,
    redact: Redact | None = None,
) -> Runnable[Any, list[BaseMessage]]:
    """Return a runnable from a graph's state to a model's messages, with memory among them.

    Pass it as `create_react_agent`'s `prompt`, or call `(prompt | model).invoke(state)` in a node.
    It changes no state. `system_prompt` leads the system message, and the other arguments are
    `MemoryMiddleware`'s.
    """
    who = Identity(session_id, memory, reads)
    automatic = Automatic(who, max_tokens, placement, window, redact=redact)

    def prompt(state: Any) -> list[BaseMessage]:
        own = _without_recall(_state_messages(state))
        return automatic.prompt([*_instructions(system_prompt), *own])

    # `create_react_agent` would run a plain function on the event loop.
    return RunnableLambda(prompt, name="memory_prompt")


def recall_node(
    session_id: SessionId = LEFT_OUT,
    *,
    memory: Memory | None = None,
    reads: Reads = (),
    system_prompt: str | SystemMessage | None = None,
    max_tokens: int = 1000,
    placement: Placement = "system",
    window: int = 5,
    redact: Redact | None = None,
) -> Node:
    """Return a node after which `state["messages"]` is ready for a model, with memory in it.

    A checkpoint holds the messages without the recalled text, and `remember_node` takes it out of
    the state again. The arguments are `memory_prompt`'s.
    """
    who, instructions = Identity(session_id, memory, reads), _instructions(system_prompt)
    automatic = Automatic(who, max_tokens, placement, window, redact=redact)
    # What a model gets if a run is resumed between this node and its own.
    fallback = instructions[0].content if instructions else "No memories are at hand."

    def recall(state: Any) -> dict[str, Any]:
        own = _without_recall(_state_messages(state))
        ready = automatic.prompt([*instructions, *own])
        if ready and isinstance(ready[0], SystemMessage):
            saved: BaseMessage = SystemMessage(fallback, id=_ADDED)
            if system := [each for each in own if isinstance(each, SystemMessage)]:
                saved = joined(system[0], [each.content for each in system])
            ready[0] = showing(ready[0].content, saved)
        if placement == "user" and (question := _last_question(own)) is not None:
            place = _last_question(ready) or 0
            ready[place] = showing(ready[place].content, own[question])
        return _in_place(ready)

    return recall


def remember_node(
    session_id: SessionId = LEFT_OUT,
    *,
    memory: Memory | None = None,
    reads: Reads = (),
    promote: Promote = "turn",
    redact: Redact | None = None,
) -> Node:
    """Return a node that records the turn. It also serves as a `post_model_hook`.

    The arguments are `MemoryMiddleware`'s.
    """
    automatic = Automatic(Identity(session_id, memory, reads), promote=promote, redact=redact)

    def remember(state: Any) -> dict[str, Any]:
        messages = _state_messages(state)
        own = _without_recall(messages)
        calls = message_codec.calls_of(own[-1]) if own else ()
        # What a memory tool is about to do decides what is kept of the turn.
        if not any(call["name"] in shown.TOOLS for call in calls):
            automatic.record(own)
        changed = any(each.id == _ADDED or as_saved(each) is not each for each in messages)
        return _in_place(own) if changed and not calls else {}

    return remember
