"""Keeping a session's passages in step with the file that they came from."""

from collections.abc import Iterable, Sequence
from itertools import islice

from sqlalchemy import delete, exists, insert, select

from langgraph_memory.files.tables import files
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import Change, Scope, changing
from langgraph_memory.memories import forgetting, rows, writing
from langgraph_memory.memories.forgetting import Forgotten
from langgraph_memory.memories.tables import memories
from langgraph_memory.settings import Settings

_PAGE = 1_000


def is_loaded(db: Database, session: str, path: str, digest: str) -> bool:
    loaded = select(files.c.digest).where(files.c.session == session, files.c.path == path)
    return bool(db.value(loaded) == digest)


def load(
    db: Database, scope: Scope, settings: Settings, path: str, digest: str, passages: Iterable[str]
) -> int:
    """Replace a file's passages, and count them. Those that did not change keep their rows.

    Pages are committed one by one, so that a large file neither fills memory nor blocks other
    writers. If the file turns out to be unreadable, its old passages are left as they were.
    """
    from_file = select(memories.c.position).where(
        memories.c.session == scope.key, memories.c.source_key == rows.digest(path)
    )
    known = (files.c.session == scope.key) & (files.c.path == path)
    old = {row.position for row in db.rows(from_file)}
    current: set[int] = set()
    drafts = (rows.draft(passage, origin="file", source=path) for passage in passages)
    try:
        while page := list(islice(drafts, _PAGE)):
            with changing(db, scope, len(page), settings) as change:
                change.connection.execute(delete(files).where(known))
                current.update(row["position"] for row in writing.add(change, page, settings.model))
    except Exception:
        _remove(db, scope, current - old, settings.max_delay)
        raise
    _remove(db, scope, old - current, settings.max_delay)
    with changing(db, scope) as change:
        change.connection.execute(delete(files).where(known))
        change.connection.execute(insert(files).values(session=scope.key, path=path, digest=digest))
    return len(current)


def forgetting_passages(change: Change, doomed: Sequence[Forgotten]) -> None:
    """Let a document be loaded again once its last passage goes.

    While it has passages left, loading it unchanged brings no deleted one back.
    """
    going = [each.position for each in doomed]
    for path in {each.source for each in doomed if each.source is not None}:
        left = exists().where(
            memories.c.session == change.session,
            memories.c.source_key == rows.digest(path),
            memories.c.position.not_in(going),
        )
        known = (files.c.session == change.session) & (files.c.path == path)
        change.connection.execute(delete(files).where(known, ~left))


def _remove(db: Database, scope: Scope, positions: set[int], delay: float) -> None:
    remaining = iter(positions)
    while page := list(islice(remaining, _PAGE)):
        with changing(db, scope) as change:
            forgetting.retire(change, page, delay)
