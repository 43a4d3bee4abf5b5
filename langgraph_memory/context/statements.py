"""What was stated in a session, kept in step with the ledger.

It is a cache of the ledger, and of a large session it holds only the foremost memories and those
that a search has found.
"""

import bisect
import math
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any

from langgraph_memory.context import antecedents, links
from langgraph_memory.context.links import Statement
from langgraph_memory.context.queries import MOST_ROWS, Rows
from langgraph_memory.extraction import corrections, kinds
from langgraph_memory.extraction.features import Floats
from langgraph_memory.extraction.kinds import Reading
from langgraph_memory.search.indexes import State

_MOST_STATEMENTS = 2_000
_shown_columns = attrgetter(
    "at", "pinned", "superseded_by", "restored", "note", "expires", "metadata", "labels"
)

Vectors = Callable[[str, Sequence[Any]], list[Floats | None]]
"""Gives the default embedder's vector, if there is one, for each of a session's rows."""


class Statements:
    """The statements of one session that pass some filters. Hold `lock` to use it."""

    def __init__(self, source: Rows, vectors: Vectors) -> None:
        self.source, self._vectors = source, vectors
        self.lock = threading.Lock()
        self._state = State()
        self._clear()

    def _clear(self) -> None:
        self.all: list[Statement] = []
        self.by_id: dict[str, Statement] = {}
        self.threads: list[int] = []
        """For each of `all`, a number that only those of one thread share."""
        self.pinned: list[Statement] = []
        self.claims: list[Statement] = []
        """Those that have a `claim` to a place in the profile, the foremost first."""
        self.last_profile: tuple[object, Any] | None = None
        """The arguments and the result of the last profile, until the statements change."""
        self.is_partial = False
        """Whether the session has more statements than were loaded."""
        self._by_text: dict[str, list[Statement]] = {}
        self._shapes = corrections.GrowingShapes()
        self._expires = math.inf

    @property
    def shapes(self) -> corrections.Shapes:
        """A row for each of `all`."""
        return self._shapes.filled

    def follow(self, state: State, classify: Callable[[], None]) -> None:
        """Take in what has changed. `classify` is called if too many rows have no kind yet."""
        known, expired = self._state, time.time() >= self._expires
        if state == known and not expired:
            return
        # Whatever takes a text away starts afresh, so that no guess outlives its source.
        only_grew = state[1:3] == known[1:3] and 0 < known.clock < state.clock and not expired
        self._state = State(-1)  # A failure below must not leave half of the rows in use.
        if not (only_grew and len(self.all) < _MOST_STATEMENTS and self._extend(known.clock)):
            self._clear()
            if len(waiting := self.source.unclassified()) == MOST_ROWS:
                classify()
                waiting = self.source.unclassified()
            found = self.source.foremost() + waiting
            self.is_partial = len(found) >= MOST_ROWS
            self._add(found)
        self._state = state

    def _extend(self, clock: int) -> bool:
        """Apply the changes since a tick, unless it is simpler to start afresh."""
        changed, new = self.source.changed(clock), []
        for row, passes in changed:
            known = self.by_id.get(row.id)
            if row.version > 1 and row.stamp > clock:
                return False
            if known is None:
                new += [row] * passes
                continue
            if not passes or _shown_columns(row) != _shown_columns(known.row):
                return False
            if not known.is_embedded and self._vectors(self.source.session, [row])[0] is not None:
                return False
        if len(changed) == MOST_ROWS:
            return False
        self._add(new)
        return True

    def with_texts(self, texts: Iterable[str]) -> list[Statement]:
        return [each for text in texts for each in self._by_text.get(text, ())]

    def include(self, ids: Iterable[str]) -> None:
        """Load those of these memories that are not held yet."""
        self._add(self.source.with_ids({each for each in ids if each not in self.by_id}))

    def _add(self, given: Sequence[Any]) -> None:
        wanted = {row.id: row for row in given if row.pinned or row.origin in kinds.STATED}
        rows = [row for row in wanted.values() if row.id not in self.by_id]
        # A stored 0 is final once the vector has been read too.
        rows = [row for row in rows if row.pinned or row.importance != 0 or not row.vectors]
        rows.sort(key=lambda row: (row.at, row.position))
        first, texts = len(self.all), []
        for row, vector in zip(rows, self._vectors(self.source.session, rows), strict=True):
            statement, read = _statement(row, vector)
            if statement.importance or row.pinned:
                statement.place = len(self.all)
                texts.append((*self._in_context(statement, read), vector))
                self.all.append(statement)
                self.threads.append(hash(row.thread or row.id))
                self.by_id[row.id] = statement
                self._by_text.setdefault(row.text.strip(), []).append(statement)
                if statement.claim:
                    bisect.insort(self.claims, statement, key=attrgetter("priority"))
                self.pinned += [statement] * bool(row.pinned)
                self._expires = min(self._expires, row.expires or math.inf)
        if not texts:
            return
        self._shapes.extend(corrections.shapes(texts))
        self.last_profile = None
        links.link(self.all, self.shapes, first)
        outdated = [each for each in self.all[first:] if each.row.superseded_by]
        self.include(each.row.superseded_by for each in outdated)
        for each in outdated:
            if successor := self.by_id.get(each.row.superseded_by):
                each.corrected_by.insert(0, (1.0, successor))

    def _in_context(self, statement: Statement, read: Reading) -> tuple[str, Reading]:
        """A bare answer is about whatever its question was about."""
        said = statement.row.note or statement.row.text
        if statement.traits.answer > antecedents.BARE and (asked := self.antecedent(statement)):
            said = f"{asked} {said}"
            read = read._replace(topics=kinds.classifier().read(said).topics)
        return said, read

    def antecedent(self, statement: Statement) -> str:
        if statement.antecedent is None:
            statement.antecedent, expires = antecedents.find(
                self.source, statement.row, statement.traits
            )
            self._expires = min(self._expires, expires)
        return statement.antecedent


def _statement(row: Any, vector: Floats | None) -> tuple[Statement, Reading]:
    if row.traits and (row.vectors or vector is None):
        read, kind, importance = kinds.unpack(row.traits), row.kind, row.importance
    else:
        read = kinds.unpack(kinds.read_memory(row.text, row.origin, vector).pack())
        kind = kinds.kind_of(read.traits, row.origin) if row.origin in kinds.STATED else row.kind
        importance = kinds.importance(read.traits, kind)
    return Statement(row.id, row, read.traits, kind, importance, vector is not None), read
