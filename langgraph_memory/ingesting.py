"""Loading files into a session."""

import hashlib
import logging
from collections.abc import Iterable
from pathlib import Path

from langgraph_memory import checks
from langgraph_memory.backend import Backend
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.ledger import sources
from langgraph_memory.ledger.sessions import Scope
from langgraph_memory.types import IngestReport

log = logging.getLogger(__name__)


def ingest(backend: Backend, scope: Scope, paths: Iterable[object]) -> IngestReport:
    """Load every file that can be read, and report on each."""
    from langgraph_memory.files.reading import find, passages

    loaded: dict[str, int] = {}
    unchanged, failed = [], {}
    for path in find([checks.path(each) for each in paths]):
        name = str(path.resolve()).encode(errors="replace").decode()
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
        if not path.is_file() or path.stat().st_size > checks.FILE_BYTES:
            return ""
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
