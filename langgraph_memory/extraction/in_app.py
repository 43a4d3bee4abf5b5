"""Has memories read inside the app, by a model that the worker cannot build.

A model object and its options may hold keys, so they never leave the process. The worker reads
such a model's memories locally, and the app replaces those facts when the model has answered.
"""

import logging
import threading
import time
from collections.abc import Collection
from contextlib import suppress

from sqlalchemy import ColumnElement, Update, func, or_, select, text, update

from langgraph_memory.errors import GraphError, LangGraphMemoryError
from langgraph_memory.extraction import improving, reading, sources
from langgraph_memory.extraction.chat import Model
from langgraph_memory.extraction.failures import ModelUnavailableError
from langgraph_memory.forking import ForkAware
from langgraph_memory.ledger.sessions import Scope, changing
from langgraph_memory.ledger.tables import sessions
from langgraph_memory.memories.queueing import EXTRACT
from langgraph_memory.memories.tables import AWAITS_MODEL, memories
from langgraph_memory.types import Status

_SESSIONS_AT_ONCE = 4
_MOST_MEMORIES = 256
_LEASE = 15.0
"""For how many seconds other processes leave a memory to the one that is reading it."""
_TICK = 0.5
_PAUSES = (0.5, 1, 2, 4, 300)
"""The seconds between tries while the model cannot be used. At the last, `flush` gives up."""

log = logging.getLogger(__name__)


class AppReader(ForkAware):
    """Reads the memories that name one model, on background threads.

    Attributes:
        problem: Why the model cannot be used now.
    """

    def __init__(self, model: Model) -> None:
        self._model, self._db = model, model.db
        self._unread = (memories.c.model == model.name) & text(AWAITS_MODEL)
        self._stopped = False
        super().__init__()
        self.wake()

    def _reset(self) -> None:
        self._lock, self._woken = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None
        self._leased: dict[str, list[int]] = {}
        self._renewed = 0.0
        self.retry()

    def retry(self) -> None:
        """Forget earlier failures."""
        self.problem: str | None = None
        self._failures, self._resting_until = 0, 0.0

    def wake(self) -> None:
        """Look for work now. After a fork, this also starts the thread again."""
        with self._lock, suppress(RuntimeError):  # The interpreter is shutting down.
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, daemon=True)
                self._thread.start()
        self._woken.set()

    def stop(self) -> None:
        """Take no more work. What is left waits for the next app that has this model."""
        self._stopped = True

    def added_to(self, status: Status) -> Status:
        """Count as pending the memories that the worker is done with, but the model is not."""
        unread = self._db.value(select(func.count()).where(self._unread, memories.c.job.is_(None)))
        error = "; ".join(filter(None, (self.problem, status.last_error))) or None
        return status.model_copy(update={"pending": status.pending + unread, "last_error": error})

    def is_behind(self, keys: Collection[str] | None, mark: int) -> bool:
        """Whether a memory of these sessions, or of any, from before `mark` is still unread.

        Raises:
            GraphError: One is, and the model keeps failing.
        """
        query = select(memories.c.position).where(self._unread, memories.c.stamp <= mark)
        if keys is not None:
            query = query.where(memories.c.session.in_(keys))
        if not self._db.rows(query.limit(1)):
            return False
        if self._failures >= len(_PAUSES):
            raise GraphError(f"{self.problem}; nothing is lost: mend that, then retry_failed()")
        self.wake()
        return True

    def _run(self) -> None:
        while not (self._stopped or self._db.dialect.removed()):
            self._woken.clear()
            try:
                self._renew_leases()
                if time.monotonic() >= self._resting_until:
                    self._start_turns()
            except (LangGraphMemoryError, RuntimeError) as error:
                log.debug("cannot look for memories to read: %s", error)
            self._woken.wait(_TICK)

    def _ready(self) -> ColumnElement[bool]:
        now = time.time()
        # A lease is never this far ahead, unless the clock has been put back.
        free = or_(memories.c.model_due <= now, memories.c.model_due > now + 2 * _LEASE)
        return self._unread & free

    def _start_turns(self) -> None:
        # While the model fails, one session is enough to find out when it works again.
        room = (1 if self._failures else _SESSIONS_AT_ONCE) - len(self._leased)
        debounced = or_(memories.c.job.is_distinct_from(EXTRACT), sessions.c.due <= time.time())
        due = (
            select(memories.c.session)
            .join(sessions, sessions.c.key == memories.c.session)
            .where(self._ready(), debounced, memories.c.session.not_in(list(self._leased)))
            .group_by(memories.c.session)
            .order_by(func.min(memories.c.position))
        )
        for (key,) in self._db.rows(due.limit(max(room, 0))):
            oldest = select(memories.c.position).where(memories.c.session == key, self._ready())
            with changing(self._db, Scope(key)) as change:
                found = oldest.order_by(memories.c.position).limit(_MOST_MEMORIES)
                positions = list(change.connection.scalars(found))
                change.connection.execute(self._due(key, positions, change.now + _LEASE))
            self._leased[key] = positions
            threading.Thread(target=self._turn, args=[key], daemon=True).start()

    def _due(self, key: str, positions: list[int], at: float) -> Update:
        chosen = (memories.c.session == key) & memories.c.position.in_(positions)
        return update(memories).where(chosen, self._unread).values(model_due=at)

    def _renew_leases(self) -> None:
        if time.monotonic() - self._renewed > _LEASE / 3:
            self._renewed = time.monotonic()
            for key, positions in self._leased.copy().items():
                with changing(self._db, Scope(key)) as change:
                    change.connection.execute(self._due(key, positions, change.now + _LEASE))

    def _turn(self, key: str) -> None:
        positions = self._leased[key]
        try:
            found = self._db.rows(sources.query(key, memories.c.position.in_(positions)))
            mine = [each for each in map(sources.source, found) if each.model == self._model.name]
            reading.read_by_model(self._model, key, sorted(mine))
            self.retry()
            improving.improve_if_due(self._db, key, self._model)
        except LangGraphMemoryError as error:
            self._rest(str(error), error.wait if isinstance(error, ModelUnavailableError) else None)
        except Exception as error:
            self._rest(f"reading memories failed with {type(error).__name__}", None)
        with suppress(LangGraphMemoryError), changing(self._db, Scope(key)) as change:
            change.connection.execute(self._due(key, positions, 0))
        del self._leased[key]
        self._woken.set()

    def _rest(self, problem: str, wait: float | None) -> None:
        """A wait that the provider asked for does not count as a failure."""
        self.problem = problem
        if wait is None:
            wait = _PAUSES[min(self._failures, len(_PAUSES) - 1)]
            self._failures += 1
        self._resting_until = time.monotonic() + wait
