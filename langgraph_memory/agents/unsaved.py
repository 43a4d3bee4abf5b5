"""Messages that show a model more than a checkpointer saves of them."""

import copy
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from pydantic import BaseModel, PrivateAttr


class _Unsaved(BaseModel):
    _saved: BaseMessage = PrivateAttr()

    def model_dump(self, **options: Any) -> dict[str, Any]:
        # A checkpointer passes no options. LangChain's conversions do, and need all the content.
        return super().model_dump(**options) if options else self._saved.model_dump()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return copy.copy, (self._saved,)


# A checkpoint names the class of each message, and loads only those that it trusts.
_CLASSES: dict[type[BaseMessage], Any] = {
    kind: type(kind.__name__, (_Unsaved, kind), {"__module__": kind.__module__})
    for kind in (SystemMessage, HumanMessage)
}


def showing(content: Any, saved: BaseMessage) -> BaseMessage:
    """A system or user message with this content, which is checkpointed as `saved`."""
    kind = _CLASSES[SystemMessage if isinstance(saved, SystemMessage) else HumanMessage]
    message = kind(content=content, id=saved.id, name=saved.name)
    message.additional_kwargs, message._saved = saved.additional_kwargs, saved
    shown: BaseMessage = message
    return shown


def as_saved(message: BaseMessage) -> BaseMessage:
    """The message without what `showing` added."""
    return message._saved if isinstance(message, _Unsaved) else message
