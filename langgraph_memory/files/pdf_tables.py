"""Read a PDF page by where its words are, so that tables keep their columns."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from langgraph_memory.files import grids


class _Phrase(NamedTuple):
    """Words on one line, with no wide gap between them."""

    left: float
    right: float
    text: str


class _Line(NamedTuple):
    top: float
    bottom: float
    phrases: list[_Phrase]


class TableReader:
    """Reads the pages of one PDF in order, as a table may go on from one page to the next."""

    def __init__(self) -> None:
        self._last_table: tuple[int, list[str]] = (-1, [])
        """The page of the latest table, and its first row."""

    def text(self, page: Any, fields: Sequence[tuple[list[float], str]]) -> str:
        """Return a page's text, with each form field after the words to its left."""
        ruled = [each for each in page.find_tables() if len(each.rows) > 1 < len(each.columns)]
        # The order in which the words were drawn keeps two columns of prose apart.
        words = page.extract_words(use_text_flow=True, x_tolerance_ratio=0.15)
        parts: list[str] = []
        printed: list[_Line] = []
        written = set()
        for table, its_words in groupby(words, lambda word: _table_around(word, ruled)):
            lines = _lines(list(its_words))
            printed += lines
            if table is None:
                parts += self._unruled(lines, page.page_number)
            elif table not in written:
                written.add(table)
                parts.append(self._table(_ruled_rows(table), page.page_number))
        parts += (_labelled(box, text, printed, page.height) for box, text in fields)
        return "\n".join(parts)

    def _unruled(self, lines: list[_Line], page: int) -> Iterator[str]:
        """Two or more lines in a row that have wide gaps are a table."""
        for has_gaps, group in groupby(lines, lambda line: len(line.phrases) > 1):
            run = list(group)
            if has_gaps and len(run) > 1 and len(columns := _columns(run)) > 1:
                yield self._table([_cells(line, columns) for line in run], page)
            else:
                yield from (" | ".join(each.text for each in line.phrases) for line in run)

    def _table(self, rows: list[list[str]], page: int) -> str:
        last_page, header = self._last_table
        has_figures = any(cell[:1].isdigit() for cell in rows[0])
        if last_page == page - 1 and len(header) == len(rows[0]) and has_figures:
            rows = rows if header == rows[0] else [header, *rows]
        self._last_table = (page, rows[0])
        return f"\n{grids.as_text(rows)}\n"


def _table_around(word: dict[str, Any], tables: Sequence[Any]) -> Any:
    x, y = (word["x0"] + word["x1"]) / 2, (word["top"] + word["bottom"]) / 2
    for table in tables:
        left, top, right, bottom = table.bbox
        if (
            left <= x < right
            and top <= y < bottom
            and any(cell[0] <= x < cell[2] and cell[1] <= y < cell[3] for cell in table.cells)
        ):
            return table
    return None


def _ruled_rows(table: Any) -> list[list[str]]:
    """A cell that is merged with those below it is repeated in each of their rows."""
    rows: list[list[str]] = []
    above: dict[int, tuple[float, str]] = {}  # By column: a cell's lower edge, and its text.
    for row, texts in zip(table.rows, table.extract(x_tolerance_ratio=0.15), strict=True):
        for column, (box, text) in enumerate(zip(row.cells, texts, strict=True)):
            if box:
                above[column] = (box[3], text or "")
            elif above.get(column, (0, ""))[0] <= row.bbox[1] + 1:
                above[column] = (0, "")
        rows.append([above.get(column, (0, ""))[1] for column in range(len(texts))])
    return rows


def _lines(words: list[dict[str, Any]]) -> list[_Line]:
    lines: list[_Line] = []
    for word in words:
        phrase = _Phrase(word["x0"], word["x1"], word["text"])
        if not lines or not lines[-1].top <= (word["top"] + word["bottom"]) / 2 <= lines[-1].bottom:
            lines.append(_Line(word["top"], word["bottom"], [phrase]))
        elif abs(phrase.left - (last := lines[-1].phrases[-1]).right) > 0.8 * word["height"]:
            lines[-1].phrases.append(phrase)
        else:
            lines[-1].phrases[-1] = _Phrase(last.left, phrase.right, f"{last.text} {phrase.text}")
    return lines


def _columns(lines: list[_Line]) -> list[float]:
    """The right edge of each column: of each band of the page that phrases cover without a gap."""
    edges: list[float] = []
    for phrase in sorted(phrase for line in lines for phrase in line.phrases):
        if not edges or phrase.left > edges[-1]:
            edges.append(phrase.right)
        edges[-1] = max(edges[-1], phrase.right)
    return edges


def _cells(line: _Line, columns: list[float]) -> list[str]:
    cells = [""] * len(columns)
    for phrase in line.phrases:
        cells[bisect_left(columns, phrase.right)] += f" {phrase.text}"
    return [cell.strip() for cell in cells]


def _labelled(box: list[float], text: str, lines: list[_Line], height: float) -> str:
    """Put the printed label before a field, whose own name may be as bare as "Text1"."""
    top, bottom = height - max(box[1], box[3]), height - min(box[1], box[3])
    beside = [
        phrase
        for line in lines
        if line.top < bottom and line.bottom > top
        for phrase in line.phrases
        if phrase.left < box[0]
    ]
    label = max(beside).text.strip(" :_.") if beside else ""
    return text if text.lower().startswith(label.lower()) else f"{label}, {text}"
