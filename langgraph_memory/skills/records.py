"""Skills, runs and proposals in the ledger. Every change holds the lock of `SKILLS`."""

import json
import secrets
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Row,
    Select,
    Table,
    Text,
    bindparam,
    cast,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from langgraph_memory.errors import ConflictError
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import Change, Scope, lock
from langgraph_memory.ledger.tables import sessions
from langgraph_memory.memories import forgetting, rows, writing
from langgraph_memory.memories.tables import memories
from langgraph_memory.skills.tables import proposals, quotes, runs, skills, versions

SKILLS = Scope("skills")
"""No id names this session. Its memories are the search index of the current skills."""


Rows = Sequence[Row[Any]]

_name = bindparam("skill", type_=Text)
ALL = select(versions).join(
    skills, (skills.c.name == versions.c.name) & (skills.c.version == versions.c.version)
)
CURRENT = ALL.where(skills.c.name == _name)
SEVERAL = ALL.where(skills.c.name.in_(bindparam("names", expanding=True)))
HISTORY = select(versions).where(versions.c.name == _name).order_by(versions.c.version)
VERSION = HISTORY.where(versions.c.version == bindparam("number"))
_ADDED = select(versions.c.markdown).where(
    skills.c.name == _name, versions.c.name == skills.c.name, versions.c.version == skills.c.added
)
_RUNS = select(runs, sessions.c.name.label("session_id")).outerjoin(
    sessions, sessions.c.key == runs.c.session
)
RUNS = _RUNS.where(runs.c.name == _name).order_by(runs.c.at.desc()).limit(bindparam("most"))
RUN = _RUNS.where(runs.c.id == bindparam("id"))
PROPOSALS = (
    select(proposals, versions.c.markdown.label("old_text"))
    .join(
        versions,
        (versions.c.name == proposals.c.name) & (versions.c.version == proposals.c.version),
    )
    .order_by(proposals.c.at.desc())
)
PROPOSAL = PROPOSALS.where(proposals.c.id == bindparam("id"))
_NEWEST = select(func.max(versions.c.version)).where(versions.c.name == _name)
_POINT = update(skills).where(skills.c.name == _name)
_QUOTED = (
    select(quotes.c.session).where(quotes.c.id.in_(bindparam("ids", expanding=True))).distinct()
)


class Document(NamedTuple):
    """A checked `SKILL.md`."""

    name: str
    description: str
    tools: tuple[str, ...]
    markdown: str
    searchable: str


def add(change: Change, documents: Sequence[Document]) -> Rows:
    """Take the program's texts, for each of which `change` took a tick. Return what is current."""
    run, current, changed = change.connection.execute, [], []
    for document in documents:
        name = {"skill": document.name}
        old = run(CURRENT, name).first()
        if old and old.markdown == document.markdown:
            point(change, document.name, added=old.version)
        elif not old or run(_ADDED, name).scalar() != document.markdown:
            point(change, document.name, added=add_version(change, document))
            changed.append(document)
        current.append(run(CURRENT, name).one())
    index(change, changed)
    return current


def add_version(change: Change, document: Document) -> int:
    """Keep a text under the next number, make it current, and return the number."""
    name, connection = document.name, change.connection
    number = (connection.scalar(_NEWEST, {"skill": name}) or 0) + 1
    values = {
        "name": name,
        "version": number,
        "at": change.now,
        "description": document.description,
        "tools": json.dumps(document.tools),
        "markdown": document.markdown,
    }
    connection.execute(insert(versions), values)
    if number == 1:
        connection.execute(insert(skills), {"name": name, "version": 1, "added": 1})
    else:
        point(change, name, version=number)
    return number


def point(change: Change, name: str, **columns: int) -> None:
    """Say which version is current, or which the program last added."""
    change.connection.execute(_POINT, {"skill": name, **columns})


def index(change: Change, documents: Sequence[Document]) -> None:
    """Have searches find these texts. `change` took a tick for each."""
    drafts = [rows.draft(each.searchable, key=each.name) | {"origin": "item"} for each in documents]
    writing.add(change, drafts, None, graph=False)


def remove(change: Change, name: str, delay: float) -> bool:
    """Delete a skill with its versions, runs and proposals, and say whether it was there."""
    run = change.connection.execute
    if not run(delete(skills).where(skills.c.name == name)).rowcount:
        return False
    for table in (runs, proposals):
        run(delete(quotes).where(quotes.c.id.in_(select(table.c.id).where(table.c.name == name))))
    for table in (runs, proposals, versions):
        run(delete(table).where(table.c.name == name))
    run(delete(memories).where(memories.c.session == SKILLS.key, memories.c.key == name))
    change.set(removed=change.clock)  # There is no dataset to outdate.
    forgetting.purge(change, delay)
    return True


def add_quoting(
    db: Database, change: Change, table: Table, values: rows.Values, scopes: Collection[Scope]
) -> str:
    """Add a run or a proposal that goes when any of these sessions is erased. Return its id."""
    for scope in sorted(scopes):  # An erase is then wholly before this change, or wholly after.
        lock(db, change.connection, scope)
    new = secrets.token_hex(6)
    change.connection.execute(insert(table), {**values, "id": new, "at": change.now})
    if scopes:
        change.connection.execute(insert(quotes), [{"id": new, "session": e.key} for e in scopes])
    return new


def erasures(keys: Sequence[str]) -> Select[Any]:
    """A number that changes when any of these sessions is erased."""
    return select(cast(func.coalesce(func.sum(sessions.c.epoch % 2**40), 0), BigInteger)).where(
        sessions.c.key.in_(keys)
    )


def weak_runs(
    db: Database, name: str, version: int, below: float, most: int, keys: Sequence[str] | None
) -> Rows:
    """A version's latest weak runs. With `keys`, only those that quote no other session."""
    weak = RUNS.where(runs.c.version == version, runs.c.score < below)
    if keys is not None:
        weak = weak.where(runs.c.session.is_(None) | runs.c.session.in_(keys))
        weak = weak.where(~exists().where(quotes.c.id == runs.c.id, quotes.c.session.not_in(keys)))
    return db.rows(weak, {"skill": name, "most": most})


def add_proposal(db: Database, change: Change, values: rows.Values, weak: Rows) -> str:
    """Add a proposal that was written from these runs, unless one of them has gone since."""
    ids = [run.id for run in weak]
    keys = {*change.connection.scalars(_QUOTED, {"ids": ids}), *(run.session for run in weak)}
    new = add_quoting(db, change, proposals, values, [Scope(key) for key in keys if key])
    if change.connection.scalar(select(func.count()).where(runs.c.id.in_(ids))) != len(ids):
        raise ConflictError("a run was erased while the model wrote from it; propose again")
    return new


def decide(change: Change, proposal: str, **columns: object) -> None:
    change.connection.execute(update(proposals).where(proposals.c.id == proposal).values(**columns))
