"""A stand-in chat model, so that agents can be tested and shown with no key."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import Field, SkipValidation

from langgraph_memory.errors import ModelError

Reply = str | AIMessage | Callable[[list[BaseMessage]], str | AIMessage]


def tool_call(name: str, /, **arguments: Any) -> AIMessage:
    """Return a reply that calls a tool. For structured output, name the schema's class."""
    call = {"name": name, "args": arguments, "id": f"call_{uuid.uuid4().hex[:12]}"}
    return AIMessage("", tool_calls=[call])


class ScriptedChatModel(BaseChatModel):
    """Follows a script, or else fixed rules. It understands nothing.

    With no `script`, it searches memory for a message that ends in "?", saves any other message,
    and then repeats the tool's reply. With no such tools bound, it answers a question by
    repeating the recalled memories and the user's statements in its prompt.
    """

    script: SkipValidation[Sequence[Reply] | None] = None
    """The replies in order: each a text, a message, or a function of the messages."""
    seen: list[list[BaseMessage]] = Field(default_factory=list)
    """The messages of every call so far."""

    def __init__(self, script: Sequence[Reply] | None = None, **fields: Any) -> None:
        super().__init__(**{"script": script, **fields})

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **_: Any) -> Any:
        """Note the tools' names, for the fixed rules."""
        from langchain_core.utils.function_calling import convert_to_openai_tool

        return self.bind(tools=[convert_to_openai_tool(each) for each in tools])

    def _generate(self, messages: list[BaseMessage], *_: Any, **options: Any) -> ChatResult:
        self.seen.append(list(messages))
        if self.script is None:
            reply: Reply = _by_rule(
                messages, {t["function"]["name"] for t in options.get("tools", ())}
            )
        elif len(self.seen) <= len(self.script):
            reply = self.script[len(self.seen) - 1]
        else:
            raise ModelError(
                f"the script has {len(self.script)} replies, and one more was asked for"
            )
        answer = reply(messages) if callable(reply) else reply
        message = AIMessage(answer) if isinstance(answer, str) else answer.model_copy()
        return ChatResult(generations=[ChatGeneration(message=message)])


def _by_rule(messages: Sequence[BaseMessage], tools: set[str]) -> str | AIMessage:
    last = messages[-1]
    if isinstance(last, ToolMessage):
        return str(last.text)
    asks = last.text.rstrip().endswith("?")
    if asks and "search_tool" in tools:
        return tool_call("search_tool", query_text=str(last.text))
    if not asks and "add_tool" in tools:
        return tool_call("add_tool", data=str(last.text))
    if not asks:
        return "Noted."
    return "\n".join(filter(None, map(_known_from, messages))) or "I do not know."


def _known_from(message: BaseMessage) -> str:
    """The memories in a prompt's message, and the user's words unless they are a question."""
    if message.type == "human" and not message.text.rstrip().endswith("?"):
        return str(message.text)
    memories, end, _ = message.text.rpartition("</memories>")
    return "" if message.type == "ai" else memories + end
