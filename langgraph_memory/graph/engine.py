"""What the embedded cognee and a cognee server have in common: their errors and their reply."""

from dataclasses import dataclass

from langgraph_memory.errors import GraphError, LangGraphMemoryError


class RejectedError(GraphError):
    """A batch failed, and left nothing behind. One of its memories may be to blame."""


class RefusedError(RejectedError):
    """cognee cannot start, or its server is down, busy or rejects the key. Nothing was changed.

    No memory is to blame, so the batch is tried again whole.
    """


def describe(error: BaseException) -> str:
    """An error for `status`. Another library's message may quote a memory, so it is left out."""
    if isinstance(error, LangGraphMemoryError | OSError | ImportError):
        return str(error)
    return f"unexpected {type(error).__module__}.{type(error).__name__}"


@dataclass(frozen=True)
class Reply:
    """One answer over several datasets."""

    text: str
    sources: list[tuple[str, str]]
    """The dataset and the id of each memory behind the answer, best first."""
