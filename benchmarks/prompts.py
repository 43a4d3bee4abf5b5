"""The lives section: how much of what an answer needs reaches the prompt, after months of chat.

`python -m benchmarks.prompts` prints our figures alone, with `--show` every prompt, and with
`--cost` the time that a profile takes.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

from benchmarks import examples, loading, report, timing
from benchmarks.run import Run, keep_local
from benchmarks.texts import distinct
from langgraph_memory import Memory, MemoryMiddleware
from langgraph_memory.search.embedding import Embedder
from langgraph_memory.testing import ScriptedChatModel

PACKAGES = ("langmem", "mem0ai")
SCORED = ("analyst", "engineer", "nurse")
PEER_BYTES = 6_000
"""Our default budgets for the profile and for recall, together."""
SIZES = (400, 100_000)
MEASURES = ("needed", "instructions", "stale alone", "misleading")

Life = dict[str, Any]
Messages = list[tuple[str, str]]
Prompter = Callable[[Messages], str]
"""Gives all the text that a model is shown for these messages."""


def turns(life: Life) -> Iterator[tuple[dict[str, Any], datetime]]:
    """Each turn with its time, shifted so that the requests are asked now."""
    shift = datetime.now(UTC) - datetime.fromisoformat(life["asked_at"])
    for turn in life["turns"]:
        yield turn, datetime.fromisoformat(turn["at"]) + shift


@contextmanager
def ours(run: Run, life: Life) -> Iterator[Prompter]:
    from langchain.agents import create_agent

    with run.store(**({"model": run.model} if run.model else {})) as memory:
        replay(memory, life)
        model = ScriptedChatModel()
        middleware = MemoryMiddleware("user", memory=memory, promote="never")
        agent = create_agent(model, middleware=[middleware])

        def prompt(messages: Messages) -> str:
            agent.invoke({"messages": messages}, {"configurable": {"thread_id": "asking"}})
            memory.session("user").conversation("asking").clear()
            return "\n".join(each.text for each in model.seen[-1])

        yield prompt


def replay(memory: Memory, life: Life) -> None:
    for turn, at in turns(life):
        said = [("user", turn["user"]), ("assistant", turn["assistant"])]
        memory.session("user").conversation(turn["thread"]).append(said, at=at)
    memory.flush()


def _filled(search: Callable[[str], list[str]]) -> Prompter:
    """A peer's prompt: its best memories for the user's messages, as many as fit."""

    def prompt(messages: Messages) -> str:
        lines, room = [], PEER_BYTES
        for text in search("\n".join(said for role, said in messages if role == "user")):
            if (size := len(text.encode()) + 3) <= room:
                lines.append(f"- {text}")
                room -= size
        return "\n".join([*lines, *(said for _, said in messages)])

    return prompt


def _stored(life: Life, replies: bool) -> list[str]:
    roles = ("user", "assistant") if replies else ("user",)
    return [f"[{at.date()}] {turn[role]}" for turn, at in turns(life) for role in roles]


def _exchanges(life: Life) -> Iterator[list[dict[str, str]]]:
    for turn in life["turns"]:
        yield [{"role": role, "content": turn[role]} for role in ("user", "assistant")]


@contextmanager
def langmem(run: Run, life: Life, replies: bool = False) -> Iterator[Prompter]:
    from langgraph.store.memory import InMemoryStore
    from langmem import create_memory_store_manager

    from benchmarks import peers

    store, namespace = InMemoryStore(index=peers.langmem_index()), ("memories", "user")
    if run.model:
        manager = create_memory_store_manager(run.model, namespace=namespace, store=store)
        for messages in _exchanges(life):
            manager.invoke({"messages": messages})
    else:
        peers.langmem(_stored(life, replies), store)

    def search(query: str) -> list[str]:
        found = [each.value["content"] for each in store.search(namespace, query=query, limit=200)]
        return [each["content"] if isinstance(each, dict) else each for each in found]

    yield _filled(search)


@contextmanager
def mem0(run: Run, life: Life, replies: bool = False) -> Iterator[Prompter]:
    from langchain.chat_models import init_chat_model

    from benchmarks import peers

    model = init_chat_model(run.model) if run.model else None
    texts = [] if model else _stored(life, replies)
    with (
        run.folder() as folder,
        peers.mem0(texts, folder, bm25=True, model=model, hits=200) as peer,
    ):
        for messages in _exchanges(life) if model else ():
            peer.add(messages)
        yield _filled(peer.search)


def score(life: Life, prompter: Prompter, show: bool = False) -> Counter[str]:
    """Count each measure's labels, as "… of", and how many of them the prompts show."""
    by_id, counts = {turn["id"]: turn for turn in life["turns"]}, Counter[str]()

    def needle(label: str) -> str:
        turn = by_id[label.removeprefix("reply:")]
        return turn.get("reply_needle" if label.startswith("reply:") else "needle") or turn["user"]

    for request in life["requests"]:
        prompt = prompter([*examples.before(request), ("user", request["text"])])
        stale = request["stale"]
        labels = [*request["should"], *life["always"], *request["never"], *stale, *stale.values()]
        shown = {label for label in labels if needle(label).casefold() in prompt.casefold()}
        outcomes = {
            "needed": {label: label in shown for label in request["should"]},
            "instructions": {label: label in shown for label in life["always"]},
            "stale alone": {old: old in shown and new not in shown for old, new in stale.items()},
            "misleading": {label: label in shown for label in request["never"]},
        }
        if show:
            print(f"\n{'=' * 100}\n{prompt}\n")
        for measure, found in outcomes.items():
            counts.update({measure: sum(found.values()), f"{measure} of": len(found)})
            is_wanted = measure in MEASURES[:2]
            for label in (each for each in found if show and found[each] != is_wanted):
                print(f"!! {measure}: {request['text'][:70]!r}: {label}: {needle(label)!r}")
        counts["bytes"] = max(counts["bytes"], len(prompt.encode()))
    return counts


