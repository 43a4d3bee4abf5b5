"""Write a table within a document as lines that keep their meaning when the text is split."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from langgraph_memory.files.splitting import clip, split_record

_BLOCK_CHARS = 700
"""What is left of a passage under its headings."""


def as_text(rows: Sequence[Sequence[str]], header_rows: int = 0, caption: str = "") -> str:
    """Write a table whose merged cells have been repeated in each place that they cover.

    With a header, each value stands beside its column's name. Without one, the first row may
    still name the columns, so it is repeated at the top of each block of rows.
    """
    cells = [[" ".join(cell.split()) for cell in row] for row in rows]
    header, body = cells[:header_rows], [row for row in cells[header_rows:] if any(row)]
    if header and body:
        columns = zip_longest(*header, fillvalue="")
        names = [" ".join(dict.fromkeys(filter(None, column))) for column in columns]
        top = [caption, *(name for name in names if clip(name) != name)]
        lines = [line for row in body for line in _lines(_fields(names, row), "; ")]
        lead = clip(caption)
    else:
        first, *body = [row for row in cells if any(row)] or [[]]
        top = [caption, " | ".join(first)]
        lines = [line for row in body for line in _lines(row, " | ")]
        lead = "\n".join(clip(line) for line in top if line)
    return "\n\n".join(_blocks(top, lead, lines))


def _fields(names: Sequence[str], row: Sequence[str]) -> list[str]:
    pairs = zip_longest(names, row)
    fields = (f"{clip(name)}: {cell}" if name else cell for name, cell in pairs if cell)
    return list(dict.fromkeys(fields))


def _lines(fields: Sequence[str], separator: str) -> Iterator[str]:
    return split_record(fields, size=_BLOCK_CHARS, separator=separator)


def _blocks(top: Sequence[str], lead: str, lines: Sequence[str]) -> Iterator[str]:
    """Group lines into paragraphs. The first begins with `top`, and the others with `lead`."""
    block, has_rows = "\n".join(filter(None, top)), False
    for line in lines:
        if has_rows and len(block) + len(line) >= _BLOCK_CHARS:
            yield block
            block = lead
        block, has_rows = f"{block}\n{line}" if block else line, True
    yield block
