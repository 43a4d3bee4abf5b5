"""Works with other middleware that runs between ours and the model.

It may replace the system message, rewrite the user's message, or answer without the model.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.messages import BaseMessage, SystemMessage

from langgraph_memory.agents import runs
from langgraph_memory.agents.messages import is_from_model, joined, questions, spoken, without
from langgraph_memory.context.prompt import Context


class RequestWithMemory(ModelRequest[Any]):
    """A request whose profile stays when `dynamic_prompt` or the like sets the system message."""

    added: tuple[Context, ...] = ()
    """What each memory middleware so far has put in."""

    @classmethod
    def of(
        cls, request: ModelRequest[Any], messages: Sequence[BaseMessage], context: Context
    ) -> "RequestWithMemory":
        """A copy of a request with this prompt, which holds `context`."""
        values = {each.name: getattr(request, each.name) for each in fields(request)}
        has_system = bool(messages) and isinstance(messages[0], SystemMessage)
        values["system_message"] = messages[0] if has_system else None
        values["messages"] = list(messages[has_system:])
        made = cls(**values)
        vars(made)["added"] = (*getattr(request, "added", ()), context)
        return made

    def override(self, **overrides: Any) -> ModelRequest[Any]:
        changed = super().override(**overrides)
        system = changed.system_message or SystemMessage("")
        lost = [each.profile for each in self.added if each.profile not in system.text]
        if lost:
            vars(changed)["system_message"] = joined(system, [system.content, *lost])
        vars(changed)["added"] = self.added
        return changed


def already_shown(request: ModelRequest[Any]) -> list[str]:
    """The texts of the memories that other memory middleware has put in this request."""
    added = getattr(request, "added", ())
    return [hit.text for each in added for hit in (*each.profile_hits, *each.hits)]


def as_said(said: BaseMessage | None, shown: BaseMessage) -> BaseMessage:
    """The user's message less what a middleware cut from it, and without what one added."""
    if said is None or said is shown:
        return shown
    # deepagents shows a preview of a long message, and lets the model read the rest from a file.
    if "lc_evicted_to" in shown.additional_kwargs or said.text in shown.text:
        return said
    return said.model_copy(update={"content": shown.content})


def visible_messages(request: ModelRequest[Any]) -> list[BaseMessage]:
    """A request's messages, without the tags and memories that middleware added to the user's."""
    said = {each.id: each for each in request.state["messages"] if each.type == "human"}
    return [as_said(said.get(each.id), each) for each in without_recall(request, request.messages)]


def without_recall(
    request: ModelRequest[Any], messages: Sequence[BaseMessage]
) -> list[BaseMessage]:
    """Messages less what the memory middleware in this request has put beside the question."""
    added = [each.recalled for each in getattr(request, "added", ()) if each.recalled]
    return [without(each, added) if added and each.type == "human" else each for each in messages]


class ModelCalls(BaseCallbackHandler):
    """Notes the prompts that really reach a model."""

    run_inline = True
    ignore_chain = ignore_llm = ignore_agent = ignore_retriever = True

    def __init__(self) -> None:
        self._prompts: list[list[BaseMessage]] = []

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], **more: Any
    ) -> None:
        if "lc_source" not in (more.get("metadata") or {}):  # Not a middleware's own call.
            self._prompts += messages

    @contextmanager
    def watching(self) -> Iterator[None]:
        callbacks = runs.config().get("callbacks") or []
        if isinstance(callbacks, BaseCallbackManager):
            callbacks = callbacks.copy()
            callbacks.add_handler(self)
        else:
            callbacks = [*callbacks, self]
        with runs.using({**runs.config(), "callbacks": callbacks}):
            yield

    def as_seen(
        self, asked: Sequence[BaseMessage], replies: Sequence[BaseMessage]
    ) -> list[BaseMessage] | None:
        """The user's messages as the model saw them, or None if it was not called.

        A guardrail may ask a model too. The agent's own call has the user's message itself, or
        at least led to a model's reply.
        """
        ids = {each.id for each in asked}
        own = [prompt for prompt in self._prompts if any(each.id in ids for each in prompt)]
        if not own and not any(map(is_from_model, replies)):
            return None
        prompt = (own or self._prompts or [[]])[-1]
        seen = [each for each in prompt if each.id in ids]
        seen = seen or questions(spoken(prompt))[-len(asked) :]
        if len(seen) != len(asked):
            return list(asked)
        return [*map(as_said, asked, seen, strict=True)]
