"""Converts the arguments of `add` to a row of `memories`, and a row to a `Record`."""

import hashlib
import json
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from itertools import islice
from typing import Any

from langgraph_memory import checks
from langgraph_memory.types import Kind, Origin, Record

Values = dict[str, Any]
"""Columns of `memories` or `history`, by name."""

SHORT_ID = 8
"""How many characters of an id a model is shown."""
REPLY_ORIGINS = ("reply", "summary")
"""The assistant's words, which search finds but which are not memories."""

_HEX = "0123456789abcdef"
_FIRST_KIND: dict[Origin, Kind] = {"file": "passage", "reply": "reply", "summary": "reply"}


def draft(
    text: str,
    zone: tzinfo = UTC,
    /,
    *,
    key: checks.Id | None = None,
    at: checks.Moment | None = None,
    author: str | None = None,
    thread_id: checks.Id | None = None,
    node_set: checks.Labels = (),
    metadata: Mapping[str, Any] | None = None,
    ttl: float | timedelta | None = None,
    pinned: bool = False,
    origin: Origin = "add",
    source: str | None = None,
) -> Values:
    """Check the arguments of `add`, and lay them out as columns."""
    now = time.time()
    said = datetime.fromtimestamp(now, zone) if at is None else checks.aware(at, "at", zone)
    return {
        "text": checks.text(text),
        "key": None if key is None else checks.name(key, "key"),
        **time_columns(said),
        "author": None if author is None else checks.name(author, "author"),
        "thread": None if thread_id is None else checks.name(thread_id, "thread_id"),
        "labels": encode_labels(checks.labels(node_set)),
        "metadata": checks.metadata(metadata),
        "expires": None if ttl is None else now + checks.duration(ttl, "ttl"),
        "pinned": bool(pinned),
        "source": source,
        "origin": origin,
        "kind": first_kind(origin),
    }


def first_kind(origin: Origin) -> Kind:
    """The kind of a text until the classifier has read it."""
    return _FIRST_KIND.get(origin, "fact")


def time_columns(said: datetime) -> Values:
    offset = said.utcoffset() or timedelta()
    return {"at": said.timestamp(), "utc_offset": int(offset.total_seconds())}


def encode_labels(labels: Iterable[str]) -> str | None:
    distinct = list(dict.fromkeys(labels))
    return json.dumps(distinct) if distinct else None


def decode_labels(labels: str | None) -> tuple[str, ...]:
    return tuple(json.loads(labels)) if labels else ()


def digest(text: str) -> int:
    """A number that stands for a text in an index."""
    hashed = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8)
    return int.from_bytes(hashed.digest(), signed=True)


def fingerprint(row: Mapping[Any, Any]) -> bytes:
    """A hash that is equal for two writes if the second repeats or replaces the first."""
    if row["origin"] in REPLY_ORIGINS:  # Each belongs to its own message.
        return secrets.token_bytes(16)
    if row["key"] is not None:
        parts = [row["key"]]
    elif row["source"] is not None:
        parts = [row["text"], row["source"]]
    else:
        day = (row["at"] + row["utc_offset"]) // 86_400
        parts = [row["text"], row["thread"], row["author"], row["metadata"], day]
    return hashlib.sha256(json.dumps(parts).encode()).digest()[:16]


def lookup_columns(row: Mapping[Any, Any]) -> Values:
    """The columns by which a row is found, which follow from its others."""
    keys = {
        f"{name}_key": None if row[name] is None else digest(row[name])
        for name in ("author", "thread", "source")
    }
    return {"fingerprint": fingerprint(row), **keys}


def new_id(position: int) -> str:
    """An id that begins at random and ends in the position, so that paging outlives a delete."""
    return f"{secrets.token_hex(5)}{position:014x}"


def position_of(memory_id: object) -> int | None:
    """The position in an id, or None if this is no id."""
    if isinstance(memory_id, str) and len(memory_id) == 24 and not memory_id.strip(_HEX):
        return int(memory_id[10:], 16)
    return None


def pages[T](values: Iterable[T]) -> Iterator[list[T]]:
    """Lists that are short enough for SQL's IN."""
    remaining = iter(values)
    while page := list(islice(remaining, 1_000)):
        yield page


@lru_cache(maxsize=256)
def _epoch(utc_offset: int) -> datetime:
    return datetime(1970, 1, 1, tzinfo=UTC).astimezone(timezone(timedelta(seconds=utc_offset)))


def moment(seconds: float, utc_offset: int = 0) -> datetime:
    """A stored time. `datetime.fromtimestamp` fails on Windows for one before 1970."""
    return _epoch(utc_offset) + timedelta(seconds=seconds)


def fields(row: Mapping[Any, Any]) -> dict[str, Any]:
    """The fields of a `Record`. A row of `history` has no guesses but its kind."""
    return {
        "id": row["id"],
        "text": row["text"],
        "at": moment(row["at"], row["utc_offset"]),
        "kind": row["kind"],
        "origin": row["origin"],
        "pinned": bool(row.get("pinned")),
        "note": row.get("note"),
        "superseded_by": row.get("superseded_by"),
        "key": row["key"],
        "author": row["author"],
        "thread_id": row["thread"],
        "node_set": decode_labels(row["labels"]),
        "metadata": json.loads(row["metadata"]) if row["metadata"] else {},
        "expires_at": row["expires"] and moment(row["expires"]),
        "source": row["source"],
        "version": row["version"],
    }


def record(row: Mapping[Any, Any]) -> Record:
    replaced = row.get("replaced_at")
    return Record(**fields(row), replaced_at=replaced and moment(replaced))
