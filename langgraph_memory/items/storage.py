"""Reading and writing the items of a LangGraph store."""

import hashlib
import time
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Double,
    bindparam,
    delete,
    insert,
    literal_column,
    or_,
    select,
    tuple_,
    update,
)

from langgraph_memory.items.tables import items
from langgraph_memory.ledger import sessions
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change, Scope
from langgraph_memory.memories import forgetting, rows, writing
from langgraph_memory.memories.rows import Values
from langgraph_memory.memories.tables import memories
from langgraph_memory.settings import Settings

NO_SESSION = Scope("items")
"""Holds the items that belong to no session. No id names it, and the worker never takes it."""

PATH_BYTES = 2_000
"""Postgres cannot index much more."""

_PAGE = 500
_PAST_EVERY_PATH = "\U0010ffff" * PATH_BYTES


class Stored(NamedTuple):
    """An item's row."""

    address: str
    path: str
    tick: int
    session: str
    position: int | None
    created: float
    updated: float
    ttl: float | None
    key: str
    value: str


class Put(NamedTuple):
    """A checked write."""

    scope: Scope
    path: str
    key: str
    value: str
    ttl: float | None
    draft: Values | None
    """The memory that makes the item searchable."""


_alive = or_(items.c.expires.is_(None), items.c.expires > bindparam("now", type_=Double))
_below_end = items.c.path < bindparam("end")
_under = (items.c.path >= bindparam("path")) & _below_end
_among = items.c.address.in_(bindparam("addresses", expanding=True))
_order = (items.c.path, items.c.tick, items.c.address)
_LIVE = select(*(items.c[name] for name in Stored._fields)).where(_alive)
_GET = Prepared(_LIVE.where(items.c.address == bindparam("address")))
_PAGED = _LIVE.order_by(*_order).limit(bindparam("limit", type_=BigInteger))
_SLICE = Prepared(_PAGED.where(_under).offset(bindparam("offset", type_=BigInteger)))
_last = tuple_(bindparam("path"), bindparam("tick", type_=BigInteger), bindparam("address"))
_NEXT = Prepared(
    _PAGED.where(tuple_(*_order) > _last, _below_end, items.c.value.like(bindparam("pattern")))
)
_AT = _LIVE.where(
    items.c.session == bindparam("session"),
    items.c.position.in_(bindparam("positions", expanding=True)),
)
_PATHS = select(items.c.path).where(_under, _alive).distinct()
# A bound value would not match the partial index.
_OWNERS = Prepared(
    select(items.c.session).where(_under, items.c.session != literal_column("'items'")).distinct()
)
_HOLDERS = select(items.c.session, items.c.address).where(_among)
_TAKE = Prepared(
    delete(items)
    .where(_among)
    .returning(
        items.c.address,
        items.c.session,
        items.c.position,
        items.c.tick,
        items.c.created,
        items.c.expires,
    )
)
_INSERT = Prepared(insert(items))
_PROLONG = (
    update(items)
    .where(_among, _alive, items.c.ttl.is_not(None), items.c.session == bindparam("s"))
    .values(expires=bindparam("now", type_=Double) + items.c.ttl)
    .returning(items.c.position, items.c.expires)
)


def address(path: str, key: str) -> str:
    """What names an item."""
    return hashlib.blake2s(f"{path}.{key}".encode(), digest_size=16).hexdigest()


def _range(path: str) -> dict[str, Any]:
    return {"path": path, "end": f"{path[:-1]}/" if path else _PAST_EVERY_PATH, "now": time.time()}


