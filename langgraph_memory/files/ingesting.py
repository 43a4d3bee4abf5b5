"""Loading files into a session."""

import hashlib
import logging
import os
from collections.abc import Iterable
from pathlib import Path

from langgraph_memory import checks
from langgraph_memory.backend import Backend
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.files import sources
from langgraph_memory.files.reading import find, passages
from langgraph_memory.files.text import MAX_FILE_BYTES
from langgraph_memory.ledger.sessions import Scope
from langgraph_memory.types import IngestReport

log = logging.getLogger(__name__)


def ingest(backend: Backend, scope: Scope, paths: Iterable[object]) -> IngestReport:
    """Load every file that can be read, and report on each."""
    loaded: dict[str, int] = {}
    unchanged, failed = [], {}
    for path in find([checks.path(each) for each in paths]):
        name = os.path.realpath(path).encode(errors="backslashreplace").decode()
        digest = _digest(path)
        if sources.is_loaded(backend.db, scope.key, name, digest):
            unchanged.append(name)
            continue
        try:
            loaded[name] = sources.load(
                backend.db, scope, backend.settings, name, digest, passages(path)
            )
        except InvalidArgumentError as error:
            failed[name] = str(error)
            log.warning("not ingested: %s", error)
        backend.written(scope)
    return IngestReport(loaded=loaded, unchanged=tuple(unchanged), failed=failed)


def _digest(path: Path) -> str:
    """A hash of the file's bytes, or "" for one that reading will refuse with the reason."""
    try:
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            return ""
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
