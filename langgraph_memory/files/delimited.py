"""Read a CSV or TSV file as rows of cells."""

import importlib.util
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from types import ModuleType

from langgraph_memory.files import sheets
from langgraph_memory.files.plain import unfenced_text_of
from langgraph_memory.files.sheets import Row
from langgraph_memory.files.text import MAX_FILE_BYTES, UnreadableError, lines

_DECLARATION = re.compile(r'\n*"?sep=([^\n"])"?[,;\t ]*\n', re.IGNORECASE)


def csv_passages(data: bytes) -> Iterator[str]:
    return _passages(unfenced_text_of(data), ",;\t|")


def tsv_passages(data: bytes) -> Iterator[str]:
    return _passages(unfenced_text_of(data), "\t,;|")


def _passages(text: str, delimiters: str) -> Iterator[str]:
    """Of two delimiters that fit equally well, the earlier wins."""
    if declared := _DECLARATION.match(text):
        text, delimiter = "\n" * declared[0].count("\n") + text[declared.end() :], declared[1]
    else:
        delimiter = max(delimiters, key=lambda candidate: _fit(text, candidate))
    return sheets.passages(_rows(text, delimiter), delimiter=delimiter)


def _fit(text: str, delimiter: str) -> tuple[bool, float, int]:
    """Score how well a delimiter makes a table. csv.Sniffer is misled by titles and quotes."""
    sample: list[Row] = []
    with suppress(UnreadableError):
        sample.extend(islice(_rows(text, delimiter), sheets.SAMPLE_ROWS))
    widths = [len(row.cells) for row in sample]
    wide = Counter(width for width in widths if width > 1)
    if not wide:
        return False, len(widths), 1
    width, count = wide.most_common(1)[0]
    body = widths[widths.index(width) :]
    is_table = widths[0] > 1 or (count > 1 and 3 * body.count(1) < len(body))
    return is_table, count if is_table else 0, width


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    reader = _csv().reader(
        lines(text), delimiter=delimiter, skipinitialspace=delimiter != " ", strict=True
    )
    line, after_gap = 1, False
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if any(cells):
                yield Row(line, cells, after_gap)
            line, after_gap = reader.line_num + 1, not any(cells)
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
