"""Importing the texts of an existing cognee store, from its files and without cognee."""

import json
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

from sqlalchemy import func, select

from langgraph_memory import checks
from langgraph_memory.backend import Backend
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.files.splitting import split
from langgraph_memory.files.text import MAX_FILE_BYTES
from langgraph_memory.ledger.sessions import DEFAULT, SHARED, Scope
from langgraph_memory.memories import rows, writing
from langgraph_memory.memories.rows import Values
from langgraph_memory.memories.tables import memories
from langgraph_memory.transfer.lines import Line
from langgraph_memory.transfer.merging import by_session, pages

LONGEST_MEMORY = 2_000
"""A longer text is a document, and is split as `ingest` splits one."""
_DATABASE = "cognee_db"
_DEPTH = 3
_MOST_NAMED = 200
_UNTAGGED: dict[object, list[Scope]] = {"skip": [], "shared": [SHARED], "default": [DEFAULT]}


def load(
    backend: Backend,
    folder: Path,
    sessions: Mapping[str, Scope],
    untagged: Literal["skip", "shared", "default"] | None,
) -> int:
    """Check every text and where it goes, then store them, and count the new memories."""
    if untagged not in (None, *_UNTAGGED):
        raise InvalidArgumentError(f"untagged must be skip, shared or default: {untagged!r:.80}")
    database, new = find_database(folder), 0
    with _reading(database) as connection:
        _check_mapping(connection, sessions, untagged)
        for storing in (False, True):
            for page in pages(_lines(connection, folder, database, sessions, untagged)):
                for scope, drafts in by_session(page) if storing else ():
                    assert scope
                    new += _store(backend, scope, drafts)
    return new


def _store(backend: Backend, scope: Scope, drafts: list[Values]) -> int:
    with backend.writing(scope, len(drafts)) as change:
        writing.add(change, drafts, backend.settings.model)
        new = (memories.c.session == scope.key) & (memories.c.position > change.clock - len(drafts))
        return change.connection.execute(select(func.count()).where(new)).scalar_one()


def find_database(folder: Path) -> Path:
    if not folder.is_dir():
        raise InvalidArgumentError(f"{folder} is not a folder; name cognee's system folder")
    for depth in range(_DEPTH + 1):
        found = sorted(folder.glob("*/" * depth + _DATABASE))
        if len(found) == 1:
            return found[0]
        if found:
            raise InvalidArgumentError(
                f"{folder} holds several cognee stores; name one of "
                + ", ".join(str(each.parent) for each in found)
            )
    raise InvalidArgumentError(
        f"found no databases/{_DATABASE} under {folder}; name cognee's SYSTEM_ROOT_DIRECTORY, by "
        "default .cognee_system in its package's folder. Only a store on SQLite can be imported"
    )


@contextmanager
def _reading(database: Path) -> Iterator[sqlite3.Connection]:
    """Open a copy: SQLite writes files beside a database in WAL mode, even to read it."""
    try:
        with tempfile.TemporaryDirectory() as scratch:
            for each in (database, database.with_name(f"{_DATABASE}-wal")):
                if each.exists():
                    shutil.copyfile(each, Path(scratch, each.name))
            with closing(sqlite3.connect(Path(scratch, _DATABASE))) as connection:
                connection.row_factory = sqlite3.Row
                yield connection
    except (OSError, sqlite3.Error) as error:
        raise InvalidArgumentError(f"cannot read the cognee store {database}: {error}") from None


def _items(connection: sqlite3.Connection) -> Iterator[tuple[Values, list[str]]]:
    """Each row of cognee's `data` table, with its node_sets."""
    for row in connection.execute("SELECT * FROM data ORDER BY created_at, rowid"):
        item = dict(row)
        try:
            extra = _json(item.get("external_metadata"))
            item["external_metadata"] = extra = extra if isinstance(extra, dict) else {}
            # cognee encodes this column twice.
            tags = (_json(_json(item.get("node_set"))), extra.pop("node_set", None))
            names = [name for each in tags for name in checks.labels(each)]
        except ValueError as error:
            raise InvalidArgumentError(f"cannot read cognee's item {item['id']}: {error}") from None
        yield item, list(dict.fromkeys(names))


