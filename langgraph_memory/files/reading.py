"""Choose the reader for a document's type, and clean the passages that it gives."""

import re
import unicodedata
from collections.abc import Iterator
from importlib import import_module

from langgraph_memory.files.text import UnreadableError, naming

# Each is a module and its function from bytes to passages. Their libraries are slow to import.
_READERS = {
    **dict.fromkeys([".txt", ".text"], "plain.text_passages"),
    **dict.fromkeys([".md", ".markdown"], "markdown.passages"),
    **dict.fromkeys([".html", ".htm", ".xhtml"], "html.passages"),
    ".csv": "delimited.csv_passages",
    ".tsv": "delimited.tsv_passages",
    ".json": "records.json_passages",
    **dict.fromkeys([".jsonl", ".ndjson"], "records.line_passages"),
    ".pdf": "pdf.passages",
    ".docx": "zipped.word_passages",
    **dict.fromkeys([".xlsx", ".xlsm"], "excel.passages"),
    ".pptx": "slides.passages",
    ".epub": "zipped.epub_passages",
}
SUFFIXES = tuple(_READERS)

_SURROGATE = re.compile("[\ud800-\udfff]")
# Padding, soft hyphens, marks and a terminal's colour codes would split words.
_INVISIBLE = re.compile("[\0\xad\u200b\ufeff]|\x1b\\[[0-9;]*+m")


def passages(data: bytes, suffix: str, name: str) -> Iterator[str]:
    """Yield a document's text as non-blank passages of up to about 1,000 characters.

    Raises:
        InvalidArgumentError: It cannot be read. This can come to light after some passages.
    """
    with naming(name):
        if suffix not in _READERS:
            raise UnreadableError(
                f"its type is not supported; its name must end in one of {', '.join(SUFFIXES)}"
            )
        module, function = _READERS[suffix].split(".")
        reader = getattr(import_module(f"{__package__}.{module}"), function)
        try:
            yield from filter(None, map(_clean, reader(data)))
        except RecursionError as error:
            raise UnreadableError("it is nested too deeply; flatten it") from error


def _clean(passage: str) -> str:
    """Spell the same words the same way, and only in characters that a database will store."""
    passage = _INVISIBLE.sub("", passage)
    if not passage.isascii():
        passage = _SURROGATE.sub("\ufffd", passage).replace("\xa0", " ")
        passage = unicodedata.normalize("NFC", passage)
    return "\n".join(line.rstrip() for line in passage.strip().split("\n"))
