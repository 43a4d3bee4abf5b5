"""Read the text layer of a PDF."""

import logging
from collections.abc import Iterator
from pathlib import Path

import pypdf

from langgraph_memory.files.text import UnreadableError

# pypdf logs each flaw that it repairs, which Python prints when the host has set no handler.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def pages(path: Path) -> Iterator[str]:
    """Yield the text of each page that has any."""
    has_text = False
    with path.open("rb") as file:
        try:
            for page in pypdf.PdfReader(file).pages:
                if (text := page.extract_text().replace("\0", "")).strip():
                    has_text = True
                    yield text
        except pypdf.errors.FileNotDecryptedError as error:
            raise UnreadableError("it is encrypted; save a copy with no password") from error
        except Exception as error:  # A damaged file raises nearly any type from within pypdf.
            raise UnreadableError(f"it is not a valid PDF ({error})") from error
    if not has_text:
        raise UnreadableError("it has no text layer; if it is a scan, run OCR on it first")
