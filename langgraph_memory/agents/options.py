"""The options that the middleware, the nodes and the tools share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

from langgraph_memory import checks
from langgraph_memory.agents import runs
from langgraph_memory.conversations.conversation import Conversation
from langgraph_memory.conversations.options import Options as ConversationOptions
from langgraph_memory.conversations.options import Promote
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.memories.filters import parse as parse_filters
from langgraph_memory.session import Session

Placement = Literal["system", "user"]
Redact = Callable[[str], str]


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options that `MemoryMiddleware` describes. A bad one is refused before any run."""

    max_tokens: int = 1000
    profile_tokens: int = 1000
    placement: Placement = "user"
    window: int | None = None
    filters: Mapping[str, Any] | None = None
    promote: Promote = "turn"
    node_set: checks.Labels = ()
    metadata: Mapping[str, Any] | None = None
    ttl: float | timedelta | None = None
    redact: Redact | None = None
    mask_secrets: bool = True

    def __post_init__(self) -> None:
        for name in ("max_tokens", "profile_tokens"):
            if getattr(self, name) != 0:
                checks.count(getattr(self, name), name)
        if self.window not in (0, None):
            checks.count(self.window, "window")
        if self.placement not in ("system", "user"):
            raise InvalidArgumentError(
                f"placement must be 'system' or 'user', not {self.placement!r:.80}"
            )
        if self.filters is not None and not isinstance(self.filters, Mapping):
            raise InvalidArgumentError("filters must be a dict, such as {'node_set': ['billing']}")
        if self.ttl is not None:
            checks.duration(self.ttl, "ttl")
        parse_filters(**self.filters or {})
        ConversationOptions(promote=self.promote, redact=self.redact, metadata=self.metadata)
        object.__setattr__(self, "node_set", checks.labels(self.node_set))

    def conversation(self, session: Session, thread_id: str | None) -> Conversation:
        return session.conversation(
            thread_id,
            # A sub-agent's "user" is the model that called it.
            promote="never" if runs.is_called_by_tool() else self.promote,
            node_set=self.node_set,
            metadata=self.metadata,
            memory_ttl=self.ttl,
            redact=self.redact,
            mask_secrets=self.mask_secrets,
        )
