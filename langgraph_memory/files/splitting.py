"""Cut text into passages that fit the embedder and can be understood alone."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

PASSAGE_CHARS = 1000
CONTEXT_CHARS = 200
"""The most that is repeated from passage to passage, which keeps the output linear in size."""

_OVERLAP_CHARS = 100
_WINDOW_CHARS = 200_000
_SEPARATORS = ["\n\n", "\n", ". ", "。", "; ", " ", ""]


class Section(NamedTuple):
    """A heading and the text under it. Level 0 is the text before the first heading."""

    level: int
    heading: str
    body: str


def clip(text: str, limit: int = CONTEXT_CHARS) -> str:
    """Shorten text that is about to be repeated."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def split(text: str, size: int = PASSAGE_CHARS) -> Iterator[str]:
    """Split at paragraphs, else at lines, sentences or words."""
    if len(text) <= size:
        if text := text.strip():
            yield text
        return
    from langchain_text_splitters import RecursiveCharacterTextSplitter

    splitter = RecursiveCharacterTextSplitter(
        _SEPARATORS, keep_separator="end", chunk_size=size, chunk_overlap=_OVERLAP_CHARS
    )
    for window in _windows(text):
        yield from splitter.split_text(window)


def _windows(text: str) -> Iterator[str]:
    # The splitter holds every piece of its input at once, at many times the size of the text.
    start = 0
    while start + _WINDOW_CHARS < len(text):
        limit = start + _WINDOW_CHARS
        cuts = ((text.rfind(mark, limit - _WINDOW_CHARS // 2, limit), mark) for mark in _SEPARATORS)
        end = next(at + len(mark) for at, mark in cuts if at >= 0)
        yield text[start:end]
        start = end
    yield text[start:]


def split_record(fields: Sequence[str]) -> Iterator[str]:
    """Join a record's fields. Each part of a long record starts with its first field."""
    text = "; ".join(fields)
    if len(text) <= PASSAGE_CHARS:
        yield text
        return
    lead = clip(fields[0], CONTEXT_CHARS // 2) + "; "
    rest = text.removeprefix(lead)
    for number, part in enumerate(split(rest, PASSAGE_CHARS - len(lead))):
        yield part if number == 0 and rest == text else lead + part


def split_sections(sections: Iterable[Section]) -> Iterator[str]:
    """Split each section, and start each passage with the headings above it."""
    trail: dict[int, str] = {}
    unused = ""  # Headings that no passage has shown yet.
    for level, heading, body in sections:
        if unused and level <= max(trail):
            yield unused
        trail = {above: line for above, line in trail.items() if above < level}
        if heading:
            line = f"{'#' * level} {heading}"
            trail[level] = clip(line, CONTEXT_CHARS // 2)
            if trail[level] != line:
                body = f"{heading}\n\n{body}"
        unused = headings = "\n".join(trail.values())
        for part in split(body, PASSAGE_CHARS - len(headings) - 2):
            unused = ""
            yield f"{headings}\n\n{part}"
    if unused:
        yield unused
