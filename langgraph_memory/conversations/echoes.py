"""Telling that a message repeats a memory, and that the memory is no longer current."""

import re
from collections.abc import Iterator, Sequence, Set
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Double,
    Integer,
    Text,
    bindparam,
    exists,
    func,
    literal_column,
    or_,
    select,
)

from langgraph_memory.conversations.tables import message_links, messages
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change
from langgraph_memory.ledger.tables import sessions
from langgraph_memory.memories import rows
from langgraph_memory.memories.tables import history, memories

_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|([^\W_{_UNSPACED}]{{2,}})")
_COMMON = """
    about after again all also am an and any are as at be because been before but by can could did
    do does don for from get go good got had has have he hello help her here hi him his how if in
    into is it its just know let like ll make may me more much my need no not noted now of ok okay
    on one only or other our out please re said say see she should so some sure tell than thank that
    the their them then there these they think this those to too up us use user ve very want was we
    well were what when where which who why will with would yes you your
"""
_UNTELLING = frozenset(word.removesuffix("s") for word in _COMMON.split())


class Source(NamedTuple):
    """A version of a memory that a reply may repeat."""

    id: str
    version: int
    text: str
    owners: Sequence[str]
    """The keys of the sessions that it is likely from."""
    saved: bool = False
    """Whether the model wrote it in this turn."""


def words(text: str) -> set[str]:
    """The words that could give a text away."""
    found = {"".join(each.groups("")) for each in _WORD.finditer(text.casefold())}
    return {word.removesuffix("s") for word in found} - _UNTELLING


class Wording:
    """A text, made ready for comparing."""

    def __init__(self, text: str) -> None:
        self.text, self.words = text.strip(), words(text)

    def repeats(self, source: "Wording", asked: Set[str] = frozenset()) -> bool:
        """Whether it has the source's text, or a word of it that its own question lacks."""
        if source.text and source.text == self.text:
            return True
        shared = self.words & source.words
        return bool(shared) and (not shared <= asked or source.text in self.text)


def strings(value: Any) -> Iterator[str]:
    """Every text and number in a JSON value."""
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from strings(part)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield str(value)


def wording(body: rows.Values) -> Wording:
    """All that a message says, the arguments of its tool calls included."""
    arguments = [call["args"] for call in body.get("calls", ())]
    return Wording("\n".join(strings([body["text"], arguments])))


_ALIVE = or_(memories.c.expires.is_(None), memories.c.expires > bindparam("now", type_=Double))


def _outdated(owner: Any, memory: Any, place: Any, version: Any) -> ColumnElement[bool]:
    origin = message_links.alias("origin").c

    def has(column: Any, *conditions: Any) -> ColumnElement[bool]:
        # The offset keeps Postgres from reading the whole table into a hash, for each statement.
        found = select(column).where(column == owner, *conditions).offset(literal_column("0"))
        return found.correlate_except(column.table).exists()

    current = has(
        memories.c.session,
        memories.c.position == place,
        memories.c.id == memory,
        memories.c.version == version,
        _ALIVE,
    )
    replaced = has(history.c.session, history.c.id == memory, history.c.version == version)
    # A turn that the worker dropped as small talk is gone too, but was not taken back.
    small_talk = has(origin.session, origin.memory == memory, origin.promoted)
    return ~current & (replaced | ~small_talk)


HIDDEN = (
    exists()
    .where(
        message_links.c.session == messages.c.session, message_links.c.digest == messages.c.digest
    )
    .where(
        _outdated(
            func.coalesce(message_links.c.owner, message_links.c.session),
            message_links.c.memory,
            message_links.c.place,
            message_links.c.version,
        )
    )
    .correlate(messages)
)
"""Whether a message holds the text of a memory that was replaced or has expired."""

_OUTDATED = select(
    _outdated(
        bindparam("owner", type_=Text),
        bindparam("memory", type_=Text),
        bindparam("place", type_=BigInteger),
        bindparam("version", type_=Integer),
    )
)
_ANYWHERE = select(memories.c.session).where(
    memories.c.session.in_(select(sessions.c.key)),
    memories.c.position == bindparam("place"),
    memories.c.id == bindparam("memory"),
    memories.c.version == bindparam("version"),
)
_STANDING = Prepared(
    select(memories.c.id, memories.c.version).where(
        memories.c.session == bindparam("session"),
        memories.c.position.in_(bindparam("places", expanding=True)),
        _ALIVE,
    )
)


def owners(change: Change, sources: Sequence[Source]) -> dict[tuple[str, int], str | None]:
    """For each id and version, the session in which it still stands, if any."""
    found: dict[tuple[str, int], str | None] = {}
    # One statement settles the usual case: a few memories of the session's own.
    if places := [rows.position_of(source.id) for source in sources[:100]]:
        values = {"session": change.session, "places": places, "now": change.now}
        for memory, version in _STANDING(change.connection, values):
            found[memory, version] = change.session
    for source in sources:
        if (source.id, source.version) not in found:
            found[source.id, source.version] = _owner(change.connection, source, change.now)
    return found


def _owner(connection: Connection, source: Source, now: float) -> str | None:
    values = {"memory": source.id, "place": rows.position_of(source.id), "version": source.version}
    for owner in source.owners:
        if not connection.scalar(_OUTDATED, {**values, "owner": owner, "now": now}):
            return owner
    # A tool or a recall node may read sessions that the recording face was not told of.
    other: str | None = connection.scalar(_ANYWHERE, values)
    return None if other in source.owners else other


def link(
    session: str, digest: str, memory: str, version: int, owner: str, *, promoted: bool = False
) -> rows.Values:
    """A row of `message_links`."""
    return {
        "session": session,
        "digest": digest,
        "memory": memory,
        "place": rows.position_of(memory),
        "version": version,
        "owner": None if owner == session else owner,
        "promoted": promoted,
    }
