"""What the LangGraph run in progress says about itself.

Every use of LangGraph's internals is here.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables.config import RunnableConfig, var_child_runnable_config

from langgraph_memory.twins import twin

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
    except (RuntimeError, KeyError):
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


def thread_id() -> str | None:
    """The run's thread. A sub-agent has one only if it is not its caller's."""
    thread = configurable().get("thread_id")
    if thread is None or not str(thread).strip():
        return None
    # A nested run inherits its caller's metadata, even if it is given another thread.
    if is_called_by_tool() and str(metadata().get("thread_id")) == str(thread):
        return None
    return str(thread)


def has_checkpointer() -> bool:
    """Whether a checkpointer supplies earlier turns. A parent's starts each nested run empty."""
    nested = "|" in configurable().get("checkpoint_ns", "")
    return bool(configurable().get("__pregel_checkpointer")) and not nested


def has_other_nodes(suffix: str, own_prefix: str) -> bool:
    """Whether the graph has a node whose name ends like this, and which is not one of ours."""
    return any(name.endswith(suffix) and own_prefix not in name for name in channels())


def when_finished(finish: Callable[[list[Any]], None]) -> bool:
    """Have `finish` called with the final messages, before a successful run returns.

    LangGraph has no hook for this, so it goes on the exit stack of the run's loop. Returns False
    if that loop cannot be reached.
    """
    scheduler = getattr(configurable().get("__pregel_call"), "keywords", {}).get("schedule_task")
    loop: Any = getattr(scheduler, "__self__", None)
    if not hasattr(loop, "stack"):
        return False

    def on_exit() -> None:
        if loop.status == "done":
            finish(loop.channels["messages"].get())

    if isinstance(loop.stack, AsyncExitStack):
        loop.stack.push_async_callback(twin(on_exit))
    else:
        loop.stack.callback(on_exit)
    return True
