"""Weighs what a search found, and what else was stated, against a question."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from langgraph_memory.context.links import Statement
from langgraph_memory.context.rendering import Line, Style
from langgraph_memory.context.statements import Statements
from langgraph_memory.extraction import features, kinds
from langgraph_memory.extraction.corrections import products
from langgraph_memory.extraction.features import Floats
from langgraph_memory.extraction.kinds import Traits
from langgraph_memory.types import Hit

WEIGHTS = {
    "search": 0.45,
    "meaning": 1.0,
    "topic": 0.45,
    "neighbour": 0.6,
    "speaker": 0.3,
    "outdated": -0.15,
    "lasting": 0.35,
    "request": -0.2,
    "safety": 0.3,
    "change": 0.4,
    "foreign": -0.3,
    "passing": -0.3,
}
"""What each signal counts for. Those from `lasting` on are the statement's traits."""
_TRAITS = np.array([WEIGHTS.get(name, 0) for name in Traits._fields], np.float32)
_UNSEARCHED = 0.3
"""How near to the question a statement must be, if the search did not find it."""
_MOST_WEIGHED = 45
_STATED = 0.25
_SAME_SUBJECT = 0.5
_UNSTATED = 0.65
"""Stands in for the topic and the traits of a hit that has none."""
_PASSING_SECONDS = 7 * 86_400


class Question(NamedTuple):
    """The message to be answered, as the classifier and the embedder read it in its thread."""

    text: str
    traits: Traits
    topics: Floats
    vectors: Floats | None
    """The default embedder's: a row for the message alone, and one for it after the turn before."""
    legible: float
    """How much of it that embedder can read, from 0 to 1."""
    speaker: str | None

    @property
    def is_about_chats(self) -> bool:
        return self.traits.about_reply + self.traits.about_chat > max(0.2, self.traits.about_me)

    @property
    def is_about_user(self) -> bool:
        return self.traits.about_me > max(0.3, self.traits.about_reply)


@dataclass
class Candidate:
    """A memory that may be shown."""

    found: Hit | Statement
    value: float
    holder: Statements | None = None
    marks: dict[str, Any] = field(default_factory=dict)
    """For a statement, the fields of its hit that depend on who asks what."""
    after: str = ""

    @property
    def text(self) -> str:
        return self.found.text if isinstance(self.found, Hit) else str(self.found.row.text)

    @cached_property
    def hit(self) -> Hit:
        if isinstance(self.found, Hit):
            return self.found
        return self.found.hit.model_copy(update=self.marks)

    def with_corrections(self) -> Iterator["Candidate"]:
        """Yield what may correct this memory, and then the memory."""
        for later in self.found.corrections() if isinstance(self.found, Statement) else ():
            marks = self.marks | {"signals": {"correction": 1.0}}
            yield Candidate(later, self.value, self.holder, marks)
        yield self

    def line(self, style: Style, most: int) -> Line | None:
        after, earlier = self.after, bool(self.hit.superseded_by)
        if isinstance(self.found, Statement) and self.holder:
            with self.holder.lock:
                after = self.holder.antecedent(self.found)
            earlier = self.found.is_outdated
        return style.line(self.hit, most, after=after, earlier=earlier)


def by_rank(rank: int, question: Question) -> float:
    """The search counts for more where the default embedder has less to say."""
    return WEIGHTS["search"] * (2.5 - 1.5 * question.legible) * 4 / (4 + rank)


