"""Reading the items of a LangGraph store. Those that have expired are skipped."""

import re
import time
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Double, bindparam, func, literal_column, or_, select, tuple_

from langgraph_memory.items import filters
from langgraph_memory.items.tables import NO_SESSION, PATH_BYTES, items
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.memories import rows
from langgraph_memory.memories.conditions import Condition
from langgraph_memory.memories.tables import memories

_LARGEST_PAGE = 500
_PAST_EVERY_PATH = "\U0010ffff" * PATH_BYTES
_SORTS_BEFORE_DOT = re.compile(r"[\x00-\-]")


class Stored(NamedTuple):
    """An item's row, without its vectors."""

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


STORED = Stored._fields
ALIVE = or_(items.c.expires.is_(None), items.c.expires > bindparam("now", type_=Double))
AMONG = items.c.address.in_(bindparam("addresses", expanding=True))

_below_end = items.c.path < bindparam("end")
_under = (items.c.path >= bindparam("path")) & _below_end
_order = (items.c.path, items.c.tick, items.c.address)
_limit = bindparam("limit", type_=BigInteger)
_live = select(*(items.c[name] for name in STORED)).where(ALIVE)
_GET = Prepared(_live.where(items.c.address == bindparam("address")))
_SEVERAL = Prepared(_live.where(AMONG))
_PAGE = Prepared(
    _live.where(_under)
    .order_by(*_order)
    .limit(_limit)
    .offset(bindparam("offset", type_=BigInteger))
)
_OF_MEMORIES = Prepared(
    _live.where(
        items.c.session == bindparam("session"),
        items.c.position.in_(bindparam("positions", expanding=True)),
    )
)
_INDEXED_TEXTS = Prepared(
    select(items.c.address, items.c.updated, memories.c.text)
    .join_from(items, memories)
    .where(AMONG)
)
_COUNT = Prepared(
    select(func.count()).select_from(select(items.c.path).where(_under).limit(_limit).subquery())
)
# Each step seeks the next path in the index, where DISTINCT would read every item's entry.
_first_path = select(items.c.path).where(_below_end, ALIVE).order_by(items.c.path).limit(1)
_steps = select(
    _first_path.where(_under).scalar_subquery().label("path"), literal_column("1").label("number")
).cte(recursive=True)
_steps = _steps.union_all(
    select(
        _first_path.where(items.c.path > _steps.c.path).scalar_subquery(), _steps.c.number + 1
    ).where(_steps.c.path.is_not(None), _steps.c.number < _limit)
)
_PATHS = Prepared(select(_steps.c.path).where(_steps.c.path.is_not(None)))
# A bound value would not match the partial index.
_OWNERS = Prepared(
    select(items.c.session).where(_under, items.c.session != literal_column("'items'")).distinct()
)


def namespace_of(path: str) -> tuple[str, ...]:
    return tuple(path.split(".")[:-1])


def _range(path: str) -> dict[str, Any]:
    return {"path": path, "end": f"{path[:-1]}/" if path else _PAST_EVERY_PATH, "now": time.time()}


def get(db: Database, address: str) -> Stored | None:
    found = db.rows(_GET, {"address": address, "now": time.time()})
    return found[0] if found else None


def several(db: Database, addresses: Sequence[str]) -> dict[str, Stored]:
    """Those of these items that are there, by address."""
    return {
        row.address: row
        for some in rows.pages(addresses)
        for row in db.rows(_SEVERAL, {"addresses": some, "now": time.time()})
    }


def of_memories(db: Database, session: str, positions: Sequence[int | None]) -> Iterator[Stored]:
    """The items that these memories belong to, in any order."""
    for some in rows.pages(positions):
        values = {"session": session, "positions": some, "now": time.time()}
        yield from db.rows(_OF_MEMORIES, values)


def indexed_texts(db: Database, addresses: list[str]) -> Sequence[Any]:
    """The `address`, `updated` and `text` of those of a page of items that have a memory."""
    return db.rows(_INDEXED_TEXTS, {"addresses": addresses})


def page(db: Database, path: str, limit: int, offset: int) -> Sequence[Stored]:
    """Items under a path, by namespace and then in the order of their first put."""
    return db.rows(_PAGE, {**_range(path), "limit": limit, "offset": offset})


@lru_cache(maxsize=256)
def _scanning(
    columns: tuple[str, ...], shapes: tuple[tuple[str, bool], ...], on_sqlite: bool
) -> tuple[Prepared, Prepared]:
    """The statements for a scan's first page and for its later ones."""
    query = select(*(items.c[name] for name in columns)).order_by(*_order).limit(_limit)
    query = query.where(ALIVE, *filters.sql(shapes, on_sqlite))
    last = tuple_(bindparam("path"), bindparam("tick", type_=BigInteger), bindparam("address"))
    return Prepared(query.where(_under)), Prepared(query.where(tuple_(*_order) > last, _below_end))


def scan(
    db: Database,
    path: str,
    conditions: Sequence[Condition],
    columns: tuple[str, ...],
    expected: int,
) -> Iterator[Any]:
    """In `page`'s order: every item that meets the conditions, and perhaps some others.

    The columns begin with the first three of `STORED`. `expected` is how many rows the caller
    is likely to read.
    """
    on_sqlite = db.dialect.engine.name == "sqlite"
    hints = filters.hints(conditions, on_sqlite)
    statement, later = _scanning(columns, tuple(hint.shape for hint in hints), on_sqlite)
    values = _range(path) | filters.values(hints) | {"limit": min(expected, _LARGEST_PAGE)}
    while True:
        yield from (found := db.rows(statement, values))
        if len(found) < values["limit"]:
            return
        values["address"], values["path"], values["tick"] = found[-1][:3]
        statement, values["limit"] = later, min(values["limit"] * 8, _LARGEST_PAGE)


def count(db: Database, path: str, limit: int) -> int:
    """How many items are under a path, counted up to a limit."""
    return int(db.value(_COUNT, {**_range(path), "limit": limit}))


def namespaces(db: Database, path: str, limit: int) -> list[tuple[str, ...]]:
    """The first namespaces under a path that hold anything, sorted."""
    paths = sorted([row[0] for row in db.rows(_PATHS, {**_range(path), "limit": limit})])
    found = [*map(namespace_of, paths)]
    if len(paths) == limit and _SORTS_BEFORE_DOT.search("".join(paths)):
        # The path "a-b." sorts before "a.", but the namespace ("a",) sorts before ("a-b",).
        passed_over = {
            each[: low.start()]
            for each in paths
            for low in _SORTS_BEFORE_DOT.finditer(each, len(path))
        }
        for start in filter(paths[-1].startswith, passed_over):
            found = [*{*found, *namespaces(db, f"{start}.", limit)}]
    return sorted(found)[:limit]


def sessions(db: Database, path: str) -> list[str]:
    """The keys of the sessions that may hold items under a path."""
    return [NO_SESSION.key, *sorted(row[0] for row in db.rows(_OWNERS, _range(path)))]
