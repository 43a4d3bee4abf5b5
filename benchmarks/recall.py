"""Measures recall on LoCoMo and 2Wiki: python -m benchmarks.recall DATA_FOLDER [--ablation].

Each figure is held out: its weights were fitted without the conversation, or the fifth of 2Wiki's
questions, that they are tried on. `through_memory` alone uses the weights that the package ships.
"""

import argparse
import tempfile
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

from benchmarks import fit
from benchmarks.datasets import CATEGORIES, Question, locomo, two_wiki
from benchmarks.everyday import PARAPHRASES, UNRELATED
from benchmarks.prepared import Prepared, indexed, plain, prepare
from langgraph_memory.search.embedding import Embedder
from langgraph_memory.search.entry import Entry, Query
from langgraph_memory.search.ranking import rank
from langgraph_memory.search.related import related
from langgraph_memory.search.weights import Weights

Figures = dict[str, float]
Answers = Iterable[tuple[Question, Collection[int]]]

GROUPS = {
    "neighbouring turns": (
        *("window", "words_before", "words_after", "meaning_before", "meaning_after", "reply"),
    ),
    "the thread's best": ("thread",),
    "author": ("author",),
    "dates": ("date", "told_later"),
    "kind of answer": ("says_when", "says_name"),
    "contrast and feedback": ("contrast", "feedback"),
    "kind of turn": ("length", "first_person", "timed", "asks", "opens"),
    "subject": ("subject",),
}


def figures(answers: Answers) -> Figures:
    """Return LoCoMo's recall, in all and by category, and the share of 2Wiki that is complete."""
    shares: dict[str, list[float]] = {
        name: [] for name in ("locomo", *CATEGORIES.values(), "2wiki")
    }
    for question, found in answers:
        share = len(question.evidence.intersection(found)) / len(question.evidence)
        if question.category == "2wiki":
            shares["2wiki"].append(share == 1)
        else:
            shares["locomo"].append(share)
            shares[question.category].append(share)
    return {name: fmean(values) for name, values in shares.items() if values}


def _answers(corpus: Prepared, weights: Sequence[Weights], cutoff: bool) -> Answers:
    index = indexed(corpus.entries)
    for number, (query, question) in enumerate(zip(corpus.queries, corpus.questions, strict=True)):
        hits = rank([index], replace(query, cutoff=cutoff), weights[number % len(weights)])
        yield question, [hit.position for hit in hits]


@cache
def _weights(folder: Path) -> list[Weights]:
    return fit.held_out(fit.lessons(*prepare(folder)))


def recall(
    folder: Path,
    change: Callable[[Entry], Entry] = lambda entry: entry,
    *,
    cutoff: bool = True,
    weights: Sequence[Weights] = (),
) -> Figures:
    """Return recall@10 and complete@8, after a change to each memory if one is given."""
    chats, wiki = prepare(folder)
    weights = weights or _weights(folder)
    runs = [*((chat, [own]) for chat, own in zip(chats, weights, strict=True)), (wiki, weights)]
    return figures(a for corpus, w in runs for a in _answers(corpus.changed(change), w, cutoff))


def conditions(folder: Path) -> dict[str, Figures]:
    """Return recall with the defaults, with parts turned off, and with less to go on."""
    return {
        "defaults": recall(folder),
        "graph off": recall(folder, lambda entry: entry._replace(facts="{}")),
        "cut-off off": recall(folder, cutoff=False),
        "no thread or author": recall(folder, plain),
        "no vectors yet": recall(folder, lambda entry: entry._replace(vectors=None)),
    }


def ablation(folder: Path) -> dict[str, Figures]:
    """Return recall with the weights fitted again without each group of signals."""
    lessons = fit.lessons(*prepare(folder))
    found = {
        name: recall(folder, weights=fit.held_out(lessons, without))
        for name, without in {"nothing": (), **GROUPS}.items()
    }

    def unrelated(terms):
        near = related(terms)
        return near._replace(closeness=0 * near.closeness)

    with patch("langgraph_memory.search.matching.related", unrelated):
        weights = fit.held_out(fit.lessons(*prepare(folder)))
        found["related words"] = recall(folder, weights=weights)
    with patch("langgraph_memory.search.ranking.SEEDS", 0):
        found["hops"] = recall(folder)
    return found


def cutoff_cost(folder: Path) -> Figures:
    """Return the recall that the cut-off costs, and the shares of queries that it gets right."""
    on, off, embedder = recall(folder), recall(folder, cutoff=False), Embedder()
    chats, wiki = prepare(folder)
    texts = list(PARAPHRASES)
    everyday = [
        Entry(place, place, text, 0, None, None, None, None, vectors, None)
        for place, (text, vectors) in enumerate(zip(texts, embedder.documents(texts), strict=True))
    ]

    def finds(sessions: Iterable[list[Entry]], queries: Collection[str]) -> list[bool]:
        asked = [Query(text, embedder.query(text), 10, 0) for text in queries]
        return [bool(rank([index], query)) for index in map(indexed, sessions) for query in asked]

    sessions = {
        "1 memory": [[entry] for entry in everyday],
        "30 memories": [everyday],
        "a conversation": [chat.entries for chat in chats],
        "2wiki": [wiki.entries],
    }
    return {
        "locomo lost": off["locomo"] - on["locomo"],
        "2wiki lost": off["2wiki"] - on["2wiki"],
        "paraphrases kept": fmean(finds([[e]], [PARAPHRASES[e.text]])[0] for e in everyday),
    } | {f"unrelated refused, {n}": 1 - fmean(finds(s, UNRELATED)) for n, s in sessions.items()}


def through_memory(folder: Path) -> Figures:
    """Return recall by `add_many`, `flush` and `search`, with a real worker."""
    from langgraph_memory import Memory

    answers = []
    with tempfile.TemporaryDirectory() as location, Memory(location) as memory:
        for corpus in (*locomo(folder), two_wiki(folder)):
            session, limit = memory.session(corpus.name), 8 if corpus.name == "2wiki" else 10
            places = {record.id: n for n, record in enumerate(session.add_many(corpus.items))}
            session.flush()
            for question in corpus.questions:
                hits = session.search(question.text, limit=limit)
                answers.append((question, [places[hit.id] for hit in hits]))
    return figures(answers)


def main() -> None:
    """Print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ablation", action="store_true", help="also leave out each signal")
    parser.add_argument("--memory", action="store_true", help="also go through a real store")
    arguments = parser.parse_args()
    rows = conditions(arguments.folder) | {"cut-off": cutoff_cost(arguments.folder)}
    if arguments.ablation:
        rows |= {f"without {name}": row for name, row in ablation(arguments.folder).items()}
    if arguments.memory:
        rows["through Memory"] = through_memory(arguments.folder)
    for name, row in rows.items():
        print(f"{name:32}", *(f"{key} {value:.3f}" for key, value in row.items()), sep="  ")


if __name__ == "__main__":
    main()
