"""The recall section: how much of each question's evidence comes back, beside the peers."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from statistics import fmean

from benchmarks import datasets, peers
from benchmarks.datasets import CATEGORIES, Corpus
from benchmarks.peers import US
from benchmarks.report import Target, table, targets
from benchmarks.run import Run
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


def _shortened(corpus: Corpus, size: int) -> Corpus:
    """Some questions, their evidence, and the first other memories."""
    questions = corpus.questions[: size // 10]
    kept = sorted({*range(size), *(place for q in questions for place in q.evidence)})
    return Corpus(
        corpus.name,
        [corpus.items[place] for place in kept],
        [q._replace(evidence=frozenset(map(kept.index, q.evidence))) for q in questions],
    )


def corpora(run: Run) -> list[Corpus]:
    """LoCoMo's conversations, then 2Wiki."""
    assert run.data
    every = [*datasets.locomo(run.data), datasets.two_wiki(run.data)]
    return [_shortened(corpus, 40) for corpus in (every[0], every[-1])] if run.quick else every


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


def section(run: Run) -> list[str]:
    every = corpora(run)
    with run.store() as memory:
        for corpus in every:
            memory.session(corpus.name).add_many(corpus.items)
        others = _peer_shares(run, every)  # Meanwhile the worker builds the graph.
        memory.flush()
        mine = our_shares(memory, every)
    chat, documents = recall(mine) or 0, complete(mine)
    turns, asked = (sum(len(corpus[part]) for corpus in every[:-1]) for part in (1, 2))
    return [
        targets(
            Target("LoCoMo recall@10", chat, "≥", 0.85),
            Target("2Wiki complete@8", documents, "≥", 0.94),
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
    ]
