"""The filters that `search`, `recall`, `list`, `count` and `delete_where` all take."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import Any, TypedDict, get_args

from sqlalchemy import ColumnElement, bindparam, select

from langgraph_memory import checks
from langgraph_memory.checks import Id, Labels, Moment
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.ledger.database import Database
from langgraph_memory.memories import conditions, rows, tagging
from langgraph_memory.memories.tables import memories
from langgraph_memory.types import Kind


class FilterArguments(TypedDict, total=False):
    """The keyword arguments that narrow a call. A memory must pass all that are given."""

    node_set: Labels
    """It has at least one of these labels."""
    since: Moment | None
    """It was said at this time or later."""
    until: Moment | None
    """It was said no later than this time, or than the end of this date."""
    author: Id | Iterable[Id] | None
    thread_id: Id | Iterable[Id] | None
    source: str | os.PathLike[str] | Iterable[str] | None
    """It is a passage of this document, as `sources()` names it."""
    kind: Kind | Iterable[Kind] | None
    metadata: Mapping[str, Any] | None
    """Its metadata has these values, as in `{"org.id": 7, "rank": {"$lt": 3}}`."""


@dataclass(frozen=True, slots=True)
class Filters:
    """Checked filters. They are false when they let every memory through."""

    labels: tuple[str, ...] = ()
    since: float | None = None
    until: float | None = None
    authors: tuple[str, ...] | None = None
    threads: tuple[str, ...] | None = None
    sources: tuple[str, ...] | None = None
    kinds: tuple[str, ...] | None = None
    metadata: str | None = None
    """The filter as JSON, which can be hashed."""

    def __bool__(self) -> bool:
        return self != NO_FILTERS

    def sql(self) -> list[ColumnElement[bool]]:
        """The tests of a row of `memories`. They need the parameter `session`."""
        position = memories.c.position
        tagged = [
            position.in_(positions) if passes else position.not_in(positions)
            for positions, passes in self.tagged()
        ]
        return [*self.of_time_and_kind(), *self.of_names(), *tagged]

    def of_time_and_kind(self) -> list[ColumnElement[bool]]:
        tests: list[ColumnElement[bool]] = []
        if self.since is not None:
            tests.append(memories.c.at >= self.since)
        if self.until is not None:
            tests.append(memories.c.at <= self.until)
        if self.kinds is not None:
            tests.append(memories.c.kind.in_(self.kinds))
        return tests

    def of_names(self) -> list[ColumnElement[bool]]:
        named = (
            (memories.c.author_key, self.authors),
            (memories.c.thread_key, self.threads),
            (memories.c.source_key, self.sources),
        )
        return [key.in_([*map(rows.digest, names)]) for key, names in named if names is not None]

    def tagged(self) -> list[tagging.Tagged]:
        found = [tagging.has_label(self.labels)] if self.labels else []
        for each in conditions.parse(json.loads(self.metadata or "{}"), "metadata"):
            found += tagging.meets(each)
        return found


NO_FILTERS = Filters()


def parse(zone: tzinfo = UTC, /, **given: Any) -> Filters:
    """Check `FilterArguments`. A time that names no zone is in `zone`."""
    if not given:
        return NO_FILTERS
    if unknown := given.keys() - FilterArguments.__annotations__.keys():
        known = ", ".join(FilterArguments.__annotations__)
        raise InvalidArgumentError(f"{min(unknown)!r} is no filter; the filters are {known}")
    kinds = _names(given.get("kind"), "kind")
    if wrong := set(kinds or ()).difference(get_args(Kind)):
        known = ", ".join(get_args(Kind))
        raise InvalidArgumentError(f"kind must be one of {known}; not {min(wrong)!r:.80}")
    if metadata := checks.metadata(given.get("metadata")):
        conditions.parse(json.loads(metadata), "metadata")
    return Filters(
        labels=checks.labels(given.get("node_set")),
        since=checks.moment(given.get("since"), "since", zone),
        until=checks.moment(given.get("until"), "until", zone, day_end=True),
        authors=_names(given.get("author"), "author"),
        threads=_names(given.get("thread_id"), "thread_id"),
        sources=_names(given.get("source"), "source"),
        kinds=kinds,
        metadata=metadata,
    )


def _names(given: object, what: str) -> tuple[str, ...] | None:
    """One name or several. An empty list matches nothing, unlike None."""
    if given is None:
        return None
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    names = tuple(
        checks.name(os.path.realpath(each) if isinstance(each, os.PathLike) else each, what)
        for each in several
    )
    if len(names) > checks.LABELS:
        raise InvalidArgumentError(f"{what} is over the limit of {checks.LABELS} values")
    return names


def matching(db: Database, session: str, filters: Filters, changed_after: int = 0) -> list[int]:
    """The positions of the rows that pass, replies and expired ones included.

    With `changed_after`, a tick, only of those that have changed since.
    """
    query = select(memories.c.position).where(
        memories.c.session == bindparam("session"), *filters.sql()
    )
    if changed_after:
        query = query.where(memories.c.changed > changed_after)
    return [row[0] for row in db.rows(query, {"session": session})]
