"""Small operations on the messages of a run."""

from collections.abc import Sequence
from itertools import dropwhile
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

_CLASSES = {"user": HumanMessage, "human": HumanMessage, "assistant": AIMessage, "ai": AIMessage}


def is_answer(message: BaseMessage) -> bool:
    """Whether it is a reply for the user, rather than a step of a tool loop."""
    return message.type == "ai" and not getattr(message, "tool_calls", None)


def is_from_model(message: BaseMessage) -> bool:
    """Whether a chat model gave it, rather than a program that answers in the model's place."""
    reported = message.response_metadata.keys() - {"created_at"}  # deepagents dates every message.
    return bool(reported) or str(message.id).startswith("lc_run")


def is_system_text(message: BaseMessage) -> bool:
    """Whether it joins the one system message. One that only adds a tool must keep its place."""
    return message.type == "system" and (bool(message.text) or isinstance(message.content, str))


def spoken(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The messages of the user, the model and the tools.

    `lc_source` marks what a middleware wrote in the user's role, such as a summary.
    """
    typed = (_with_class(each) if each.type == "chat" else each for each in messages)
    return [
        each
        for each in typed
        if each.type not in ("system", "chat", "function")
        and not (each.type == "human" and "lc_source" in each.additional_kwargs)
    ]


def _with_class(message: BaseMessage) -> BaseMessage:
    """A `ChatMessage` as a message of its role's class, if there is one."""
    kind = _CLASSES.get(getattr(message, "role", ""))
    return kind(message.content, id=message.id, name=message.name) if kind else message


def only_as_asked(
    messages: Sequence[BaseMessage], asked: Sequence[BaseMessage]
) -> list[BaseMessage]:
    """Keep the last turn to the user's messages that the caller sent.

    A middleware may add others after them. A checkpointer may hold others just before them, from
    a run in which a guardrail raised.
    """
    if not asked or (last := last_question(messages)) is None:
        return list(messages)
    same = (n for n in range(last, -1, -1) if messages[n].content == asked[-1].content)
    # A message that was redacted is known only by its place.
    end = next((n for n in same if messages[n].type == "human"), last) + 1
    start = turn_start(messages[:end])
    replies = [each for each in messages[end:] if each.type != "human"]
    return [*messages[:start], *messages[start:end][-len(asked) :], *replies]


def turn_start(messages: Sequence[BaseMessage]) -> int:
    """Where the last turn begins: at the user's last message, or the first of several in a row."""
    start = last_question(messages) or 0
    while start and isinstance(messages[start - 1], HumanMessage):
        start -= 1
    return start


def questions(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The user's messages of the last turn."""
    return [each for each in messages[turn_start(messages) :] if isinstance(each, HumanMessage)]


def last_question(messages: Sequence[BaseMessage]) -> int | None:
    """The position of the user's last message."""
    places = reversed(range(len(messages)))
    return next((place for place in places if isinstance(messages[place], HumanMessage)), None)


def from_first_question(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Drop leading replies, whose question was deleted. Some providers refuse them."""
    return list(dropwhile(lambda each: each.type in ("ai", "tool"), messages))


def joined(message: BaseMessage, contents: Sequence[Any]) -> BaseMessage:
    """A copy of a message with these contents in a row. Blocks keep their cache marks."""
    if all(isinstance(each, str) for each in contents):
        return message.model_copy(update={"content": "\n\n".join(filter(None, contents))})
    blocks = [[{"type": "text", "text": c}] if isinstance(c, str) else c for c in contents if c]
    return message.model_copy(update={"content": [block for each in blocks for block in each]})


def without(message: BaseMessage, added: Sequence[str]) -> BaseMessage:
    """A message less the texts that `joined` put before its content."""
    content = message.content
    for text in added:
        if isinstance(content, str):
            content = content.replace(f"{text}\n\n", "", 1)
        else:
            content = [block for block in content if block != {"type": "text", "text": text}]
    if content == message.content:
        return message
    return message.model_copy(update={"content": content})
