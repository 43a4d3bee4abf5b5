"""Scores the answers to a set's questions."""

from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

from benchmarks.datasets import Corpus, Question

type Answers = list[tuple[Question, Sequence[int]]]
"""Each question, with the places of the memories that came back, the best first."""


def recall(answers: Answers) -> float:
    """Return the mean share of evidence that came back. 2Wiki counts all of it or nothing."""
    shares = []
    for question, found in answers:
        share = len(question.evidence.intersection(found[: question.limit])) / len(
            question.evidence
        )
        shares.append(share == 1 if question.category == "2wiki" else share)
    return fmean(shares)


def outdated_first(answers: Answers) -> tuple[int, int]:
    """Count the updates whose outdated memory came first, and all the updates."""
    updates = [(question, found) for question, found in answers if question.stale]
    firsts = [
        next((place in question.stale for place in found if place in either), False)
        for question, found in updates
        for either in [question.stale | question.evidence]
    ]
    return sum(firsts), len(updates)


def by_text(corpus: Corpus, search: Callable[[Question], Iterable[str]]) -> Answers:
    """Ask a search that returns texts. One hit is one memory, even if others say the same."""
    answers: Answers = []
    for question in corpus.questions:
        labelled = [*sorted(question.evidence), *sorted(question.stale)]
        found = []
        for text in search(question):
            same = (p for p in labelled if corpus.items[p]["text"].strip() == text.strip())
            found.append(next((place for place in same if place not in found), -1))
        answers.append((question, found))
    return answers
