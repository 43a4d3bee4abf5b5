"""A system message that shows a model more than a checkpointer saves of it."""

import copy
from typing import Any

from langchain_core import messages
from pydantic import PrivateAttr


class SystemMessage(messages.SystemMessage):
    # A checkpoint names the class of each message, and loads only those that it trusts.
    __module__ = messages.SystemMessage.__module__
    _saved: messages.BaseMessage = PrivateAttr()

    def model_dump(self, **options: Any) -> dict[str, Any]:
        # A checkpointer passes no options. LangChain's conversions do, and need all the content.
        return super().model_dump(**options) if options else self._saved.model_dump()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return copy.copy, (self._saved,)


def showing(content: Any, saved: messages.BaseMessage) -> messages.BaseMessage:
    """A system message with this content, which is checkpointed as `saved`."""
    message = SystemMessage(content=content, id=saved.id, additional_kwargs=saved.additional_kwargs)
    message._saved = saved
    return message


def as_saved(message: messages.BaseMessage) -> messages.BaseMessage:
    """The message without what `showing` added."""
    return message._saved if isinstance(message, SystemMessage) else message