def stated(
    held: Statements, question: Question, hits: Sequence[Hit], where: dict[str, bool]
) -> list[Candidate]:
    """Return the statements that bear on a question. `where` has their `own` and `shared`."""
    if not held.all:
        return []
    shapes, ranks = held.shapes, {}
    threads, search = np.array(held.threads), np.zeros(len(held.all), np.float32)
    meaning, beside = np.zeros_like(search), np.zeros_like(search)
    for number, hit in enumerate(hits):
        value = by_rank(number, question) * (1 + hit.score / max(hits[0].score, 1e-9)) / 2
        if statement := held.by_id.get(hit.id):
            ranks[statement.place], search[statement.place] = number, value
        elif hit.thread_id and number < 8:  # A request or a reply speaks for its whole thread.
            beside[threads == hash(hit.thread_id)] += value
    if question.vectors is not None:
        cosines = products(question.vectors, shapes.vectors).max(0)
        meaning += WEIGHTS["meaning"] * question.legible * cosines
    lasting = shapes.trait("lasting")
    beside = np.maximum(beside, _best_neighbour(meaning + search, threads))
    columns = {
        "search": search,
        "meaning": meaning,
        "topic": WEIGHTS["topic"] * np.matvec(np.sqrt(shapes.topics), np.sqrt(question.topics)),
        "neighbour": WEIGHTS["neighbour"] * np.minimum(beside, 0.5) * lasting,
        "traits": np.matvec(shapes.traits, _TRAITS),
    }
    table = np.array([*columns.values()])
    near = np.flatnonzero((table[:-1].sum(0) > _UNSEARCHED) & (lasting > 0.15) | (search > 0))
    near = near[np.argsort(-table[:, near].sum(0))[: max(_MOST_WEIGHED, 2 * len(hits))]]

    best: dict[Statement, Candidate] = {}
    for place, row in zip(near.tolist(), table[:, near].T.tolist(), strict=True):
        statement, rank = held.all[place], ranks.get(place)
        if not _may_be_shown(statement, question, rank, meaning.item(place)):
            continue
        signals = dict(zip(columns, row, strict=True))
        if statement.is_outdated:
            signals["outdated"] = WEIGHTS["outdated"]
        if question.speaker and statement.row.author == question.speaker:
            signals["speaker"] = WEIGHTS["speaker"]
        value, latest = sum(signals.values()), statement.latest_wording
        if latest not in best or value > best[latest].value:
            marks: dict[str, Any] = where | {"signals": signals, "score": min(max(value, 0) / 2, 1)}
            if rank is not None and latest is statement:
                marks |= {name: getattr(hits[rank], name) for name in ("ids", "repeats", "facts")}
            if latest.is_outdated and latest.corrected_by:
                marks["superseded_by"] = latest.corrected_by[0][1].id
            best[latest] = Candidate(latest, value, held, marks)
    return list(best.values())


def _best_neighbour(nearness: Floats, threads: NDArray[np.int64]) -> Floats:
    """What is said in one breath is often about one thing, though only a part of it says so."""
    above = nearness - nearness.mean()
    best = np.zeros_like(nearness)
    for step in (1, 2):
        same = threads[step:] == threads[:-step]
        best[step:] = np.maximum(best[step:], above[:-step] * same)
        best[:-step] = np.maximum(best[:-step], above[step:] * same)
    return best


def _may_be_shown(
    statement: Statement, question: Question, rank: int | None, cosine: float
) -> bool:
    """Words that are not about the user as they are now come only when they are asked about."""
    traits, row = statement.traits, statement.row
    if row.pinned:
        return True
    if statement.kind in ("request", "chatter") and traits.lasting + traits.answer < _STATED:
        return rank is not None and _is_worth_repeating(row.text, question, rank)
    is_over = traits.passing > 0.4 and time.time() - row.at > _PASSING_SECONDS
    is_revoked = statement.kind == "instruction" and statement.is_outdated
    is_foreign = traits.is_foreign
    if is_over or is_revoked or is_foreign or traits.secret > 0.4:
        if rank == 0 and cosine > _SAME_SUBJECT and not is_foreign:
            return True
        return rank is not None and is_asked_about(row.text, question, rank, is_foreign)
    return True


def is_asked_about(said: str, question: Question, rank: int, is_foreign: bool = False) -> bool:
    """Whether a text is among the best hits, and has a good part of the question's rare words.

    One everyday word, as in "where do I live?", is too little to ask for someone else's text.
    """
    if rank > 2 or question.is_about_user:
        return False
    asked = features.word_weights(question.text, kinds.classifier().rarity)
    whole = features.folded(said)
    shared = sum(weight for stem, weight in asked.items() if weight > 0.17 and stem in whole)
    needed = sum(asked.values()) * (0.15 if question.is_about_chats else 0.3)
    return shared > max(needed if rank else min(needed, 0.7), 0.35 * is_foreign)


def unstated(question: Question, hit: Hit, rank: int, cosine: float) -> Candidate | None:
    """Weigh a hit that is no statement: a passage, a store item, or an old request."""
    if hit.kind in ("request", "chatter") and not _is_worth_repeating(hit.text, question, rank):
        return None
    return Candidate(hit, by_rank(rank, question) + WEIGHTS["meaning"] * cosine + _UNSTATED)


def _is_worth_repeating(said: str, question: Question, rank: int) -> bool:
    """An old request is of use only for what it holds, such as a pasted text or a code."""
    if question.traits.about_chat > 0.3:
        return rank < 8
    classifier = kinds.classifier()
    if rank > 2 or not is_asked_about(
        said, question, rank, classifier.read(said).traits.is_foreign
    ):
        return False
    asked = features.folded(question.text)
    words = features.word_weights(said, classifier.rarity)
    news = sum(weight for stem, weight in words.items() if stem not in asked)
    return news > 1 or any(number not in asked for number in features.numbers(said))
