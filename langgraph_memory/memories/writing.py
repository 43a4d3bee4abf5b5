"""Adding memories, and replacing one version with the next."""

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, tzinfo

from sqlalchemy import bindparam, insert, select

from langgraph_memory.errors import InvalidArgumentError, NotFoundError
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change
from langgraph_memory.memories import columns, forgetting, queueing, rows, tagging
from langgraph_memory.memories.columns import set_columns
from langgraph_memory.memories.rows import Values
from langgraph_memory.memories.tables import VERSION, history, memories
from langgraph_memory.types import Origin

_DAY = 86_400
_KNOWN_COLUMNS = ("position", "fingerprint", *VERSION, "pinned", "superseded_by", "note", "facts")
_FIND = Prepared(
    select(*(memories.c[name] for name in _KNOWN_COLUMNS)).where(
        memories.c.session == bindparam("session"),
        memories.c.fingerprint.in_(bindparam("fingerprints", expanding=True)),
    )
)
_INSERT = Prepared(insert(memories))
_ARCHIVE = Prepared(insert(history))


def add(
    change: Change, drafts: Sequence[Values], model: str | None, *, graph: bool = True
) -> list[Values]:
    """Store drafts, for each of which `change` took a tick, and return their rows.

    A repeat joins its memory, and a known key replaces its memory's text. With `graph` off, new
    rows stay out of the queue, as the assistant's replies always do.
    """
    stored: list[Values] = []
    tick = change.clock - len(drafts)
    for page in rows.pages(draft | rows.lookup_columns(draft) for draft in drafts):
        known = _known(change, [each["fingerprint"] for each in page if each["kind"] != "reply"])
        new: list[Values] = []
        for draft in page:
            tick += 1
            draft["model"] = model
            for_graph = graph and draft["kind"] != "reply"
            if old := known.get(draft["fingerprint"]):
                _insert(change, new)  # The old row may be among them.
                row = _merge(change, old, draft, for_graph)
            else:
                row = columns.unread() | queueing.job_columns(change, for_graph) | draft
                row.update(session=change.session, id=rows.new_id(tick), version=1)
                row.update(position=tick, stamp=tick, changed=tick)
                new.append(row)
            known[draft["fingerprint"]] = row
            stored.append(row)
        _insert(change, new)
    return stored


def _known(change: Change, fingerprints: list[bytes]) -> dict[bytes, Values]:
    """The live rows with these fingerprints. Those that have expired are forgotten first."""
    if not fingerprints:
        return {}
    found = _FIND(change.connection, {"session": change.session, "fingerprints": fingerprints})
    expired = {row.id for row in found if row.expires is not None and row.expires <= change.now}
    if expired:
        forgetting.forget(change, expired, 0)
        return _known(change, fingerprints)
    return {row.fingerprint: row._asdict() for row in found}


def _insert(change: Change, new: list[Values]) -> None:
    # One statement takes only rows with the same columns, and some come with their guesses made.
    by_columns: dict[tuple[str, ...], list[Values]] = {}
    for row in new:
        by_columns.setdefault(tuple(row), []).append(row)
    for alike in by_columns.values():
        _INSERT(change.connection, alike)
    tagging.write(change, new)
    new.clear()


def insert_moved(change: Change, moved: Sequence[Values]) -> None:
    """Store whole rows that come from an export or an older format, with their ids."""
    new = [
        columns.unread() | rows.lookup_columns(row) | row | {"session": change.session}
        for row in moved
    ]
    _insert(change, [row | {"model_due": None} if row["facts"] else row for row in new])


def _merge(change: Change, old: Values, draft: Values, graph: bool) -> Values:
    """Write a draft over the memory that it repeats, or whose key it has."""
    if old["key"] is None:
        if (old["origin"], draft["origin"]) == ("tool", "turn"):
            # The user said what a model saved, so it is read again: it may be an instruction.
            old = _replace(change, old, {"origin": "turn", "version": old["version"]}, graph)
        return join_repeat(change, old, draft, graph=graph)
    draft["pinned"] = bool(old["pinned"] or draft["pinned"])
    if any(old[name] != draft[name] for name in ("text", "author", "thread", "metadata")):
        return replace_version(change, old, draft, graph=graph)
    values = {name: draft[name] for name in ("at", "utc_offset", "labels", "expires", "pinned")}
    return _redate(change, old, values, graph)


