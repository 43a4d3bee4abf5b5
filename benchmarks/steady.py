"""The steady section: a chat service's turns arrive without a pause, and the queue must keep up."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks import texts
from benchmarks.report import Target, table, targets
from benchmarks.run import Run
from benchmarks.texts import Texts
from benchmarks.timing import seconds
from langgraph_memory import Memory

PACKAGES = ("cognee",)
RATE, USERS, MAX_DELAY = 20, 1_000, 30


def _chat(run: Run, memory: Memory, duration: int) -> float:
    """Record turns at a fixed rate, and return the rate that was reached."""
    chance, fresh, began = random.Random(0), Texts(run.data, 0).fresh, time.monotonic()
    for turn in range(RATE * duration):
        time.sleep(max(began + turn / RATE - time.monotonic(), 0))
        conversation = memory.session(chance.randrange(USERS)).conversation("chat")
        conversation.append([("user", next(fresh)), ("assistant", "Thank you for telling me.")])
    return RATE * duration / (time.monotonic() - began)


def _measure(run: Run, memory: Memory, duration: int) -> tuple[float, float, float, float]:
    """The rate, the longest wait in the queue, the slowest purge, and the worker's cores."""
    leaver = memory.session("leaver")
    doomed = leaver.add_many(f"Order {n} went to Oslo" for n in range(duration))
    memory.flush()
    worker = psutil.Process(memory.status().workers[0].pid)
    worker.cpu_percent()
    oldest = purge = 0.0
    with ThreadPoolExecutor(1) as thread:
        chat = thread.submit(_chat, run, memory, duration)
        while not chat.done():
            time.sleep(1)
            oldest = max(oldest, memory.status().oldest_pending_seconds)
            if doomed:
                purge = max(
                    purge, seconds(lambda: (leaver.delete(doomed.pop().id), leaver.flush()))
                )
    return chat.result(), oldest, purge, worker.cpu_percent() / 100


def section(run: Run) -> list[str]:
    duration, found, rows = run.size(300, 15), [], []
    for place in run.places():
        with run.location(place) as location, Memory(location, max_delay=MAX_DELAY) as memory:
            rate, oldest, purge, cores = _measure(run, memory, duration)
        found += [
            Target(f"{place}: the longest wait in the queue", oldest, "≤", MAX_DELAY + 10, "s"),
            Target(f"{place}: the slowest `delete` and `flush` meanwhile", purge, "≤", 1, "s"),
        ]
        rows.append([place, rate, cores])
    return [
        targets(*found),
        f"For {duration} s over {USERS:,} users, with no model, on {texts.source(run.data)}:",
        table(["Store", "Turns a second", "Cores that the worker used"], rows),
    ]
