"""Export and import as JSON Lines: a header, one line for each row, and a last line."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import IO, Any

import psutil
from sqlalchemy import update

from langgraph_memory.backend import Backend
from langgraph_memory.conversations import timers
from langgraph_memory.errors import InvalidArgumentError, StoreError
from langgraph_memory.ledger.sessions import Scope
from langgraph_memory.ledger.tables import store
from langgraph_memory.memories.rows import Values
from langgraph_memory.memories.tables import memories
from langgraph_memory.transfer import lines, old_exports, snapshot
from langgraph_memory.transfer.lines import Line
from langgraph_memory.transfer.merging import Merger, pages
from langgraph_memory.upgrade import format1

FORMAT = "langgraph-memory"
VERSION = 2
LINE_BYTES = 256_000_000
"""Room for the largest item of a LangGraph store, with every character escaped."""
_DRAFT = ".export-"
_REPORT_EVERY = 1_000

Progress = Callable[[float, float], None]
"""Hears how much is done, and of what total."""


def export(
    backend: Backend, path: Path, scope: Scope | None, progress: Progress | None = None
) -> int:
    """Write one session, or the whole store, and count its memories."""
    _check_place(backend, path)
    timers.run_due(backend.db)  # What has expired must be masked in the transcripts first.
    done = count = 0
    with _replacing(path) as file, snapshot.taken(backend.db, scope) as taken:
        header: Values = {"format": FORMAT, "version": VERSION}
        header.update(holds="session" if scope else "store", at=datetime.now(UTC).isoformat())
        file.write(lines.dump(header if scope else header | {"many_users": taken.many_users()}))
        total = taken.size() if progress else 0
        for done, (table, row) in enumerate(taken.rows(), 1):
            file.write(lines.encode(table, row))
            if table is memories and row["kind"] != "reply":
                count += bool(row["session_name"] or row["in_graph"])
            if progress and not done % _REPORT_EVERY:
                progress(done, total)
        file.write(lines.dump({"end": True}))
    return count


def load(backend: Backend, path: Path, into: Scope | None, progress: Progress | None = None) -> int:
    """Check a whole export, then merge it, and count the new memories.

    With `into`, the export must be that of one session, which this one takes the place of.
    """
    _check_place(backend, path)
    try:
        file = path.open("rb")
    except OSError as error:
        raise InvalidArgumentError(f"cannot read {path}: {error.strerror}") from None
    with file:
        size, reader, merger = path.stat().st_size, _Reader(file, path, into), Merger(backend)
        for is_checked in (False, True):
            for page in pages(reader.in_this_format() if is_checked else reader):
                if is_checked:
                    merger.merge(page)
                if progress:
                    progress(file.tell() + is_checked * size, 2 * size)
        merger.finish()
    if reader.header.get("many_users") is True:
        backend.db.change(update(store).values(many_users=True))
    return merger.new


def is_export(path: Path) -> bool:
    """Whether a file begins as an export does."""
    with path.open("rb") as file:
        return f'"{FORMAT}"'.encode() in file.read(200).lstrip().partition(b"\n")[0]


def _check_place(backend: Backend, path: Path) -> None:
    if os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113 - never raise.
        raise InvalidArgumentError(f"{path} is a folder, a pipe or a device; name a file")
    # Even reading the ledger as a file would drop this process's locks on it.
    real = Path(os.path.realpath(path))
    if real.parent == backend.db.dialect.folder and real.name.startswith("ledger.sqlite"):
        raise InvalidArgumentError(f"{path} is the store's own ledger; name another file")


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A private file, which takes `path`'s place once it is whole and on disk."""
    real = Path(os.path.realpath(path))
    try:
        _clear_abandoned(real.parent)
        descriptor, draft = tempfile.mkstemp(dir=real.parent, prefix=f"{_DRAFT}{os.getpid()}-")
    except OSError as error:
        raise InvalidArgumentError(f"cannot write {path}: {error.strerror}") from None
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(real)
    except OSError as error:
        raise StoreError(f"cannot write {path}: {error.strerror}") from None
    finally:
        Path(draft).unlink(missing_ok=True)


def _clear_abandoned(folder: Path) -> None:
    """Remove the partial files of exports that were killed. Each is named for its process."""
    for draft in folder.glob(f"{_DRAFT}*"):
        owner = draft.name.removeprefix(_DRAFT).partition("-")[0]
        if not (owner.isdecimal() and psutil.pid_exists(int(owner))):
            with suppress(OSError):  # It may be another user's.
                draft.unlink()


class _Reader:
    """Each iteration reads the file from its start, and raises at its first fault."""

    def __init__(self, file: IO[bytes], path: Path, into: Scope | None) -> None:
        self._file, self._path, self._into = file, path, into
        self._number = 0
        self.header: Values = {}

    def __iter__(self) -> Iterator[Line]:
        self._file.seek(0)
        try:
            yield from self._lines()
        except (ValueError, OverflowError, RecursionError) as error:
            raise InvalidArgumentError(
                f"{self._path}, line {max(self._number, 1)}: {error}; nothing was imported"
            ) from None

    def in_this_format(self) -> Iterator[Line]:
        """The rows of a file that has been read once, converted if it is of format 1."""
        if self.header["version"] == 1:
            yield from old_exports.converted(self)
        yield from (line for line in self if line.table not in format1.CONVERTED)

    def _objects(self) -> Iterator[Values]:
        texts = iter(partial(self._file.readline, LINE_BYTES), b"")
        for self._number, text in enumerate(texts, 1):
            if len(text) == LINE_BYTES:
                raise ValueError(f"it is over the limit of {LINE_BYTES // 10**6} MB")
            if text.isspace():
                continue
            try:
                value: Any = json.loads(text.decode("utf-8-sig"))
            except UnicodeDecodeError:
                raise ValueError("it is not UTF-8 text") from None
            except RecursionError:
                raise ValueError("it is nested too deeply") from None
            except json.JSONDecodeError as error:
                raise ValueError(f"it is cut short, or not JSON (column {error.colno})") from None
            if not isinstance(value, dict):
                raise ValueError("it is not a JSON object")
            yield value

    def _lines(self) -> Iterator[Line]:
        objects = self._objects()
        self.header = next(objects, {})
        self._check_header()
        only, past_memories = None, False
        for value in objects:
            if value.get("end") is True:
                if next(objects, None) is not None:
                    raise ValueError("it follows the export's last line; import one file at a time")
                return
            is_memory = value.get("table") == "memories"
            line = lines.decode(value, self.header["version"])
            if is_memory and past_memories:
                raise ValueError("the memories must come before all other rows")
            past_memories = not is_memory
            if self.header["holds"] == "session":
                only = only or line.scope
                if line.scope is None or line.scope != only:
                    raise ValueError("it is not of the one session that this export holds")
            yield line._replace(scope=self._into) if self._into else line
        raise ValueError('the file is cut short: it does not end in {"end": true}')

    def _check_header(self) -> None:
        version, holds = self.header.get("version"), self.header.get("holds")
        known = self.header.get("format") == FORMAT and isinstance(version, int)
        if known and self.header["version"] > VERSION:
            raise ValueError(
                f"the export has format version {version}, and this package reads up to "
                f"{VERSION}; upgrade it"
            )
        if not known or holds not in ("session", "store"):
            raise ValueError("this is not an export; to load a document, use ingest")
        if self._into and holds == "store":
            raise ValueError("this is the export of a whole store; import it without a session")
