"""Messages that show a model more than a checkpointer saves of them."""

import copy
from typing import Any, Self

from langchain_core import messages
from pydantic import PrivateAttr


class _Showing(messages.BaseMessage):
    """Its fields are the saved ones, since a pydantic state is dumped past any method here."""

    _saved: messages.BaseMessage = PrivateAttr()
    _shown: Any = PrivateAttr()

    def show(self, content: Any, saved: messages.BaseMessage) -> Self:
        self._saved, self._shown = saved, content
        return self

    def saved(self) -> messages.BaseMessage:
        return self._saved

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        # A copy may have been given other content.
        return self._shown if name == "content" and value == self._saved.content else value

    def model_dump(self, **options: Any) -> dict[str, Any]:
        if options.keys() == {"exclude"}:  # How LangChain turns a message into a chunk and back.
            return super().model_dump(**options) | {"content": self.content}
        return self._saved.model_dump(**options)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return copy.copy, (self._saved,)


# A checkpoint names the class of each message, and loads only those that it trusts.
class SystemMessage(messages.SystemMessage, _Showing):
    __module__ = messages.SystemMessage.__module__


class HumanMessage(messages.HumanMessage, _Showing):
    __module__ = messages.HumanMessage.__module__


def showing(content: Any, saved: messages.BaseMessage) -> messages.BaseMessage:
    """A system or a user's message with this content, which is checkpointed as `saved`."""
    kind = HumanMessage if isinstance(saved, messages.HumanMessage) else SystemMessage
    return kind.model_construct(**dict(saved)).show(content, saved)


def as_saved(message: messages.BaseMessage) -> messages.BaseMessage:
    """The message without what `showing` added."""
    return message.saved() if isinstance(message, _Showing) else message
