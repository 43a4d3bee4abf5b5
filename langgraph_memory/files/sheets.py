"""Find the titles, headers and tables in a sheet's rows, and make each row a passage."""

import re
from collections.abc import Generator, Iterator, Sequence
from itertools import accumulate, islice, pairwise, takewhile, zip_longest
from statistics import median_high
from typing import NamedTuple

from langgraph_memory.files.splitting import clip, split, split_record
from langgraph_memory.files.text import UnreadableError

SAMPLE_ROWS = 50

_FIGURE = re.compile(r"(?:[A-Z]{3} )?\W{0,3}\d")
_YEAR = re.compile(r"(?:19|20)\d\d")
_NO_VALUE = re.compile(r"\W*|#.*|n/?a|nan|nil|none|null|tb[acd]|unknown|missing", re.IGNORECASE)


class Row(NamedTuple):
    """A row that has something in it."""

    line: int
    cells: list[str]
    after_gap: bool = False
    """Whether the row above it is empty."""
    has_bold_label: bool = False
    """Whether it is a bold cell and then a plain one."""

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def start(self) -> int:
        """The first column that it fills."""
        return next(column for column, cell in enumerate(self.cells) if cell)


def passages(rows: Iterator[Row], heading: str = "", delimiter: str = "") -> Iterator[str]:
    """Yield each row as "column: value" fields, under the heading and its table's titles.

    With a `delimiter`, a row that is wider than its header is refused: its cells may have shifted.
    """
    ahead: list[Row] = []
    while sample := ahead + list(islice(rows, SAMPLE_ROWS - len(ahead))):
        start = _count_titles(sample)
        titles = [f"{delimiter or ','} ".join(filter(None, row.cells)) for row in sample[:start]]
        title = "\n".join(filter(None, [heading, *titles]))
        if clip(title) != title:
            yield from split(title)
        ahead = yield from _table(sample[start:], rows, clip(title), delimiter)


def _table(
    sample: list[Row], more: Iterator[Row], title: str, delimiter: str
) -> Generator[str, None, list[Row]]:
    """Yield one table's passages, and return the rows that were read beyond its end."""
    header = sample[0]
    names, height = _header(sample)
    yield from (part for name in names if clip(name) != name for part in split(name))
    labels = [clip(name) or f"column {number}" for number, name in enumerate(names, 1)]
    margin = min(row.start for row in sample)  # The empty columns to the table's left.
    ahead = sample[height:]
    seen: set[tuple[int, str]] = set()
    while ahead := ahead + list(islice(more, max(4 - len(ahead), 0))):
        if ahead[0].after_gap and seen and _starts_table(ahead, header, seen):
            return ahead
        line, cells, after_gap, _ = ahead.pop(0)
        if delimiter and names and any(cells[len(names) :]):
            raise UnreadableError(
                f"line {line} has {len(cells)} cells, but the header on line {header.line} has "
                f"{len(names)}; name every column, and quote cells that contain {delimiter!r}"
            )
        if names and cells == header.cells:  # Joined exports repeat their header.
            continue
        first, *others = cells[margin:] or [""]
        is_alone = not any(cells[:margin]) and not any(others)
        if after_gap and len(names) > margin + 2 and is_alone and " " in first:
            yield from split_record([first], title)  # A note below the table.
            continue
        seen.update(enumerate(map(_kind, cells)))
        fields = [
            f"{label}: {cell}" if label else cell
            for label, cell in zip_longest(labels, cells)
            if cell
        ]
        yield from split_record(fields, title)
    return []


def _kind(cell: str) -> str:
    """What a cell looks like. The cells of a column are mostly alike, and unlike its name."""
    if _NO_VALUE.fullmatch(cell):
        return "empty"
    if _FIGURE.match(cell) or "@" in cell:
        return "figure"
    return "lower case" if cell[0].islower() else "word"


def _is_words(row: Row, *, or_years: bool = False) -> bool:
    """Whether a row could name columns."""
    return all(
        _kind(cell) != "figure" or (or_years and _YEAR.fullmatch(cell)) for cell in row.cells
    )


def _is_above_figures(row: Row, rest: Sequence[Row]) -> bool:
    """Whether a row could name columns, and one of its names stands above a column of figures."""
    columns = zip(row.cells, *(other.cells for other in rest), strict=False)
    return _is_words(row) and any(
        _kind(name) != "empty" and {*map(_kind, below)} - {"empty"} == {"figure"}
        for name, *below in columns
    )


def _count_titles(sample: list[Row]) -> int:
    """Count the rows at the top that come before the table."""
    return next(
        (at for at, row in enumerate(sample[:-1]) if not _is_title(row, sample[at + 1 :])),
        len(sample) - 1,
    )


