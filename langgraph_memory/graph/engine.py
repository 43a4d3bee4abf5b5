"""What the worker needs from cognee, whether it runs in the worker or on a server."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from langgraph_memory.errors import GraphError, LangGraphMemoryError
from langgraph_memory.types import AskMode, Extraction, Graph, Record


class RejectedError(GraphError):
    """A batch failed, and left nothing behind. One of its memories may be to blame."""


class RefusedError(RejectedError):
    """A provider or server is unreachable, busy or rejects the key, and nothing was changed.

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
    model_calls: int = 0


class Engine(Protocol):
    """A dataset's name is also the name of its node_set.

    The worker runs `add`, `drop` and `graph` one at a time, and never while an `ask` reads the
    same dataset. An `ask` may overlap calls on other datasets. After an `add` that crashed, or
    raised anything but a `RejectedError`, the worker drops the dataset and builds it again.
    """

    extracts: bool
    """Whether the engine finds facts itself, so that `add` is given none."""

    @property
    def worn_out(self) -> bool:
        """Whether the process has grown enough that a fresh one should take over."""

    async def add(
        self, dataset: str, memories: Sequence[tuple[Record, Extraction]]
    ) -> Mapping[str, Extraction]:
        """Put one batch in the graph, and return what the engine found itself, by memory id."""

    async def drop(self, dataset: str) -> None:
        """Remove a dataset and every byte of its text. It may be missing or half written."""

    async def ask(
        self,
        datasets: Sequence[str],
        question: str,
        mode: AskMode,
        model: str | None,
        only_context: bool,
    ) -> Reply:
        """Answer from the datasets, of which any may not exist yet."""

    async def graph(self, dataset: str) -> Graph:
        """Read a dataset's nodes and edges. A missing dataset is empty."""

    async def close(self) -> None:
        """Write everything out and release the files and connections."""