def join_repeat(change: Change, old: Values, repeat: Values, *, graph: bool) -> Values:
    """Give a memory the later time, the labels of both and the longer life."""
    lives = (old["expires"], repeat["expires"])
    labels = rows.decode_labels(old["labels"]) + rows.decode_labels(repeat["labels"])
    later = max(old, repeat, key=lambda row: row["at"])
    values = {
        "at": later["at"],
        "utc_offset": later["utc_offset"],
        "labels": rows.encode_labels(labels),
        "expires": None if None in lives else max(lives),
        "pinned": bool(old["pinned"] or repeat["pinned"]),
    }
    return old if values.items() <= old.items() else _redate(change, old, values, graph)


def _redate(change: Change, old: Values, values: Values, graph: bool) -> Values:
    if values["at"] // _DAY != old["at"] // _DAY:  # The graph has the day that it was said.
        queueing.requeue(change, [old["position"]], graph)
    return _set(change, old, values)


def replace_version(change: Change, old: Values, new: Values, *, graph: bool = True) -> Values:
    """Give a memory these columns, with a new text, and keep the old one in its history."""
    if old["origin"] != "item":  # A LangGraph store keeps no old values.
        version = {name: old[name] for name in VERSION} | {"replaced_at": time.time()}
        _ARCHIVE(change.connection, version)
    return _replace(change, old, new, graph)


def _set(change: Change, old: Values, values: Values) -> Values:
    new = old | values
    set_columns(change, old["position"], values | rows.lookup_columns(new))
    tagging.rewrite(change, old, new)
    return new


def _replace(change: Change, old: Values, new: Values, graph: bool = True) -> Values:
    """Give a row a new text, and drop every guess that was made from the old one."""
    if old["origin"] != "item":
        forgetting.announce_replacement(change, [old["id"]])
    forgetting.withdraw_guesses(change, [old["id"]])
    fresh = {"superseded_by": None, "restored": False, "version": old["version"] + 1}
    row = _set(change, old, columns.unread() | fresh | new | {"stamp": change.clock})
    queueing.requeue(change, [old["position"]], graph)
    return row


def _existing(change: Change, memory_id: str) -> Values:
    if not (row := columns.current(change, memory_id)):
        raise NotFoundError(f"this session has no memory {memory_id!r:.80}")
    return row


def edit(
    change: Change,
    memory_id: str,
    text: str | None,
    values: Values,
    *,
    model: str | None,
    origin: Origin = "add",
    zone: tzinfo = UTC,
) -> Values:
    """Set a memory's columns and its text. A new text is dated now, and the old one is kept."""
    old = _existing(change, memory_id)
    if old["origin"] == "item":
        raise InvalidArgumentError("this memory is an item of a MemoryStore; change it with put")
    if text is None or text == old["text"]:
        return _set(change, old, values)
    origin = "file" if old["origin"] == "file" else origin
    new = {"text": text, "model": model, "origin": origin, "kind": rows.first_kind(origin)}
    now = rows.time_columns(datetime.fromtimestamp(change.now, zone))
    return replace_version(change, old, values | new | now)


def pin(change: Change, memory_id: str, pinned: bool) -> Values:
    return _set(change, _existing(change, memory_id), {"pinned": pinned})


def mask(change: Change, memory_id: str, masked: Callable[[str], str]) -> None:
    """Take a forgotten memory's words out of another's text, and keep no copy of them."""
    if (old := columns.current(change, memory_id)) and (text := masked(old["text"])) != old["text"]:
        _replace(change, old, {"text": text})


def restore(
    change: Change, memory_id: str, model: str | None, zone: tzinfo = UTC, outdated: bool = False
) -> Values:
    """Remove the link that marks a memory as outdated, or else undo its last change of text.

    `outdated` says that prompts treat it as outdated, although no link is stored.
    """
    row = _existing(change, memory_id)
    if row["superseded_by"]:
        return _set(change, row, {"superseded_by": None, "restored": True})
    versions = select(history).where(history.c.session == change.session, history.c.id == memory_id)
    last = change.connection.execute(versions.order_by(history.c.version.desc()).limit(1)).first()
    if not last and outdated:
        return _set(change, row, {"restored": True})
    if not last:
        raise NotFoundError(f"this session has no replaced version of {memory_id!r:.80}")
    model = last.model and model
    return edit(change, memory_id, last.text, {}, model=model, origin=last.origin, zone=zone)
