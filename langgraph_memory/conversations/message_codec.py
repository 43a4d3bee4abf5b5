"""Converts LangChain messages to the JSON bodies of a transcript, and back."""

import json
import re
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
)

from langgraph_memory.conversations import bodies
from langgraph_memory.conversations.options import Redact
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.fence import PROFILE_OPENING, RECALL_OPENING
from langgraph_memory.memories.rows import Values

_CLASSES: dict[str, type[BaseMessage]] = {
    "user": HumanMessage,
    "assistant": AIMessage,
    "tool": ToolMessage,
    "system": SystemMessage,
}
_ROLES = ("user", "human", "assistant", "ai", "system", "developer")
_DATA_URL = re.compile(r"data:[\w/+.;=-]{0,100};base64,[\w+/=-]*")
# A recalled block must not be stored as the user's words. The match takes linear time.
_RECALLED = re.compile(
    rf"(?:(?:{RECALL_OPENING}|{PROFILE_OPENING})[^\n]{{0,160}}\n)?"
    r"<memories>\n(?:[^<]++|<(?!/?memories>))*+</memories>"
)


def parse(given: Any) -> list[BaseMessage]:
    """Accept a message or several, in any form that LangChain does."""
    pair = isinstance(given, tuple) and len(given) == 2 and given[0] in _ROLES
    single = pair or isinstance(given, str | Mapping | BaseMessage)
    try:
        return [
            each if role_of(each) else convert_to_messages([(each.role, each.content)])[0]  # type: ignore[attr-defined]
            for each in convert_to_messages([given] if single else given)
        ]
    except TypeError, ValueError, KeyError, AttributeError, NotImplementedError:
        raise InvalidArgumentError(
            "expected user, assistant, tool or system messages: LangChain's, (role, text) pairs, "
            "or dicts with a role and a content"
        ) from None


def role_of(message: BaseMessage) -> str | None:
    return next((role for role, kind in _CLASSES.items() if isinstance(message, kind)), None)


def text_of(message: BaseMessage) -> str:
    """A message's text. `message.text` would run the last word of a block into the next."""
    blocks = [message.content] if isinstance(message.content, str) else message.content
    texts = [
        block if isinstance(block, str) else block.get("text")
        for block in blocks
        if isinstance(block, str) or block.get("type") in ("text", "input_text", "text-plain")
    ]
    return "\n".join(text for text in texts if isinstance(text, str))


def clean(value: Any, redact: Redact | None) -> Any:
    """A text or a JSON value as it may be stored."""

    def cleaned(text: str) -> str:
        text = _RECALLED.sub("", _DATA_URL.sub("[data]", text))
        return (redact(text) if redact and text else text).encode(errors="replace").decode()

    return bodies.rewritten(value, cleaned)


def encode(message: BaseMessage, redact: Redact | None) -> Values:
    """What is kept of a message: no media, reasoning, artifact or provider's metadata."""
    said = text_of(message)
    body = {"id": message.id or str(uuid.uuid4()), "text": clean(said, redact)}
    if message.name:
        body["name"] = clean(message.name, redact)
    if isinstance(message, ToolMessage):
        body.update(tool_call_id=message.tool_call_id, status=message.status)
    if isinstance(message, AIMessage) and message.tool_calls:
        body["calls"] = [
            {"id": call["id"], "name": call["name"], "args": clean(call["args"], redact)}
            for call in message.tool_calls
        ]
    elif message.content and not body["text"].strip():  # Providers refuse an empty message.
        body["instead"] = "[not kept]"
    return body


def decode(role: str, stored: str) -> BaseMessage:
    fields = json.loads(stored)
    text, _ = fields.pop("text"), fields.pop("promotion", None)
    if calls := fields.pop("calls", None):
        fields["tool_calls"] = calls
    return _CLASSES[role](content=fields.pop("instead", text), **fields)


def paired(messages: Iterable[BaseMessage]) -> list[BaseMessage]:
    """Put each tool call next to its result, and leave out either if it lacks the other."""
    groups: list[tuple[BaseMessage, dict[str | None, BaseMessage]]] = []
    open_calls: dict[str | None, dict[str | None, BaseMessage]] = {}
    for message in messages:
        if isinstance(message, ToolMessage):
            open_calls.pop(message.tool_call_id, {})[message.tool_call_id] = message
        else:
            groups.append((message, {}))
            open_calls |= {call["id"]: groups[-1][1] for call in calls_of(message)}
    whole: list[BaseMessage] = []
    for message, results in groups:
        if len(results) < len(calls := calls_of(message)):
            answered = [call for call in calls if call["id"] in results]
            message = message.model_copy(update={"tool_calls": answered})
        if message.content or results:
            whole += [message, *results.values()]
    return whole


def calls_of(message: BaseMessage) -> Sequence[Any]:
    return message.tool_calls if isinstance(message, AIMessage) else ()


def turn_start(messages: Sequence[BaseMessage]) -> int:
    """Where the last turn begins: at the user's last message, or the first of several in a row."""
    start = len(messages)
    for number in reversed(range(len(messages))):
        if isinstance(messages[number], HumanMessage):
            start = number
        elif start < len(messages) and not isinstance(messages[number], SystemMessage):
            break
    return start if start < len(messages) else 0