def _json(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) else value


def _check_mapping(
    connection: sqlite3.Connection, sessions: Mapping[str, Scope], untagged: object
) -> None:
    found, unplaced, bare = set[str](), set[str](), 0
    for _, tags in _items(connection):
        found.update(tags)
        bare += not tags
        if not any(sessions.get(tag, SHARED) != SHARED for tag in tags):
            # Beside a shared node_set, an unmapped one may be the user whose text this is.
            unplaced.update(tag for tag in tags if tag not in sessions)
    faults = []
    if unknown := sessions.keys() - found:
        faults.append(f"the cognee store has no node_set {_names(unknown)}")
    if unplaced:
        faults.append(f"say with sessions= or shared= whose text is under {_names(unplaced)}")
    if bare and untagged is None:
        faults.append(
            f"say with untagged= (skip, shared or default) what becomes of text with no node_set "
            f"({bare:,} found)"
        )
    if faults:
        raise InvalidArgumentError(
            f"{'; '.join(faults)}. The node_sets found: {_names(found)}. Nothing was imported"
        )


def _names(names: set[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return (", ".join(map(repr, sorted(names)[:_MOST_NAMED])) or "none") + more


def _lines(
    connection: sqlite3.Connection,
    folder: Path,
    database: Path,
    sessions: Mapping[str, Scope],
    untagged: object,
) -> Iterator[Line]:
    for item, tags in _items(connection):
        owners = [sessions[tag] for tag in tags if sessions.get(tag, SHARED) != SHARED]
        # Text of a session stays private, whatever other node_set it has.
        if not (scopes := owners or ([SHARED] if tags else _UNTAGGED[untagged])):
            continue
        labels = [tag for tag in tags if sessions.get(tag, SHARED) == SHARED]
        try:
            for draft in _drafts(item, _text(item, folder, database), labels):
                for scope in dict.fromkeys(scopes):
                    yield Line(memories, scope, draft)
        except InvalidArgumentError as error:
            raise InvalidArgumentError(
                f"cognee's item {item['name']!r}: {error}; nothing was imported"
            ) from None


def _drafts(item: Values, text: str, labels: list[str]) -> Iterator[Values]:
    metadata = item["external_metadata"]
    origin = metadata.pop("_cognee", None)
    source = origin.get("source_uri") if isinstance(origin, dict) else None
    source = source and _path(source)
    for passage in split(text) if len(text) > LONGEST_MEMORY else [text]:
        if passage.strip():
            draft = rows.draft(passage, at=item["created_at"], node_set=labels, metadata=metadata)
            yield (
                draft | {"source": source, "origin": "file", "kind": "passage"} if source else draft
            )


def _path(uri: str) -> str:
    return unquote(uri.removeprefix("file://")) if uri.startswith("file://") else uri


def _text(item: Values, folder: Path, database: Path) -> str:
    """The text that cognee kept. Its rows hold absolute paths, but the store may have moved."""
    written = Path(_path(item["raw_data_location"] or ""))
    roots = dict.fromkeys([folder, *database.absolute().parents[1:3]])
    tails = [Path(*written.parts[-parts:]) for parts in (4, 3, 2)]
    places = [*(root / tail for root in roots for tail in tails), written]
    if not (path := next(filter(os.path.isfile, places), None)):
        raise InvalidArgumentError(
            f"its text is not at {written}; put cognee's data folder beside its system folder"
        )
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InvalidArgumentError(f"{path} is over the limit of {MAX_FILE_BYTES // 10**6} MB")
    if (data := path.read_bytes()).startswith(b"COGNEEENC"):
        raise InvalidArgumentError(f"{path} is encrypted; only a plain store can be imported")
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise InvalidArgumentError(f"{path} is not text") from None
