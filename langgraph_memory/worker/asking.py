"""The slow reads, which go through the worker to cognee: `ask` and `visualize`."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from langgraph_memory import checks
from langgraph_memory.backend import Backend
from langgraph_memory.errors import InvalidArgumentError, ModelError
from langgraph_memory.ledger.sessions import SHARED, Scope
from langgraph_memory.memories import reading
from langgraph_memory.search.searcher import hit
from langgraph_memory.twins import Steps
from langgraph_memory.types import Answer, AskMode, Graph, Hit

RETRIEVE_ONLY = ("chunks", "summaries")


def check_mode(mode: object) -> None:
    if mode not in get_args(AskMode):
        raise InvalidArgumentError(
            f"mode must be one of {', '.join(get_args(AskMode))}; not {mode!r:.80}"
        )


def ask(
    backend: Backend,
    keys: Sequence[str],
    question: str,
    mode: AskMode,
    only_context: bool,
    timeout: float | None,
) -> Steps[Answer]:
    """Answer from these sessions, of which the first asks."""
    settings = backend.settings
    check_mode(mode)
    body = {"question": checks.query(question), "mode": mode, "only_context": only_context}
    if not (only_context or mode in RETRIEVE_ONLY or settings.model or settings.cognee_url):
        raise ModelError(
            f"{mode} needs a language model; pass model= to Memory, set "
            "LANGGRAPH_MEMORY_MODEL, or ask with only_context=True"
        )
    body.update(model=settings.model, datasets=settings.cognee_datasets)
    reply = yield from backend.wait(timeout).answered(keys[:1], keys[1:], body)
    sources: list[Hit] = []
    for key, memory_id in dict.fromkeys(map(tuple, reply["sources"])):
        for row in backend.db.rows(reading.BY_ID, reading.by_id(key, memory_id)):
            where = {"shared": key == SHARED.key, "own": key == keys[0]}
            sources.append(hit(row, score=1 / (1 + len(sources)), **where))
    return Answer(text=reply["text"], sources=tuple(sources))


def graphs(
    backend: Backend, own: Sequence[str], others: Sequence[str], timeout: float | None
) -> Steps[dict[str, Graph]]:
    """cognee's graph of each session, by key."""
    reply = yield from backend.wait(timeout).answered(own, others, {})
    return dict(zip(reply["keys"], map(Graph.model_validate, reply["graphs"]), strict=True))


def visualize(
    backend: Backend, scopes: Sequence[Scope], path: object, timeout: float | None
) -> Steps[Path]:
    """Write the page of these sessions and the shared one."""
    from langgraph_memory.graph.page import Cluster, write_page

    page = checks.path(path)
    if page.is_dir() or not page.parent.is_dir():
        raise InvalidArgumentError(f"cannot write {page}; name a file in a folder that exists")
    names = {scope.key: scope.name or scope.key for scope in (*scopes, SHARED)}
    own = list(dict.fromkeys(scope.key for scope in scopes))
    found = yield from graphs(backend, own, [key for key in names if key not in own], timeout)
    write_page(page, [Cluster(names[key], key == SHARED.key, each) for key, each in found.items()])
    return page
