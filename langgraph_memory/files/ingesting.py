"""Load documents into a session, and report on each."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from langgraph_memory import checks
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.files.finding import find
from langgraph_memory.files.reading import passages
from langgraph_memory.files.sources import Loader
from langgraph_memory.files.text import naming
from langgraph_memory.ledger.sessions import Scope
from langgraph_memory.memories import rows
from langgraph_memory.types import IngestReport

if TYPE_CHECKING:
    from langgraph_memory.backend import Backend

log = logging.getLogger(__name__)


def ingest(
    backend: "Backend",
    scope: Scope,
    given: Sequence[object],
    name: str | None,
    node_set: checks.Labels,
    metadata: Mapping[str, Any] | None,
) -> IngestReport:
    """Load every document that can be read."""
    tags = {
        "labels": rows.encode_labels(checks.labels(node_set)),
        "metadata": checks.metadata(metadata),
    }
    loaded, unchanged, failed, skipped = {}, [], {}, []
    for document in find(given, name):
        if document.skipped:
            skipped.append(document.name)
            continue
        try:
            with naming(document.name):
                data = document.read()
            digest = hashlib.sha256(data).hexdigest()
            loader = Loader(backend, scope, document.name, digest, tags)
            if loader.is_loaded():
                unchanged.append(document.name)
            else:
                loaded[document.name] = loader.load(passages(data, document.suffix, document.name))
        except InvalidArgumentError as error:
            failed[document.name] = str(error)
            log.warning("not ingested: %s", error)
    return IngestReport(
        loaded=loaded, unchanged=tuple(unchanged), failed=failed, skipped=tuple(skipped)
    )
