"""Open a user's file within the size limit, and decode it."""

import codecs
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from langgraph_memory.errors import InvalidArgumentError

MAX_FILE_BYTES = 100_000_000

_EMPTY = (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_ASCII = bytes(range(128))
# Western words have few accents in a row, while other scripts have little else. The rest is UTF-8.
_NOT_WESTERN = re.compile(
    rb"(?P<run>[\x80-\x9f\xa1-\xff]{4,})|[\xc2\xc3][\x80-\xbf]|\xe2[\x80\x82][\x80-\xbf]"
)


class UnreadableError(Exception):
    """Why a file cannot be read. `naming` adds which file it is."""


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Raise a failure to read `path` as an `InvalidArgumentError` that names it."""
    try:
        yield
    except (UnreadableError, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidArgumentError(f"cannot read {path}: {cause}") from error


def check_file(path: Path) -> None:
    """Refuse what is too large, or could block or never end, without opening it."""
    try:
        info = path.stat()
    except ValueError as error:
        raise UnreadableError(f"it is not a valid path ({error})") from error
    if not stat.S_ISREG(info.st_mode):
        raise UnreadableError("it is not a regular file")
    if info.st_size > MAX_FILE_BYTES:
        raise UnreadableError(
            f"it has {info.st_size:,} bytes, over the limit of 100 MB; split it into smaller files"
        )


def read_text(path: Path) -> str:
    """Read a file saved as UTF-8, as UTF-16 with a byte-order mark, or as Windows-1252.

    Line ends are left as they are.

    Raises:
        InvalidArgumentError: The file is missing, unreadable, not text, plainly in another
            encoding, or over 100 MB.
    """
    from bs4.dammit import UnicodeDammit

    with naming(path):
        check_file(path)
        data = path.read_bytes()
        if data in _EMPTY:  # The library logs an empty result as a failure.
            return ""
        # Statistical detectors misread short files ("5 €"), so the order is fixed. Latin-1 takes
        # any bytes, which keeps the library from going on to guess.
        decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"])
        text, encoding = decoded.unicode_markup or "", decoded.original_encoding
        if decoded.detector.sniffed_encoding not in (None, encoding):
            raise UnreadableError("its bytes do not match its byte-order mark; save it as UTF-8")
        if encoding == "latin-1" or "\0" in text:
            raise UnreadableError(
                "it has NUL or undefined bytes, so it is binary or in an unsupported encoding; "
                "save it as UTF-8 text"
            )
        if encoding == "windows-1252" and _is_garbled(data):
            raise UnreadableError(
                "it is neither UTF-8 nor Windows-1252, so it is damaged or in another encoding, "
                "such as Windows-1251 or Shift JIS; save it as UTF-8 text"
            )
        return text


def _is_garbled(data: bytes) -> bool:
    """Whether over a third of what is not ASCII would be nonsense in Windows-1252."""
    odd = sum(
        len(found[0])
        for found in _NOT_WESTERN.finditer(data)
        if not found["run"] or len(set(found[0])) > 3  # A rule or a row of dots is fine.
    )
    return 3 * odd > len(data.translate(None, _ASCII))


def lines(text: str) -> Iterator[str]:
    """Yield each line with its end. Unlike `splitlines`, this is lazy and keeps U+2028 inline."""
    return (match[0] for match in _LINE.finditer(text))
