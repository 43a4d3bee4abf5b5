"""The routes for what a session holds in bulk: its documents, its graph and its export."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Query, UploadFile
from fastapi.responses import FileResponse, HTMLResponse
from pydantic import BaseModel

from langgraph_memory import checks
from langgraph_memory.errors import InvalidArgumentError, NotFoundError
from langgraph_memory.server.access import ChosenSession
from langgraph_memory.server.arguments import After, Limit
from langgraph_memory.types import Graph, IngestReport

router = APIRouter(tags=["Documents, the graph and the whole session"])
Timeout = Annotated[float, Query(gt=0, le=600, description="The most seconds to wait.")]


class Document(BaseModel):
    name: str
    passages: int


def _private_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="langgraph-memory-") as folder:
        yield Path(folder)


Scratch = Annotated[Path, Depends(_private_folder)]
"""A folder that is removed once the response has been sent."""


@router.post("/documents")
def upload(
    session: ChosenSession,
    file: UploadFile,
    name: Annotated[str | None, Form(description="By default the file's name.")] = None,
    node_set: Annotated[list[str] | None, Form()] = None,
    metadata: Annotated[str | None, Form(description="A JSON object.")] = None,
) -> IngestReport:
    """Load a document as passages. It replaces an earlier one of the same name."""
    report = session.ingest(
        file.file,
        name=checks.name(name or file.filename, "name"),
        node_set=node_set or (),
        metadata=checks.json_text(metadata, "metadata"),
    )
    if report.failed:
        raise InvalidArgumentError("; ".join(report.failed.values()))
    return report


@router.get("/documents")
def documents(session: ChosenSession, limit: Limit = 100, after: After = None) -> list[Document]:
    """A page of the session's documents, by name."""
    names = sorted(name for name in session.sources() if name > (after or ""))[:limit]
    return [Document(name=name, passages=session.count(source=name)) for name in names]


@router.delete("/documents")
def remove(session: ChosenSession, name: str) -> dict[str, int]:
    """Forget a document's passages."""
    if deleted := session.delete_where(source=name):
        return {"deleted": deleted}
    raise NotFoundError("this session has no document with that name")


@router.get("/graph")
async def graph(session: ChosenSession, timeout: Timeout = 60) -> Graph:
    """The session's nodes and edges, once the graph holds every earlier write."""
    return await session.agraph(timeout=timeout)


@router.get("/graph/page", response_class=HTMLResponse)
async def graph_page(session: ChosenSession, timeout: Timeout = 60) -> HTMLResponse:
    """The session's graph beside the shared one, as one HTML file that needs no network."""
    page = await session.agraph_page(timeout=timeout)
    return HTMLResponse(page, headers={"Content-Disposition": 'attachment; filename="graph.html"'})


@router.get("/export", response_class=FileResponse)
def export(session: ChosenSession, folder: Scratch) -> FileResponse:
    """All that the session holds, as JSON Lines."""
    session.export(path := folder / "memory.jsonl")
    return FileResponse(path, filename=path.name, media_type="application/x-ndjson")


@router.delete("/session", status_code=204)
def erase(session: ChosenSession) -> None:
    """Forget all that the session holds, and revoke its tokens."""
    session.erase()
