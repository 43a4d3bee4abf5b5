"""The recall section: how much of each question's evidence comes back, beside the peers."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean

from benchmarks import datasets, peers
from benchmarks.datasets import CATEGORIES, Corpus
from benchmarks.peers import US
from benchmarks.recall import Figures, ablation, conditions, cutoff_cost
from benchmarks.report import Target, number, table, targets
from benchmarks.run import Run, isolated
from langgraph_memory import Memory

PACKAGES = ("langmem", "mem0ai", "qdrant-client", "cognee")
Shares = list[tuple[str, float]]
"""For each question, its category and the share of its evidence that came back."""


def shares(corpus: Corpus, search: Callable[[str], Iterable[str]]) -> Shares:
    """Score a search that returns texts. One hit is one memory, even if others say the same."""
    found = []
    for question in corpus.questions:
        hits = list(search(question.text))[: 8 if question.category == "2wiki" else 10]
        missing = [corpus.items[place]["text"].strip() for place in question.evidence]
        for text in hits:
            if text.strip() in missing:
                missing.remove(text.strip())
        found.append((question.category, 1 - len(missing) / len(question.evidence)))
    return found


def recall(found: Shares, categories: Iterable[str] = CATEGORIES.values()) -> float | None:
    """The mean share, over the questions of these categories."""
    own = [share for category, share in found if category in categories]
    return fmean(own) if own else None


def complete(found: Shares) -> float:
    """The share of 2Wiki's questions that got all of their evidence."""
    return fmean(share == 1 for category, share in found if category == "2wiki")


def corpora(run: Run) -> list[Corpus]:
    """LoCoMo's conversations, then 2Wiki."""
    assert run.data
    return [*datasets.locomo(run.data), datasets.two_wiki(run.data)]


def our_shares(memory: Memory, loaded: Sequence[Corpus]) -> Shares:
    """Score `Session.search`, on a store that holds each corpus under its name."""
    found = []
    for corpus in loaded:
        search, limit = memory.session(corpus.name).search, 8 if corpus.name == "2wiki" else 10
        found += shares(corpus, lambda q, s=search, n=limit: [hit.text for hit in s(q, limit=n)])
    return found


def _peer_shares(run: Run, every: Sequence[Corpus]) -> dict[str, Shares]:
    found: dict[str, Shares] = {}
    for corpus in every:
        texts = [item["text"] for item in corpus.items]
        with ExitStack() as stack:
            subjects = {"LangMem": peers.langmem(texts)}
            for name, bm25 in (("mem0", False), ("mem0 with BM25", True)):
                folder = stack.enter_context(run.folder())
                subjects[name] = stack.enter_context(peers.mem0(texts, folder, bm25=bm25))
            for name, subject in subjects.items():
                found.setdefault(name, []).extend(shares(corpus, subject.search))
    return found


def _ranking_alone(data: Path) -> tuple[dict[str, Figures], Figures, dict[str, Figures]]:
    return conditions(data), cutoff_cost(data), ablation(data)


def _table(first: str, rows: dict[str, Figures]) -> str:
    keys = ["locomo", *CATEGORIES.values(), "2wiki"]
    return table(
        [first, "LoCoMo recall@10", *keys[1:-1], "2Wiki complete@8"],
        [[name, *map(own.get, keys)] for name, own in rows.items()],
    )


def section(run: Run) -> list[str]:
    assert run.data
    every = corpora(run)
    with run.store() as memory, ThreadPoolExecutor() as pool:
        ranking = pool.submit(isolated, _ranking_alone, run.data)
        for corpus in every:
            memory.session(corpus.name).add_many(corpus.items)
        others = _peer_shares(run, every)  # Meanwhile the worker builds the graph.
        held_out, cutoff, without = ranking.result()
        memory.flush()
        mine = our_shares(memory, every)
    chat, documents = recall(mine) or 0, complete(mine)
    off = f"graph off {number(held_out['graph off']['2wiki'])}"
    turns, asked = (sum(len(corpus[part]) for corpus in every[:-1]) for part in (1, 2))
    return [
        targets(
            Target("LoCoMo recall@10", chat, "≥", 0.85),
            Target("LoCoMo recall@10, held out", held_out["defaults"]["locomo"], "≥", 0.85),
            Target("2Wiki complete@8", documents, "≥", 0.94),
            Target("2Wiki complete@8, held out", held_out["defaults"]["2wiki"], "≥", 0.94, "", off),
            Target(
                "LoCoMo, lead over the best peer",
                chat - max(recall(found) or 0 for found in others.values()),
                ">",
                0,
            ),
            Target(
                "2Wiki, lead over the best peer",
                documents - max(map(complete, others.values())),
                ">",
                0,
            ),
        ),
        f"On {turns:,} turns and {asked:,} questions of LoCoMo, and {len(every[-1].items):,} "
        f"passages and {len(every[-1].questions)} questions of 2Wiki:",
        table(
            ["System", "LoCoMo recall@10", *CATEGORIES.values(), "2Wiki complete@8"],
            [
                [name, recall(own), *(recall(own, [c]) for c in CATEGORIES.values()), complete(own)]
                for name, own in {US: mine, **others}.items()
            ],
        ),
        "Held out, with one thing changed:",
        _table("Condition", held_out),
        "Held out, without each group of signals:",
        _table("Without", without),
        "The cut-off, which answers an unrelated query with nothing:",
        table(["Measure", "Share"], cutoff.items()),
    ]
