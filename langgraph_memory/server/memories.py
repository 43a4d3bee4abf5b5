"""The routes that store, find, correct and delete memories."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import Field

from langgraph_memory.errors import InvalidArgumentError, NotFoundError
from langgraph_memory.server.access import ChosenSession
from langgraph_memory.server.arguments import PAGE, After, Body, Filters, Limit, Names, QueryFilters
from langgraph_memory.types import Hit, Record

router = APIRouter(tags=["Memories"])
_MISSING = "this session has no memory with that id"


class NewMemory(Body):
    text: str
    key: str | None = None
    """A later write under the same key replaces this one."""
    at: str | None = None
    """When it was said, in ISO 8601. By default now."""
    author: str | None = None
    thread_id: str | None = None
    node_set: Names | None = None
    metadata: dict[str, Any] | None = None
    ttl: float | None = None
    """Seconds until it expires."""
    pinned: bool = False


class Correction(Body):
    """What is left out stays as it is."""

    text: str | None = None
    metadata: dict[str, Any] | None = None
    node_set: Names | None = None


class Search(Filters):
    query: str
    limit: Annotated[int, Field(ge=1, le=PAGE)] = 10


class Deletion(Filters):
    """Either ids or filters."""

    ids: list[str] | None = None


@router.post("/memories")
def add(session: ChosenSession, body: NewMemory) -> Record:
    """Store a memory. The next search finds it."""
    return session.add(**body.given())


@router.post("/search")
async def search(session: ChosenSession, body: Search) -> list[Hit]:
    """Find memories in the session and in the shared knowledge, best first."""
    return await session.asearch(**body.given())


@router.get("/memories")
def list_memories(
    session: ChosenSession,
    filters: QueryFilters,
    limit: Limit = 100,
    after: After = None,
    newest_first: bool = False,
) -> list[Record]:
    """A page of the session's own memories."""
    return session.list(limit=limit, after=after, newest_first=newest_first, **filters)


@router.get("/memories/count")
def count(session: ChosenSession, filters: QueryFilters) -> dict[str, int]:
    """Count the session's own memories."""
    return {"count": session.count(**filters)}


@router.post("/memories/delete")
def delete_many(session: ChosenSession, body: Deletion) -> dict[str, int]:
    """Forget the memories that have these ids, or those that pass these filters."""
    filters = body.given("ids")
    if (body.ids is None) == (not filters):
        raise InvalidArgumentError("pass either ids or filters")
    return {
        "deleted": session.delete_where(**filters) if filters else session.delete(*body.ids or ())
    }


@router.get("/memories/{id}")
def get(session: ChosenSession, id: str) -> Record:
    """One of the session's own memories."""
    if record := session.get(id):
        return record
    raise NotFoundError(_MISSING)


@router.patch("/memories/{id}")
def update(session: ChosenSession, id: str, body: Correction) -> Record:
    """Correct a memory. It keeps its id, and the old text goes to its history."""
    return session.update(id, **body.given())


@router.delete("/memories/{id}")
def delete(session: ChosenSession, id: str) -> dict[str, int]:
    """Forget a memory, with its history and the message that it came from."""
    if session.delete(id):
        return {"deleted": 1}
    raise NotFoundError(_MISSING)


@router.get("/memories/{id}/history")
def history(session: ChosenSession, id: str) -> list[Record]:
    """A memory's versions and the memories that it outdates, ending in the latest."""
    if versions := session.history(id):
        return versions
    raise NotFoundError(_MISSING)


@router.post("/memories/{id}/restore")
def restore(session: ChosenSession, id: str) -> Record:
    """Remove the link that marks a memory as outdated, or else undo its last correction."""
    return session.restore(id)


@router.put("/memories/{id}/pin")
def pin(session: ChosenSession, id: str) -> Record:
    """Keep a memory in the profile."""
    return session.pin(id)


@router.delete("/memories/{id}/pin")
def unpin(session: ChosenSession, id: str) -> Record:
    """Let a memory's place in the profile depend on its importance again."""
    return session.unpin(id)
