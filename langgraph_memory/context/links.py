"""A stated memory, and its guessed links to the later ones that correct or repeat it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from langgraph_memory.context.antecedents import BARE
from langgraph_memory.context.rendering import Line
from langgraph_memory.extraction import corrections, features, kinds, subjects
from langgraph_memory.extraction.corrections import Shapes
from langgraph_memory.extraction.kinds import Traits
from langgraph_memory.memories import reading
from langgraph_memory.search.searcher import hit
from langgraph_memory.types import Hit

OUTDATES = 0.6
"""A correction that is this likely takes the earlier statement out of the profile."""
MAY_CORRECT = 0.15
"""A correction that is this likely is shown wherever the earlier statement is."""
_REPEATS, _SAME_WORDS = 0.5, 0.85
_MOST_CORRECTIONS = 2
_LEAST_SIGN = 0.2
"""Unless its topic is plainly the same, a correction must sound like a change or share words."""
_RIVAL = 0.7
"""A second correction is shown only if it is nearly as likely as the first."""
CLAIMS = ("pinned", "instruction", "safety", "importance")
_LEAST_IMPORTANCE = 14
_MAY_BE_ORDER = 0.25
"""A message that is this likely to be an instruction is shown too, but among the facts."""
_POINTS_A_SECOND = 6 / (365 * 86_400)
"""A year's age costs 6 points of importance. Only differences count, so time changes no order."""


@dataclass(eq=False)
class Statement:
    """A memory, with the guesses about it."""

    id: str
    row: Any
    traits: Traits
    kind: str
    importance: int
    is_embedded: bool
    place: int = 0
    corrected_by: list[tuple[float, "Statement"]] = field(default_factory=list)
    """The later statements that may correct it, the likeliest first."""
    repeated_by: "Statement | None" = None
    repeats: list["Statement"] = field(default_factory=list)
    """The earlier statements that say the same."""
    revokes: bool = False
    """Whether it outdates an instruction."""
    antecedent: str | None = None
    """The earlier words that it cannot be understood without. None until they are looked up."""
    lines: dict[object, Line | None] = field(default_factory=dict)
    """How the profile has written it, by the arguments that decide that."""

    @property
    def order(self) -> tuple[float, int]:
        return self.row.at, self.row.position

    @property
    def is_outdated(self) -> bool:
        is_corrected = bool(self.corrected_by) and self.corrected_by[0][0] >= OUTDATES
        row = self.row
        return (is_corrected or bool(row.superseded_by)) and not (row.pinned or row.restored)

    @cached_property
    def claim(self) -> str | None:
        """Which of `CLAIMS` it has to a place in the profile, for as long as it is current."""
        traits = self.traits
        if self.row.pinned:
            return "pinned"
        if traits.secret > 0.4 or traits.is_foreign:
            return None
        may_be_order = traits.order > _MAY_BE_ORDER and self.row.origin == "turn"
        if self.kind == "instruction" or may_be_order:
            return "instruction"
        if self.kind != "fact" or traits.passing > 0.5 or traits.answer > BARE:
            return None
        if traits.safety > 0.4:
            return "safety"
        if traits.request > 0.9 and features.is_bare_question(self.row.text):
            return None
        return "importance" if self.importance >= _LEAST_IMPORTANCE else None

    @cached_property
    def priority(self) -> tuple[int, float]:
        """Sorts the foremost claim first. A long text has to be worth its room."""
        points = 100 * self.traits.order if self.claim == "instruction" else self.importance
        points -= min(len(self.gist.encode()), 400) / 25
        return CLAIMS.index(self.claim), -points - self.row.at * _POINTS_A_SECOND

    @property
    def latest_wording(self) -> "Statement":
        found = self
        while found.repeated_by and not found.row.pinned:
            found = found.repeated_by
        return found

    @property
    def current(self) -> "Statement":
        """The last in its line of repeats and sure corrections."""
        found = self.latest_wording
        while found.is_outdated and found.corrected_by:
            later = found.corrected_by[0][1].latest_wording
            if later.order <= found.order:
                break
            found = later
        return found

    def corrections(self) -> list["Statement"]:
        """What must be shown with it, the latest first."""
        links = [] if self.row.restored else self.corrected_by
        later = {each.current: None for chance, each in links if chance > links[0][0] * _RIVAL}
        return sorted(later.keys() - {self}, key=lambda each: each.order, reverse=True)

    @cached_property
    def gist(self) -> str:
        """Its text without what was pasted into it."""
        said: str = self.row.text
        if self.traits.foreign < kinds.OWN and len(said) < 2_000:
            return said
        return features.unquoted(said) if self.row.origin == "turn" and len(said) < 20_000 else said

    @cached_property
    def hit(self) -> Hit:
        """Its `ids` hold only word-for-word repeats, so that no guess can delete a memory."""
        same = [
            each.id
            for each in self.repeats
            if all(getattr(each.row, name) == getattr(self.row, name) for name in reading.SAME)
        ]
        return hit(self.row, score=self.importance / 100, kind=self.kind, ids=[self.id, *same])


