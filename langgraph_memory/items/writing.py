"""Writing, deleting and expiring the items of a LangGraph store."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Double, bindparam, delete, func, insert, select, update

from langgraph_memory.items.reading import ALIVE, AMONG, Stored
from langgraph_memory.items.tables import NO_SESSION, items
from langgraph_memory.ledger import scrubbing, sessions
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change, Scope
from langgraph_memory.memories import columns, forgetting, rows, writing
from langgraph_memory.memories.tables import memories
from langgraph_memory.settings import Settings


class Put(NamedTuple):
    """A checked write."""

    scope: Scope
    path: str
    key: str
    value: str
    ttl: float | None
    draft: rows.Values | None
    """The memory that holds the item's indexed text."""
    dims: int | None = None
    vectors: bytes | None = None


class Embedded(NamedTuple):
    """The vectors of an item that was stored without any."""

    address: str
    updated: float
    dims: int
    vectors: bytes


_now = bindparam("now", type_=Double)
_expired = items.c.expires <= _now
_own = items.c.session == bindparam("of_session")
_HOLDERS = Prepared(select(items.c.session).where(AMONG))
_TAKE = Prepared(
    delete(items)
    .where(AMONG)
    .returning(
        *(
            items.c[name]
            for name in ("address", "session", "position", "tick", "created", "expires")
        )
    )
)
_INSERT = Prepared(insert(items))
_PROLONG = Prepared(
    update(items)
    .where(AMONG, ALIVE, _own, items.c.ttl.is_not(None))
    .values(expires=_now + items.c.ttl)
    .returning(items.c.position, items.c.expires)
)
_SET_VECTORS = Prepared(
    update(items).where(items.c.address == bindparam("at"), items.c.updated == bindparam("as_read"))
)
_COUNT_EXPIRED = Prepared(select(func.count()).where(_expired))
_EXPIRED = Prepared(
    select(items.c.session, items.c.address).where(_expired, items.c.position.is_(None))
)
_DELETE_EXPIRED = Prepared(delete(items).where(AMONG, _own, _expired, items.c.position.is_(None)))
_REMOVE_MEMORIES = Prepared(
    delete(memories).where(
        memories.c.session == NO_SESSION.key,
        memories.c.position.in_(bindparam("positions", expanding=True)),
    )
)


def write(db: Database, settings: Settings, changed: Mapping[str, Put | None]) -> None:
    """Put and, where a value is None, delete by address: all of it, or nothing."""
    by_scope: dict[Scope, dict[str, Put]] = {}
    for at, put in changed.items():
        if put:
            by_scope.setdefault(put.scope, {})[at] = put
    scopes = {
        row.session: Scope(row.session)
        for page in rows.pages(at for at, put in changed.items() if not put)
        for row in db.rows(_HOLDERS, {"addresses": page})
    }
    if not (scopes := scopes | {scope.key: scope for scope in by_scope}):
        return
    with db.write() as connection:
        changes = {}
        for key, scope in sorted(scopes.items()):  # In one order, so that batches cannot deadlock.
            debounce = settings if scope in by_scope and scope != NO_SESSION else None
            ticks = len(by_scope.get(scope, ())) or 1
            changes[key] = sessions.lock(db, connection, scope, ticks, debounce)
        old = [
            row for page in rows.pages(changed) for row in _TAKE(connection, {"addresses": page})
        ]
        unwanted: dict[str, list[int]] = {row.session: [] for row in old}
        for row in old:
            new = changed[row.address]
            if row.position is not None and not (
                new and new.draft and new.scope.key == row.session
            ):
                unwanted[row.session].append(row.position)
        for key, positions in unwanted.items():
            change = changes.get(key) or sessions.lock(db, connection, Scope(key))
            _forget(change, positions, settings.max_delay)
        known = {row.address: row for row in old}
        for scope, puts in by_scope.items():
            _insert(changes[scope.key], puts, known, settings.model)


def _forget(change: Change, positions: Sequence[int], delay: float) -> None:
    """Follow the removal of some items' rows: take their memories, and have their bytes cleared."""
    scrubbing.mark(change)
    for page in rows.pages(positions):
        if change.session == NO_SESSION.key:  # No transcript, guess or graph draws on these.
            _REMOVE_MEMORIES(change.connection, {"positions": page})
            change.set(removed=change.clock)
        else:
            own = (memories.c.session == change.session) & memories.c.position.in_(page)
            ids = change.connection.scalars(select(memories.c.id).where(own)).all()
            forgetting.forget(change, ids, delay)


def _insert(
    change: Change, puts: Mapping[str, Put], known: Mapping[str, Any], model: str | None
) -> None:
    in_graph, now = change.session != NO_SESSION.key, round(change.now, 6)
    drafts = [
        put.draft | {"expires": put.ttl and now + put.ttl} for put in puts.values() if put.draft
    ]
    added = iter(writing.add(change, drafts, model if in_graph else None, graph=in_graph))
    new = []
    for tick, (at, put) in enumerate(puts.items(), change.clock - len(puts) + 1):
        old = known.get(at)
        lives = old is not None and (old.expires is None or old.expires > now)
        new.append(
            {
                "address": at,
                "tick": old.tick if old and lives else tick,
                "session": change.session,
                "position": next(added)["position"] if put.draft else None,
                "created": old.created if old and lives else now,
                "updated": now,
                "expires": put.ttl and now + put.ttl,
                **{n: getattr(put, n) for n in ("path", "key", "value", "ttl", "dims", "vectors")},
            }
        )
    _INSERT(change.connection, new)


def set_vectors(db: Database, made: Iterable[Embedded]) -> None:
    """Give items their vectors, unless they were put again since they were read."""
    with db.write() as connection:
        for at, updated, dims, vectors in sorted(made):
            _SET_VECTORS(
                connection, {"at": at, "as_read": updated, "dims": dims, "vectors": vectors}
            )


def _by_session(found: Iterable[Any]) -> list[tuple[Scope, list[str]]]:
    """The addresses of some rows, in pages of one session each."""
    addresses: dict[str, list[str]] = {}
    for row in found:
        addresses.setdefault(row.session, []).append(row.address)
    return [(Scope(key), page) for key, own in addresses.items() for page in rows.pages(own)]


def prolong(db: Database, found: Collection[Stored]) -> None:
    """Start the lives of these items, and of their memories, afresh."""
    for scope, page in _by_session(found):
        with sessions.changing(db, scope) as change:
            values = {"addresses": page, "of_session": scope.key, "now": change.now}
            for position, expires in _PROLONG(change.connection, values):
                if position is not None:
                    columns.set_columns(change, position, {"expires": expires})


def expire_items(db: Database) -> None:
    """Remove the expired items that have no memory. The others go when their memories expire."""
    for scope, page in _by_session(db.rows(_EXPIRED, {"now": time.time()})):
        with sessions.changing(db, scope) as change:
            values = {"addresses": page, "of_session": scope.key, "now": change.now}
            _DELETE_EXPIRED(change.connection, values)
            scrubbing.mark(change)


def sweep(db: Database) -> int:
    """Remove all items whose time is up, and count them."""
    if expired := int(db.value(_COUNT_EXPIRED, {"now": time.time()})):
        forgetting.expire(db)
    return expired
