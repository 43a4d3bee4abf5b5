"""Turn each row of a CSV or TSV text into fields that name their columns."""

import importlib.util
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, islice, pairwise
from statistics import median_high
from types import ModuleType
from typing import NamedTuple

from langgraph_memory.files.splitting import clip
from langgraph_memory.files.text import MAX_FILE_BYTES, UnreadableError, lines

_SAMPLE_ROWS = 50
_FIGURE = re.compile(r"\W{0,2}\d")
_DECLARATION = re.compile(r'\n*"?sep=([^\n"])"?[,;\t ]*\n', re.IGNORECASE)


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def records(text: str, delimiters: str) -> Iterator[list[str]]:
    """Yield the "column: value" fields of each row. Empty rows and titles are left out.

    Args:
        text: The whole file.
        delimiters: The ones to consider. Of two that fit equally well, the earlier wins.
    """
    if declared := _DECLARATION.match(text):
        text, delimiter = "\n" * declared[0].count("\n") + text[declared.end() :], declared[1]
    else:
        delimiter = max(delimiters, key=lambda candidate: _fit(text, candidate))
    rows = _rows(text, delimiter)
    sample = list(islice(rows, _SAMPLE_ROWS))
    if not sample:
        return
    top = enumerate(islice(lines(text), sample[-1].line), 1)
    prose = {number for number, line in top if f"{delimiter} " in line and '"' not in line}
    first = _find_header(sample, prose)
    header = sample[first]
    titles = [" ".join(cell.split()) for cell in header.cells]
    names = [clip(title) or f"column {number}" for number, title in enumerate(titles, 1)]
    if first == len(sample) - 1:  # With no row under it, a header may well be data.
        yield [cell for row in sample for cell in row.cells if cell]
        return
    yield from ([title] for title in titles if clip(title) != title)
    for line, cells in chain(sample[first + 1 :], rows):
        if any(cells[len(names) :]):
            raise UnreadableError(
                f"line {line} has {len(cells)} cells, but the header on line {header.line} has "
                f"{len(names)}; name every column, and quote cells that contain {delimiter!r}"
            )
        if cells != header.cells:  # Joined exports repeat their header.
            yield [f"{name}: {cell}" for name, cell in zip(names, cells, strict=False) if cell]


def _fit(text: str, delimiter: str) -> tuple[bool, float, int]:
    """Score how well a delimiter makes a table. csv.Sniffer is misled by titles and quotes."""
    sample: list[_Row] = []
    with suppress(UnreadableError):
        sample.extend(islice(_rows(text, delimiter), _SAMPLE_ROWS))
    widths = [len(row.cells) for row in sample]
    wide = Counter(width for width in widths if width > 1)
    if not wide:
        return False, len(widths), 1
    width, count = wide.most_common(1)[0]
    body = widths[widths.index(width) :]
    is_table = widths[0] > 1 or (count > 1 and 3 * body.count(1) < len(body))
    return is_table, count if is_table else 0, width


def _names_columns(row: _Row, rest: list[_Row]) -> bool:
    """Whether a row is all words, above a column that is all figures."""
    columns = zip(*(other.cells for other in rest), strict=False)
    return all(cell[:1].isalpha() for cell in row.cells) and any(
        all(map(_FIGURE.match, column)) for column in columns
    )


def _find_header(sample: list[_Row], prose: set[int]) -> int:
    """Skip the titles: rows at the top that fill few of the columns which the rest fill.

    The lines in `prose` have a space after a delimiter, as a title with a comma does.
    """
    for index, (row, below) in enumerate(pairwise(sample)):
        rest = sample[index + 1 :]
        usual = median_high(other.filled for other in rest)
        is_prose = row.line in prose and below.line not in prose
        is_title = all(row.cells[: row.filled]) and (
            2 * row.filled <= usual
            or (row.filled < usual and below.line > row.line + 1)
            or (len(row.cells) == 1 and any(len(other.cells) > 1 for other in rest))
            or (is_prose and len(row.cells) < usual)
            or ((is_prose or row.filled < usual) and _names_columns(below, rest[1:]))
        )
        if is_title:
            continue
        # Merged cells leave gaps in the upper row, and a row of names has no numbers.
        has_gaps = "" in row.cells[1 : below.filled - 1]
        if has_gaps and all(cell[:1].isalpha() for cell in below.cells[1 : below.filled]):
            raise UnreadableError(
                f"line {row.line} leaves columns unnamed, so line {below.line} may be data or more "
                "of the header; name every column in one row"
            )
        return index
    return len(sample) - 1


def _rows(text: str, delimiter: str) -> Iterator[_Row]:
    reader = _csv().reader(
        lines(text), delimiter=delimiter, skipinitialspace=delimiter != " ", strict=True
    )
    line = 1
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if any(cells):
                yield _Row(line, cells)
            line = reader.line_num + 1
    except _csv().Error as error:
        raise UnreadableError(
            f"the quotes in the row on line {line} do not match ({error}); "
            'close each quoted cell, and write a quote inside one as ""'
        ) from error


@cache
def _csv() -> ModuleType:
    """Load a private copy of the csv parser, as its limit on a cell is shared with the host."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_FILE_BYTES)
    return module