class Items:
    """The items of one ledger. Reads skip those that have expired."""

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self._settings = db, settings

    def get(self, address: str) -> Stored | None:
        found = self._db.rows(_GET, {"address": address, "now": time.time()})
        return Stored._make(found[0]) if found else None

    def page(self, path: str, limit: int, offset: int) -> list[Stored]:
        """Items under a path, by namespace and then in the order of their first put."""
        found = self._db.rows(_SLICE, {**_range(path), "limit": limit, "offset": offset})
        return [*map(Stored._make, found)]

    def scan(self, path: str, needle: str) -> Iterator[Stored]:
        """In `page`'s order: every item whose JSON holds `needle`, and perhaps some others."""
        pattern = needle[:200].replace("\\", "_").replace("%", "_")
        values = {**_range(path), "tick": 0, "address": "", "pattern": f"%{pattern}%", "limit": 16}
        while True:
            found = self._db.rows(_NEXT, values)
            yield from map(Stored._make, found)
            if len(found) < values["limit"]:
                return
            values["address"], values["path"], values["tick"] = found[-1][:3]
            values["limit"] = min(values["limit"] * 4, _PAGE)

    def of_memories(self, session: str, positions: Sequence[int | None]) -> Iterator[Stored]:
        """The items that hang on these memories, in any order."""
        for page in rows.pages(positions):
            values = {"session": session, "positions": page, "now": time.time()}
            yield from map(Stored._make, self._db.rows(_AT, values))

    def paths(self, path: str) -> list[str]:
        """The namespaces under a path that hold anything."""
        return [row[0] for row in self._db.rows(_PATHS, _range(path))]

    def sessions(self, path: str) -> list[str]:
        """The keys of the sessions that may hold items under a path."""
        return [NO_SESSION.key, *sorted(row[0] for row in self._db.rows(_OWNERS, _range(path)))]

    def write(self, puts: dict[str, Put], deletes: Sequence[str]) -> None:
        """Put and delete by address: all of it, or nothing."""
        by_scope: dict[Scope, dict[str, Put]] = {}
        for at, put in puts.items():
            by_scope.setdefault(put.scope, {})[at] = put
        scopes = {row.session: Scope(row.session) for row in self._holders(deletes)}
        scopes |= {scope.key: scope for scope in by_scope}
        if not scopes:
            return
        with self._db.write() as connection:
            # In one order, so that two batches cannot deadlock.
            changes = {
                key: sessions.lock(
                    self._db,
                    connection,
                    scope,
                    len(by_scope.get(scope, ())) or 1,
                    self._settings if scope in by_scope and scope != NO_SESSION else None,
                )
                for key, scope in sorted(scopes.items())
            }
            old = [
                row
                for page in rows.pages([*puts, *deletes])
                for row in _TAKE(connection, {"addresses": page})
            ]
            unwanted: dict[str, list[int | None]] = {}
            for row in old:
                new = puts.get(row.address)
                reused = new and new.draft and new.scope.key == row.session
                if new is None or (row.position is not None and not reused):
                    unwanted.setdefault(row.session, []).append(row.position)
            for key, positions in unwanted.items():
                change = changes.get(key) or sessions.lock(self._db, connection, Scope(key))
                self._forget(change, [each for each in positions if each is not None])
            known = {row.address: row for row in old}
            for scope, own in by_scope.items():
                self._insert(changes[scope.key], own, known)

    def _holders(self, addresses: Sequence[str]) -> Iterator[Any]:
        for page in rows.pages(addresses):
            yield from self._db.rows(_HOLDERS, {"addresses": page})

    def _forget(self, change: Change, positions: Sequence[int]) -> None:
        for page in rows.pages(positions):
            own = (memories.c.session == change.session) & memories.c.position.in_(page)
            ids = change.connection.scalars(select(memories.c.id).where(own)).all()
            forgetting.forget(change, ids, self._settings.max_delay)
        if change.session == NO_SESSION.key:  # It has no dataset to purge.
            change.set(scrub=change.clock)
        else:
            forgetting.purge(change, self._settings.max_delay)

    def _insert(self, change: Change, puts: dict[str, Put], known: dict[str, Any]) -> None:
        graph, now = change.session != NO_SESSION.key, round(change.now, 6)
        drafts = [
            put.draft | {"expires": put.ttl and now + put.ttl} for put in puts.values() if put.draft
        ]
        memories = iter(
            writing.add(change, drafts, self._settings.model if graph else None, graph=graph)
        )
        new = []
        for tick, (at, put) in enumerate(puts.items(), change.clock - len(puts) + 1):
            old = known.get(at)
            lives = old is not None and (old.expires is None or old.expires > now)
            new.append(
                {
                    "address": at,
                    "path": put.path,
                    "tick": old.tick if old and lives else tick,
                    "session": change.session,
                    "position": next(memories)["position"] if put.draft else None,
                    "created": old.created if old and lives else now,
                    "updated": now,
                    "ttl": put.ttl,
                    "expires": put.ttl and now + put.ttl,
                    "key": put.key,
                    "value": put.value,
                }
            )
        _INSERT(change.connection, new)

    def prolong(self, found: Collection[Stored]) -> None:
        """Start the lives of these items, and of their memories, afresh."""
        mortal = sorted((row.session, row.address) for row in found if row.ttl)
        for key, group in groupby(mortal, lambda pair: pair[0]):
            with sessions.changing(self._db, Scope(key)) as change:
                for page in rows.pages([at for _, at in group]):
                    values = {"addresses": page, "s": key, "now": change.now}
                    for position, expires in change.connection.execute(_PROLONG, values).all():
                        if position is not None:
                            later = {"expires": expires, "changed": change.clock}
                            writing.set_columns(change, position, later)

    def sweep(self) -> int:
        """Remove the items whose time is up, and count them."""
        over: ColumnElement[bool] = items.c.expires <= time.time()
        found = self._db.rows(select(items.c.session).where(over))
        for key in {row.session for row in found}:
            with sessions.changing(self._db, Scope(key)) as change:
                change.connection.execute(delete(items).where(items.c.session == key, over))
                forgetting.remove(
                    change, (memories.c.origin == "item") & (memories.c.expires <= change.now)
                )
        return len(found)
