"""Turning the ids that a program passes into sessions of the ledger."""

from collections.abc import Iterable

from langgraph_memory import checks
from langgraph_memory.checks import Id
from langgraph_memory.errors import IdentityError
from langgraph_memory.ledger import sessions
from langgraph_memory.ledger.sessions import Scope


def scope_of(session_id: object) -> Scope:
    """The session that an id names."""
    if isinstance(session_id, bool) or not isinstance(session_id, Id):
        raise IdentityError(
            f"a session id is a string, an int or a UUID, not {type(session_id).__name__}"
        )
    if not str(session_id).strip():
        raise IdentityError("session id is blank; pass the user's id")
    return sessions.named(checks.name(session_id, "session id"))


def scopes_of(ids: Id | Iterable[Id]) -> list[Scope]:
    """The sessions that one id, or several, name."""
    several = isinstance(ids, Iterable) and not isinstance(ids, str | bytes)
    return [scope_of(each) for each in (ids if several else [ids])]  # type: ignore[union-attr]