def figures(scores: list[Counter[str]]) -> list[float]:
    total = sum(scores, Counter[str]())
    shares = [total[name] / max(total[f"{name} of"], 1) for name in MEASURES]
    return [*shares, max(each["bytes"] for each in scores)]


def _measure(run: Run, system: Any, names: Any, *options: Any, show: bool = False) -> list[Any]:
    lives, scores = examples.lives(unseen=True) | examples.lives(unseen=False), []
    for name in names:
        with system(run, lives[name], *options) as prompter:
            scores.append(score(lives[name], prompter, show))
    return scores


def profile_cost(run: Run, size: int) -> report.Target:
    """The time of a profile while nothing changes, in a session of the lives' turns, repeated."""
    said = [turn["user"] for life in examples.lives(unseen=True).values() for turn in life["turns"]]
    with run.store(worker="external") as memory:
        session, vectors = memory.session("user"), Embedder().documents(said[:size])
        loading.fill(session, list(islice(distinct(said), size)), [*islice(cycle(vectors), size)])
        session.count(kind="fact")  # It classifies what the bulk load left.
        taken = timing.sample(lambda _: session.profile(), count(), 200)
    return report.Target(f"An unchanged profile, at {size:,} memories", taken.p50, "≤", 0.5, "ms")


def section(run: Run) -> list[str]:
    from benchmarks.peers import US

    names = run.size(SCORED, SCORED[:1])
    mine = figures(_measure(run, ours, names))
    rows = [[US, *mine]]
    for title, peer in (("LangMem", langmem), ("mem0", mem0)):
        rows.append([title, *figures(_measure(run, peer, names))])
        if not run.model:
            rows.append([f"{title}, with the replies", *figures(_measure(run, peer, names, True))])
    bounds: Any = (("≥", 0.85), ("≥", 0.95), ("≤", 0.05), ("≤", 0.15), ("≤", 7_000))
    heads = (*MEASURES, "The largest prompt, in bytes")
    targets = (
        report.Target(*given, *bound) for *given, bound in zip(heads, mine, bounds, strict=True)
    )
    costs = [] if run.model else [profile_cost(run, size) for size in run.size(SIZES, SIZES[:1])]
    model = f"With the model `{run.model}`." if run.model else "With no language model."
    return [model, report.table(["System", *heads], rows), report.targets(*targets, *costs)]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.prompts", description=__doc__)
    parser.add_argument("lives", nargs="*", default=SCORED, help="names in benchmarks/lives")
    parser.add_argument("--show", action="store_true", help="print each prompt and its faults")
    parser.add_argument("--cost", action="store_true", help="time the profile instead")
    parser.add_argument("--model", metavar="PROVIDER:NAME", help="a chat model for the memory")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        keep_local(Path(folder), keys=bool(given.model))
        run = Run(Path(folder), Path(folder), model=given.model)
        if given.cost:
            print(report.targets(*(profile_cost(run, size) for size in SIZES)))
            return
        scores = _measure(run, ours, given.lives, show=given.show)
    rows = [[name, *figures([each])] for name, each in zip(given.lives, scores, strict=True)]
    print(report.table(["Life", *MEASURES, "bytes"], [*rows, ["All", *figures(scores)]]))


if __name__ == "__main__":
    main()
