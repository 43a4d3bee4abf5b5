"""Read the text layer of a PDF, with its tables and the values in its form fields."""

import logging
import re
from collections.abc import Iterator
from contextlib import closing
from io import BytesIO
from typing import Any

import pdfplumber
import pypdf
from pypdf.generic import IndirectObject, StreamObject

from langgraph_memory.files.pdf_tables import TableReader
from langgraph_memory.files.splitting import split
from langgraph_memory.files.text import UnreadableError, check_unpacked_size, converting

# They log each flaw that they repair, which Python prints when the host has set no handler.
for _library in ("pypdf", "pdfminer", "pdfplumber"):
    logging.getLogger(_library).addHandler(logging.NullHandler())

_WIDE_GAP = re.compile(r"\S {3,}\S.*")
_HYPHENATED = re.compile(r"\b([^\W\d_]{2,}+)([-\xad\u2010]) ?\n([^\W\d_]{2,})")
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


def passages(data: bytes) -> Iterator[str]:
    has_text = False
    with converting("PDF"):
        for text in _pages(data):
            for passage in split(_HYPHENATED.sub(_rejoin, text.translate(_LIGATURES))):
                has_text = True
                yield passage
    if not has_text:
        raise UnreadableError("it has no text layer; if it is a scan, run OCR on it first")


def _pages(data: bytes) -> Iterator[str]:
    """pdfplumber finds tables, but is many times slower, so it reads only pages with columns."""
    reader = pypdf.PdfReader(BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise UnreadableError("it is encrypted; save a copy with no password")
    _check_streams(reader)
    tables = TableReader()
    with pdfplumber.open(BytesIO(data)) as placed:
        for number, page in enumerate(reader.pages):
            fields = list(_filled_fields(page))
            laid_out = page.extract_text(extraction_mode="layout") if "/Contents" in page else ""
            if fields or len(_WIDE_GAP.findall(laid_out)) > 1:
                with closing(placed.pages[number]) as its_page:
                    yield tables.text(its_page, fields)
            else:
                yield page.extract_text()


def _check_streams(reader: pypdf.PdfReader) -> None:
    """Unpack all but the images now, as pdfplumber would do so without a limit."""
    size = 0
    for generation, offsets in reader.xref.items():
        for number in list(offsets):
            try:
                item = reader.get_object(IndirectObject(number, generation, reader))
                if isinstance(item, StreamObject) and item.get("/Subtype") != "/Image":
                    size += len(item.get_data())
            except pypdf.errors.LimitReachedError as error:
                raise UnreadableError("a part of it unpacks to over the limit of 75 MB") from error
            except pypdf.errors.PyPdfError, NotImplementedError:
                continue  # The pages may not need this object.
            check_unpacked_size(size)


def _filled_fields(page: pypdf.PageObject) -> Iterator[tuple[list[float], str]]:
    """Yield the box of each form field that has a value, and its "name: value"."""
    for reference in page.annotations or ():
        widget: Any = reference.get_object()
        if not isinstance(widget, dict) or widget.get("/Subtype") != "/Widget":
            continue
        field: Any = widget.get_inherited  # type: ignore[attr-defined]
        value, name = field("/V", ""), field("/TU") or field("/T", "")
        if field("/FT") == "/Btn":
            if widget.get("/AS", value) == "/Off" and "/T" not in widget:
                continue  # Another button of its group was chosen.
            value = {"/Off": "no", "/On": "yes", "/Yes": "yes"}.get(value, value[1:])
        value = ", ".join(map(str, value)) if isinstance(value, list) else value
        if isinstance(value, str) and value.strip():
            yield [float(each) for each in widget["/Rect"]], f"{name}: {' '.join(value.split())}"


def _rejoin(found: re.Match[str]) -> str:
    """Join a word that a line's end has cut. A compound such as "long-term" keeps its hyphen."""
    from wordfreq import zipf_frequency

    start, hyphen, end = found.groups()
    is_compound = end[0].isupper() > start.isupper() or (
        min(len(start), len(end)) > 2
        and min(zipf_frequency(start, "en"), zipf_frequency(end, "en")) > 4.2
        and zipf_frequency(start + end, "en") < 3.3
    )
    return f"{start}-{end}" if is_compound and hyphen != "\xad" else start + end
