"""The recall section: how much of each question's evidence comes back, beside the peers."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks import datasets, peers, recall
from benchmarks.datasets import WITH_REPLIES, Corpus
from benchmarks.measures import Answers, by_text, outdated_first
from benchmarks.measures import recall as recall_of
from benchmarks.peers import US
from benchmarks.report import Target, table, targets
from benchmarks.run import Run, isolated
from langgraph_memory import Memory, Session
from langgraph_memory.search.embedding import Embedder

PACKAGES = ("langmem", "mem0ai", "qdrant-client", "cognee")
TARGETS = {
    "beam": 0.68,
    "realtalk": 0.6,
    "madial_en": 0.76,
    "madial_zh": 0.65,
    "musique": 0.9,
    "locomo": 0.85,
    "2wiki": 0.98,
}
PEERS = ("LangMem", "mem0", "mem0 with BM25")


def store(session: Session, corpus: Corpus) -> None:
    """Put a corpus in a session."""
    if not corpus.is_chat:
        session.add_many(corpus.stored.values())
        return
    for item in corpus.items:
        message = {"role": item["role"], "content": item["text"]}
        session.conversation(item["thread_id"]).append([message], at=item["at"])


def our_answers(memory: Memory, corpora: Sequence[Corpus]) -> Answers:
    """Ask `Session.search`, on a store that holds each corpus under its name."""
    found: Answers = []
    for corpus in corpora:
        search = memory.session(corpus.name).search
        found += by_text(corpus, lambda q, s=search: [h.text for h in s(q.text, limit=q.limit)])
    return found


def _peer_recalls(run: Run, corpora: Sequence[Corpus]) -> list[float]:
    found: dict[str, Answers] = {name: [] for name in PEERS}
    for corpus in corpora:
        texts = [item["text"] for item in corpus.stored.values()]
        with ExitStack() as stack:
            subjects = [peers.langmem(texts)]
            for bm25 in (False, True):
                folder = stack.enter_context(run.folder())
                subjects.append(stack.enter_context(peers.mem0(texts, folder, bm25=bm25)))
            for name, subject in zip(PEERS, subjects, strict=True):
                found[name] += by_text(corpus, lambda asked, s=subject: s.search(asked.text))
    return list(map(recall_of, found.values()))


def _ranking_alone(data: Path, quick: bool) -> list[str]:
    embedder = Embedder()
    sets = recall.prepared_sets(data, embedder, datasets.load(data) if quick else ())
    return [
        "The ranking alone, beside plain rankings on the same vectors and stems:",
        recall.comparison(sets),
        recall.preferences(embedder),
        "With the weights fitted again, without each group of signals:",
        recall.ablation(sets),
        recall.cutoff(embedder),
    ]


def section(run: Run) -> list[str]:
    assert run.data
    sets = datasets.load(run.data)
    with run.store() as memory, ThreadPoolExecutor() as pool:
        alone = pool.submit(isolated, _ranking_alone, run.data, run.quick)
        for corpus in (each for corpora in sets.values() for each in corpora):
            store(memory.session(corpus.name), corpus)
        # Meanwhile the worker builds the graph.
        others = {n: _peer_recalls(run, own) for n, own in sets.items() if n != WITH_REPLIES}
        memory.flush()
        answers = {name: our_answers(memory, corpora) for name, corpora in sets.items()}
        ours = {name: recall_of(own) for name, own in answers.items()}
        found = [Target(name, ours[name], "≥", TARGETS[name]) for name in TARGETS if name in ours]
        if "beam" in ours:
            firsts, updates = outdated_first(answers["beam"])
            found.append(Target(WITH_REPLIES, ours[WITH_REPLIES], "≥", round(ours["beam"], 3)))
            found.append(Target(f"beam: of {updates} updates, outdated first", firsts, "≤", 4))
        rows = [[name, ours[name], *others.get(name, [None] * len(PEERS))] for name in sets]
        return [
            "The figures are recall@10, but for 2wiki's, which are complete@8.",
            targets(*found),
            table(["Set", US, *PEERS], rows),
            *alone.result(),
        ]