def _is_title(row: Row, rest: list[Row]) -> bool:
    below = rest[0]
    if below.filled > 1 and not below.after_gap:  # A later table may be wider than this one.
        rest = list(takewhile(lambda other: not other.after_gap, rest))
    usual = median_high(other.filled for other in rest)
    has_empty_corner = row.start > below.start and row.filled == usual - 1
    if has_empty_corner or not all(row.cells[row.start : row.start + row.filled]):
        return False
    if row.filled == 1 and any(other.filled > 1 for other in rest[:5]):
        return True
    is_header_below = (
        below.filled >= usual
        and below.cells[row.start : row.start + 1] != [row.cells[row.start]]
        and (_is_above_figures(below, rest[1:]) or (len(row.cells) < usual and _is_words(below)))
    )
    if row.filled < usual and (2 * row.filled <= usual or below.after_gap):
        return True
    is_short = row.filled < usual and _is_above_figures(below, rest[1:])
    return is_header_below and (is_short or not _is_words(row))


def _header(sample: list[Row]) -> tuple[list[str], int]:
    """Return the columns' names, and how many rows they take: none, one or two."""
    first, *rest = sample
    if not rest or _is_data(first, rest):
        return [], 0
    names = [" ".join(cell.split()) for cell in first.cells]
    # Merged cells leave a gap in the upper of two rows of names.
    pairs = list(zip_longest(names, rest[0].cells, fillvalue=""))
    has_gap = any(lower and not upper for upper, lower in pairs[first.start :])
    if (has_gap or _is_lower_case_names(rest[0], rest[1:])) and _is_above_figures(
        rest[0], rest[1:]
    ):
        uppers: list[str] = [upper for upper, _ in pairs]
        groups: Iterator[str] = accumulate(uppers, lambda left, name: name or left)
        return [
            " ".join(dict.fromkeys(filter(None, [group, lower])))
            for group, (_, lower) in zip(groups, pairs, strict=True)
        ], 2
    if _is_units(rest[0], rest[1:]):
        return [f"{name} ({unit.strip('()[]')})" if unit else name for name, unit in pairs], 2
    return names, 1


def _is_lower_case_names(row: Row, rest: Sequence[Row]) -> bool:
    """Whether a row is all in lower case, above rows that have no such cell."""
    return (
        len(rest) > 1 < len(row.cells)
        and all(cell.islower() for cell in row.cells)
        and not any(cell.islower() for each in rest for cell in each.cells)
    )


def _is_units(row: Row, rest: Sequence[Row]) -> bool:
    """Whether a row under the header has only short words or signs, each above figures."""
    columns = zip_longest(row.cells, *(each.cells for each in rest), fillvalue="")
    return (
        len(rest) > 1
        and not row.cells[0]
        and all(each.cells[0] for each in rest)
        and all(
            len(unit) <= 12
            and _kind(unit) != "figure"
            and {*map(_kind, below)} - {"empty"} == {"figure"}
            for unit, *below in columns
            if unit
        )
    )


def _is_data(row: Row, rest: Sequence[Row]) -> bool:
    """Whether a first row is like those below it, so that the table has no header."""
    if all(
        each.has_bold_label or each.cells[each.start].endswith(":") for each in (row, *rest[:3])
    ):
        return True  # A form, whose labels are in its first column.
    columns = [
        (top, [cell for cell in below if _kind(cell) != "empty"])
        for top, *below in zip_longest(row.cells, *(each.cells for each in rest), fillvalue="")
    ]
    figures = [(top, below) for top, below in columns if _kind(top) == "figure"]
    numbers = [int(top) for top, _ in figures if top.isdecimal() and len(top) < 5]
    if len(numbers) > 1 and all(abs(right - left) == 1 for left, right in pairwise(numbers)):
        return False  # Columns that are named by years, or are numbered.
    return (
        bool(figures)
        and all(_shape(top) in map(_shape, below) for top, below in figures)
        and not any(
            below and _kind(top) in ("word", "lower case") and {*map(_kind, below)} == {"figure"}
            for top, below in columns
        )
    )


def _shape(figure: str) -> str:
    """Tell years, dates, addresses and amounts apart."""
    if _YEAR.fullmatch(figure):
        return "year"
    return "@" if "@" in figure else re.sub(r"[^/:-]", "", figure.lstrip("-"))


def _starts_table(ahead: list[Row], header: Row, seen: set[tuple[int, str]]) -> bool:
    """Whether the rows after an empty one begin with another header, or a title and a header."""
    has_title = header.filled > 1 and ahead[0].filled == 1
    row, *rest = ahead[1:] if has_title and len(ahead) > 1 else ahead
    if not rest or row.filled < 2 or not _is_words(row, or_years=True):
        return False
    if row.cells == header.cells:
        return has_title
    kinds = {(at, _kind(cell)) for at, cell in enumerate(row.cells) if cell}
    styles = {kind for _, kind in kinds} - {"figure"}
    if "empty" in styles or rest[0].filled > row.filled + 1:
        return False
    if len(header.cells) != len(row.cells) == len(rest[0].cells):
        return True
    if not (unusual := kinds - seen):
        return False
    if sum((at, "figure") in seen for at, _ in unusual) + has_title > 1:
        return True
    # One odd cell may be a remark in a row of data, so the row must be styled as the header is.
    return len(styles) == 1 and (
        styles == {*map(_kind, header.cells)} - {"empty", "figure"}
        or any((at, "figure") in seen for at, _ in unusual)
    )
