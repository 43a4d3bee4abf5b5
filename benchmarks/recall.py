"""Measures the ranking alone, beside the baselines: python -m benchmarks.recall DATA_FOLDER."""

import argparse
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from benchmarks import baselines, datasets, fit
from benchmarks.datasets import Corpus, Question
from benchmarks.everyday import PARAPHRASES, PREFERENCES, UNRELATED
from benchmarks.measures import Answers, outdated_first, recall
from benchmarks.prepared import Prepared, Sets, prepare
from benchmarks.report import table
from langgraph_memory.search.embedding import Embedder
from langgraph_memory.search.entry import Query
from langgraph_memory.search.hops import HOP_SIGNALS
from langgraph_memory.search.ranking import rank
from langgraph_memory.search.signals import DIALOGUE_SIGNALS
from langgraph_memory.search.weights import Weights, shipped

GROUPS = {
    "words": ("words",),
    "contrast and feedback": ("contrast", "feedback"),
    "subject and author": ("subject", "author"),
    "dates": ("date", "told_later", "says_when"),
    "lasting and instruction": ("lasting", "instruction"),
    "follows": ("follows",),
    "dialogue": DIALOGUE_SIGNALS,
}


def answers(corpora: Iterable[Prepared], weights: Weights | None = None, **changes) -> Answers:
    """Rank for each question, with these changes to its `Query`."""
    return [
        (question, [hit.position for hit in rank([each.index], replace(query, **changes), weights)])
        for each in corpora
        for question, query in each.asked
    ]


def _family(name: str) -> str:
    """Both forms of BEAM are held out together, and so are both languages of MADial."""
    return name.replace("_", " ").split()[0]


def comparison(sets: Sets, *, held_out: bool = True) -> str:
    """Return a table of recall: as shipped, with weights fitted without the set, and plainly."""
    taught, rows = fit.cases(sets) if held_out else {}, []
    for name, corpora in sets.items():
        others = {n: own for n, own in taught.items() if _family(n) != _family(name)}
        weights = fit.fit(others) if others and name in taught else None
        ours = answers(corpora)
        every = [ours, answers(corpora, weights) if weights else ours]
        every += baselines.answers(corpora).values()
        rows.append([name, len(ours), *map(recall, every)])
        if (updates := outdated_first(ours)[1]) and name != datasets.WITH_REPLIES:
            firsts = (outdated_first(each)[0] for each in every)
            rows.append([f"{name}: the outdated one is first", updates, *firsts])
    head = ["Set", "Questions", "Shipped", "Fitted without it", *baselines.NAMES]
    return table(*([head, rows] if held_out else [_cut(head), map(_cut, rows)]))


def _cut(row: Sequence) -> list:
    return [*row[:3], *row[4:]]


def ablation(sets: Sets) -> str:
    """Return a table of recall with the weights fitted again without each group of signals."""
    taught = fit.cases(sets)
    weights = {name: fit.fit(taught, without) for name, without in GROUPS.items()}
    never = [-99.0 * (name == "hop") for name in HOP_SIGNALS]
    weights = {"nothing": shipped(), **weights, "hops": shipped()._replace(hops=never)}
    rows = [[n, *(recall(answers(c, own)) for c in sets.values())] for n, own in weights.items()]
    rows.append(["the cut-off", *(recall(answers(c, cutoff=False)) for c in sets.values())])
    rows.append(["vectors", *(recall(answers(c, vector=None)) for c in sets.values())])
    return table(["Without", *sets], rows)


def preferences(embedder: Embedder) -> str:
    """Return a table of how often a preference is found for a request that shares no word."""
    questions = [
        Question(request, frozenset([place]), "preference")
        for place, request in enumerate(PREFERENCES.values())
    ]
    others = [turn["text"] for turn in datasets.lives(unseen=True)[0].items]
    alone = [{"text": text} for text in (*PREFERENCES, *others)]
    turns = [item | {"role": "user", "thread_id": str(n % 20)} for n, item in enumerate(alone)]
    rows = []
    for name, items in {"alone": alone, "as a turn": turns}.items():
        corpora = prepare([Corpus(name, items, questions, items is turns)], embedder)
        every = answers(corpora), *baselines.answers(corpora).values()
        rows.append([name, *map(recall, every)])
    return table(["A preference, stored", "Shipped", *baselines.NAMES], rows)


def cutoff(embedder: Embedder) -> str:
    """Return a table of the shares of queries that the cut-off gets right."""
    items = [{"text": text} for text in PARAPHRASES]
    every, *single = prepare([Corpus("", own, []) for own in (items, *zip(items))], embedder)

    def finds(corpus: Prepared, texts: Collection[str]) -> float:
        queries = (Query(text, embedder.query(text), 10, 0) for text in texts)
        return fmean(bool(rank([corpus.index], query)) for query in queries)

    pairs = zip(single, PARAPHRASES.values(), strict=True)
    rows = {
        "A paraphrase finds the only memory": fmean(finds(c, [q]) for c, q in pairs),
        "An unrelated query finds nothing in 1": 1 - fmean(finds(c, UNRELATED) for c in single),
        f"An unrelated query finds nothing in {len(items)}": 1 - finds(every, UNRELATED),
    }
    return table(["The cut-off", "Share"], rows.items())


def prepared_sets(folder: Path, embedder: Embedder, only: Collection[str] = ()) -> Sets:
    """Prepare the folder's sets and the lives, or only those that are named."""
    sets = datasets.with_our_own(datasets.load(folder))
    return {n: prepare(own, embedder) for n, own in sets.items() if n in (only or sets)}


def main() -> None:
    """Print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", default=(), metavar="SET", help="skips the fitting")
    parser.add_argument("--embeddings", help="another embedder, such as multilingual")
    parser.add_argument("--ablation", action="store_true", help="also leave out each signal")
    given = parser.parse_args()
    embedder = Embedder(given.embeddings)
    sets = prepared_sets(given.folder, embedder, given.only)
    print(comparison(sets, held_out=not given.only), end="\n\n", flush=True)
    if not given.only:
        print(preferences(embedder), cutoff(embedder), sep="\n\n", end="\n\n")
    if given.ablation:
        print(ablation(sets))


if __name__ == "__main__":
    main()
