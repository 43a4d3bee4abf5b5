"""Stage 1: has the facts of each due session's memories extracted, on threads of its own."""

from concurrent.futures import Future, ThreadPoolExecutor

from langgraph_memory import telemetry
from langgraph_memory.extraction import improving, reading
from langgraph_memory.extraction.failures import ModelUnavailableError
from langgraph_memory.graph.engine import describe
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import Scope, changing
from langgraph_memory.memories import reading as ledger_reading
from langgraph_memory.memories.queueing import EXTRACT
from langgraph_memory.worker import workers
from langgraph_memory.worker.jobs import Job, Stage, session_state

SESSIONS_AT_ONCE = 16
"""Sessions overlap while they wait for a model, and one long text holds up only its own."""


class Extractor:
    """Takes sessions' turns at stage 1. It never waits for cognee.

    Args:
        db: The ledger.
        worker: This worker's id.
        on_server: Whether a cognee server finds the facts, so that jobs only pass through here.
    """

    def __init__(self, db: Database, worker: str, *, on_server: bool) -> None:
        self._db, self._worker, self._on_server = db, worker, on_server
        self._stage = Stage(db, worker, EXTRACT)
        self._threads = ThreadPoolExecutor(SESSIONS_AT_ONCE, "extract")
        self.turns: dict[str, Future[None]] = {}
        """The turns that are running, by session."""

    def dispatch(self) -> None:
        """Start the turns that are due, as far as threads are free."""
        ended = [turn for turn in self.turns.values() if turn.done()]
        turns = {key: turn for key, turn in self.turns.items() if turn not in ended}
        try:
            for turn in ended:
                turn.result()  # If the ledger failed, the caller rests before the next try.
            if free := SESSIONS_AT_ONCE - len(turns):
                due = [row.key for row in self._stage.due_sessions(SESSIONS_AT_ONCE)]
                for key in self._stage.leases.take([key for key in due if key not in turns][:free]):
                    turns[key] = self._threads.submit(self._turn, key)
        finally:
            self.turns = turns  # In one step, since stage 2 reads it from another thread.

    def _turn(self, key: str) -> None:
        with changing(self._db, Scope(key)) as change:
            state, began = session_state(change), change.clock
            if state.due is None or state.due > change.now:  # Another worker has just had it.
                self._stage.leases.release(change.connection, [key])
                return
            change.set(deadline=None, waiting=0)
        jobs = self._stage.ready(key, state.max_batch)
        # One model to a turn, so that its outage holds up no other memories.
        jobs = [job for job in jobs if job.model == jobs[0].model]
        failure = None if self._on_server else self._read(key, jobs)
        failed = self._without_facts(key, jobs) if failure else set()
        # A worker that must make way has old keys, and its successor gets the memories' tries.
        excused = bool(failure) and workers.must_retire(self._db, self._worker)
        with changing(self._db, Scope(key)) as change:
            jobs = self._stage.unchanged(change, jobs)
            if done := [job for job in jobs if job.position not in failed]:
                self._stage.advance(change, done)
                turns = (session_state(change).build_due, state.due)
                change.set(build_due=min(turn for turn in turns if turn is not None))
            if failure and not excused:
                wait = failure.wait if isinstance(failure, ModelUnavailableError) else None
                left = [job for job in jobs if job.position in failed]
                self._stage.fail(change, left, describe(failure), wait)
            self._stage.end_turn(change, began)
            self._stage.leases.release(change.connection, [key])
        if done and done[0].model and not (failure or self._on_server):
            improving.improve_if_due(self._db, key)

    def _read(self, key: str, jobs: list[Job]) -> Exception | None:
        try:
            with telemetry.operation("extract", memories=len(jobs)):
                reading.read(self._db, key, [job.position for job in jobs])
        except ModelUnavailableError as error:
            return error
        except Exception as error:
            if len(jobs) == 1:
                return error
            # One memory may be to blame, and must not fail the others.
            failures = [self._read(key, half) for half in (jobs[::2], jobs[1::2])]
            return failures[0] or failures[1]
        return None

    def _without_facts(self, key: str, jobs: list[Job]) -> set[int]:
        found = ledger_reading.at_positions(self._db, key, [job.position for job in jobs])
        return {row.position for row in found if row.facts is None}
