"""Weighs what a search found, and what else was stated, against a question."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from langgraph_memory.context.links import Statement
from langgraph_memory.context.rendering import Line, Style
from langgraph_memory.context.statements import Statements
from langgraph_memory.extraction import features, kinds
from langgraph_memory.extraction.features import Floats
from langgraph_memory.extraction.kinds import Traits
from langgraph_memory.types import Hit

WEIGHTS = {
    "search": 0.5,
    "meaning": 1.0,
    "topic": 0.4,
    "lasting": 0.3,
    "speaker": 0.3,
    "outdated": -0.15,
    "length": -0.1,
}
_UNSEARCHED = 0.15
"""What meaning and topic must add up to for a statement that the search did not find."""
_MOST_UNSEARCHED = 30
_PASSING_SECONDS = 7 * 86_400


class Question(NamedTuple):
    """The message to be answered, as the classifier and the embedder read it in its thread."""

    text: str
    traits: Traits
    topics: Floats
    vectors: Floats | None
    """The default embedder's: a row for the message alone, and one for it after the turn before."""
    speaker: str | None

    @property
    def is_about_chats(self) -> bool:
        return self.traits.about_reply + self.traits.about_chat > 0.3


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


def by_rank(rank: int) -> float:
    return WEIGHTS["search"] * 4 / (4 + rank)


def stated(
    held: Statements, question: Question, hits: Sequence[Hit], where: dict[str, bool]
) -> list[Candidate]:
    """Return the statements that bear on a question. `where` has their `own` and `shared`."""
    if not held.all:
        return []
    shapes = held.shapes
    topic = WEIGHTS["topic"] * (shapes.topics @ question.topics)
    meaning = np.zeros_like(topic)
    if question.vectors is not None:
        meaning = WEIGHTS["meaning"] * (question.vectors @ shapes.vectors.T).max(0)
    lasting = shapes.trait("lasting")
    ranks = {each.place: n for n, hit in enumerate(hits) if (each := held.by_id.get(hit.id))}
    near = np.flatnonzero((meaning + topic > _UNSEARCHED) & (lasting > 0.2))
    lasting = WEIGHTS["lasting"] * lasting
    near = near[np.argsort(-(meaning + topic + lasting)[near])[:_MOST_UNSEARCHED]]

    best: dict[Statement, Candidate] = {}
    for place in dict.fromkeys([*ranks, *near.tolist()]):
        statement, rank = held.all[place], ranks.get(place)
        if not _may_be_shown(statement, question, rank):
            continue
        signals = {
            "search": 0.0 if rank is None else by_rank(rank),
            "meaning": meaning.item(place),
            "topic": topic.item(place),
            "lasting": lasting.item(place),
            "length": WEIGHTS["length"] * min(len(statement.gist) / 300, 1),
        }
        if statement.is_outdated:
            signals["outdated"] = WEIGHTS["outdated"]
        if question.speaker and statement.row.author == question.speaker:
            signals["speaker"] = WEIGHTS["speaker"]
        value, latest = sum(signals.values()), statement.latest_wording
        if latest not in best or value > best[latest].value:
            marks: dict[str, Any] = where | {"signals": signals, "score": min(max(value, 0) / 2, 1)}
            if rank is not None and latest is statement:
                marks |= {name: getattr(hits[rank], name) for name in ("ids", "repeats", "facts")}
            best[latest] = Candidate(latest, value, held, marks)
    return list(best.values())


def _may_be_shown(statement: Statement, question: Question, rank: int | None) -> bool:
    """Words that are not about the user as they are now come only when they are asked about."""
    traits, row = statement.traits, statement.row
    if row.pinned:
        return True
    if statement.kind in ("request", "chatter") and traits.lasting + traits.answer < 0.12:
        return rank is not None and _is_worth_repeating(row.text, question, rank)
    is_over = traits.passing > 0.4 and time.time() - row.at > _PASSING_SECONDS
    is_revoked = statement.kind == "instruction" and statement.is_outdated
    is_foreign = traits.foreign > max(0.3, traits.lasting)
    if is_over or is_revoked or is_foreign or traits.secret > 0.4:
        return rank is not None and is_asked_about(row.text, question, rank)
    return True


def is_asked_about(said: str, question: Question, rank: int) -> bool:
    """Whether a text is among the best hits, and has a good part of the question's rare words."""
    if rank > 2:
        return False
    asked = features.word_weights(question.text, kinds.classifier().rarity)
    whole = features.folded(said)
    shared = sum(weight for stem, weight in asked.items() if stem in whole)
    return shared > max(0.2, sum(asked.values()) * (0.15 if question.is_about_chats else 0.4))


def unstated(question: Question, hit: Hit, rank: int, cosine: float) -> Candidate | None:
    """Weigh a hit that is no statement: a passage, a store item, or an old request."""
    if hit.kind in ("request", "chatter") and not _is_worth_repeating(hit.text, question, rank):
        return None
    return Candidate(hit, by_rank(rank) + WEIGHTS["meaning"] * cosine + WEIGHTS["lasting"] + 0.1)


def _is_worth_repeating(said: str, question: Question, rank: int) -> bool:
    """An old request is of use only for what it holds, such as a pasted text or a code."""
    if question.traits.about_chat > 0.3:
        return rank < 8
    if not is_asked_about(said, question, rank):
        return False
    asked = features.folded(question.text)
    details = features.names(said) | features.numbers(said)
    is_long = len(said) > 2 * len(question.text) + 40
    return is_long or any(each not in asked for each in details)
