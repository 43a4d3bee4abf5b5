"""The limits, and the checks that arguments pass before anything is stored."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from langgraph_memory.errors import InvalidArgumentError

Id = str | int | UUID
Moment = datetime | date | str
Labels = str | Iterable[str] | None

MEMORY_BYTES = 1_000_000
QUERY_BYTES = 100_000
METADATA_BYTES = 64_000
METADATA_DEPTH = 32
ID_CHARACTERS = 1_024
LABELS = 256
TTL_YEARS = 1_000


def explain(error: Any) -> str:
    """Name each bad field of pydantic's error and its fault, without repeating the value."""
    return "; ".join(
        f"{'.'.join(map(str, each['loc']))}: {each['msg'].removeprefix('Value error, ')}"
        for each in error.errors()
    )


def text(value: object, what: str = "the memory", limit: int = MEMORY_BYTES) -> str:
    """Accept text that is not blank and has at most `limit` bytes."""
    if not isinstance(value, str):
        raise InvalidArgumentError(f"{what} must be text, not {type(value).__name__}")
    try:
        too_long = len(value) > limit or len(value.encode()) > limit
    except UnicodeEncodeError as error:
        raise InvalidArgumentError(
            f"{what} has a lone surrogate at character {error.start}; decode its source again"
        ) from None
    if too_long:
        size = f"{limit // 10**6} MB" if limit >= 10**6 else f"{limit // 1000} kB"
        raise InvalidArgumentError(f"{what} is over the limit of {size} ({limit:,} bytes)")
    if not value or value.isspace():
        raise InvalidArgumentError(f"{what} is blank; pass some text")
    return value


def query(value: object) -> str:
    """Accept the text of a search or a question."""
    return text(value, "the query", QUERY_BYTES)


def name(value: object, what: str) -> str:
    """Accept an id, a key or a label, as text."""
    if isinstance(value, int | UUID) and not isinstance(value, bool):
        value = str(value)
    if isinstance(value, str) and len(value) > ID_CHARACTERS:
        raise InvalidArgumentError(f"{what} is over the limit of {ID_CHARACTERS:,} characters")
    return text(value, what)


def labels(value: Labels) -> tuple[str, ...]:
    """Accept a node_set: one label or several."""
    if not value and not isinstance(value, int):  # 0 is an id like any other.
        return ()
    given = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    found = tuple(dict.fromkeys(name(label, "a node_set label") for label in given))
    if len(found) > LABELS:
        raise InvalidArgumentError(f"node_set is over the limit of {LABELS} labels")
    return found


def count(value: object, what: str) -> int:
    """Accept a whole number of at least one."""
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise InvalidArgumentError(f"{what} must be a whole number of at least 1, not {value!r}")
    return min(value, 2**31 - 1)


def zone(value: object) -> tzinfo:
    """Accept a time zone, or its IANA name."""
    if isinstance(value, tzinfo):
        return value
    try:
        return UTC if value == "UTC" else ZoneInfo(str(value))
    except KeyError, ValueError, OSError:
        raise InvalidArgumentError(
            f"timezone must be an IANA name such as 'Europe/Lisbon', not {value!r:.80}"
        ) from None


def aware(value: Moment, what: str, zone: tzinfo = UTC, *, day_end: bool = False) -> datetime:
    """Accept a time. One that names no zone is in `zone`."""
    try:
        if isinstance(value, str):
            value = (date if len(value) <= len("2000-01-01") else datetime).fromisoformat(value)
        if not isinstance(value, datetime):
            value = datetime.combine(value, time.max if day_end else time.min)
        value = value if value.tzinfo else value.replace(tzinfo=zone)
        value.astimezone(UTC)  # Fails for a time that could not be read back.
    except TypeError, ValueError, OverflowError:
        raise InvalidArgumentError(
            f"{what} must be a datetime, a date or ISO 8601 text, not {value!r:.80}"
        ) from None
    return value


def moment(
    value: Moment | None, what: str, zone: tzinfo = UTC, *, day_end: bool = False
) -> float | None:
    """Accept a time, as seconds since the epoch."""
    return None if value is None else aware(value, what, zone, day_end=day_end).timestamp()


def duration(value: object, what: str) -> float:
    """Accept a positive span of time, as seconds."""
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise InvalidArgumentError(f"{what} must be seconds or a timedelta, not {value!r:.80}")
    if not (0 < seconds < TTL_YEARS * 366 * 86_400 and isfinite(seconds)):
        raise InvalidArgumentError(f"{what} must be above zero and under {TTL_YEARS:,} years")
    return seconds


def metadata(value: Mapping[str, Any] | None) -> str | None:
    """Accept metadata, as canonical JSON."""
    if value is None:
        return None
    if not isinstance(value, Mapping):
        raise InvalidArgumentError(f"metadata must be a mapping, not {type(value).__name__}")
    plain = dict(value)
    waiting: list[tuple[object, int]] = [(plain, 1)]
    for _ in range(METADATA_BYTES):  # Each part takes a byte, so this bounds a cycle too.
        if not waiting:
            break
        part, depth = waiting.pop()
        if isinstance(part, dict | list | tuple):
            if depth > METADATA_DEPTH:
                raise InvalidArgumentError(f"metadata is over the limit of {METADATA_DEPTH} levels")
            if isinstance(part, dict) and not all(isinstance(key, str) for key in part):
                raise InvalidArgumentError("metadata has a key that is not text")
            waiting += [(v, depth + 1) for v in (part.values() if isinstance(part, dict) else part)]
    try:
        encoded = json.dumps(
            plain, ensure_ascii=False, allow_nan=False, sort_keys=True, separators=(",", ":")
        )
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"metadata must hold only JSON values: {error}") from None
    return text(encoded, "metadata", METADATA_BYTES) if plain else None


def json_text(value: str | None, what: str) -> Any:
    """Accept JSON that was given as text, in a command's option or in a URL."""
    try:
        return None if value is None else json.loads(value)
    except (ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"{what} is not JSON: {error}") from None


def path(value: object) -> Path:
    """Accept the path of a file or a folder."""
    if not isinstance(value, str | PathLike) or not str(value).strip() or "\0" in str(value):
        raise InvalidArgumentError(f"expected a path, not {value!r:.80}")
    return Path(value).expanduser()
