"""Weighs what a search found, and what else was stated, against a question."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from langgraph_memory.context.links import Statement
from langgraph_memory.context.rendering import Line, Style
from langgraph_memory.context.statements import Statements
from langgraph_memory.extraction import features, kinds
from langgraph_memory.extraction.features import Floats
from langgraph_memory.extraction.kinds import Reading
from langgraph_memory.types import Hit

_WEIGHTS = {"search": 0.6, "meaning": 1.0, "topic": 0.4, "lasting": 0.25, "speaker": 0.3}
_UNSEARCHED = 0.27
"""What meaning and topic must add up to for a statement that the search did not find."""
_MOST_UNSEARCHED = 40
_PASSING_SECONDS = 7 * 86_400


class Question(NamedTuple):
    """The message to be answered, as the classifier and the embedder read it in its thread."""

    text: str
    reading: Reading
    vector: Floats | None
    """The default embedder's."""
    speaker: str | None


@dataclass(slots=True)
class Candidate:
    """A memory that may be shown."""

    hit: Hit
    value: float
    statement: Statement | None = None
    holder: Statements | None = None
    after: str = ""

    def with_corrections(self) -> Iterator["Candidate"]:
        """Yield what may correct this memory, and then the memory."""
        for later in self.statement.corrections() if self.statement else ():
            where = {"own": self.hit.own, "shared": self.hit.shared, "score": self.hit.score}
            hit = later.hit.model_copy(update=where | {"signals": {"correction": 1.0}})
            yield Candidate(hit, self.value, later, self.holder)
        yield self

    def line(self, style: Style, most: int) -> Line | None:
        after, earlier = self.after, bool(self.hit.superseded_by)
        if self.statement and self.holder:
            with self.holder.lock:
                after = self.holder.antecedent(self.statement)
            earlier = self.statement.is_outdated
        return style.line(self.hit, most, after=after, earlier=earlier)


def by_rank(rank: int) -> float:
    return _WEIGHTS["search"] * 4 / (4 + rank)


def stated(
    held: Statements, question: Question, hits: Sequence[Hit], where: dict[str, bool]
) -> list[Candidate]:
    """Return the statements that bear on a question. `where` has their `own` and `shared`."""
    if not held.all:
        return []
    shapes = held.shapes
    topic = _WEIGHTS["topic"] * (shapes.topics @ question.reading.topics)
    meaning = np.zeros_like(topic)
    if question.vector is not None:
        meaning = _WEIGHTS["meaning"] * (shapes.vectors @ question.vector)
    lasting = _WEIGHTS["lasting"] * shapes.trait("lasting")
    found = {
        statement.place: (rank, hit)
        for rank, hit in enumerate(hits)
        if (statement := held.by_id.get(hit.id))
    }
    near = np.flatnonzero((meaning + topic > _UNSEARCHED) & (shapes.trait("lasting") > 0.25))
    near = near[np.argsort(-(meaning + topic + lasting)[near])[:_MOST_UNSEARCHED]]

    best: dict[Statement, Candidate] = {}
    for place in dict.fromkeys([*found, *near.tolist()]):
        statement, (rank, hit) = held.all[place], found.get(place, (None, None))
        if not _may_be_shown(statement, question, rank):
            continue
        signals = {
            "search": 0.0 if rank is None else by_rank(rank),
            "meaning": float(meaning[place]),
            "topic": float(topic[place]),
            "lasting": float(lasting[place]),
        }
        if question.speaker and statement.row.author == question.speaker:
            signals["speaker"] = _WEIGHTS["speaker"]
        value, latest = sum(signals.values()), statement.latest_wording
        if latest not in best or value > best[latest].value:
            if hit is None or latest is not statement:
                hit = latest.hit.model_copy(
                    update=where | {"signals": signals, "score": min(value / 2, 1)}
                )
            best[latest] = Candidate(hit, value, latest, held)
    return list(best.values())


def _may_be_shown(statement: Statement, question: Question, rank: int | None) -> bool:
    """Words that are not about the user as they are now come only when they are asked about."""
    traits, row = statement.traits, statement.row
    is_over = traits.passing > 0.5 and time.time() - row.at > _PASSING_SECONDS
    is_revoked = statement.kind == "instruction" and statement.is_outdated
    if row.pinned:
        return True
    if statement.kind == "request" and traits.lasting + traits.answer < 0.12:
        return rank is not None and _is_worth_repeating(row.text, question, rank)
    if is_over or is_revoked or traits.secret > 0.4 or (traits.foreign > 0.5 > traits.lasting):
        return rank is not None and is_asked_about(row.text, question, rank)
    return True


def is_asked_about(said: str, question: Question, rank: int) -> bool:
    traits = question.reading.traits
    if rank > 2:
        return False
    shared = features.share_of_rare_words(question.text, said, kinds.classifier().rarity)
    return shared > (0.15 if traits.about_chat + traits.about_reply > 0.3 else 0.45)


def unstated(question: Question, hit: Hit, rank: int, cosine: float) -> Candidate | None:
    """Weigh a hit that is no statement: a passage, a store item, or an old request."""
    if hit.kind in ("request", "chatter") and not _is_worth_repeating(hit.text, question, rank):
        return None
    return Candidate(hit, by_rank(rank) + _WEIGHTS["meaning"] * cosine + _WEIGHTS["lasting"] + 0.1)


def _is_worth_repeating(said: str, question: Question, rank: int) -> bool:
    """An old request is of use only for what it holds, such as a pasted text or a code."""
    if question.reading.traits.about_chat > 0.3:
        return rank < 8
    if not is_asked_about(said, question, rank):
        return False
    has_news = features.names(said) - set(question.text.casefold().split()) or features.numbers(
        said
    )
    return bool(has_news) or kinds.classifier().read(said).traits.foreign > 0.5
