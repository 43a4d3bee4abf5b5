"""The memories and queries that are timed: LoCoMo's, or generated ones."""

import random
from collections.abc import Iterator, Sequence
from itertools import count, islice
from pathlib import Path

from benchmarks import datasets

PEOPLE = "Ana Ben Chloe Dev Elif Femi Greta Hugo Imani Jonas Kaori Luis".split()  # noqa: SIM905
PLACES = "Lisbon Oslo Nairobi Osaka Quito Leeds Austin Hanoi Turin Perth".split()  # noqa: SIM905
THINGS = "violin kayak passport invoice garden camera lease recipe bicycle thesis".split()  # noqa: SIM905
DEEDS = "sold repaired lost insured painted borrowed renewed ordered cleaned found".split()  # noqa: SIM905
ASIDES = (
    "It took far longer than either of us had planned.",
    "I am still not sure that it was worth the money!",
    "Have you ever had to do that in the middle of winter?",
    "My sister thinks that we should try again next spring.",
    "Anyway, work has been busy, so I have hardly been outside.",
)


def _generated(size: int = 3_000) -> tuple[list[str], list[tuple[int, str]]]:
    pick = random.Random(0).choice
    turns, questions = [], []
    for n in range(size):
        who, friend, deed, thing, place = map(pick, (PEOPLE, PEOPLE, DEEDS, THINGS, PLACES))
        turns.append(f"{who}: I {deed} the {thing} with {friend} in {place}. {pick(ASIDES)}")
        questions.append((n, f"What did {who} and {friend} do about the {thing} in {place}?"))
    return turns, questions


def distinct(texts: Sequence[str]) -> Iterator[str]:
    """The texts without end and without a repeat: later laps are numbered."""
    unique = list(dict.fromkeys(texts))
    for lap in count():
        yield from (f"{text} ({lap})" if lap else text for text in unique)


class Texts:
    """`stored` fills a session. `fresh` and `queries` never give the same text twice."""

    def __init__(self, data: Path | None, size: int) -> None:
        turns: list[str] = []
        questions: list[tuple[int, str]] = []
        for corpus in datasets.locomo(data) if data else []:
            questions += [(len(turns) + min(q.evidence), q.text) for q in corpus.questions]
            turns += [item["text"] for item in corpus.items]
        if not data:
            turns, questions = _generated()
        self.fresh = distinct(turns)
        self.stored = list(islice(self.fresh, size))
        self.queries = distinct([text for place, text in questions if place < size])


def query_for(text: str) -> str:
    """A query that asks for this memory."""
    words = text.split()
    return " ".join(["Who said", *words[1:-1][:10], words[-1]])


def source(data: Path | None) -> str:
    return "LoCoMo's turns and questions" if data else "generated text"
