"""Read plain text, which the other text formats start from."""

import re
from collections.abc import Iterator

from langgraph_memory.files.splitting import split
from langgraph_memory.files.text import UnreadableError, decode

_CODE_FENCE = re.compile(r"\s*+```\w*+(\n.*\n)```\s*", re.DOTALL)
_EXPORT = re.compile(r'\s*+\{[^{}]{0,200}?"format": ?"langgraph-memory"')


def text_passages(data: bytes) -> Iterator[str]:
    return split(text_of(data))


def text_of(data: bytes) -> str:
    """Decode a document, and end each line in a newline alone."""
    text = decode(data)
    if _EXPORT.match(text):  # Left in a folder, it would give every user's memories to one session.
        raise UnreadableError("it is an export of memories; load it with import")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def unfenced_text_of(data: bytes) -> str:
    """Decode a data file, without the code fence that it has when pasted from a chat."""
    text = text_of(data)
    return fenced[1] if (fenced := _CODE_FENCE.fullmatch(text)) else text
