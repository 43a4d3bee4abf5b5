"""The memories that a model was shown during a turn, and whether they are still there."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import bindparam, insert, select

from langgraph_memory.conversations.tables import readers
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import SHARED, Change
from langgraph_memory.ledger.tables import sessions
from langgraph_memory.memories import rows
from langgraph_memory.memories.tables import memories

_AT = memories.c.position.in_(bindparam("positions", expanding=True))
_ROWS = select(memories.c.id, memories.c.session, memories.c.version)
_IN_SESSIONS = Prepared(
    _ROWS.where(memories.c.session.in_(bindparam("sessions", expanding=True)), _AT)
)
_ANYWHERE = Prepared(_ROWS.where(memories.c.session.in_(select(sessions.c.key)), _AT))
_READ_BEFORE = Prepared(
    select(readers.c.memory).where(
        readers.c.owner == bindparam("owner"),
        readers.c.memory.in_(bindparam("ids", expanding=True)),
        readers.c.session == bindparam("session"),
    )
)


class Seen(NamedTuple):
    """A version of a memory that a model saw or wrote."""

    id: str
    version: int
    text: str
    is_reply: bool
    elsewhere: bool
    """Whether it is from a session that the searching one read, other than the shared one."""


def seen(records: Iterable[Any]) -> Iterator[Seen]:
    """Read records and hits, which a checkpointer may have turned into dicts. Skip all else."""
    for each in records:
        fields = each if isinstance(each, Mapping) else getattr(each, "__dict__", {})
        if rows.position_of(fields.get("id")) is None or not {"version", "text"} <= fields.keys():
            continue
        elsewhere = not fields.get("own", True) and not fields.get("shared")
        for memory_id in fields.get("ids") or [fields["id"]]:
            version = fields["version"] if memory_id == fields["id"] else 0
            is_reply = fields.get("kind") == "reply"
            yield Seen(memory_id, version, fields["text"], is_reply, elsewhere)


class Changes(NamedTuple):
    """What became of the shown memories while the model wrote."""

    forgotten: list[str]
    replaced: list[str]
    """Both hold the texts that the model saw."""


def register(change: Change, reads: Sequence[str], shown: Sequence[Seen]) -> Changes:
    """Note which memories of other sessions this one has read, and find those that have changed."""
    keys = list({change.session, SHARED.key, *reads})
    standing = _find(change, _IN_SESSIONS, shown, sessions=keys)
    # A tool or a recall node may read sessions that the recording middleware was not told of.
    strays = [each for each in shown if each.elsewhere and each.id not in standing]
    standing |= _find(change, _ANYWHERE, strays)

    by_owner: dict[str, set[str]] = {}
    for each in shown:
        if (row := standing.get(each.id)) and row.session != change.session:
            by_owner.setdefault(row.session, set()).add(each.id)
    for owner, ids in by_owner.items():
        pair = {"owner": owner, "session": change.session}
        known = {row.memory for row in _READ_BEFORE(change.connection, {**pair, "ids": list(ids)})}
        if new := [pair | {"memory": each} for each in ids - known]:
            change.connection.execute(insert(readers), new)

    changes = Changes([], [])
    for each in shown:
        if each.id not in standing:
            (changes.replaced if each.is_reply else changes.forgotten).append(each.text)
        elif each.version and each.version != standing[each.id].version:
            changes.replaced.append(each.text)
    return changes


def _find(change: Change, query: Prepared, shown: Sequence[Seen], **values: Any) -> dict[str, Any]:
    return {
        row.id: row
        for page in rows.pages({rows.position_of(each.id) for each in shown})
        for row in query(change.connection, {**values, "positions": page})
    }
