"""Memories as compact, dated lines in a fence, within a prompt's budget."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, tzinfo
from itertools import islice
from pathlib import PureWindowsPath
from typing import NamedTuple

from langgraph_memory.fence import defuse, fence
from langgraph_memory.memories.rows import SHORT_ID
from langgraph_memory.types import Hit

TAG = "memories"
BYTES_PER_TOKEN = 3
"""Prose takes about four; figures and other scripts take fewer."""
SHORTEST = 80
"""A text is not cut to fewer bytes than this, unless it is the only one."""
_FENCE = len(fence(TAG, ""))
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|[^\W\u0e00-\u0eff\u3040-\u9fff]{2,}")


class Line(NamedTuple):
    """A memory as it is shown."""

    hit: Hit
    text: str
    size: int
    """The bytes that it takes in a block."""


class Style(NamedTuple):
    """How lines are written."""

    zone: tzinfo = UTC
    ids: bool = False
    """Whether own memories show a short id."""
    query: str = ""
    """A text that must be cut keeps the part that has these words."""

    def day(self, at: datetime) -> date:
        """With no zone set, the offset that a memory was said in tells more than UTC."""
        return (at if self.zone is UTC else at.astimezone(self.zone)).date()

    def line(
        self, hit: Hit, most: int, *, said: str = "", after: str = "", earlier: bool = False
    ) -> Line | None:
        """Write a line of at most `most` bytes, or return None if too little of it would be left.

        Args:
            hit: The memory.
            most: The bytes that the line may take.
            said: The part of the memory's text to show, if not all of it.
            after: The words that it followed, and that it needs.
            earlier: Whether a later memory outdates it.
        """
        lead = _as_item(self._lead(hit, after, earlier))
        body = said or hit.text
        body = _as_item(f"{body} (that is: {hit.note})" if hit.note else body)
        left = most - len(lead.encode()) - 2
        if len(body.encode()) > left:
            if left < SHORTEST // 5:
                return None
            body = excerpt(body, self.query, left)
        text = f"{lead} {body}"
        return Line(hit, text, len(text.encode()) + 1)

    def _lead(self, hit: Hit, after: str, earlier: bool) -> str:
        day = self.day(hit.at)
        notes = [day.isoformat()]
        if earlier:
            notes.append("earlier")
        if hit.repeats and (others := sorted(set(map(self.day, hit.repeats)) - {day})[::-1]):
            more = f" and {len(others) - 3} more days" if len(others) > 3 else ""
            notes.append(f"also {', '.join(map(str, others[:3]))}{more}")
        if not hit.own:
            notes.append("shared")
        elif self.ids and hit.kind != "reply":
            notes.append(f"id {hit.id[:SHORT_ID]}")
        if hit.source:
            notes.append(f"from {PureWindowsPath(hit.source).name}")  # It reads both slashes.
        if after:
            notes.append(f'after "{" ".join(after.split())}"')
        speaker = hit.author if hit.author and not hit.text.startswith(hit.author) else ""
        if hit.kind == "reply":
            speaker = "Summary of a chat" if hit.origin == "summary" else "Assistant"
        return f"- [{'; '.join(notes)}]" + (f" {speaker:.60}:" if speaker else "")


def _as_item(text: str) -> str:
    """Indent further lines, so that none can pose as another memory or as a title."""
    return defuse(TAG, "\n  ".join(text.strip().splitlines()))


def frame(heading: str, max_tokens: int) -> tuple[str, int]:
    """The heading, unless the budget is too small for it, and the bytes that are left for lines."""
    budget = max_tokens * BYTES_PER_TOKEN
    heading = f"{heading}\n" if budget >= 3 * len(heading) else ""
    return heading, budget - len(heading.encode()) - _FENCE


def newest_first(lines: Iterable[Line]) -> list[Line]:
    """A correction then comes before what it corrects. Passages go last, in the order given."""
    return sorted(
        lines,
        key=lambda line: (0,) if line.hit.source else (1, line.hit.at, line.hit.id[-14:]),
        reverse=True,
    )


def block(heading: str, texts: Sequence[str]) -> str:
    return heading + fence(TAG, "\n".join(texts)) if texts else ""


def excerpt(text: str, query: str, size: int) -> str:
    """At most `size` bytes of a text, from where the query's rarer words are thickest."""
    whole, folded = text.encode(), text.encode().lower()
    if len(whole) <= size:
        return text
    places: list[tuple[int, str, float]] = []
    for word in islice(dict.fromkeys(_WORD.findall(query)), 24):
        stem = word.encode().lower()
        stem = stem if stem in folded else stem[:-2] if len(stem) > 5 else stem
        if count := folded.count(stem):
            first = islice(re.finditer(re.escape(stem), folded), 8)
            places += [(found.start(), word, 1 / count) for found in first]
    width = size - 2 * len("…".encode())

    def worth(start: int) -> float:
        return sum({w: x for at, w, x in places if start <= at < start + width * 3 // 4}.values())

    starts = sorted(max(at - width // 4, 0) for at, _, _ in places)
    start = min(max(starts, key=worth, default=0), len(whole) - width)
    piece = whole[start : start + width].decode(errors="ignore")
    return "…" * (start > 0) + piece + "…" * (start + width < len(whole))
