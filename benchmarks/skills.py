"""Times skills through each interface, at 1,000 and 10,000 skills. The loop's model is scripted."""

import asyncio
import sys
import time
from collections.abc import Callable
from itertools import count, islice, product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from langgraph_memory import Memory, get_skill_tools, skill_loop
from langgraph_memory.testing import ScriptedChatModel, tool_call

VERBS = "review write test deploy audit migrate debug profile document translate"
THINGS = "invoices schemas contracts dashboards emails pipelines charts tickets backups releases"
TEAMS = "sales legal support finance research design security hiring logistics marketing"
TOPICS = [*product(VERBS.split(), THINGS.split(), TEAMS.split())]
REPEATS = 100
Figures = list[tuple[str, float, str]]


def markdown(number: int) -> str:
    verb, thing, team = TOPICS[number % len(TOPICS)]
    return (
        f"---\nname: skill-{number}\ndescription: How to {verb} {thing} for {team}.\n---\n"
        f"1. Gather the {thing} of region {number // len(TOPICS)}.\n"
        f"2. Ask {team} what has changed, and {verb} each one.\n3. Report what you did.\n"
    )


def p50(call: Callable[[int], Any], repeats: int = REPEATS) -> float:
    """The median milliseconds of `call(n)`, awaited if it is async, after one call to warm up."""

    async def timed() -> float:
        times = []
        for number in range(repeats + 1):
            start = time.perf_counter()
            if asyncio.iscoroutine(result := call(number)):
                await result
            times.append(time.perf_counter() - start)
        return median(times[1:]) * 1000

    return asyncio.run(timed())


def reads(memory: Memory, folder: Path) -> dict[str, float]:
    skills, (find, load) = memory.skills, get_skill_tools(memory=memory)
    fresh = count()  # No query is asked twice, so that no cache answers it.

    def task() -> str:
        return "please {} the {} that {} sent on day {}".format(*TOPICS[(n := next(fresh))], n)

    return {
        "get": p50(lambda n: skills.get(f"skill-{n}")),
        "aget": p50(lambda n: skills.aget(f"skill-{n}")),
        "load_skill tool": p50(lambda n: load.invoke({"name": f"skill-{n}"})),
        "search": p50(lambda _: skills.search(task())),
        "asearch": p50(lambda _: skills.asearch(task())),
        "find_skill tool": p50(lambda _: find.invoke({"task": task()})),
        "list": p50(lambda _: skills.list(), 3),
        "export all": p50(lambda _: skills.export(folder), 1),
    }


def writes(memory: Memory) -> dict[str, float]:
    skills, edits, thread = memory.skills, count(), {"configurable": {"thread_id": "1"}}
    run = {"task": "Review it.", "score": 0.4, "feedback": "It missed a step."}

    def edited(number: int) -> str:
        return f"{markdown(number)}4. Step {time.time()} {next(edits)}.\n"

    script = []
    for _ in range(11):
        rewrite = tool_call("Rewrite", new_markdown=edited(0), rationale="A step.", confidence=1)
        script += ["Done.", tool_call("Grade", score=0.4), rewrite]
    loop = skill_loop(
        ScriptedChatModel(script),
        memory=memory,
        session_id=memory.default,
        checkpointer=InMemorySaver(),
    )

    def improve(_: int) -> None:
        loop.invoke({"skill": "skill-0", "task": "Review it."}, thread)
        loop.invoke(Command(resume="approve"), thread)

    return {
        "record_run": p50(lambda n: skills.record_run(f"skill-{n}", **run)),
        "arecord_run": p50(lambda n: skills.arecord_run(f"skill-{n}", **run)),
        "whole loop with approval": p50(improve, 10),
        "add a version": p50(lambda n: skills.add(edited(n)), 20),
        "aadd a version": p50(lambda n: skills.aadd(edited(n)), 20),
    }


def measure(location: str | None = None, sizes: tuple[int, ...] = (1_000, 10_000)) -> Figures:
    """Return (what, figure, unit) for an empty store, by default a temporary one."""
    figures: Figures = []
    numbers, loaded = count(), 0
    with (
        TemporaryDirectory() as scratch,
        Memory(location or Path(scratch, "store"), worker="external") as memory,
    ):
        for size in sizes:
            folder = Path(scratch, str(size))
            for number in islice(numbers, size - loaded):
                (folder / str(number)).mkdir(parents=True)
                (folder / str(number) / "SKILL.md").write_text(markdown(number))
            start = time.perf_counter()
            memory.skills.add(folder)
            added = time.perf_counter()
            memory.flush()
            times = {
                "add a folder, per skill": (added - start) * 1000 / (size - loaded),
                "embed, per skill": (time.perf_counter() - added) * 1000 / (size - loaded),
            }
            times |= reads(memory, Path(scratch, "export")) | writes(memory)
            figures += [(f"skills: {what}, at {size:,}", ms, "ms") for what, ms in times.items()]
            loaded = size
    return figures


if __name__ == "__main__":
    for what, figure, unit in measure(*sys.argv[1:2]):
        print(f"{what:50} {figure:9.2f} {unit}")
