"""The routes that look after the whole store. All but `/me` need an admin token."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel

from langgraph_memory.errors import without_secrets
from langgraph_memory.server.access import Caller, WholeStore
from langgraph_memory.server.arguments import After, Body, Limit
from langgraph_memory.skills.values import Proposal, ProposalStatus, Skill
from langgraph_memory.tokens import Token
from langgraph_memory.types import Status

router = APIRouter(tags=["The store"])


class SessionSummary(BaseModel):
    id: str
    last_memory_at: datetime | None


class NewToken(Body):
    """Either for one session, or for an admin."""

    session_id: str | None = None
    admin: bool = False
    name: str | None = None


class Approval(Body):
    markdown: str | None = None
    """Your edit of the proposed text."""


@router.get("/me")
async def me(token: Caller) -> Token:
    """What the token of this request may reach."""
    return token


@router.get("/sessions")
def sessions(
    memory: WholeStore, prefix: str = "", limit: Limit = 100, after: After = None
) -> list[SessionSummary]:
    """The sessions that hold anything, in the order of their ids."""
    found = []
    for id in memory.sessions(prefix=prefix, limit=limit, after=after):
        newest = memory.session(id).list(limit=1, newest_first=True)
        found.append(SessionSummary(id=id, last_memory_at=newest[0].at if newest else None))
    return found


@router.get("/status")
def status(memory: WholeStore) -> Status:
    """How much waits for the graph, which workers run, and what is wrong."""
    now = memory.status()
    return now.model_copy(update={"last_error": now.last_error and without_secrets(now.last_error)})


@router.post("/retry")
def retry(memory: WholeStore) -> dict[str, int]:
    """Try the parked memories again."""
    return {"retried": memory.retry_failed()}


@router.get("/tokens")
def tokens(memory: WholeStore) -> list[Token]:
    """Every token, without its secret."""
    return memory.tokens.list()


@router.post("/tokens")
def create_token(memory: WholeStore, body: NewToken) -> dict[str, str]:
    """Make a token. It is shown only this once."""
    return {"token": memory.tokens.create(**body.given())}


@router.delete("/tokens/{id}", status_code=204)
def revoke_token(memory: WholeStore, id: str) -> None:
    """Revoke a token."""
    memory.tokens.revoke(id)


@router.get("/skills")
def skills(memory: WholeStore) -> list[Skill]:
    """The current version of every skill."""
    return memory.skills.list()


@router.get("/proposals")
def proposals(memory: WholeStore, status: ProposalStatus | None = None) -> list[Proposal]:
    """The proposed rewrites of skills, each with its diff, newest first."""
    return memory.skills.proposals(status=status)


@router.post("/proposals/{id}/approve")
def approve(memory: WholeStore, id: str, body: Approval | None = None) -> Skill:
    """Make a proposal, or your edit of it, the skill's next version."""
    return memory.skills.approve(id, markdown=body.markdown if body else None)


@router.post("/proposals/{id}/reject")
def reject(memory: WholeStore, id: str) -> Proposal:
    """Close a proposal, and leave the skill as it is."""
    return memory.skills.reject(id)
