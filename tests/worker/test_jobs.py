"""The queue's rules, with the test taking the worker's turns.

A stand-in takes cognee's place, so that the test chooses when a batch fails or is overtaken.
"""

import asyncio
import time
from concurrent import futures
from datetime import timedelta
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langgraph_memory import GraphError
from langgraph_memory.conversations import timers
from langgraph_memory.graph.engine import RefusedError, RejectedError
from langgraph_memory.graph.parts import CHUNK, Part, PartNode
from langgraph_memory.worker import building, queue, workers
from langgraph_memory.worker.building import Builder
from langgraph_memory.worker.extracting import Extractor
from tests.stores import places_holding


class Turns:
    """Both stages of a worker. `during` is called with the texts of each batch."""

    def __init__(self, memory):
        self.db, self.during, self.skipped = memory._backend.db, lambda texts: None, 0.0
        workers.beat(self.db, "test", None)
        self._extractor = Extractor(self.db, "test", on_server=False)
        self._builder = Builder(self.db, "test", self._open)

    async def _open(self):
        return self

    async def build(self, batch):
        self.during([passage.text for each in batch.values() for passage in each])
        return {name: list(map(_part, each)) for name, each in batch.items()}

    def extract(self):
        self._extractor.dispatch()
        futures.wait(self._extractor.turns.values())

    def take(self):
        self.extract()
        if self._builder.due(extracting=False):
            asyncio.run(self._builder.run_batch())

    def take_many(self, count=30):
        for _ in range(count):
            self.skipped += 2.5
            self.take()


def _part(passage):
    chunk = PartNode(f"{passage.record.id}/{passage.number}", CHUNK, {"built_from": passage.text})
    return Part(passage.number, passage.start, passage.end, [chunk], [])


def built(session):
    nodes = session.graph(timeout=0).nodes
    return [node.properties["built_from"] for node in nodes if node.type == CHUNK]


@pytest.fixture
def turns(memory):
    worker, real_time = Turns(memory), time.time
    with mock.patch("time.time", lambda: real_time() + worker.skipped):
        yield worker


def test_a_bad_memory_is_parked_alone_and_fails_no_other_session(memory, turns):
    @settings(max_examples=5)
    @given(st.lists(st.tuples(st.integers(0, 4), st.booleans()), min_size=1, max_size=40))
    def check(rows):
        for name in range(5):
            memory.session(name).erase()
        for number, (name, bad) in enumerate(rows):
            memory.session(name).add(f"{'poison' if bad else 'row'} {number}")
        turns.take_many()
        assert (memory.status().pending, memory.status().failed) == (0, sum(b for _, b in rows))
        for name in {name for name, _ in rows} - {name for name, bad in rows if bad}:
            wanted = [f"row {n}" for n, row in enumerate(rows) if row[0] == name]
            assert built(memory.session(name)) == wanted

    def reject_poison(texts):
        if "poison" in str(texts):
            raise RejectedError("cognee failed")

    turns.during = reject_poison
    check()


def test_parked_work_is_reported_until_a_retry_succeeds(memory, turns):
    turns.during = mock.Mock(side_effect=RefusedError("the disk is full"))
    memory.default.add_many(["one", "two"])
    turns.take_many()
    assert turns.during.call_count == queue.PARKED
    assert (memory.status().failed, memory.status().last_error) == (2, "the disk is full")
    assert not queue.needs_worker(turns.db)
    with pytest.raises(GraphError, match=r"2 memories .* the disk is full"):
        memory.flush(timeout=5)
    turns.during.side_effect = None
    assert memory.retry_failed() == 2
    turns.take_many(2)
    assert (built(memory.default), memory.status().last_error) == (["one", "two"], None)


def test_a_batch_stores_nothing_of_a_memory_that_changed_or_went_meanwhile(memory, turns):
    session = memory.default
    changed, gone, _ = session.add_many(["old words", "doomed", "kept"])

    def interfere(_texts):
        turns.during = lambda texts: None
        session.update(changed.id, "new words")
        session.delete(gone.id)

    turns.during = interfere
    turns.take_many(4)
    assert built(session) == ["new words", "kept"]


def test_a_batch_that_another_worker_has_stored_is_not_stored_twice(memory, turns):
    record = memory.default.add("word " * 80_000)

    def overtake(_texts):
        turns.during = lambda texts: None
        with futures.ThreadPoolExecutor(1) as thread:
            thread.submit(Turns(memory).take).result()

    turns.during = overtake
    turns.take_many(5)
    assert "".join(built(memory.default)) == record.text


LOG = "\n".join(f"12:00:{n % 60:02} ERROR Worker{n} lost Socket{n}" for n in range(26_000))


@pytest.mark.parametrize("load", [[LOG[:999_000]], [f"Row {n}" for n in range(1_000)]], ids=len)
def test_a_bulk_load_holds_up_nobody(memory, turns, load):
    sizes = []
    turns.during = lambda texts: sizes.append(len(texts))
    memory.session("bulk").add_many(load)
    turns.take_many(1)
    memory.session("small").add("One small fact")
    turns.take_many(1)
    assert built(memory.session("small")) == ["One small fact"]
    assert memory.status().pending > 0 and max(sizes) <= building.PASSAGES


def test_extraction_and_purges_go_on_while_cognee_is_busy(memory, location, turns):
    doomed = memory.session("leaver").add("My sister is called Xylophrax")
    turns.take_many(1)

    def meanwhile(_texts):
        turns.during = lambda texts: None
        memory.session("leaver").delete(doomed.id)
        memory.session("leaver").flush(timeout=60)
        memory.session("newcomer").add("I work at Tern Inc")
        turns.skipped += 2.5
        turns.extract()
        seen.extend(
            [places_holding(location, "xylophrax"), memory.session("newcomer").search("Tern")]
        )

    turns.during, seen = meanwhile, []
    memory.session("slow").add("Anything")
    turns.take_many(1)
    holders, [hit] = seen
    assert (holders, list(map(str, hit.facts))) == ([], ["user works at Tern Inc"])


def test_a_turn_promoted_during_a_batch_is_not_stranded(memory, turns):
    memory.default.add("first")
    memory.default.conversation("t", promote=timedelta(hours=1)).append([("user", "I like tea")])

    def promote(_texts):
        turns.during = lambda texts: None
        turns.skipped += 3601
        timers.run_due(turns.db)

    turns.during = promote
    turns.take_many(4)
    assert built(memory.default) == ["first", "I like tea"]


def test_a_retry_that_was_set_by_a_fast_clock_is_not_waited_for(memory, turns):
    turns.skipped, turns.during = 3600, mock.Mock(side_effect=[RejectedError("once"), None])
    memory.default.add("first")
    turns.take_many(1)
    turns.skipped = 0
    queue.follow_clock(turns.db)
    turns.take()
    assert built(memory.default) == ["first"]


def test_the_queue_ends_empty_and_needs_no_worker(memory, turns):
    memory.session("stays").add("one")
    memory.session("leaves").add("two")
    memory.session("leaves").erase()
    turns.take_many(2)
    assert not queue.needs_worker(turns.db)
