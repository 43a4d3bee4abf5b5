"""Read each record of a JSON or JSON Lines file as fields that name their keys."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate

from langgraph_memory.files.plain import unfenced_text_of
from langgraph_memory.files.splitting import CONTEXT_CHARS, PASSAGE_CHARS, clip, split_record
from langgraph_memory.files.text import UnreadableError

# An object is a tuple of pairs, so a repeated key loses nothing; a number keeps its spelling.
type _Value = "tuple[tuple[str, _Value], ...] | list[_Value] | str | bool | None"
_DECODER = json.JSONDecoder(
    object_pairs_hook=tuple, parse_float=str, parse_int=str, parse_constant=str, strict=False
)
_NOT_SPACE = re.compile(r"[^\s\ufeff]")


def json_passages(data: bytes) -> Iterator[str]:
    """Yield the records of a document: the items of its arrays of objects, or else itself."""
    for value in _values(unfenced_text_of(data)):
        for fields in _records(value, "", []):
            yield from split_record(fields)


def line_passages(data: bytes) -> Iterator[str]:
    """Yield each line's value as one record, or as many if it is an array of them."""
    for value in _values(unfenced_text_of(data)):
        is_array = isinstance(value, list) and _holds_records(value)
        for fields in _records(value if is_array else [value], "", []):
            yield from split_record(fields)


def _values(text: str) -> Iterator[_Value]:
    end = 0
    while start := _NOT_SPACE.search(text, end):
        try:
            value, end = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise UnreadableError(
                f"it is not valid JSON at line {error.lineno}, column {error.colno} ({error.msg}); "
                "look there for a comment, a stray comma or a cut-off record"
            ) from error
        yield value


def _records(value: _Value, name: str, context: list[str]) -> Iterator[list[str]]:
    """Look through wrappers such as {"team": "legal", "contracts": [...]} for the records."""
    if isinstance(value, tuple):
        is_index = len(value) > 1 and all(isinstance(item, tuple) for _, item in value)
        groups: list[tuple[str, _Value]] = []
        own: list[str] = []
        for key, item in value:
            if (is_index and item) or _holds_records(item) or _is_long(item):
                groups.append((_path(name, key), item))
            else:
                own.extend(_fields(item, _path(name, key)))
        if groups and sum(len(field) for field in context + own) <= CONTEXT_CHARS:
            context = context + own
        elif own:
            yield context + own
            context = context or [clip(own[0])]
        for path, item in groups:
            yield from _records(item, path, context)
        return
    for item in value if isinstance(value, list) else [value]:
        fields = context + (own := list(_fields(item, name)))
        if len("; ".join(fields)) > PASSAGE_CHARS and _holds_records(item):
            yield from _records(item, name, context)  # So that no inner record is cut in two.
        elif own:
            yield fields


def _is_long(value: _Value) -> bool:
    """Whether this is an object that does not fit in one passage."""
    sizes = accumulate(map(len, _fields(value, ""))) if isinstance(value, tuple) else ()
    return any(size > PASSAGE_CHARS for size in sizes)


def _holds_records(value: _Value) -> bool:
    if isinstance(value, tuple):
        return any(_holds_records(item) for _, item in value)
    return isinstance(value, list) and any(
        isinstance(item, tuple) and any(_fields(item, "")) for item in value
    )


def _fields(value: _Value, name: str) -> Iterator[str]:
    if isinstance(value, tuple):
        for key, item in value:
            yield from _fields(item, _path(name, key))
    elif isinstance(value, list) and any(isinstance(item, tuple | list) for item in value):
        for item in value:
            yield from _fields(item, name)
    else:
        items = value if isinstance(value, list) else [value]
        if text := ", ".join(filter(None, map(_scalar, items))):
            yield f"{name}: {text}" if name else text


def _scalar(value: _Value) -> str:
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)


def _path(parent: str, key: str) -> str:
    return f"{clip(parent)}.{key}" if parent else key
