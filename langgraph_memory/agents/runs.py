"""What the LangGraph run in progress says about itself.

Every use of LangGraph's internals is here.
"""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.runnables.config import RunnableConfig, var_child_runnable_config

if TYPE_CHECKING:
    from langgraph.runtime import Runtime

_FRAMEWORK_PREFIXES = ("__", "checkpoint_", "langgraph_", "lc_", "ls_")


def config() -> RunnableConfig:
    """The run's config, which is empty outside a run."""
    return var_child_runnable_config.get() or {}


@contextmanager
def using(changed: RunnableConfig) -> Iterator[None]:
    """Make this the run's config for a while."""
    token = var_child_runnable_config.set(changed)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def configurable() -> Mapping[str, Any]:
    return config().get("configurable") or {}


def metadata() -> Mapping[str, Any]:
    return config().get("metadata") or {}


def own_keys(settings: Mapping[str, Any]) -> list[str]:
    """The keys of `configurable` or `metadata` that the program set, and not the framework."""
    return [key for key in settings if not str(key).startswith(_FRAMEWORK_PREFIXES)]


def runtime() -> "Runtime[Any]":
    """The run's runtime. A tool that is called directly is in no graph, and gets an empty one."""
    from langgraph.runtime import Runtime, get_runtime

    try:
        return get_runtime() or Runtime()
    except RuntimeError, KeyError:
        return Runtime()


def field(holder: object, name: str, default: Any = None) -> Any:
    """A value of a context or a user, each of which may be a mapping or an object."""
    if isinstance(holder, Mapping):
        return holder.get(name, default)
    return getattr(holder, name, default)


def channels() -> Mapping[str, Any]:
    """The graph's channels: one for each key of its state, and one for each node."""
    arguments = getattr(configurable().get("__pregel_read"), "args", ())
    return next((each for each in arguments if isinstance(each, Mapping)), {})


def state_messages() -> list[BaseMessage]:
    """The messages in the graph's state, if it has any."""
    channel = channels().get("messages")
    found = channel.get() if channel is not None and channel.is_available() else None
    return [m for m in found if isinstance(m, BaseMessage)] if isinstance(found, list) else []


def is_called_by_tool() -> bool:
    """Whether this is a sub-agent's run, whose "user" is another model."""
    caller = str(metadata().get("checkpoint_ns", ""))
    own = configurable().get("checkpoint_ns")
    return "lc_tool_call_id" in metadata() or (caller.startswith("tools:") and caller != own)


def given_thread_id() -> str | None:
    """The thread that the run's config names."""
    thread = configurable().get("thread_id")
    return None if thread is None or not str(thread).strip() else str(thread)


def thread_id() -> str | None:
    """The run's thread. A sub-agent has one only if it is not its caller's."""
    thread = given_thread_id()
    # A nested run inherits its caller's metadata, even if it is given another thread.
    return None if is_called_by_tool() and str(metadata().get("thread_id")) == thread else thread


def is_checkpointed() -> bool:
    return bool(configurable().get("__pregel_checkpointer"))


def has_earlier_turns() -> bool:
    """Whether a checkpointer supplies earlier turns. A parent's starts each nested run empty."""
    nested = "|" in configurable().get("checkpoint_ns", "")
    return is_checkpointed() and not nested


def has_other_nodes(part: str, own_prefix: str) -> bool:
    """Whether the graph has a node with this in its name, and which is not one of ours."""
    return any(part in name and own_prefix not in name for name in channels())


def _loop(settings: Mapping[str, Any] | None = None) -> Any:
    """The object that drives the run, or the one with these settings. None if it is not found."""
    call = (configurable() if settings is None else settings).get("__pregel_call")
    loop = getattr(getattr(call, "keywords", {}).get("schedule_task"), "__self__", None)
    return loop if hasattr(loop, "stack") else None


def states() -> Iterator[Mapping[str, Any]]:
    """The state and the input of this graph, and of each graph that called it.

    An input may have keys that the graph's state has no place for.
    """
    found, loop = channels(), _loop()
    while found:
        yield {key: each.get() for key, each in found.items() if each.is_available()}
        if loop and isinstance(loop.input, Mapping):
            yield loop.input
        loop = loop and _loop(loop.config["configurable"])
        found = loop.channels if loop else {}


def is_resumed() -> bool:
    """Whether the run continues one that failed or paused, and so brings no new message."""
    return bool(configurable().get("__pregel_resuming"))


def input_questions() -> list[BaseMessage]:
    """The user's messages in which this run's input ends. A resumed run has none."""
    given = None if is_resumed() else field(getattr(_loop(), "input", None), "messages")
    found: list[BaseMessage] = []
    with suppress(NotImplementedError):  # It is something for the reducer, such as `Overwrite`.
        for each in reversed(given if isinstance(given, list) else [given] if given else []):
            [message] = convert_to_messages([each])
            if message.type != "human":
                break
            found.append(message)
    return found[::-1]


def runs_to_its_end() -> bool:
    """Whether the caller is `invoke`, which cannot leave half-way as a stream's reader can."""
    return (loop := _loop()) is not None and loop.stream.modes == {"updates", "values"}


def at_exit(call: Callable[[list[Any] | None], None], unless: Callable[[], bool] = bool) -> bool:
    """Have `call` run before the run returns: with its final messages, or None if it stops early.

    LangGraph has no hook for this, so it goes on the exit stack of the run's loop. Returns False
    if that loop cannot be reached.
    """
    if (loop := _loop()) is None:
        return False

    def on_exit() -> None:
        if not unless():
            call(loop.channels["messages"].get() if loop.status == "done" else None)

    async def on_async_exit() -> None:
        if not unless():
            await asyncio.to_thread(on_exit)

    if isinstance(loop.stack, AsyncExitStack):
        loop.stack.push_async_callback(on_async_exit)
    else:
        loop.stack.callback(on_exit)
    return True
