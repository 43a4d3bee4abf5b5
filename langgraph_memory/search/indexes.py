"""The indexes of the sessions in use, kept in step with the ledger and within a memory budget."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from sqlalchemy import bindparam, select

from langgraph_memory.forking import ForkAware
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.tables import sessions, store
from langgraph_memory.memories import rows, tagging
from langgraph_memory.memories.filters import Filters, matching
from langgraph_memory.memories.tables import memories
from langgraph_memory.search.entry import Entry
from langgraph_memory.search.index import Index
from langgraph_memory.search.vectors import PAGE

BUDGET_BYTES = 256_000_000
MOST_SESSIONS = 2_000
_LOAD = 4_000
_METADATA_FILTERS = 32


class State(NamedTuple):
    """The ticks of a session's last change, last reset and last removal; the store's embedder."""

    clock: int = 0
    epoch: int = 0
    removed: int = 0
    embedder: bytes | None = None


_STATES = Prepared(
    select(
        sessions.c.key,
        sessions.c.clock,
        sessions.c.epoch,
        sessions.c.removed,
        select(store.c.embedder).label("embedder"),
    ).where(sessions.c.key.in_(bindparam("keys", expanding=True)))
)
_mine = memories.c.session == bindparam("session")
_changes = select(*(memories.c[name] for name in Entry._fields), memories.c.changed).where(_mine)
_NEXT = Prepared(
    _changes.where(memories.c.changed > bindparam("clock"))
    .order_by(memories.c.changed)
    .limit(_LOAD)
)
_SAME_TICK = Prepared(_changes.where(memories.c.changed == bindparam("clock")))
_AT = Prepared(_changes.where(memories.c.position.in_(bindparam("positions", expanding=True))))
_POSITIONS = Prepared(select(memories.c.position).where(_mine))


def states(db: Database, keys: Sequence[str]) -> dict[str, State]:
    """Read the states of those of these sessions that exist."""
    found = (row for page in rows.pages(keys) for row in db.rows(_STATES, {"keys": page}))
    return {row[0]: State(*row[1:]) for row in found}


class Cached:
    """One session's index, and how far it has followed the ledger.

    With a label, it holds only the few rows that have it, and the others cost it nothing.
    """

    def __init__(self, key: str, label: str | None = None) -> None:
        self.key, self.label = key, label
        self.lock = threading.Lock()
        self.index = Index()
        self.embedder: bytes | None = None
        self.counted = 0
        self._clock = self._epoch = self._offered = 0
        self._matched: dict[str, int] = {}  # The tick at which each metadata filter last ran.

    def follow(self, db: Database, state: State) -> None:
        """Take in what has changed."""
        if state.clock < self._clock:  # Another thread may have read a later state meanwhile.
            state = states(db, [self.key]).get(self.key, state)
        clock, epoch, removed, self.embedder = state
        if clock == self._clock:
            return
        if epoch != self._epoch or clock < self._clock:  # The second: a backup was restored.
            self.index, self._epoch, self._clock = Index(), epoch, 0
            self._matched.clear()
        if self.label is None:
            self._follow_session(db, removed)
        else:
            self._follow_label(db, self.label)
        self._clock = clock

    def _follow_session(self, db: Database, removed: int) -> None:
        values = {"session": self.key, "clock": self._clock}
        while page := list(db.rows(_NEXT, values)):
            values["clock"], more = page[-1].changed, len(page) == _LOAD
            if more:  # The page may have ended among the rows of one tick.
                page = [row for row in page if row.changed != values["clock"]]
                page += db.rows(_SAME_TICK, values)
            self.index.apply([Entry._make(row[:-1]) for row in page])
            if not more:
                break
        if self._clock and removed > self._clock:
            self.index.keep([row[0] for row in db.rows(_POSITIONS, values)])

    def _follow_label(self, db: Database, label: str) -> None:
        ticks = tagging.labelled(db, self.key, label)
        for page in rows.pages(sorted(each for each in ticks if ticks[each] > self._clock)):
            found = db.rows(_AT, {"session": self.key, "positions": page})
            self.index.apply([Entry._make(row[:-1]) for row in found])
        self.index.keep(ticks)

    def to_embed(self) -> list[int]:
        """Return the rows that a search should embed first."""
        with self.lock:
            waiting = self.index.unembedded(PAGE + 1)
            if len(waiting) <= PAGE:
                return waiting
            # Of a bulk load, only one search takes a page. The rest is left to the background.
            newest = [position for position in waiting if position > self._offered]
            self._offered = max(waiting)
            return newest[:PAGE]

    def match_metadata(self, db: Database, metadata: str) -> None:
        """Mark the rows that pass a filter, asking the ledger only about those that changed."""
        last = self._matched.pop(metadata, 0)
        if last != self._clock or not last:
            passing = matching(db, self.key, Filters(metadata=metadata), last) if self.index else []
            self.index.mark(metadata, passing)
        self._matched[metadata] = self._clock
        if len(self._matched) > _METADATA_FILTERS:
            del self._matched[oldest := next(iter(self._matched))]
            del self.index.marks[oldest]


class Indexes(ForkAware):
    """The least recently used indexes go first."""

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._cached: OrderedDict[tuple[str, str | None], Cached] = OrderedDict()
        self._bytes = 0

    def clear(self) -> None:
        with self._lock:
            self._cached.clear()
            self._bytes = 0

    def drop(self, key: str) -> None:
        with self._lock:
            if cached := self._cached.pop((key, None), None):
                self._bytes -= cached.counted

    def get(self, keys: Sequence[str], label: str | None = None) -> list[Cached]:
        with self._lock:
            for key in keys:
                if (key, label) not in self._cached:
                    self._cached[key, label] = Cached(key, label)
                self._cached.move_to_end((key, label))
            while len(self._cached) > len(keys) and (
                self._bytes > BUDGET_BYTES or len(self._cached) > MOST_SESSIONS
            ):
                self._bytes -= self._cached.popitem(last=False)[1].counted
            return [self._cached[key, label] for key in keys]

    def follow(self, db: Database, cached: Cached, known: Mapping[str, State]) -> None:
        """Bring an index up to date."""
        if cached.key not in known:
            return
        with cached.lock:
            cached.follow(db, known[cached.key])
            size = cached.index.nbytes
        with self._lock:
            if self._cached.get((cached.key, cached.label)) is cached:
                self._bytes, cached.counted = self._bytes + size - cached.counted, size


@contextmanager
def locked(cached: Sequence[Cached]) -> Iterator[list[Index]]:
    """Hold several indexes, taking them in one order so that two searches cannot deadlock."""
    with ExitStack() as stack:
        for each in sorted(cached, key=lambda each: each.key):
            stack.enter_context(each.lock)
        yield [each.index for each in cached]
