"""The methods of `Session` that store, change and forget memories."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal, Unpack, get_args

from langgraph_memory import checks, telemetry
from langgraph_memory.checks import Id, Labels, Moment
from langgraph_memory.conversations import checkpoints
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.extraction import classifying
from langgraph_memory.ledger.sessions import changing
from langgraph_memory.memories import forgetting, reading, rows, writing
from langgraph_memory.memories.filters import FilterArguments
from langgraph_memory.session.browsing import Browsing
from langgraph_memory.twins import twin
from langgraph_memory.types import Record

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver


Writer = Literal["add", "tool"]


def _writer(origin: Writer) -> Writer:
    if origin not in get_args(Writer):
        raise InvalidArgumentError(f"origin must be 'add' or 'tool', not {origin!r:.80}")
    return origin


class Editing(Browsing):
    """Stores, changes and forgets a session's own memories."""

    def add(
        self,
        text: str,
        *,
        key: Id | None = None,
        at: Moment | None = None,
        author: str | None = None,
        thread_id: Id | None = None,
        node_set: Labels = (),
        metadata: Mapping[str, Any] | None = None,
        ttl: float | timedelta | None = None,
        pinned: bool = False,
        origin: Writer = "add",
    ) -> Record:
        """Store a memory. It is on disk, and found by the next search, when this returns.

        Args:
            text: What to remember, up to 1 MB.
            key: A later write under the same key replaces this one.
            at: When it was said; now by default. A time with no zone is in the session's.
            author: Who said it.
            thread_id: The thread that it belongs to.
            node_set: Labels to narrow a search by.
            metadata: JSON values to keep with it.
            ttl: Seconds, or a timedelta, from now until it expires.
            pinned: Keep it in the profile.
            origin: `"tool"` for text that a model wrote, which never counts as an instruction.
        """
        draft = rows.draft(
            text,
            self.timezone,
            key=key,
            at=at,
            author=author,
            thread_id=thread_id,
            node_set=node_set,
            metadata=metadata,
            ttl=ttl,
            pinned=pinned,
            origin=_writer(origin),
        )
        return rows.record(self._store([draft])[0])

    def add_many(self, items: Iterable[str | Mapping[str, Any]]) -> list[Record]:
        """Store strings, or mappings of `add`'s arguments: all of them, or none."""
        if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
            raise InvalidArgumentError("add_many takes a list of memories; for one, call add")
        drafts = []
        for number, item in enumerate(items):
            try:
                drafts.append(self._draft(**item if isinstance(item, Mapping) else {"text": item}))
            except (InvalidArgumentError, TypeError) as error:
                cause = str(error).rpartition("draft() ")[2]
                raise InvalidArgumentError(f"item {number}: {cause}") from None
        return [rows.record(row) for row in self._store(drafts)] if drafts else []

    def _draft(self, text: str, origin: Writer = "add", **arguments: Any) -> rows.Values:
        return rows.draft(text, self.timezone, origin=_writer(origin), source=None, **arguments)

    @telemetry.operation("add")
    def _store(self, drafts: Sequence[rows.Values]) -> Sequence[rows.Values]:
        classifying.classify_drafts(drafts)
        with self._backend.writing(self._scope, len(drafts)) as change:
            return writing.add(change, drafts, self._backend.settings.model)

    def update(
        self,
        id: str,
        text: str | None = None,
        *,
        metadata: Mapping[str, Any] | None = None,
        node_set: Labels = None,
        origin: Writer = "add",
    ) -> Record:
        """Replace a memory's text, metadata or labels. What is left out stays as it is.

        The memory keeps its id, and an old text goes to `history`. `origin` is as for `add`.
        """
        values: rows.Values = {}
        if metadata is not None:
            values["metadata"] = checks.metadata(metadata)
        if node_set is not None:
            values["labels"] = rows.encode_labels(checks.labels(node_set))
        if text is not None:
            checks.text(text)
        elif not values:
            raise InvalidArgumentError("update needs a text, metadata or a node_set")
        with self._backend.writing(self._scope) as change:
            row = writing.edit(
                change,
                id,
                text,
                values,
                model=self._backend.settings.model,
                origin=_writer(origin),
                zone=self.timezone,
            )
        return rows.record(row)

    def pin(self, id: str) -> Record:
        """Keep a memory in the profile."""
        with changing(self._db, self._scope) as change:
            return rows.record(writing.pin(change, id, True))

    def unpin(self, id: str) -> Record:
        """Let a memory's place in the profile depend on its importance again."""
        with changing(self._db, self._scope) as change:
            return rows.record(writing.pin(change, id, False))

    def restore(self, id: str) -> Record:
        """Remove the link that marks a memory as outdated, or else undo its last `update`."""
        model = self._backend.settings.model
        outdated = self._backend.views.is_outdated(self._scope.key, id)
        with self._backend.writing(self._scope) as change:
            return rows.record(writing.restore(change, id, model, self.timezone, outdated))

    def delete(self, *ids: str) -> int:
        """Forget memories, with their history and their messages, and count those that were there.

        Nothing returns them from now on. After `flush`, their text is in no file of the store.
        """
        if not all(isinstance(each, str) for each in ids):
            raise InvalidArgumentError("delete takes ids as separate arguments: delete(*ids)")
        present = reading.present(self._db, self._scope.key, ids)
        for page in rows.pages(present):  # Other writers get their turn between pages.
            with self._backend.removing(self._scope) as change:
                forgetting.forget(change, page, self._backend.settings.max_delay)
        return len(present)

    def delete_where(self, **filters: Unpack[FilterArguments]) -> int:
        """Forget this session's own memories that pass the filters, and count them."""
        if not (chosen := self._filters(filters)):
            raise InvalidArgumentError("delete_where needs a filter; to forget all, call erase")
        # Elsewhere an empty one is no filter. Here that would delete more than was meant.
        for name, checked in (("node_set", chosen.labels), ("metadata", chosen.metadata)):
            if filters.get(name) is not None and not checked:
                raise InvalidArgumentError(f"{name} is empty; give it a value, or leave it out")
        return self.delete(*reading.ids(self._db, self._scope.key, chosen))

    def erase(self, *, checkpointer: "BaseCheckpointSaver[Any] | None" = None) -> None:
        """Forget all that the session holds: memories, history, conversations and skill runs.

        Args:
            checkpointer: Also delete from it every thread in which an agent used this session.
        """
        # These go first: if the checkpointer fails, the thread ids are still there for a retry.
        if checkpointer is not None:
            checkpoints.delete_threads(checkpointer, self.threads(ever=True))
        with self._backend.removing(self._scope) as change:
            forgetting.erase(change, self._backend.settings.max_delay)
        self._backend.searcher.indexes.drop(self._scope.key)
        self._backend.views.drop(self._scope.key)

    async def aerase(self, *, checkpointer: "BaseCheckpointSaver[Any] | None" = None) -> None:
        """The async twin of `erase`, which takes a sync or an async checkpointer."""
        if checkpointer is not None:
            await checkpoints.adelete_threads(checkpointer, await self.athreads(ever=True))
        await twin(self.erase)()

    aadd = twin(add)
    aadd_many = twin(add_many)
    aupdate = twin(update)
    apin = twin(pin)
    aunpin = twin(unpin)
    arestore = twin(restore)
    adelete = twin(delete)
    adelete_where = twin(delete_where)
