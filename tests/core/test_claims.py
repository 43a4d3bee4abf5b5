"""The queue's rules, with the test in the worker's place."""

import time
from datetime import timedelta
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langgraph_memory.conversations import timers
from langgraph_memory.types import Extraction
from langgraph_memory.worker import claims, queue
from langgraph_memory.worker.claims import Claim, LostClaimError


def claim(session, worker="worker"):
    return Claim(session._db, session._scope.key, worker, lambda: True)


def take_turn(session, poison):
    """One turn in which cognee fails on a poison row, and so tears the dataset."""
    held = claim(session)
    if held.must_drop:
        held.dropping()
        held.dropped()
    if batch := held.batch():
        with held.changing() as change:
            change.set(torn=True)
            for row in batch:
                held.save_facts(change, row, Extraction())
        if any(row["text"] in poison for row in batch):
            held.fail(batch, "poison", refused=False)
        else:
            held.acknowledge(batch, {})
    held.release()


def test_rows_that_fail_in_cognee_end_up_parked_alone(memory):
    real_time, skipped = time.time, [0.0]

    @settings(max_examples=6)
    @given(st.integers(200, 400), st.sets(st.integers(0, 199), min_size=1, max_size=2))
    def check(size, bad):
        session = memory.default
        session.erase()
        session.add_many(f"row {size - n - 1}" for n in range(size))
        for _ in range(150):
            skipped[0] += 2.5
            take_turn(session, {f"row {n}" for n in bad})
            if not memory.status().pending and not claim(session).must_drop:
                break
        assert (memory.status().pending, memory.status().failed) == (0, len(bad))

    with mock.patch("time.time", lambda: real_time() + skipped[0]):
        check()


def test_a_turn_promoted_during_a_batch_is_not_stranded(memory):
    session, db = memory.default, memory._backend.db
    session.add("first")
    session.conversation("t", promote=timedelta(hours=1)).append([("user", "I like tea")])
    queue.hurry(db, None, queue.mark(db, None))
    held = claim(session)
    batch = held.batch()
    with mock.patch("time.time", return_value=time.time() + 3601):
        timers.run_due(db)
        held.acknowledge(batch, {})
        held.release()
        assert (memory.status().pending, len(claims.due_sessions(db, 9))) == (1, 1)


def test_a_worker_whose_session_was_taken_cannot_acknowledge(memory):
    session, db = memory.default, memory._backend.db
    session.add("first")
    queue.hurry(db, None, queue.mark(db, None))
    slow = claim(session, "slow")
    claim(session, "next")
    with pytest.raises(LostClaimError):
        slow.acknowledge(slow.batch(), {})
    assert memory.status().pending == 1


def test_a_wait_starts_a_rebuild_once_however_much_changes(memory):
    session, db = memory.default, memory._backend.db
    session.add("one", key="k")
    queue.hurry(db, None, queue.mark(db, None))
    take_turn(session, ())
    session.add("two", key="k")
    mark = queue.mark(db, None)
    queue.hurry(db, None, mark, refresh=True)
    assert claim(session).must_drop
    take_turn(session, ())
    session.add("three", key="k")
    queue.hurry(db, None, mark, refresh=True)
    assert not claim(session).must_drop


def test_an_error_goes_in_the_step_that_lets_a_flush_return(memory):
    memory.default.add("Tea, no sugar")
    db = memory._backend.db
    queue.hurry(db, None, queue.mark(db, None))
    held = claim(memory.default)
    batch = held.batch()
    held.fail(batch, "the model is down", refused=True)
    assert memory.status().last_error == "the model is down"
    held.acknowledge(batch, {})
    assert (memory.status().last_error, memory.status().pending) == (None, 0)
