"""The turn that is to be answered, read from a prompt's messages."""

from collections.abc import Callable
from typing import Any, NamedTuple

from langgraph_memory.context.antecedents import asks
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
    may_be_small_talk: bool = False
    """A query is not, and neither is the answer to the assistant's question."""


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
    place = next(n for n, each in enumerate(given) if each is said[0])
    is_answer = any(
        each.type == "ai" and asks(message_codec.text_of(each)) for each in given[:place][-1:]
    )
    return Turn(
        question,
        tuple(text for text in earlier if text.strip()),
        (said[0].name or "").strip() or None,
        thread,
        frozenset(text.strip() for text in (question, *earlier, *visible)),
        may_be_small_talk=not (is_answer and earlier),
    )
