"""The turn section: what memory adds to an agent's turn, beside a peer's search plus its write.

Our figure is a turn of an agent with `MemoryMiddleware` at its defaults, less the same turn of an
agent without it. It covers the profile, recall, the window, and recording the message and the
reply. A peer's figure is one search and one write of the user's message, with no agent around
them. The chat model is scripted, and answers at once.
"""

import asyncio
import gc
import inspect
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import count, islice, product
from typing import Any

import numpy as np
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel

from benchmarks import loading, peers, texts
from benchmarks.peers import US, Subject
from benchmarks.report import Target, number, ratio, table, targets
from benchmarks.run import Run
from benchmarks.texts import Texts
from benchmarks.timing import Timing, seconds
from langgraph_memory import Memory, MemoryMiddleware

PACKAGES = ("langgraph", "langchain", "langmem", "mem0ai")
MODES = ("sync", "async")
ROUNDS = 8
TURNS_A_THREAD = 8
CROWD = 64
REPLY = "I see. Shall I add that to list {} for you?"
BARE = "no memory"

Turn = Callable[[str], Any]
"""Answers one message. In async mode it returns an awaitable."""


def agent_for(memory: Memory | None) -> Any:
    middleware = [MemoryMiddleware(memory=memory)] if memory else []
    # `map` over a counter can be shared by threads, which a generator cannot.
    model = GenericFakeChatModel(messages=map(REPLY.format, count()))
    return create_agent(model, middleware=middleware)


def agent_turn(agent: Any, mode: str, user: str = "user") -> Turn:
    """Turns of one user, who starts a new thread now and then."""
    numbers, call = count(), agent.invoke if mode == "sync" else agent.ainvoke

    def turn(text: str) -> Any:
        thread = f"{mode}-{id(numbers)}-{next(numbers) // TURNS_A_THREAD}"
        config = {"configurable": {"thread_id": thread, "user_id": user}}
        return call({"messages": [("user", text)]}, config)

    return turn


def peer_turn(peer: Subject, mode: str) -> Turn:
    def turn(text: str) -> None:
        peer.search(text)
        peers.forget_recent_queries()  # That cache is ours, and the peer has none.
        peer.add(text)

    async def async_turn(text: str) -> None:
        await peer.asearch(text)
        peers.forget_recent_queries()
        await peer.aadd(text)

    return turn if mode == "sync" else async_turn


def said(work: Texts) -> Iterator[str]:
    """Statements and questions by turns, none of them twice."""
    while True:
        yield next(work.fresh)
        yield next(work.queries)


async def _seconds(turn: Turn, messages: list[str]) -> list[float]:
    spans = []
    for text in messages:
        start = time.perf_counter()
        if inspect.isawaitable(outcome := turn(text)):
            await outcome
        spans.append(time.perf_counter() - start)
    return spans


@contextmanager
def _filled(run: Run, work: Texts, *, postgres: bool = False) -> Iterator[Memory]:
    with run.store(postgres=postgres, worker=run.size("auto", "external")) as memory:
        memory.session("other").add("This starts the worker.")
        loading.fill(memory.session("user"), work.stored)
        _settle(run, memory)
        yield memory


def _settle(run: Run, memory: Memory) -> None:
    """Let the background work end, so that it slows no peer."""
    if not run.quick:
        memory.flush()


def compare(
    run: Run, work: Texts, memory: Memory, others: Mapping[str, Subject], loop: asyncio.Runner
) -> dict[str, dict[str, Timing]]:
    """Each system's time by mode. They take short rounds, so that a slow spell falls on all."""
    messages, timings = said(work), {name: {} for name in (US, *others, BARE)}
    agents = {US: agent_for(memory), BARE: agent_for(None)}
    gc.collect()
    gc.freeze()  # One system's objects must not lengthen another's collections.
    for mode in MODES:
        turns = {name: agent_turn(agent, mode) for name, agent in agents.items()}
        turns |= {name: peer_turn(peer, mode) for name, peer in others.items()}
        spans: dict[str, list[float]] = {name: [] for name in turns}
        for _ in range(run.size(ROUNDS, 1)):
            batch = list(islice(messages, TURNS_A_THREAD))
            for name, turn in turns.items():
                peers.forget_recent_queries()
                spans[name] += loop.run(_seconds(turn, batch))
                _settle(run, memory)
        bare = float(np.median(spans[BARE]))
        spans[US] = [span - bare for span in spans[US]]
        for name, own in spans.items():
            timings[name][mode] = Timing.of(own[1:])
    return timings