def link(statements: Sequence[Statement], shapes: Shapes, first: int) -> None:
    """Compare the statements from the place `first` on with their nearest neighbours."""
    one, other, alike = corrections.neighbours(shapes, first)
    if not len(one):
        return
    swapped = [statements[a].row.at > statements[b].row.at for a, b in zip(one, other, strict=True)]
    earlier, later = np.where(swapped, other, one), np.where(swapped, one, other)
    chances = corrections.judge(shapes, earlier, later, alike)
    likely = np.flatnonzero((chances.sum(1) > MAY_CORRECT) | (alike[:, 1] > _SAME_WORDS))
    likeliest: dict[Statement, float] = {}
    for pair in likely[np.argsort(-chances[likely, 0])].tolist():
        old, new = statements[earlier[pair]], statements[later[pair]]
        if old.row.author != new.row.author or old.row.key is not None:
            continue
        corrects, repeats = chances[pair].tolist()
        _, shared_words, same_topic = alike[pair].tolist()
        if _says_the_same(old, new, repeats, shared_words):
            _merge(old, new)
            continue
        # A message seldom corrects more than one thing, so its likeliest pair weakens the others.
        corrects *= corrects / likeliest.setdefault(new, corrects + 1e-9)
        if (chance := _believed(old, new, corrects, shared_words, same_topic)) > MAY_CORRECT:
            old.corrected_by.append((chance, new))
            old.corrected_by.sort(key=lambda link: (link[0], link[1].order), reverse=True)
            del old.corrected_by[_MOST_CORRECTIONS:]
            new.revokes |= old.kind == "instruction" and old.is_outdated


def _says_the_same(old: Statement, new: Statement, chance: float, shared_words: float) -> bool:
    if old.row.metadata != new.row.metadata or old.traits.answer > BARE:
        return False
    if old.kind == "instruction" and new.kind != "instruction":
        return False
    if old.row.text == new.row.text:
        return True
    if new.row.text.endswith("?") and not old.row.text.endswith("?"):
        return False  # "Am I allergic to it?" must not stand in for the answer.
    if chance < _REPEATS or new.importance < old.importance / 2:
        return False
    texts, rarity = (old.row.text, new.row.text), kinds.classifier().rarity
    is_safety = old.traits.safety > 0.4
    if is_safety and not (shared_words > 0.6 and features.has_same_subject(*texts[::-1], rarity)):
        return False
    if (is_safety or old.kind == "instruction") and subjects.says_more(*texts):
        return False
    if subjects.holds_more(*texts):
        return False
    return shared_words > 0.1 and not (features.differ_in_detail(*texts) or subjects.differ(*texts))


def _believed(
    old: Statement, new: Statement, chance: float, shared_words: float, same_topic: float
) -> float:
    """Losing a health fact or an instruction costs more than showing an outdated one."""
    traits = new.traits
    if traits.passing > 0.5 or traits.is_foreign:
        return 0
    if old.kind == "instruction":
        if new.row.origin not in kinds.MAY_INSTRUCT or traits.order + traits.change < 0.15:
            return 0
        chance = max(chance, 0.9 * (traits.revoke > 0.4 and shared_words > 0.4))
        is_plain = new.kind == "instruction" and (chance > 0.9 or traits.revoke > 0.4)
        sure = not new.revokes and (is_plain or shared_words > 0.4)
        if sure and chance >= OUTDATES:
            is_another = same_topic < 0.5 and traits.revoke < 0.6 and chance < 0.87
            sure = not (is_another or subjects.leaves_an_order(old.row.text, new.row.text))
    elif traits.change + max(shared_words, 0) < _LEAST_SIGN and same_topic < 0.6:
        return 0
    else:
        sure = new.kind == "fact" and traits.change > 0.5 and max(shared_words, same_topic) > 0.2
        if old.traits.safety > 0.4:
            sure = sure and shared_words > 0.3
        has_new_number = shared_words > _SAME_WORDS and _has_other_numbers(old, new)
        if has_new_number or (chance >= OUTDATES and not sure and old.traits.safety <= 0.4):
            sure = features.has_same_subject(old.row.text, new.row.text, kinds.classifier().rarity)
            chance = max(chance, 0.9 * (sure and has_new_number))
        sure = sure and not (chance >= OUTDATES and subjects.differ(old.row.text, new.row.text))
    return chance if sure else min(chance, OUTDATES - 0.01)


def _has_other_numbers(old: Statement, new: Statement) -> bool:
    before, after = features.numbers(old.row.text), features.numbers(new.row.text)
    return bool(before and after and before != after)


def _merge(old: Statement, new: Statement) -> None:
    old, new = sorted((old.latest_wording, new.latest_wording), key=lambda each: each.order)
    if old is not new and not old.row.pinned:
        old.repeated_by = new
        new.repeats += [old, *old.repeats]
        new.lines.clear()
        vars(new).pop("hit", None)
