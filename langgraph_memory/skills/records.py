"""Skills, runs and proposals in the ledger. Every change holds the lock of `SKILLS`."""

import json
import secrets
from collections.abc import Collection, Sequence
from typing import Any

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
from langgraph_memory.skills.documents import Document, File, check_new_name
from langgraph_memory.skills.tables import (
    contents,
    proposals,
    quotes,
    runs,
    skills,
    versions,
)
from langgraph_memory.skills.values import Skill

Rows = Sequence[Row[Any]]

_name = bindparam("skill", type_=Text)
ALL = select(versions).join(
    skills, (skills.c.name == versions.c.name) & (skills.c.version == versions.c.version)
)
CURRENT = ALL.where(skills.c.name == _name)
SEVERAL = ALL.where(skills.c.name.in_(bindparam("names", expanding=True)))
HISTORY = select(versions).where(versions.c.name == _name).order_by(versions.c.version)
VERSION = HISTORY.where(versions.c.version == bindparam("number"))
_LAST_ADDED = select(versions.c.markdown, versions.c.files).where(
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


def add(change: Change, documents: Sequence[Document]) -> Rows:
    """Take the program's skills, for each of which `change` took a tick. Return what is current."""
    run, current, changed = change.connection.execute, [], []
    for document in documents:
        name = {"skill": document.name}
        if not (old := run(CURRENT, name).first()):
            check_new_name(document.name)
        if old and _is_same(old, document):
            point(change, document.name, added=old.version)
        elif not old or not _is_same(run(_LAST_ADDED, name).one(), document):
            point(change, document.name, added=add_version(change, document))
            changed.append(document)
        current.append(run(CURRENT, name).one())
    index(change, changed)
    return current


def _listed(files: Sequence[File]) -> str:
    return json.dumps(sorted(file[:3] for file in files))


def _is_same(version: Row[Any], document: Document) -> bool:
    same_files = document.files is None or version.files == _listed(document.files)
    return bool(same_files and version.markdown == document.markdown)


def add_version(change: Change, document: Document) -> int:
    """Keep a text under the next number, make it current, and return the number."""
    name, connection = document.name, change.connection
    number = (connection.scalar(_NEWEST, {"skill": name}) or 0) + 1
    old = connection.execute(CURRENT, {"skill": name}).first()
    values = {
        "name": name,
        "version": number,
        "at": change.now,
        "description": document.description,
        "tools": json.dumps(document.tools),
        "markdown": document.markdown,
        "files": old.files if old and document.files is None else _listed(document.files or ()),
    }
    connection.execute(insert(versions), values)
    if document.files:
        known = set(connection.scalars(select(contents.c.digest).where(contents.c.name == name)))
        new = {file.digest: file.content for file in document.files if file.digest not in known}
        for digest, content in new.items():
            connection.execute(
                insert(contents), {"name": name, "digest": digest, "content": content}
            )
    if number == 1:
        connection.execute(insert(skills), {"name": name, "version": 1, "added": 1})
    else:
        point(change, name, version=number)
    return number


def files_of(db: Database, skill: Skill, only: str | None = None) -> list[File]:
    """The files of a skill's version, or the one at a path. None are left once it is deleted."""
    version = db.rows(VERSION, {"skill": skill.name, "number": skill.version})
    listed = [each for row in version for each in json.loads(row.files) if only in (None, each[0])]
    wanted = select(contents.c.digest, contents.c.content).where(
        contents.c.name == skill.name, contents.c.digest.in_([digest for _, digest, _ in listed])
    )
    found = {row.digest: row.content for row in db.rows(wanted)} if listed else {}
    return [File(path, key, flag, found[key]) for path, key, flag in listed if key in found]


def point(change: Change, name: str, **columns: int) -> None:
    """Say which version is current, or which the program last added."""
    change.connection.execute(_POINT, {"skill": name, **columns})


def index(change: Change, documents: Sequence[Document]) -> None:
    """Have searches find these texts. `change` took a tick for each."""
    drafts = [rows.draft(each.searchable, key=each.name, origin="item") for each in documents]
    writing.add(change, drafts, None, graph=False)


def remove(change: Change, name: str, delay: float) -> bool:
    """Delete a skill with its versions, runs and proposals, and say whether it was there."""
    run = change.connection.execute
    if not run(delete(skills).where(skills.c.name == name)).rowcount:
        return False
    for table in (runs, proposals):
        run(delete(quotes).where(quotes.c.id.in_(select(table.c.id).where(table.c.name == name))))
    for table in (runs, proposals, versions, contents):
        run(delete(table).where(table.c.name == name))
    forgetting.remove(change, memories.c.key == name)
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
        change.connection.execute(
            insert(quotes), [{"id": new, "session": key} for key, _ in scopes]
        )
    return new


def erase_runs(change: Change) -> None:
    """Delete the runs and proposals that may quote a session which is being erased."""
    quoting = select(quotes.c.id).where(quotes.c.session == change.session).correlate(None)
    for table in (runs, proposals, quotes):
        change.connection.execute(delete(table).where(table.c.id.in_(quoting)))


def erasure_mark(keys: Sequence[str]) -> Select[Any]:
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
