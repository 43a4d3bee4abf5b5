"""Find the files to ingest, and read each as passages."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from langgraph_memory.files import markdown, records, table
from langgraph_memory.files.splitting import split, split_record, split_sections
from langgraph_memory.files.text import UnreadableError, check_file, naming, read_text

_SURROGATE = re.compile("[\ud800-\udfff]")
_NOISE = re.compile(r"\x1b\[[\d;]*+m|\x00")  # Terminal colours, and padding.
_FENCE = re.compile(r"\s*+```\w*+(\n.*\n)```\s*", re.DOTALL)
_EXPORT = re.compile(r'\s*+\{[^{}]{0,200}?"format": ?"langgraph-memory"')


def find(paths: Iterable[Path]) -> Iterator[Path]:
    """Yield each file as given, and the supported files under each folder in sorted order.

    The walk skips hidden names, special files, links to folders, and links to files that are
    hidden or outside the folder. A given path that cannot be read is yielded all the same, as is
    a folder that cannot be listed, so that `passages` reports it.
    """
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises when access is denied.
            yield from _walk(path)
        else:
            yield path


def passages(path: Path) -> Iterator[str]:
    """Yield a file's text as non-blank passages of up to about 1,000 characters.

    A fault can come to light after some passages have been yielded.

    Raises:
        InvalidArgumentError: The file is missing, unreadable, unsupported, binary, malformed,
            encrypted, has no text layer, or is over 100 MB.
    """
    with naming(path):
        if path.is_dir():
            os.scandir(path).close()  # Raises the reason why `find` could not list it.
        check_file(path)
        reader = _READERS.get(path.suffix.lower())
        if reader is None:
            raise UnreadableError(f"its type is not supported; use one of {', '.join(_READERS)}")
        try:
            for passage in reader(path):
                if passage := _clean(passage):
                    yield passage
        except RecursionError as error:
            raise UnreadableError("it is nested too deeply; flatten it") from error


def _walk(root: Path) -> Iterator[Path]:
    real_root = root.resolve()
    waiting = [(root, True)]
    while waiting:
        path, is_folder = waiting.pop()
        if not is_folder:
            yield path
            continue
        try:
            with os.scandir(path) as entries:
                found = [
                    (path / entry.name, entry.is_dir(follow_symlinks=False))
                    for entry in entries
                    if _is_wanted(entry, real_root)
                ]
        except OSError:
            yield path
        else:
            waiting += sorted(found, reverse=True)


def _is_wanted(entry: os.DirEntry[str], root: Path) -> bool:
    if entry.name.startswith("."):
        return False
    if entry.is_dir(follow_symlinks=False):
        return True
    if Path(entry.name).suffix.lower() not in _READERS:
        return False
    if not entry.is_symlink():
        return entry.is_file()
    target = Path(os.path.realpath(entry))
    return (
        target.is_relative_to(root)
        and not any(part.startswith(".") for part in target.relative_to(root).parts)
        and os.path.isfile(target)  # noqa: PTH113 - as for isdir above.
    )


def _text(path: Path) -> str:
    text = read_text(path)
    if _EXPORT.match(text):  # Left in a folder, it would give every user's memories to one session.
        raise UnreadableError("it is an export of memories; load it with import")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _data(path: Path) -> str:
    """Read a data file, without the code fence that it has when pasted from a chat."""
    text = _text(path)
    return fenced[1] if (fenced := _FENCE.fullmatch(text)) else text


def _clean(passage: str) -> str:
    """Spell the same words the same way, and only in characters that a database will store."""
    if "\x1b" in passage or "\0" in passage:
        passage = _NOISE.sub("", passage)
    if not passage.isascii():
        passage = _SURROGATE.sub("\ufffd", passage).replace("\xa0", " ")
        passage = unicodedata.normalize("NFC", passage)
    return "\n".join(line.rstrip() for line in passage.strip().split("\n"))


def _each(found: Iterable[list[str]]) -> Iterator[str]:
    return chain.from_iterable(map(split_record, found))


def _html(path: Path) -> Iterator[str]:
    from langgraph_memory.files import html

    return split_sections(html.sections(_text(path)))


def _pdf(path: Path) -> Iterator[str]:
    from langgraph_memory.files import pdf

    return chain.from_iterable(map(split, pdf.pages(path)))


_FORMATS: dict[str, Callable[[Path], Iterator[str]]] = {
    ".txt .text": lambda path: split(_text(path)),
    ".md .markdown": lambda path: split_sections(markdown.sections(_text(path))),
    ".csv": lambda path: _each(table.records(_data(path), ",;\t|")),
    ".tsv": lambda path: _each(table.records(_data(path), "\t,;|")),
    ".json": lambda path: _each(records.json_records(_data(path))),
    ".jsonl .ndjson": lambda path: _each(records.line_records(_data(path))),
    ".html .htm": _html,
    ".pdf": _pdf,
}
_READERS = {suffix: reader for suffixes, reader in _FORMATS.items() for suffix in suffixes.split()}
