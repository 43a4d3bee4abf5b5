"""How a conversation cleans, keeps and promotes its messages."""

import time
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import Any, Literal, TypedDict

from langgraph_memory import checks
from langgraph_memory.checks import Labels
from langgraph_memory.conversations import secrets
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.memories import rows

Redact = Callable[[str], str]
Promote = Literal["turn", "never"] | timedelta | Callable[[str], object]
Life = float | timedelta | None


class ConversationOptions(TypedDict, total=False):
    """The keyword arguments of `Session.conversation`."""

    promote: Promote
    """When a user's message becomes a memory.

    With its `"turn"`, which is the default; after a `timedelta`; with its turn if a function of
    its text returns true; or `"never"`, unless `promote()` is called.
    """
    redact: Redact | None
    """Cleans each text, tool arguments included, before it is stored."""
    mask_secrets: bool
    """Whether API keys, tokens, private keys and card numbers are masked too. By default, yes."""
    ttl: Life
    """How long each message stays in the transcript. What was promoted from it stays longer."""
    memory_ttl: Life
    """How long the promoted memories live."""
    node_set: Labels
    """Labels for the promoted memories."""
    metadata: Mapping[str, Any] | None
    """Metadata for the promoted memories."""


class Options:
    """Checked `ConversationOptions`."""

    def __init__(
        self,
        *,
        promote: Promote = "turn",
        redact: Redact | None = None,
        mask_secrets: bool = True,
        ttl: Life = None,
        memory_ttl: Life = None,
        node_set: Labels = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        if redact is not None and not callable(redact):
            raise InvalidArgumentError("redact must be a function from text to text")
        if isinstance(promote, timedelta):
            checks.duration(promote, "promote")
        elif not callable(promote) and promote not in ("turn", "never"):
            raise InvalidArgumentError(
                "promote must be 'turn', 'never', a timedelta or a function of the text, "
                f"not {promote!r:.80}"
            )
        self._promote, self._redact, self._mask_secrets = promote, redact, mask_secrets
        self._ttl = None if ttl is None else checks.duration(ttl, "ttl")
        self._memory_ttl = None if memory_ttl is None else checks.duration(memory_ttl, "memory_ttl")
        self._labels = rows.encode_labels(checks.labels(node_set))
        self._metadata = checks.metadata(metadata)

    def redact(self, text: str) -> str:
        """Apply the program's function, and then the masks."""
        if self._redact and not isinstance(text := self._redact(text), str):
            raise InvalidArgumentError(f"redact must return text, not {type(text).__name__}")
        return secrets.mask_secrets(text) if self._mask_secrets else text

    def wait(self, question: str) -> float | None:
        """The seconds until the turn that begins with this text is promoted, or None for never."""
        if isinstance(self._promote, timedelta):
            return self._promote.total_seconds()
        wanted = self._promote(question) if callable(self._promote) else self._promote == "turn"
        return 0 if wanted else None

    def expiry(self) -> float | None:
        """When a message that is stored now leaves the transcript."""
        lives = [life for life in (self._ttl, self._memory_ttl) if life is not None]
        return time.time() + min(lives) if lives else None

    def promotion(self, at: datetime) -> rows.Values:
        """The columns that a message said at this time gives to the memory that it becomes."""
        return {
            "utc_offset": rows.time_columns(at)["utc_offset"],
            "labels": self._labels,
            "metadata": self._metadata,
            "expires": self._memory_ttl and time.time() + self._memory_ttl,
        }
