"""A store item's namespace, key and value: checked, and laid out for the ledger."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any, Literal

import orjson
from langgraph.store.base import GetOp, get_text_at_path, validate_op_namespace

from langgraph_memory import checks
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.items.reading import namespace_of
from langgraph_memory.items.tables import PATH_BYTES
from langgraph_memory.memories import conditions, rows

Fields = Sequence[str] | Literal[False]

VALUE_BYTES = 100_000_000
VALUE_DEPTH = 100
_LABELLED_LEVELS = 8
_SAYS_NOTHING = frozenset({"text", "content", "data", "memory"})
"""Field names that are left out of an item's text."""


def _as_json(value: object) -> Any:
    """A `datetime`, `UUID`, enum or dataclass, as LangGraph's database stores write it."""
    return dict(value) if isinstance(value, Mapping) else orjson.loads(orjson.dumps(value))


_encode = json.JSONEncoder(separators=(",", ":"), default=_as_json).encode
_decode = json.JSONDecoder().raw_decode


def decode(stored: str) -> Any:
    """Read a key or a value. `json.loads` takes twice as long, looking for spaces at the ends."""
    return _decode(stored)[0]


def path_of(namespace: Sequence[str]) -> str:
    """Accept a namespace or a prefix, as a path."""
    if not isinstance(namespace, tuple | list):
        raise InvalidArgumentError(f"a namespace is a tuple of strings, not {namespace!r:.80}")
    return _path_of(tuple(namespace))


@lru_cache(maxsize=1_024)
def _path_of(namespace: tuple[str, ...]) -> str:
    validate_op_namespace(GetOp(namespace, ""))
    path = ".".join((*namespace, ""))
    return path and checks.text(path, "the namespace", PATH_BYTES)


def address(path: str, key: str) -> str:
    """The hash that names an item."""
    return hashlib.blake2s(f"{path}.{key}".encode(), digest_size=16).hexdigest()


def encode_key(key: object) -> str:
    """Accept a key, as JSON."""
    if len(text := str(key)) > checks.ID_CHARACTERS:
        raise InvalidArgumentError(
            f"the key is over the limit of {checks.ID_CHARACTERS:,} characters"
        )
    return _encode(text)


def encode_value(value: object) -> str:
    """Accept a value, as JSON."""
    if not isinstance(value, Mapping):
        raise InvalidArgumentError(f"an item's value must be a dict, not {type(value).__name__}")
    try:
        encoded = _encode(plain := dict(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"an item's value must hold only JSON values: {error}") from None
    checks.text(encoded, "the item's value", VALUE_BYTES)
    is_flat = "[" not in encoded and encoded.count("{") == 1
    if is_flat and {*map(type, plain)} <= {str}:
        return encoded
    level: list[Any] = [plain]
    for _ in range(VALUE_DEPTH):
        if any(not isinstance(k, str) for part in level if isinstance(part, dict) for k in part):
            raise InvalidArgumentError("an item's value has a key that is not text")
        inner = (v for part in level for v in (part.values() if isinstance(part, dict) else part))
        if not (level := [v for v in inner if isinstance(v, dict | list | tuple)]):
            return encoded
    raise InvalidArgumentError(f"an item's value is over the limit of {VALUE_DEPTH} levels")


def conditions_of(wanted: object) -> list[conditions.Condition]:
    """Accept a filter. Its operands are compared in the form in which they would be stored."""
    if wanted is None:
        return []
    try:
        as_stored = decode(_encode(wanted))
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"filter must hold only JSON values: {error}") from None
    return conditions.parse(as_stored, "filter")


def check_fields(index: object) -> Fields:
    """Accept the field paths to search by."""
    if index is False:
        return False
    if not isinstance(index, list | tuple) or not all(isinstance(each, str) for each in index):
        raise InvalidArgumentError(f"index must be False or a list of fields, not {index!r:.80}")
    return index


def labels_of(path: str) -> list[str]:
    """A label for each prefix of a namespace, such as `users` and `users.kim`."""
    prefixes = accumulate(namespace_of(path)[:_LABELLED_LEVELS], lambda a, b: f"{a}.{b}")
    return [prefix[: checks.ID_CHARACTERS] for prefix in prefixes]


def _lines(part: object, name: str = "text") -> Iterator[str]:
    if isinstance(part, Mapping):
        if name not in _SAYS_NOTHING:
            yield f"{name}:"
        for key, inner in part.items():
            yield from _lines(inner, key)
    elif isinstance(part, list | tuple):
        if part and name not in _SAYS_NOTHING:
            yield f"{name}:"
        for inner in part:
            yield from _lines(inner)
    elif part is not None:
        yield str(part) if name in _SAYS_NOTHING else f"{name}: {part}"


def draft(path: str, at: str, value: Mapping[str, Any], fields: Fields) -> rows.Values | None:
    """The memory that makes an item searchable, or None if it has no text to search."""
    text = "\n".join(
        line
        for field in fields or ()
        for line in (_lines(value) if field == "$" else get_text_at_path(value, field))
    )
    start = text[: checks.MEMORY_BYTES].encode(errors="replace")[: checks.MEMORY_BYTES]
    if not (text := start.decode(errors="ignore")).strip():
        return None
    labels = rows.encode_labels(labels_of(path))
    return rows.draft(text, key=f"item {at}", origin="item") | {"labels": labels}
