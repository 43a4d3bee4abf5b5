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
    """A heading and the text under it. Level 0 is the document's title, if it has one."""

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


def split_record(
    fields: Sequence[str], title: str = "", size: int = PASSAGE_CHARS, separator: str = "; "
) -> Iterator[str]:
    """Join a record's fields under a title.

    A long record is split between its fields, and each part starts with the first of them.
    """
    top = f"{title}\n" if title else ""
    if len(text := top + separator.join(fields)) <= size:
        yield text
        return
    lead = top + clip(fields[0], CONTEXT_CHARS // 2) + separator
    room = size - len(lead)
    pieces = (piece for field in fields for piece in _split_field(field, room))
    part = top + next(pieces)
    for piece in pieces:
        if len(part) + len(separator) + len(piece) > size:
            yield part
            part = lead + piece
        else:
            part += separator + piece
    yield part


def _split_field(field: str, size: int) -> Iterable[str]:
    """Each piece of a long "name: value" field keeps the name."""
    if len(field) <= size:
        return [field]
    name = field[: at + 2] if (at := field.find(": ", 0, CONTEXT_CHARS // 2)) > 0 else ""
    return [name + piece for piece in split(field[len(name) :], size - len(name))] or [name]


def split_sections(sections: Iterable[Section]) -> Iterator[str]:
    """Split each section, and start each passage with the headings above it."""
    trail: dict[int, str] = {}
    unused = ""  # Headings that no passage has shown yet.
    for level, heading, body in sections:
        if unused and level <= max(trail):
            yield unused
        trail = {above: line for above, line in trail.items() if above < level}
        if trail.get(0) == heading:  # A page's title is often its first heading too.
            del trail[0]
        if heading:
            line = f"{'#' * level} {heading}".lstrip()
            trail[level] = clip(line, CONTEXT_CHARS // 2)
            if trail[level] != line:
                body = f"{heading}\n\n{body}"
        unused = headings = "\n".join(trail.values())
        for part in split(body, PASSAGE_CHARS - len(headings) - 2):
            unused = ""
            yield f"{headings}\n\n{part}"
    if unused:
        yield unused
