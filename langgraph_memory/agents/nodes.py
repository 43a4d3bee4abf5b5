"""Automatic memory for a hand-built graph, and for `create_react_agent`."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, TypedDict, Unpack

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableLambda
from langgraph.channels import BinaryOperatorAggregate, LastValue
from langgraph.types import Overwrite

from langgraph_memory.agents import runs
from langgraph_memory.agents.automatic import ThreadMemory, placed, prompt
from langgraph_memory.agents.identity import LEFT_OUT, Identity, Reads, SessionId
from langgraph_memory.agents.messages import is_system_text, joined, last_question
from langgraph_memory.agents.options import Options, Placement, Redact
from langgraph_memory.agents.unsaved import as_saved, showing
from langgraph_memory.checks import Labels
from langgraph_memory.conversations.options import Promote
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.memory import Memory

Node = Callable[..., dict[str, Any]]

_ADDED = "langgraph-memory-recall"
"""The id of a system message that the state did not have."""


class RecallOptions(TypedDict, total=False):
    max_tokens: int
    profile_tokens: int
    placement: Placement
    window: int | None
    filters: Mapping[str, Any] | None
    redact: Redact | None
    mask_secrets: bool


class RecordOptions(TypedDict, total=False):
    promote: Promote
    node_set: Labels
    metadata: Mapping[str, Any] | None
    ttl: float | timedelta | None
    redact: Redact | None
    mask_secrets: bool


def _state_messages(state: Any) -> list[BaseMessage]:
    found = runs.field(state, "messages", state)
    if not isinstance(found, list):
        raise InvalidArgumentError("the graph's state needs a list of messages under 'messages'")
    return convert_to_messages(found)


def _without_recall(messages: list[BaseMessage]) -> list[BaseMessage]:
    return [as_saved(each) for each in messages if each.id != _ADDED]


def _in_place(messages: list[BaseMessage]) -> dict[str, Any]:
    """The update that makes these the state's messages, whatever its reducer."""
    if isinstance(channel := runs.channels().get("messages"), LastValue):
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


def _instructions(system_prompt: str | SystemMessage | None) -> list[BaseMessage]:
    if isinstance(system_prompt, str):
        return [SystemMessage(system_prompt)]
    return [system_prompt] if system_prompt else []


def _with_memory(
    who: Identity, options: Options, messages: Sequence[BaseMessage]
) -> list[BaseMessage]:
    thread = ThreadMemory.for_recall(who, options)
    if thread is None:
        return list(messages)
    earlier, context = thread.recall(thread.turn(messages), messages)
    return prompt(earlier, messages, placed(context, options.placement, messages))


def memory_prompt(
    session_id: SessionId = LEFT_OUT,
    *,
    memory: Memory | None = None,
    reads: Reads = (),
    system_prompt: str | SystemMessage | None = None,
    **options: Unpack[RecallOptions],
) -> Runnable[Any, list[BaseMessage]]:
    """Return a runnable from a graph's state to a model's messages, with memory among them.

    Pass it as `create_react_agent`'s `prompt`, or call `(prompt | model).invoke(state)` in a node.
    It changes no state. `system_prompt` leads the system message, and the other arguments are
    `MemoryMiddleware`'s.
    """
    who, chosen = Identity(session_id, memory, reads), Options(**options)

    def messages_for_model(state: Any) -> list[BaseMessage]:
        own = _without_recall(_state_messages(state))
        return _with_memory(who, chosen, [*_instructions(system_prompt), *own])

    # `create_react_agent` would run a plain function on the event loop.
    return RunnableLambda(messages_for_model, name="memory_prompt")


def recall_node(
    session_id: SessionId = LEFT_OUT,
    *,
    memory: Memory | None = None,
    reads: Reads = (),
    system_prompt: str | SystemMessage | None = None,
    **options: Unpack[RecallOptions],
) -> Node:
    """Return a node after which `state["messages"]` is ready for a model, with memory in it.

    A checkpoint holds the messages without the memories, and `remember_node` takes those out of
    the state again. The arguments are `memory_prompt`'s.
    """
    who, chosen = Identity(session_id, memory, reads), Options(**options)
    instructions = _instructions(system_prompt)
    # What a model gets if a run is resumed between this node and its own.
    fallback = instructions[0].content if instructions else "No memories are at hand."

    def recall(state: Any) -> dict[str, Any]:
        own = _without_recall(_state_messages(state))
        ready = _with_memory(who, chosen, [*instructions, *own])
        if ready and isinstance(ready[0], SystemMessage):
            saved: BaseMessage = SystemMessage(fallback, id=_ADDED)
            if system := [each for each in own if is_system_text(each)]:
                saved = joined(system[0], [each.content for each in system])
            ready[0] = showing(ready[0].content, saved)
        if (question := last_question(own)) is not None:
            place = last_question(ready) or 0
            if ready[place] is not own[question]:
                ready[place] = showing(ready[place].content, own[question])
        return _in_place(ready)

    return recall


def remember_node(
    session_id: SessionId = LEFT_OUT,
    *,
    memory: Memory | None = None,
    reads: Reads = (),
    **options: Unpack[RecordOptions],
) -> Node:
    """Return a node that records the turn. It also serves as a `post_model_hook`.

    The arguments are `MemoryMiddleware`'s.
    """
    who, chosen = Identity(session_id, memory, reads), Options(**options)

    def remember(state: Any) -> dict[str, Any]:
        messages = _state_messages(state)
        own = _without_recall(messages)
        thread = ThreadMemory(who.session(), chosen)
        thread.record(thread.find_turn(own), own)
        calls_tools = bool(own and getattr(own[-1], "tool_calls", None))
        changed = any(each.id == _ADDED or as_saved(each) is not each for each in messages)
        return _in_place(own) if changed and not calls_tools else {}

    return remember
