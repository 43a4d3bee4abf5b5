"""The methods of `Session` that list what it holds, with no ranking."""

from typing import TYPE_CHECKING, Unpack

from langgraph_memory import checks
from langgraph_memory.conversations import threads
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.files.sources import source_names
from langgraph_memory.memories import reading, rows
from langgraph_memory.memories.filters import FilterArguments
from langgraph_memory.session.base import SessionBase
from langgraph_memory.twins import twin
from langgraph_memory.types import Record

if TYPE_CHECKING:
    pass

# `list` is a method below.
Records = list[Record]
Names = list[str]


class Browsing(SessionBase):
    """Lists a session's own memories, documents and threads."""

    def get(self, id: str) -> Record | None:
        """Return one of this session's own memories, or None."""
        return reading.get(self._db, self._scope.key, id)

    def with_repeats(self, short_id: str) -> Records:
        """Return the own memory whose id begins like this, and all that would share its hit.

        The list is empty unless exactly one id begins like this.
        """
        return reading.with_repeats(self._db, self._scope.key, checks.name(short_id, "id"))

    def list(
        self,
        *,
        limit: int = 100,
        after: str | None = None,
        newest_first: bool = False,
        **filters: Unpack[FilterArguments],
    ) -> Records:
        """Return a page of this session's own memories, in the order in which they were added.

        `after` is the last id of the page before, even if that memory has gone since.
        """
        position = rows.position_of(after)
        if after is not None and position is None:
            raise InvalidArgumentError(f"after must be a memory's id, not {after!r:.80}")
        return reading.page(
            self._db,
            self._scope.key,
            self._filters(filters),
            limit=checks.count(limit, "limit"),
            after=position,
            newest_first=newest_first,
        )

    def count(self, **filters: Unpack[FilterArguments]) -> int:
        """Count this session's own memories."""
        return reading.count(self._db, self._scope.key, self._filters(filters))

    def history(self, id: str) -> Records:
        """Return a memory's versions and the memories that it outdates, ending in the latest."""
        return reading.versions(self._db, self._scope.key, id)

    def labels(self) -> Names:
        """Return the node_set labels that a search can be narrowed by."""
        return self._backend.searcher.labels(self._keys)

    def sources(self) -> Names:
        """Return the names of this session's documents. `delete_where(source=)` removes one."""
        return source_names(self._db, self._scope.key)

    def threads(self, *, ever: bool = False) -> Names:
        """Return the ids of the threads that have a transcript or, with `ever`, have had one."""
        return threads.names(self._db, self._scope.key, ever=ever)

    aget = twin(get)
    awith_repeats = twin(with_repeats)
    alist = twin(list)
    acount = twin(count)
    ahistory = twin(history)
    alabels = twin(labels)
    asources = twin(sources)
    athreads = twin(threads)
