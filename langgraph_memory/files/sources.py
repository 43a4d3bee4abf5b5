"""Keep a session's passages in step with the document that they came from."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from sqlalchemy import Select, delete, exists, func, insert, or_, select, update

from langgraph_memory.errors import InvalidArgumentError, NotFoundError
from langgraph_memory.files.tables import files
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import Change, Scope, changing
from langgraph_memory.memories import forgetting, rows, writing
from langgraph_memory.memories.forgetting import Forgotten
from langgraph_memory.memories.tables import memories

if TYPE_CHECKING:
    from langgraph_memory.backend import Backend


def source_names(db: Database, session: str) -> list[str]:
    """The names of the documents that have passages in a session, sorted."""
    own = memories.c.session == session
    first_passages = (
        select(func.min(memories.c.position))
        .where(own, memories.c.source_key.is_not(None))
        .group_by(memories.c.source_key)
        .correlate(None)
    )
    found = db.rows(select(memories.c.source).where(own, memories.c.position.in_(first_passages)))
    return sorted(row.source for row in found)


class _OvertakenError(Exception):
    """A later call has loaded another version of the document, or has erased it."""


class Loader:
    """Loads one version of one document.

    Pages are committed one by one, so that a large file does not block other writers. The
    document's row in `files` names the version that is being loaded, and each page checks it.
    """

    def __init__(
        self, backend: "Backend", scope: Scope, source: str, digest: str, tags: rows.Values
    ) -> None:
        self._backend, self._db, self._scope = backend, backend.db, scope
        self._source, self._tags = source, tags
        self._key = {"session": scope.key, "source_key": rows.digest(source)}
        tagging = rows.digest(repr(tags)) if any(tags.values()) else None
        self._version = {"digest": digest, "tagging": tagging}
        found = self._db.rows(select(files).filter_by(**self._key))
        self._before = found[0]._asdict() if found else {}

    def is_loaded(self) -> bool:
        return self._was("digest") and self._was("tagging")

    def load(self, passages: Iterable[str]) -> int:
        """Replace the document's passages, and count them. Unchanged ones keep their rows."""
        self._record(self._key | self._version | {"complete": False})
        with suppress(_OvertakenError):
            if not self._was("digest"):
                self._replace(passages)
            if not self._was("tagging"):
                self._retag()
            with self._checked(changing(self._db, self._scope)) as change:
                change.connection.execute(
                    update(files).filter_by(**self._key).values(complete=True)
                )
        return int(self._db.value(self._passages(func.count())))

    def _was(self, column: str) -> bool:
        """Whether the last load was finished, and agrees with this one in a column."""
        return bool(self._before.get("complete")) and self._before[column] == self._version[column]

    def _passages(self, *columns: Any) -> Select[Any]:
        return select(*columns).select_from(memories).filter_by(**self._key)

    def _record(self, row: rows.Values) -> None:
        with changing(self._db, self._scope) as change:
            change.connection.execute(delete(files).filter_by(**self._key))
            change.connection.execute(insert(files).values(row))

    @contextmanager
    def _checked(self, transaction: AbstractContextManager[Change]) -> Iterator[Change]:
        with transaction as change:
            ours = select(files.c.digest).filter_by(**self._key, **self._version)
            if not change.connection.execute(ours).first():
                raise _OvertakenError
            yield change

    def _replace(self, passages: Iterable[str]) -> None:
        held = self._db.rows(self._passages(memories.c.fingerprint, memories.c.position))
        old = {row.fingerprint: row.position for row in held}
        lost, added = set(old.values()), set[int]()

        def new_drafts() -> Iterator[rows.Values]:
            for passage in passages:
                draft = rows.draft(passage, origin="file", source=self._source) | self._tags
                if (position := old.get(rows.fingerprint(draft))) is None:
                    yield draft
                else:
                    lost.discard(position)

        try:
            for page in rows.pages(new_drafts()):
                with self._checked(self._backend.writing(self._scope, len(page))) as change:
                    stored = writing.add(change, page, self._backend.settings.model)
                added.update(row["position"] for row in stored)
        except InvalidArgumentError:  # The fault came to light late: go back to the old version.
            self._retire(added)
            if self._before:
                self._record(self._before)
            raise
        self._retire(lost)

    def _retire(self, positions: set[int]) -> None:
        for page in rows.pages(positions):
            with self._checked(self._backend.removing(self._scope)) as change:
                forgetting.retire(change, page, self._backend.settings.max_delay)

    def _retag(self) -> None:
        other = (memories.c[name].is_distinct_from(value) for name, value in self._tags.items())
        differing = self._passages(memories.c.id).where(or_(*other))
        for page in rows.pages(self._db.rows(differing)):
            with self._checked(changing(self._db, self._scope)) as change:
                for row in page:
                    with suppress(NotFoundError):
                        writing.edit(change, row.id, None, self._tags, model=None)


def forgetting_passages(change: Change, doomed: Sequence[Forgotten]) -> None:
    """Let a document be loaded again once its last passage goes.

    While it has passages left, loading it unchanged brings no deleted one back.
    """
    going = [each.position for each in doomed]
    for key in {rows.digest(each.source) for each in doomed if each.source is not None}:
        left = exists().where(
            memories.c.session == change.session,
            memories.c.source_key == key,
            memories.c.position.not_in(going),
        )
        loaded = delete(files).filter_by(session=change.session, source_key=key)
        change.connection.execute(loaded.where(~left))
