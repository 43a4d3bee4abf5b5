"""The bearer tokens that the server accepts. The store keeps only their hashes."""

import hashlib
import secrets
import time
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Column, Double, Index, Table, Text, bindparam, delete, insert, select

from langgraph_memory import checks
from langgraph_memory.checks import Id
from langgraph_memory.errors import InvalidArgumentError, NotFoundError
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.dialects import AnyText
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change
from langgraph_memory.ledger.tables import metadata
from langgraph_memory.memories.session_ids import scope_of
from langgraph_memory.twins import twin
from langgraph_memory.types import Frozen

PREFIX = "lgm_"
_ID_LENGTH = 12

# It has no `session` column, because a token is not something that a session holds or exports.
table = Table(
    "tokens",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("owner", Text),  # The session's key. An admin token has none.
    Column("session_id", AnyText),
    Column("name", AnyText),
    Column("created", Double, nullable=False),
    Index("tokens_owner", "owner"),
)
_BY_DIGEST = Prepared(select(table).where(table.c.digest == bindparam("digest")))


class Token(Frozen):
    """What a token may reach. It does not hold the token's secret."""

    id: str
    admin: bool
    """Whether it may name any session, and look after the store."""
    session_id: str | None
    name: str | None
    created_at: datetime


TokenList = list[Token]  # `list` is a method below.


class Tokens:
    """A store's tokens. Get them from `Memory.tokens`. Erasing a session revokes its tokens."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def create(
        self, session_id: Id | None = None, *, admin: bool = False, name: str | None = None
    ) -> str:
        """Make a token for one session, or an admin's, and return it. It cannot be shown again.

        Args:
            session_id: The only session that the token reaches.
            admin: Let it name any session instead.
            name: A reminder of who or what uses it.
        """
        if admin == (session_id is not None):
            raise InvalidArgumentError("a token is either for one session or for an admin")
        row: dict[str, Any] = {"name": None if name is None else checks.name(name, "name")}
        if not admin:
            row["owner"], row["session_id"] = scope_of(session_id)
        secret = PREFIX + secrets.token_urlsafe(32)
        self._db.change(insert(table).values(digest=_digest(secret), created=time.time(), **row))
        return secret

    def verify(self, secret: str) -> Token | None:
        """Return what a token may reach, or None if it is unknown or revoked."""
        found = self._db.rows(_BY_DIGEST, {"digest": _digest(secret)})
        return _token(found[0]) if found else None

    def list(self) -> TokenList:
        """Return every token, oldest first."""
        return [_token(row) for row in self._db.rows(select(table).order_by(table.c.created))]

    def revoke(self, id: str) -> None:
        """Revoke a token, given its id or the token itself. Its next request is refused."""
        start = _digest(id) if checks.name(id, "id").startswith(PREFIX) else id
        named = table.c.digest.startswith(start, autoescape=True)
        if (
            len(start) < _ID_LENGTH
            or not start.isalnum()
            or not self._db.change(delete(table).where(named))
        ):
            raise NotFoundError("there is no such token; it may be revoked already")

    acreate = twin(create)
    averify = twin(verify)
    alist = twin(list)
    arevoke = twin(revoke)


def session_erased(change: Change) -> None:
    """Revoke a session's tokens, which hold its id and would let a client fill it again."""
    change.connection.execute(delete(table).where(table.c.owner == change.session))


def _digest(secret: str) -> str:
    # A token has 256 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _token(row: Any) -> Token:
    return Token(
        id=row.digest[:_ID_LENGTH],
        admin=row.owner is None,
        session_id=row.session_id,
        name=row.name,
        created_at=datetime.fromtimestamp(row.created, UTC),
    )
