"""Keeps only those of a model's words that the user's words, and the turns around them, support.

The checks compare words, so they refuse a fair paraphrase too. That costs nothing: the memory is
then shown as it was said.
"""

import re
from collections.abc import Iterable, Mapping
from datetime import date

from langgraph_memory.extraction.by_patterns import USER
from langgraph_memory.extraction.dates import without_dates
from langgraph_memory.extraction.texts import NOT, clauses, stems
from langgraph_memory.types import Fact

# Words that a note may add, because they state nothing.
_GLUE = set(stems("user called named name said says chose chosen picked also now will"))
# Words that a note may leave out: small talk, and what points at another turn.
_FILLER = set(
    stems(
        "hi hello hey oh ah ok okay yes yeah yep sure well thanks thank please btw way lol wow ugh "
        "just really actually anyway also now first second third one ones sounds fyi"
    )
)
_SUMMARY_GLUE = _GLUE | set(
    stems(
        "assistant asked answered replied discussed talked told mentioned explained recommended "
        "suggested advised decided agreed wanted needed planned noted shared offered helped gave "
        "conversation thread chat after before while because including both such later"
    )
)
_NAME_LENGTH = 100
UNNAMED_RELATION = "related_to"


class Grounds:
    """What one memory says, and what the turns around it say.

    Attributes:
        used: The positions of the turns whose words were needed by something that was accepted.
    """

    def __init__(self, text: str, author: str | None, day: date, around: Mapping[int, str]) -> None:
        self._text, self._day = text, day
        self._speaker = {USER, *stems(author or "")}
        self._said, self._clauses = stems(text), clauses(text.rstrip(".!?"))
        self._own = {*self._said, *self._speaker}
        self._around = {position: set(stems(turn)) for position, turn in around.items()}
        self._noted: set[str] = set()
        self.used: set[int] = set()

    def note(self, note: str) -> str | None:
        """Return the note if it fills the memory in: it invents nothing, and loses nothing."""
        rest, dated = without_dates(note, self._own, self._day)
        words = stems(rest)
        needed = [word for word in self._said if word not in _FILLER and word not in dated]
        # "No, the second one" may lose its "no"; no other negation may come or go.
        answers_no = bool(re.match(r"(?i)\W*no[,.!]", self._text))
        if answers_no and words.count(NOT) < needed.count(NOT):
            needed.remove(NOT)
        remaining = iter(words)
        loses_nothing = all(word in remaining for word in needed)  # In the same order, too.
        adds_something = dated or set(words) - self._own - _GLUE
        if not (loses_nothing and adds_something and words.count(NOT) == needed.count(NOT)):
            return None
        if len(words) > len(self._said) + 20 or not self._supports(words):
            return None
        self._noted.update(words)
        return note

    def entity(self, name: str) -> bool:
        """Whether the name was written, or is a date that the memory can mean."""
        if name.count(" ") > 1 and name.rstrip(".!?") in self._clauses:
            return False  # A small model gives whole sentences as names.
        rest, dated = without_dates(name, self._own, self._day)
        words = stems(rest)
        return bool(words or dated) and len(name) <= _NAME_LENGTH and self._supports(words)

    def is_own(self, name: str) -> bool:
        """Whether the memory or its note names this, and not only a turn around it."""
        rest, dated = without_dates(name, self._own, self._day)
        return bool(dated or (set(stems(rest)) - self._speaker) & (self._own | self._noted))

    def fact(self, fact: Fact) -> Fact | None:
        """Return the fact if both its ends were written, with a predicate that was written too."""
        ends = (fact.subject, fact.object)
        if not any(map(self.is_own, ends)) or not all(map(self.entity, ends)):
            return None
        predicate = stems(fact.predicate.replace("_", " "))
        target = set(stems(fact.object))
        about = [words for words in map(stems, self._clauses) if target.intersection(words)]
        is_negated = NOT in predicate or NOT in target
        if is_negated not in ({NOT in words for words in about} or {False}):
            return None
        if set(predicate) <= self._own | self._noted | _GLUE:
            return fact
        return None if is_negated else fact.model_copy(update={"predicate": UNNAMED_RELATION})

    def _supports(self, words: Iterable[str]) -> bool:
        borrowed = set(words) - self._own - _GLUE
        lenders = {position for position, turn in self._around.items() if turn & borrowed}
        if borrowed.difference(*self._around.values()):
            return False
        self.used |= lenders
        return True


def grounded_summary(summary: str, turns: Iterable[str]) -> str:
    """Return the sentences of a summary that use only the thread's words."""
    said = {word for turn in turns for word in stems(turn)} | _SUMMARY_GLUE
    sentences = re.split(r"(?<=[.!?])\s+|(?<=[。！？])|\n", summary)
    return " ".join(
        sentence
        for sentence in sentences
        if set(words := stems(sentence)) <= said and not _SUMMARY_GLUE.issuperset(words)
    )
