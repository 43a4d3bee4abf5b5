"""A batch as one text file, from any cut of which its memories can be told apart again."""

import re
from collections.abc import Iterable
from datetime import UTC
from typing import NamedTuple

from langgraph_memory.fence import defuse
from langgraph_memory.types import Record

CHUNK_TOKENS = 512
"""The server's model reads this much at a time."""

_PIECE_BYTES = 800
# The server cuts only after a space or a stop, so never inside a tag.
_TAG = re.compile(r"<(/?)memory-([0-9a-f]{24})>;?")
# It also titles a graph's nodes with their commonest words, less the punctuation at each end.
_MARKUP = re.compile(r"<?/?\b(?:memory|batch)-[0-9a-f]{24}\b>?[; ]?")
_NODE = re.compile(r"(?s)__node_content_start__\n(.*?)(?:\n__node_content_end__|\Z)")
_TIME = re.compile(r"\A\s*\[\d{4}-\d\d-\d\d \d\d:\d\d\] ")


class Piece(NamedTuple):
    """Text from one memory. The id is empty if the server cut both of its tags off."""

    memory_id: str
    text: str


def write(name: str, records: Iterable[Record]) -> bytes:
    """Lay out a batch. Its `name` makes it unlike any other, which the server would drop."""
    lines = [f"<batch-{name}>;"]
    for record in records:
        time = record.at.astimezone(UTC).isoformat(" ", "minutes")[:16]
        lead = f"[{time}] {record.author}: " if record.author else f"[{time}] "
        for text in _cut(record.text):
            # A server on Postgres cannot store NUL.
            body = defuse("memory", lead + text).replace("\0", " ")
            lines.append(f"<memory-{record.id}> {body} </memory-{record.id}>;")
    return "\n\n".join(lines).encode(errors="replace")


def _cut(text: str) -> list[str]:
    """Pieces so short that each chunk which holds part of one also holds one of its tags."""
    most = _PIECE_BYTES * len(text) // len(text.encode(errors="replace"))
    return re.findall(rf"(?s).{{1,{most}}}\Z|.{{{most // 2},{most}}}\s|.{{{most}}}", text)


def pieces(chunk: str) -> list[Piece]:
    """Split a chunk of the server's by memory."""
    found, start, inside = [], 0, ""
    for tag in _TAG.finditer(chunk):
        found.append((tag[2] if tag[1] else inside, chunk[start : tag.start()]))
        start, inside = tag.end(), "" if tag[1] else tag[2]
    found.append((inside, chunk[start:]))
    cleaned = (Piece(owner, _TIME.sub("", plain(text)).strip()) for owner, text in found)
    return [piece for piece in cleaned if piece.text]


def tagged(context: str) -> list[Piece]:
    """The memories in a retriever's context.

    Of a graph's, only the nodes' contents count. Their titles open a tag that nothing closes.
    """
    chunks = _NODE.findall(context) or [context]
    return [piece for chunk in chunks for piece in pieces(chunk) if piece.memory_id]


def plain(text: str) -> str:
    """Take the tags out."""
    return _MARKUP.sub("", text)
