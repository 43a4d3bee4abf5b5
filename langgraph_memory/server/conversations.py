"""The routes of an agent's turn: what to show the model, and the transcript."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel

from langgraph_memory.context.prompt import Context
from langgraph_memory.server.access import ChosenSession, SharedKnowledge
from langgraph_memory.server.arguments import After, Body, Budget, Filters, Limit
from langgraph_memory.types import Record

router = APIRouter(tags=["Context and conversations"])
_ROLES = {"human": "user", "ai": "assistant"}


class Turn(Body):
    messages: str | list[dict[str, Any]]
    """The user's text, or messages with a `role` and a `content`, ending in the user's."""
    thread_id: str | None = None
    max_tokens: Budget = 1000
    profile_tokens: Budget = 1000
    filters: Filters = Filters()
    timezone: str | None = None
    """The user's IANA zone, in which days are shown. By default the store's."""


class NewMessages(Body):
    thread_id: str
    messages: list[dict[str, Any]]
    """Each has a `role` and a `content`. One whose `id` the thread has seen is skipped."""
    at: str | None = None
    """When they were said, in ISO 8601. By default now."""


class Thread(BaseModel):
    id: str
    preview: str
    """The start of the user's last message."""


class Message(BaseModel):
    id: str | None
    role: str
    name: str | None
    content: str
    tool_calls: list[dict[str, Any]]
    shown: tuple[str, ...]
    """For a reply, the ids of the memories that the model had been shown."""


class Transcript(BaseModel):
    messages: list[Message]
    earlier: int
    """How many messages come before these."""
    memories: dict[str, Record]
    """The shown memories that the session or the shared knowledge still holds, as they are now."""


@router.get("/profile")
def profile(
    session: ChosenSession, max_tokens: Annotated[int, Query(ge=1, le=100_000)] = 1000
) -> Context:
    """What an assistant should always know of this user, as fenced text for a system message."""
    return session.context([], max_tokens=0, profile_tokens=max_tokens)


@router.post("/context")
def context(session: ChosenSession, body: Turn) -> Context:
    """What a model should be shown beside these messages. Nothing is stored."""
    arguments = body.given("filters", "timezone")
    return session.using(timezone=body.timezone).context(**arguments, filters=body.filters.given())


@router.get("/threads")
def threads(session: ChosenSession, limit: Limit = 100, after: After = None) -> list[Thread]:
    """The threads that have a transcript, in the order of their ids."""
    found = []
    for id in [each for each in session.threads() if each > (after or "")][:limit]:
        last_turn = session.conversation(id).window(1)
        question = next((each.text for each in last_turn if each.type == "human"), "")
        found.append(Thread(id=id, preview=question[:200]))
    return found


@router.post("/messages")
def append(session: ChosenSession, body: NewMessages) -> dict[str, int]:
    """Record messages. The user's become memories, and secrets in them are masked."""
    return {"added": session.conversation(body.thread_id).append(body.messages, at=body.at)}


@router.get("/messages")
def transcript(
    session: ChosenSession,
    shared: SharedKnowledge,
    thread_id: str,
    limit: Limit = 100,
    before: Annotated[int | None, Query(ge=0, description="`earlier` of the page after.")] = None,
) -> Transcript:
    """The last messages of a thread, with the memories that each reply was shown."""
    conversation = session.conversation(thread_id)
    stored, shown = conversation.messages()[:before], conversation.shown()
    page = [
        Message(
            id=each.id,
            role=_ROLES.get(each.type, each.type),
            name=each.name,
            content=each.text,
            tool_calls=getattr(each, "tool_calls", []),
            shown=shown.get(each.id or "", ()),
        )
        for each in stored[-limit:]
    ]
    ids = {id for message in page for id in message.shown}
    found = {id: record for id in ids if (record := session.get(id) or shared.get(id))}
    return Transcript(messages=page, earlier=len(stored) - len(page), memories=found)


@router.delete("/messages", status_code=204)
def clear(session: ChosenSession, thread_id: str) -> None:
    """Delete a thread's transcript, and the memories that came from it."""
    session.conversation(thread_id).clear()
