"""The turn that is to be answered, read from a prompt's messages."""

from collections.abc import Callable
from typing import Any, NamedTuple

from langgraph_memory.conversations.secrets import mask_secrets
from langgraph_memory.extraction.features import both_ends

_EARLIER_TURNS = 2
_VISIBLE_MESSAGES = 400
_QUESTION_END = 4_500
"""Of a long message, this many characters at each end are searched for."""


class Turn(NamedTuple):
    """A question, and what the prompt holds around it."""

    question: str = ""
    earlier: tuple[str, ...] = ()
    """The user's messages before it, the nearest first."""
    speaker: str | None = None
    """Who "I" is in a group chat."""
    thread: str | None = None
    visible: frozenset[str] = frozenset()
    """The texts that the model is shown anyway."""
    is_message: bool = False
    """Whether it is a user's message, which may be small talk, rather than a query."""


def last_turn(messages: Any, thread: str | None, redact: Callable[[str], str] | None) -> Turn:
    """Read messages in any form that LangChain takes."""
    from langgraph_memory.conversations import message_codec  # LangChain is slow to import.

    given = message_codec.parse(messages)[-_VISIBLE_MESSAGES:]
    said = [each for each in given if each.type == "human"][::-1][: 1 + _EARLIER_TURNS]
    if not said:
        return Turn(thread=thread)
    # Cleaned as recording cleans them, so that they match the stored texts and share their vectors.
    question, *earlier = (
        both_ends(
            mask_secrets(message_codec.clean(message_codec.text_of(each), redact)), _QUESTION_END
        )
        for each in said
    )
    visible = [message_codec.text_of(each) for each in given if each.type in ("human", "ai")]
    return Turn(
        question,
        tuple(text for text in earlier if text.strip()),
        (said[0].name or "").strip() or None,
        thread,
        frozenset(text.strip() for text in (question, *earlier, *visible)),
        is_message=True,
    )
