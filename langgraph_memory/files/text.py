"""Read a user's file within the size limit, and turn its bytes into text."""

import re
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from langgraph_memory.errors import InvalidArgumentError

MAX_FILE_BYTES = 100_000_000

_MULTIBYTE = ("cp932", "euc_jis_2004", "iso2022_jp_2", "gb18030", "big5hkscs", "cp949")
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "iso8859-2"),
    *("cp874", "koi8-r", *(f"cp{page}" for page in range(1250, 1258)), *_MULTIBYTE),
)
_TERMINAL_COLOUR = re.compile(rb"\x1b\[[\d;]*+m")
_UTF8_READ_AS_WINDOWS = re.compile("[ÃĂ][¡-¿]|â€")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


class UnreadableError(Exception):
    """Why a file cannot be read. `naming` adds which file it is."""


@contextmanager
def naming(document: object) -> Iterator[None]:
    """Raise a failure to read a document as an `InvalidArgumentError` that names it."""
    try:
        yield
    except (UnreadableError, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidArgumentError(f"cannot read {document}: {cause}") from error


@contextmanager
def converting(kind: str) -> Iterator[None]:
    """Blame the file for a failure in a converter, which may raise nearly any type."""
    try:
        yield
    except UnreadableError, MemoryError:
        raise
    except Exception as error:
        raise UnreadableError(f"it is not a valid {kind} ({error!s:.200})") from error


def check_unpacked_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnreadableError("it unpacks to over the limit of 100 MB; split it into smaller files")


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnreadableError("it is over the limit of 100 MB; split it into smaller files")


def read_bytes(path: Path) -> bytes:
    """Read a file. One that is too large, or could block or never end, is not opened."""
    try:
        info = path.stat()
    except ValueError as error:
        raise UnreadableError(f"it is not a valid path ({error})") from error
    if not stat.S_ISREG(info.st_mode):
        raise UnreadableError("it is not a regular file")
    check_size(info.st_size)
    return path.read_bytes()


def read_text(path: Path) -> str:
    """Read a text file in any common encoding, or raise `InvalidArgumentError`."""
    with naming(path):
        return decode(read_bytes(path))


def decode(data: bytes) -> str:
    """Turn bytes into text. Line ends are left as they are."""
    import chardet

    data = _TERMINAL_COLOUR.sub(b"", data)
    guesses = chardet.detect_all(
        data,
        ignore_threshold=True,
        max_bytes=len(data) + 1,
        include_encodings=_ENCODINGS,
        compat_names=False,
    )
    if not (encoding := max(guesses, key=_likelihood)["encoding"]):
        raise UnreadableError("it is binary, not text")
    damaged = UnreadableError("it is cut off, or mixes encodings; save it as UTF-8 text")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        raise damaged from None
    if not encoding.startswith("utf") and _UTF8_READ_AS_WINDOWS.search(text):
        raise damaged
    return text


def _likelihood(guess: Mapping[str, Any]) -> float:
    """Weigh chardet's score by how common the encoding is, or "£3" would be read as Polish "Ł3".

    Bytes seldom fit a multibyte encoding by chance, so those count for more too.
    """
    score: float = guess["confidence"]
    if guess["encoding"] == "cp1252":
        return 2 * score + 0.01
    return 3 * score if guess["encoding"] in _MULTIBYTE else score


def lines(text: str) -> Iterator[str]:
    """Yield each line with its end. Unlike `splitlines`, this is lazy and keeps U+2028 inline."""
    return (match[0] for match in _LINE.finditer(text))
