"""A memory on its way into a row, and out of one."""

import hashlib
import json
import secrets
import time
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from langgraph_memory import checks
from langgraph_memory.types import Record

Values = dict[str, Any]
"""Columns of `memories` or `history`, by name."""

SHORT_ID = 8
"""How much of an id a model is shown."""
_HEX = "0123456789abcdef"


def draft(
    text: str,
    *,
    key: checks.Id | None = None,
    at: checks.Moment | None = None,
    author: str | None = None,
    thread_id: checks.Id | None = None,
    node_set: checks.Labels = (),
    metadata: Mapping[str, Any] | None = None,
    ttl: float | timedelta | None = None,
) -> Values:
    """Check the arguments of `add`, and lay them out as columns."""
    now = time.time()
    return {
        "text": checks.text(text),
        "key": None if key is None else checks.name(key, "key"),
        "at": round(now, 6) if at is None else checks.moment(at, "at"),
        "author": None if author is None else checks.name(author, "author"),
        "thread": None if thread_id is None else checks.name(thread_id, "thread_id"),
        "labels": encode_labels(checks.labels(node_set)),
        "metadata": checks.metadata(metadata),
        "expires": None if ttl is None else now + checks.duration(ttl, "ttl"),
        "source": None,
        "origin": None,
    }


def encode_labels(labels: Iterable[str]) -> str | None:
    distinct = list(dict.fromkeys(labels))
    return json.dumps(distinct) if distinct else None


def decode_labels(labels: str | None) -> tuple[str, ...]:
    return tuple(json.loads(labels)) if labels else ()


def fingerprint(row: Mapping[Any, Any]) -> bytes:
    """What two writes share when they are one memory."""
    if row["key"] is not None:
        parts = [row["key"]]
    elif row["source"] is not None:
        parts = [row["text"], row["source"]]
    else:
        parts = [row["text"], row["thread"], row["author"], row["metadata"], row["at"] // 86_400]
    return hashlib.sha256(json.dumps(parts).encode()).digest()[:16]


def new_id(position: int) -> str:
    """An id that begins at random and ends in the position, which outlives a deleted memory."""
    return f"{secrets.token_hex(5)}{position:014x}"


def position_of(memory_id: object) -> int | None:
    """The position in an id, or None if this is no id."""
    if isinstance(memory_id, str) and len(memory_id) == 24 and not memory_id.strip(_HEX):
        return int(memory_id[10:], 16)
    return None


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def fields(row: Mapping[Any, Any]) -> dict[str, Any]:
    """The fields of a `Record`."""
    return {
        "id": row["id"],
        "text": row["text"],
        "at": moment(row["at"]),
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
