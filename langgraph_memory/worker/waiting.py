"""The app's waits for the worker: for the queue to drain, and for an answer."""

import logging
import time
from collections.abc import Sequence

from langgraph_memory import checks
from langgraph_memory.errors import GraphError, ModelError, WaitTimeoutError
from langgraph_memory.ledger.database import Database
from langgraph_memory.memories import forgetting, reading
from langgraph_memory.twins import Steps
from langgraph_memory.worker import queue, requests, workers
from langgraph_memory.worker.launcher import Launcher
from langgraph_memory.worker.queue import Keys
from langgraph_memory.worker.requests import Message

NO_WORKER_SECONDS = 60
MOST_CRASHES = 6
MOST_TRIES = 5

log = logging.getLogger(__name__)


class Wait:
    """One wait, which gives up at its timeout, or when no worker is coming."""

    def __init__(self, db: Database, launcher: Launcher, timeout: float | None) -> None:
        self._db, self._launcher = db, launcher
        self._timeout = timeout if timeout in (None, 0) else checks.duration(timeout, "timeout")
        self._began = self._worker_seen = time.monotonic()
        self._crashes = len(launcher.crashes)

    def _give_up(self, kind: type[GraphError], why: str, keys: Keys) -> GraphError:
        cause = queue.last_error(self._db, keys) or self._launcher.problem
        return kind(f"{why} (last error: {cause})" if cause else why)

    def check(self, keys: Keys) -> None:
        """Raise if the time is up."""
        if self._timeout is not None and time.monotonic() - self._began >= self._timeout:
            why = f"the work was not done within {self._timeout:g} s; nothing is lost"
            raise self._give_up(WaitTimeoutError, why, keys)

    def _pause(self, keys: Keys) -> float:
        now = time.monotonic()
        self._launcher.wake()
        self.check(keys)
        if workers.live(self._db):
            self._worker_seen = now
        lonely = self._timeout is None and now - self._worker_seen > NO_WORKER_SECONDS
        if lonely or len(self._launcher.crashes) >= self._crashes + MOST_CRASHES:
            why = "no worker is running; start one with `langgraph-memory worker`"
            raise self._give_up(GraphError, why, keys)
        return min(0.01 + (now - self._began) / 50, 0.1)

    def drained(
        self, keys: Keys, mark: int, *, refresh: bool = False, patience: int = queue.PARKED
    ) -> Steps[int]:
        """Wait for the work from before `mark`, and count what is parked."""
        hurried = 0.0
        while True:
            if time.monotonic() - hurried > 1:
                queue.hurry(self._db, keys, mark, refresh=refresh)
                hurried = time.monotonic()
            left = queue.backlog(self._db, keys, mark, patience=patience)
            if not left.waiting:
                return left.parked
            yield self._pause(keys)

    def flushed(self, keys: Keys, mark: int, *, refresh: bool = False) -> Steps[None]:
        """Like `drained`, but parked work is an error."""
        self._launcher.revive()
        if parked := (yield from self.drained(keys, mark, refresh=refresh)):
            why = f"{parked} memories or purges keep failing; mend the cause, then retry_failed()"
            raise self._give_up(GraphError, why, keys)

    def answered(self, own: Sequence[str], others: Sequence[str], body: Message) -> Steps[Message]:
        """Ask the worker about datasets that hold every earlier write, and nothing outdated.

        Failing writes of the `others` are not waited for.
        """
        keys = [*own, *others]
        for tries in range(MOST_TRIES):
            forgetting.expire(self._db, keys)
            mark = queue.mark(self._db, keys)
            queue.hurry(self._db, keys, mark, refresh=True)
            yield from self.flushed(own, mark, refresh=True)
            if (yield from self.drained(others, mark, refresh=True, patience=1)):
                log.warning("the graph lacks failing memories of a session that this one reads")
            unpurged = queue.unpurged(self._db, others)
            readable = [key for key in keys if key not in unpurged]
            reply = yield from self._reply(readable, body, mark)
            if reply and "error" in reply:
                raise (ModelError if reply["by_model"] else GraphError)(reply["error"])
            if reply and self._still_holds(reply, readable, mark, strictly=not tries):
                return reply | {"keys": readable}
        raise GraphError("the memories kept changing while cognee read them; try again, or search")

    def _reply(self, keys: Sequence[str], body: Message, mark: int) -> Steps[Message | None]:
        request = requests.submit(self._db, keys, body)
        try:
            # A delete or a rebuild from now on voids the request. This look covers one just before.
            if queue.backlog(self._db, keys, mark, patience=1).waiting:
                return None
            while (reply := requests.reply_to(self._db, request)) == {}:
                yield self._pause(keys)
            return reply
        finally:
            requests.withdraw(self._db, request)

    def _still_holds(self, reply: Message, keys: Sequence[str], mark: int, strictly: bool) -> bool:
        """Whether the changes since `mark` leave a reply standing.

        Any does away with the first. Later ones, lest a busy session never be answered, fall only
        to a delete, or to a change in one of their own sources.
        """
        forgetting.expire(self._db, keys)
        if not (changed := queue.outdated(self._db, keys)):
            return True
        if strictly or any(row.purge is not None for row in changed):
            return False
        sources = reply.get("sources", ())
        return all(reading.stands(self._db, key, each, mark) for key, each in sources)
