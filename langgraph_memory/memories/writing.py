"""Adding memories, and replacing one version with the next."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import bindparam, delete, insert, select, update

from langgraph_memory.errors import InvalidArgumentError, NotFoundError
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change
from langgraph_memory.memories import forgetting, rows
from langgraph_memory.memories.reading import BY_ID, VERSION, by_id
from langgraph_memory.memories.rows import Values
from langgraph_memory.memories.tables import history, memories

_FIND = Prepared(
    select(
        memories.c.position, memories.c.fingerprint, *(memories.c[name] for name in VERSION)
    ).where(
        memories.c.session == bindparam("session"),
        memories.c.fingerprint.in_(bindparam("prints", expanding=True)),
    )
)
_INSERT = Prepared(insert(memories))
_ARCHIVE = Prepared(insert(history))
_UPDATE = Prepared(
    update(memories).where(
        memories.c.session == bindparam("s"), memories.c.position == bindparam("p")
    )
)
_PAGE = 1_000


def add(
    change: Change, drafts: Sequence[Values], model: str | None, *, graph: bool = True
) -> list[Values]:
    """Store drafts, for each of which `change` took a tick, and return their rows.

    A repeat joins its memory, and a known key replaces its memory's text. With `graph` off, new
    rows stay out of the queue.
    """
    stored: list[Values] = []
    tick = change.clock - len(drafts)
    for start in range(0, len(drafts), _PAGE):
        page = [(rows.fingerprint(draft), draft) for draft in drafts[start : start + _PAGE]]
        known = _known(change, [fingerprint for fingerprint, _ in page])
        new: list[Values] = []
        for fingerprint, draft in page:
            tick += 1
            if old := known.get(fingerprint):
                _insert(change, new)  # The old row may be among them.
                row = _merge(change, old, {**draft, "model": model}, tick, graph)
            else:
                row = {**draft, **_unprocessed(change, tick, graph), "model": model, "version": 1}
                row.update(session=change.session, fingerprint=fingerprint)
                row.update(position=tick, id=rows.new_id(tick))
                new.append(row)
            known[fingerprint] = row
            stored.append(row)
        _insert(change, new)
    return stored


def _known(change: Change, fingerprints: list[bytes]) -> dict[bytes, Values]:
    found = _FIND(change.connection, {"session": change.session, "prints": fingerprints})
    known = {row.fingerprint: row._asdict() for row in found}
    for fingerprint, row in list(known.items()):
        if row["expires"] is not None and row["expires"] <= change.now:
            forgetting.remove(change, memories.c.position == row["position"])
            del known[fingerprint]
    return known


def _insert(change: Change, new: list[Values]) -> None:
    if new:
        _INSERT(change.connection, new)
        new.clear()


def _unprocessed(change: Change, tick: int, graph: bool = True) -> Values:
    return {"stamp": tick, "changed": tick, "facts": None, "queued": change.now if graph else None}


def set_columns(change: Change, position: int, values: Values) -> None:
    _UPDATE(change.connection, {"s": change.session, "p": position, **values})


def _merge(change: Change, old: Values, draft: Values, tick: int, graph: bool) -> Values:
    if old["key"] is None:
        lives = (old["expires"], draft["expires"])
        labels = rows.decode_labels(old["labels"]) + rows.decode_labels(draft["labels"])
        values = {
            "at": max(old["at"], draft["at"]),
            "labels": rows.encode_labels(labels),
            "expires": None if None in lives else max(lives),
        }
    elif all(old[name] == draft[name] for name in ("text", "author", "thread", "metadata")):
        values = {name: draft[name] for name in ("at", "labels", "expires")}
    else:
        return _replace(change, old, draft, tick, graph)
    set_columns(change, old["position"], {**values, "changed": tick})
    return old | values


def _archive(change: Change, old: Mapping[Any, Any], successor: str) -> None:
    version = {name: old[name] for name in VERSION}
    version.update(successor=successor, replaced_at=time.time())
    _ARCHIVE(change.connection, version)


def _replace(change: Change, old: Values, new: Values, tick: int, graph: bool = True) -> Values:
    if old["origin"] != "item":  # A LangGraph store keeps no old values.
        _archive(change, old, old["id"])
    if old["facts"] is not None:
        change.outdate()
    values = new | _unprocessed(change, tick, graph)
    values.update(version=old["version"] + 1, vectors=None, attempts=0, split=None)
    values["fingerprint"] = rows.fingerprint(old | values)
    set_columns(change, old["position"], values)
    return old | values


def _current(change: Change, memory_id: str) -> Values | None:
    found = BY_ID(change.connection, by_id(change.session, memory_id))
    return found[0]._asdict() if found else None


def replace_text(change: Change, memory_id: str, text: str, model: str | None) -> Values:
    """Give a memory a new text, dated now, and keep the old one in its history."""
    if not (old := _current(change, memory_id)):
        raise NotFoundError(f"this session has no memory {memory_id!r:.80}")
    if old["origin"] == "item":
        raise InvalidArgumentError("this memory is an item of a MemoryStore; change it with put")
    if old["text"] == text:
        return old
    new = {"text": text, "at": round(change.now, 6), "model": model, "origin": None}
    return _replace(change, old, new, change.clock)


def supersede(change: Change, memory_id: str, version: int, successor: str) -> None:
    """Move a memory into the history of another, unless either has changed or gone."""
    old = _current(change, memory_id)
    if old and old["version"] == version and _current(change, successor):
        _archive(change, old, successor)
        lineage = (history.c.session == change.session) & (history.c.successor == memory_id)
        change.connection.execute(update(history).where(lineage).values(successor=successor))
        forgetting.remove(change, memories.c.position == old["position"])


def restore(change: Change, memory_id: str, model: str | None) -> Values:
    """Undo the last replacement of a memory."""
    mine = (history.c.session == change.session) & (history.c.id == memory_id)
    newest = select(history).where(mine).order_by(history.c.version.desc()).limit(1)
    last = change.connection.execute(newest).first() if rows.position_of(memory_id) else None
    if not last or not _current(change, last.successor):
        raise NotFoundError(f"this session has no replaced version of {memory_id!r:.80}")
    if last.successor == memory_id:
        return replace_text(change, memory_id, last.text, last.model and model)
    change.connection.execute(delete(history).where(mine, history.c.version == last.version))
    change.connection.execute(update(history).where(mine).values(successor=memory_id))
    row = _unprocessed(change, change.clock) | {name: last._mapping[name] for name in VERSION}
    row.update(position=rows.position_of(memory_id), fingerprint=rows.fingerprint(row))
    _INSERT(change.connection, row)
    return row