def _on_sqlite(run: Run, size: int) -> dict[str, dict[str, Timing]]:
    work = Texts(run.data, size)
    with (
        run.folder() as folder,
        peers.mem0(work.stored, folder) as mem0,
        _filled(run, work) as memory,
        asyncio.Runner() as loop,
    ):
        others = {"LangMem": peers.langmem(work.stored), "mem0": mem0}
        timings = compare(run, work, memory, others, loop)
    peers.embedder.cache_clear()  # It now knows texts that the next size would time.
    return timings


def _on_postgres(run: Run, size: int) -> dict[str, dict[str, Timing]]:
    from langgraph.store.postgres import AsyncPostgresStore, PostgresStore

    work, index = Texts(run.data, size), peers.langmem_index()
    with (
        run.database() as url,
        PostgresStore.from_conn_string(url, index=index) as store,
        asyncio.Runner() as loop,
        _filled(run, work, postgres=True) as memory,
    ):
        store.setup()
        peer = peers.langmem(work.stored, store)
        store.conn.execute("ANALYZE")
        opening = AsyncPostgresStore.from_conn_string(url, index=index)
        twin = peers.langmem([], loop.run(opening.__aenter__()))
        peer = peer._replace(aadd=twin.aadd, asearch=twin.asearch)
        timings = compare(run, work, memory, {"LangMem": peer}, loop)
        loop.run(opening.__aexit__(None, None, None))
    return timings


def _crowd(run: Run) -> list[Target]:
    """Turns a second with one thread, and with many threads or tasks that each serve a user."""
    work, each = Texts(run.data, run.size(100, 10)), run.size(8, 1)
    users, messages = [f"user{number}" for number in range(CROWD)], said(work)
    with run.store(worker="external") as memory:
        loading.fill(memory.session(users[0]), work.stored)
        loading.clone(memory, users[0], users[1:])
        agent = agent_for(memory)

        def jobs(mode: str, turns: int) -> list[tuple[Turn, list[str]]]:
            return [(agent_turn(agent, mode, user), [*islice(messages, turns)]) for user in users]

        def one_user(job: tuple[Turn, list[str]]) -> list[float]:
            turn, own = job
            return [seconds(partial(turn, text)) for text in own]

        async def tasks() -> list[list[float]]:
            return await asyncio.gather(*(_seconds(*job) for job in jobs("async", each)))

        def threads(size: int, turns: int = each) -> list[list[float]]:
            with ThreadPoolExecutor(size) as pool:
                return list(pool.map(one_user, jobs("sync", turns)))

        threads(1, 1)  # This loads each user's index.
        ways = {
            "one thread": lambda: threads(1),
            f"{CROWD} threads": lambda: threads(CROWD),
            f"{CROWD} tasks": lambda: asyncio.run(tasks()),
        }
        rates, found = {}, []
        for way, serve in ways.items():
            start = time.perf_counter()
            spans = np.concatenate(serve())
            rates[way] = len(spans) / (time.perf_counter() - start)
            if way != "one thread":
                basis = f"{number(rates[way])} / {number(rates['one thread'])} turns a second"
                gain = rates[way] / rates["one thread"]
                p99, p50 = np.percentile(spans, [99, 50]) * 1000
                found.append(Target(f"{way} against one thread", gain, "≥", 1.5, "×", basis))
                found.append(ratio(f"A turn's p99 against its p50, {way}", p99, p50, "≤", 3))
    return found


def section(run: Run) -> list[str]:
    small, large = run.size((400, 6_000), (40, 120))
    cases = {
        f"{small:,} memories": (_on_sqlite(run, small), 2),
        f"{large:,} memories": (_on_sqlite(run, large), 10),
    }
    if run.postgres:
        cases[f"{large:,} memories on Postgres"] = (_on_postgres(run, large), 2)
    found, rows = [], []
    for (case, (timings, bound)), mode in product(cases.items(), MODES):
        times = {name: own[mode].p50 for name, own in timings.items() if name not in (US, BARE)}
        peer = min(times, key=times.__getitem__)
        what = f"Faster than the fastest peer: a whole turn, {case}, {mode}"
        found.append(ratio(what, times[peer], timings[US][mode].p50, "≥", bound, peer))
    for case, (timings, _) in cases.items():
        for name, own in timings.items():
            cells = [f"{number(own[mode].p50)} / {number(own[mode].p95)}" for mode in MODES]
            rows.append([case, "the agent alone" if name == BARE else name, *cells])
    return [
        targets(*found, *_crowd(run)),
        f"On {texts.source(run.data)}:",
        table(["p50 / p95, ms", "System", *MODES], rows),
    ]
