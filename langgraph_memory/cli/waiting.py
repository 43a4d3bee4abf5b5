"""Waiting, with a progress bar, for the embedder and for the worker."""

import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from langgraph_memory.cli import output
from langgraph_memory.errors import StoreError

if TYPE_CHECKING:
    from langgraph_memory.backend import Backend
    from langgraph_memory.twins import Steps

Wait = Annotated[bool, typer.Option("--wait", help="Then wait, as `flush` does.")]
Timeout = Annotated[float | None, typer.Option(help="The most seconds to wait.")]

_LOOK_EVERY = 0.25


def can_embed(backend: "Backend") -> bool:
    """Whether this command has the store's embedder. One that was named must be the right one."""
    from sqlalchemy import select

    from langgraph_memory.ledger.tables import store

    try:
        backend.vectorizer.check(backend.db.value(select(store.c.embedder)))
    except StoreError:
        if not backend.vectorizer.embedder.is_default:
            raise
        return False
    return True


def load_embedder(backend: "Backend") -> None:
    """Load the local model. Its first download is shown."""
    backend.vectorizer.embedder.load(progress=sys.stderr.isatty())


def unembedded(backend: "Backend", keys: list[str] | None) -> int:
    """Count the memories of these sessions, or of all, that match only by their words."""
    from langgraph_memory.memories.tables import memories

    return _count(backend, keys, memories.c.vectors.is_(None))


def _count(backend: "Backend", keys: list[str] | None, which: Any) -> int:
    from sqlalchemy import func, select

    from langgraph_memory.memories.tables import memories

    mine = which if keys is None else which & memories.c.session.in_(keys)
    return int(backend.db.value(select(func.count()).where(mine)))


def follow(label: str, steps: "Steps[object]", left: Callable[[], int]) -> None:
    """Run work to its end, under a bar that fills as `left` falls."""
    with output.progress(label) as advance:
        total, looked = 0, 0.0
        for pause in steps:
            if time.monotonic() - looked > _LOOK_EVERY:
                looked, remaining = time.monotonic(), left()
                total = max(total, remaining)
                advance(total - remaining, total)
            time.sleep(pause)


def settle(backend: "Backend", key: str | None, timeout: float | None = None) -> None:
    """`flush`, which leaves the vectors to the program that has the store's embedder."""
    from langgraph_memory.worker.queue import QUEUED

    keys, embed = None if key is None else [key], can_embed(backend)
    if embed and unembedded(backend, keys):
        load_embedder(backend)
    follow(
        "Embedding and building the graph",
        backend.flush(key, timeout, embed=embed),
        lambda: _count(backend, keys, QUEUED) + embed * unembedded(backend, keys),
    )
