"""Which session a request reaches. Routes get a session in no other way."""

from typing import Annotated, Literal

from fastapi import Depends, HTTPException, Query, Request
from fastapi.security import HTTPBearer

from langgraph_memory.errors import IdentityError
from langgraph_memory.memory import Memory
from langgraph_memory.session import Session
from langgraph_memory.tokens import Token

BEARER = Depends(HTTPBearer(description="A token from `langgraph-memory token create`."))
"""It describes the token in the OpenAPI document. `Guard` has checked it by then."""

# These are async, since FastAPI would send each plain function to a thread.


async def _token(request: Request) -> Token:
    token: Token = request.state.token
    return token


async def chosen_session(
    request: Request,
    session: Annotated[str | None, Query(description="For an admin: a session's id.")] = None,
    space: Annotated[
        Literal["shared", "default"] | None,
        Query(description="For an admin: the shared knowledge, or the default session."),
    ] = None,
) -> Session:
    """The token's own session, or the one that an admin names."""
    memory: Memory = request.app.state.memory
    token = await _token(request)
    if token.session_id is not None:
        if space is not None or session not in (None, token.session_id):
            raise HTTPException(403, "this token reaches only its own session")
        return memory.session(token.session_id)
    if session is not None and space is None:
        return memory.session(session)
    if session is None and space in ("shared", "default"):
        return memory.shared if space == "shared" else memory.default
    raise IdentityError("with an admin token, add one of ?session=ID, ?space=shared|default")


async def _whole_store(request: Request) -> Memory:
    if not (await _token(request)).admin:
        raise HTTPException(403, "this needs an admin token")
    memory: Memory = request.app.state.memory
    return memory


async def _shared(request: Request) -> Session:
    memory: Memory = request.app.state.memory
    return memory.shared


Caller = Annotated[Token, Depends(_token)]
ChosenSession = Annotated[Session, Depends(chosen_session)]
SharedKnowledge = Annotated[Session, Depends(_shared)]
"""Only for reading, which every session may do."""
WholeStore = Annotated[Memory, Depends(_whole_store)]
