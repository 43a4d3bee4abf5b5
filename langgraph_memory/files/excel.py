"""Read each visible sheet of an Excel workbook as rows of cells, as Excel shows them."""

import re
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from io import BytesIO
from itertools import repeat
from typing import Any

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import range_boundaries

from langgraph_memory.files import sheets, zipped
from langgraph_memory.files.sheets import Row
from langgraph_memory.files.splitting import clip

_DEFAULT_NAME = re.compile(r"(?:Sheet|Tabelle|Feuil|Hoja|Foglio|Planilha|Blad|Лист) ?\d*")
# openpyxl streams a sheet's rows, but tells of neither of these when it does.
_MERGED = re.compile(rb"""mergeCell ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_NEVER_CALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_UNIT = re.compile(r'\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|"([^"]*)"|([$€£¥₹])')


def passages(data: bytes) -> Iterator[str]:
    with zipped.opened(data, "Excel workbook") as archive:
        reader = _reader(data, values=True)
        formulas = None
        for entry, part in reader.parser.find_sheets():
            if entry.state != "visible" or "chartsheet" in part.Type:
                continue
            xml = archive.read(part.target)
            typed: Iterator[Any] = repeat(())
            if _NEVER_CALCULATED.search(xml):  # A program wrote it, so only the formula is there.
                formulas = formulas or _reader(data, values=False)
                typed = _cells(formulas.wb[entry.name])
            rows = _rows(_cells(reader.wb[entry.name]), typed, _MERGED.findall(xml))
            yield from sheets.passages(
                rows, "" if _DEFAULT_NAME.fullmatch(entry.name) else entry.name
            )


def _reader(data: bytes, values: bool) -> Any:
    reader = ExcelReader(BytesIO(data), read_only=True, data_only=values, keep_links=False)
    reader.read()
    return reader


def _cells(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # Some programs write a wrong size, which would cut the sheet off.
    yield from sheet.iter_rows()


def _rows(values: Iterator[Any], typed: Iterator[Any], merged: list[bytes]) -> Iterator[Row]:
    """A cell that is merged with those below it is repeated in each of their rows."""
    starts: dict[int | None, list[Any]] = {}
    for area in merged:
        column, top, _, bottom = range_boundaries(area.decode())
        starts.setdefault(top, []).append((column, bottom))
    spanning: dict[int, tuple[int, str]] = {}  # By column: the last row covered, and the text.
    last = 0
    for line, (row, formulas) in enumerate(zip(values, typed, strict=False), 1):
        texts = {cell.column: _shown(cell) for cell in row if cell.value is not None}
        for cell, formula in zip(row, formulas, strict=False):
            if cell.value is None and cell.data_type == "n" and isinstance(formula.value, str):
                texts[formula.column] = formula.value
        if not any(texts.values()):
            continue
        texts |= {column: text for column, (end, text) in spanning.items() if end >= line}
        for column, end in starts.get(line, ()):
            spanning[column] = (end, clip(texts.get(column, "")))
        cells = [texts.get(column, "") for column in range(1, max(texts) + 1)]
        yield Row(line, cells, line > last + 1, len(texts) == 2 and _has_bold_label(row))
        last = line


def _has_bold_label(row: Any) -> bool:
    try:
        return [cell.font.b for cell in row if cell.value is not None] == [True, False]
    except IndexError:  # A cell names a style that the file lacks.
        return False


def _shown(cell: Any) -> str:
    """A cell's value, with the parts of its format that carry meaning."""
    value = cell.value
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value.replace(microsecond=0))
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
        return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float):
        return str(value).strip()
    pattern = cell.number_format.partition(";")[0]
    if "%" in _UNIT.sub("", pattern):
        return f"{value * 100:.15g}%"
    if not pattern.strip("0") and value == int(value):  # A postcode, say, with leading zeros.
        return f"{int(value):0{len(pattern)}}"
    number = str(value) if isinstance(value, int) else f"{value:.15g}"
    # A format that ends in a comma shows thousands, so its unit does not fit the whole number.
    unit = (
        ""
        if re.search(r"[0#],(?![0#])", pattern)
        else "".join(map("".join, _UNIT.findall(pattern)))
    )
    unit = unit.strip(" -()")
    return f"{unit}{number}" if unit in ("$", "£", "¥", "₹") else f"{number} {unit}".strip()
