"""Turn the arguments of `ingest` into named documents: files, folders' files, and uploads."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from inspect import iscoroutinefunction
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from langgraph_memory import checks
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.files.reading import SUFFIXES
from langgraph_memory.files.text import UnreadableError, check_size, read_bytes


class Document(NamedTuple):
    """Something to load. Nothing is read until `read` is called."""

    name: str
    suffix: str
    """One of `SUFFIXES`, or "" for any other type."""
    read: Callable[[], bytes]
    skipped: bool = False
    """Whether it was found in a folder, and is of a type that we do not read."""


def find(given: Sequence[object], name: str | None = None) -> list[Document]:
    """List the documents. A wrong argument raises here, before anything is loaded."""
    if name is not None:
        name = checks.name(name, "name")
        if len(given) != 1:
            raise InvalidArgumentError("name is for one document; call ingest once for each")
    found = []
    for each in given:
        if isinstance(each, bytes | bytearray | memoryview) or _is_file_object(each):
            found.append(_upload(each, name))
        elif isinstance(each, list | tuple | set | Iterator):
            raise InvalidArgumentError("expected a path or a file; for several, use ingest(*files)")
        elif not os.path.isdir(path := checks.path(each)):  # noqa: PTH112 - is_dir can raise.
            read = partial(read_bytes, path)
            found.append(Document(name or source_of(path), _suffix(path.name, name), read))
        else:
            found += _folder(path, name)
    return found


def source_of(path: Path) -> str:
    """The name of a document that is known by its path."""
    return _storable(os.path.realpath(path))


def _storable(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()


def _suffix(*names: str | None) -> str:
    suffixes = (PurePath(name).suffix.lower() for name in names if name)
    return next((suffix for suffix in suffixes if suffix in SUFFIXES), "")


def _is_file_object(value: object) -> bool:
    return hasattr(value, "read") and not isinstance(value, os.PathLike)


def _upload(upload: Any, name: str | None) -> Document:
    # Flask and FastAPI call it `filename`; `open`, Django and Streamlit call it `name`.
    own_name = getattr(upload, "filename", getattr(upload, "name", None))
    own_name = _storable(own_name) if isinstance(own_name, str) else None
    if not (name or own_name):
        raise InvalidArgumentError('this upload has no name; pass one, such as name="prices.csv"')
    if iscoroutinefunction(getattr(upload, "read", None)):
        if not hasattr(upload, "file"):  # FastAPI keeps an ordinary file there.
            raise InvalidArgumentError("this file is async; pass the bytes of `await file.read()`")
        upload = upload.file
    name = checks.name(name or own_name, "name")
    return Document(name, _suffix(own_name, name), partial(_read_upload, upload))


def _read_upload(upload: Any) -> bytes:
    if not _is_file_object(upload):
        check_size(memoryview(upload).nbytes)
        return bytes(upload)
    # A file that was just written, or read before, would look empty and lose its passages.
    with suppress(AttributeError, OSError, ValueError):
        upload.seek(0)
    data = bytearray()
    try:
        while part := upload.read(1 << 20):
            data += part.encode() if isinstance(part, str) else part
            check_size(len(data))
    except ValueError as error:  # It is closed, or open as text in the wrong encoding.
        raise UnreadableError(f"{error}; pass a file that is open in binary mode") from error
    return bytes(data)


def _folder(root: Path, name: str | None) -> Iterator[Document]:
    """Yield the files under a folder in sorted order, and the folders that cannot be listed."""
    real_root = root.resolve()
    waiting = [(root, True)]
    while waiting:
        path, is_folder = waiting.pop()
        inner = _storable(path.relative_to(root).as_posix())
        source = f"{name.rstrip('/')}/{inner}" if name else source_of(path)
        if not is_folder:
            suffix = _suffix(path.name)
            yield Document(source, suffix, partial(read_bytes, path), skipped=not suffix)
            continue
        try:
            with os.scandir(path) as entries:
                found = [
                    (path / entry.name, entry.is_dir(follow_symlinks=False))
                    for entry in entries
                    if _is_visible(entry, real_root)
                ]
        except OSError as error:
            yield Document(source, "", partial(_fail, error))
        else:
            waiting += sorted(found, reverse=True)


def _fail(error: OSError) -> bytes:
    raise error


def _is_visible(entry: os.DirEntry[str], root: Path) -> bool:
    """False for hidden names, special files, and links to folders or to what is out of sight."""
    if entry.name.startswith((".", "~$")):  # Office keeps a lock file beside an open document.
        return False
    if not entry.is_symlink():
        return entry.is_dir() or entry.is_file()
    target = Path(os.path.realpath(entry))
    return (
        target.is_relative_to(root)
        and not any(part.startswith(".") for part in target.relative_to(root).parts)
        and os.path.isfile(target)  # noqa: PTH113 - is_file can raise.
    )
