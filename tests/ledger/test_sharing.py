"""Several programs use one folder: readers never wait, and a purge holds nobody up."""

import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

import pytest

from langgraph_memory import Memory, StoreError
from langgraph_memory.errors import WaitTimeoutError
from langgraph_memory.ledger import locks
from tests.stores import ON_POSTGRES, eventually, files_holding

pytestmark = pytest.mark.skipif(ON_POSTGRES, reason="is about the files of a folder")

WRITER = """
import itertools, select, sys
from langgraph_memory import Memory
session = Memory(sys.argv[1], worker="external").session("other")
for n in itertools.count(1):
    session.add(f"Note {n}")
    if n == 1:
        print(flush=True)
    if select.select([sys.stdin], [], [], 0)[0]:
        break
print(n)
"""


@contextmanager
def transaction(file, begin):
    """Hold a transaction, as another program would."""
    with closing(sqlite3.connect(file)) as other:
        other.execute(begin)
        other.execute("SELECT count(*) FROM sqlite_master").fetchall()
        yield


def test_a_backup_delays_only_the_purge(memory, location):
    ann, bob = memory.session("ann"), memory.session("bob")
    secret = ann.add("The vault code is Zq7-4471")
    with transaction(f"{location}/ledger.sqlite", "BEGIN"):
        ann.delete(secret.id)
        with pytest.raises(WaitTimeoutError, match="backup"):
            ann.flush(timeout=0.1)
        flushing = threading.Thread(target=ann.flush)
        flushing.start()
        with Memory(location, worker="external") as other:
            other.session("bob").add("Bob drinks tea")
            assert other.session("ann").search("vault code") == []
        assert bob.search("tea")[0].text == "Bob drinks tea"
        assert flushing.is_alive()
    flushing.join()
    assert files_holding(location, "Zq7-4471") == []


def test_reading_never_waits_for_a_writer(memory, location):
    memory.default.add("Bob drinks tea")
    memory.default.conversation("t").append([("user", "Hello")])
    with (
        transaction(f"{location}/ledger.sqlite-lock", "BEGIN IMMEDIATE"),
        transaction(f"{location}/ledger.sqlite", "BEGIN IMMEDIATE"),
        Memory(location, worker="external") as other,
    ):
        session = other.default
        assert session.search("tea")[0].text == "Bob drinks tea"
        assert "tea" in session.context("What does Bob drink?", profile_tokens=0).recalled
        assert len(session.conversation("t").window()) == 1
        assert session.delete("no such id") == 0


def test_a_store_that_was_restored_from_a_backup_is_shared_as_before(memory, location, tmp_path):
    added, copy = memory.default.add("Bob drinks tea"), tmp_path / "copy" / "ledger.sqlite"
    copy.parent.mkdir()
    with closing(sqlite3.connect(f"{location}/ledger.sqlite")) as backup:
        backup.execute("VACUUM INTO ?", [str(copy)])
    with Memory(copy.parent, worker="external") as restored:
        with transaction(copy, "BEGIN"):
            assert restored.default.delete(added.id) == 1
        restored.flush()
        assert files_holding(copy.parent, "drinks tea") == []


def test_a_writer_that_never_ends_is_named_in_the_error(memory, location, monkeypatch):
    monkeypatch.setattr(locks, "BUSY_SECONDS", 0.05)
    with (
        transaction(f"{location}/ledger.sqlite-lock", "BEGIN IMMEDIATE"),
        pytest.raises(StoreError, match="another process has been writing"),
    ):
        memory.default.add("Refused")
    memory.default.add("Accepted")
    assert [each.text for each in memory.default.list()] == ["Accepted"]


def test_purges_finish_beside_a_program_that_writes_without_a_pause(memory, location):
    ann, pipes = memory.session("ann"), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITER, location], **pipes) as writer:
        writer.stdout.readline()
        for number in range(8):
            ann.delete(ann.add(f"The vault code is Zq7-{number}").id)
            ann.flush()
        written = int(writer.communicate()[0])
    assert memory.session("other").count() == written
    assert files_holding(location, "Zq7-") == []


def test_threads_get_the_write_lock_in_the_order_that_they_came():
    lock, served = locks.FairSemaphore(1), []

    def take(number):
        with lock:
            served.append(number)

    threads = [threading.Thread(target=take, args=[number]) for number in range(5)]
    with lock:
        assert not lock.acquire(timeout=0.01)
        for waiting, thread in enumerate(threads, 1):
            thread.start()
            eventually(lambda waiting=waiting: len(lock._waiting) == waiting)
    take(5)
    assert served == [0, 1, 2, 3, 4, 5]
