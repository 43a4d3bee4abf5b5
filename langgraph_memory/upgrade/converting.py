"""Turns one session's rows of format 1 into rows of format 2.

In format 1 a model could rewrite a turn, drop it as small talk, or move a memory into another's
history. Where a transcript or the history still has the user's words, they become a memory again.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, Table, select

from langgraph_memory import checks
from langgraph_memory.conversations import promotion
from langgraph_memory.conversations.tables import messages, promotions, readers
from langgraph_memory.conversations.threads import REMOVED
from langgraph_memory.extraction import kinds
from langgraph_memory.files.tables import files
from langgraph_memory.memories import rows
from langgraph_memory.memories.rows import Values
from langgraph_memory.memories.tables import VERSION, history, memories
from langgraph_memory.upgrade import format1

_PAGE = 64
_SAFETY = 0.3


class Conversion:
    """One session's conversion. A row of `memories` says by `graph` whether it goes there."""

    def __init__(self, connection: Connection, session: str) -> None:
        self._connection, self._session = connection, session
        self._history = self._read(format1.history, "id", "version")
        self._messages = self._read(format1.messages, "thread_key", "position")
        self._links: dict[str, list[Values]] = {}
        for link in self._read(format1.links):
            self._links.setdefault(link["digest"], []).append(link)
        self._said = {
            link["memory"]: (message, link["version"])
            for message in self._messages
            for link in self._links.get(message["digest"], ())
            if link["promoted"] and (message["body"] or not message["deleted"])
        }
        """For each memory that was a turn: its message, and the version that it became."""
        self._versions: dict[str, int] = {}
        self._positions: set[int | None] = set()
        self._distilled: list[Values] = []

    def _read(self, table: Table, *order: str) -> list[Values]:
        query = select(table).where(table.c.session == self._session).order_by(*order)
        return [row._asdict() for row in self._connection.execute(query)]

    def rows(self) -> Iterator[tuple[Table, Values]]:
        """The new rows, with those of `memories` first."""
        for old in self._stored():
            yield memories, self._memory(old)
        for old in (*self._superseded(), *self._dropped()):
            if rows.position_of(old["id"]) not in self._positions:
                yield memories, self._memory(old | {"queued": 0, "vectors": None})
        transcript = list(self._transcript())
        yield from (each for each in transcript if each[0] is memories)
        for old in self._history:
            if old["version"] < self._versions.get(old["id"], 0):
                yield history, self._version(old) | {"replaced_at": old["replaced_at"]}
        yield from ((history, version) for version in self._distilled)
        for table in (messages, promotions, readers):
            yield from (each for each in transcript if each[0] is table)
        for old in self._read(format1.files):
            yield files, {"source_key": rows.digest(old["path"]), "digest": old["digest"]}

    def _stored(self) -> Iterator[Values]:
        """The memories, a page at a time, since each may hold a megabyte."""
        old = format1.memories
        own = old.c.session == self._session
        ids = sorted(self._connection.scalars(select(old.c.id).where(own)), key=lambda id: id[10:])
        for start in range(0, len(ids), _PAGE):
            page = select(old).where(own, old.c.id.in_(ids[start : start + _PAGE]))
            found = self._connection.execute(page).all()
            yield from (row._asdict() for row in sorted(found, key=lambda row: row.id[10:]))

    def _superseded(self) -> list[Values]:
        """The last version of each memory that had been moved into another's history."""
        last = {old["id"]: old for old in self._history if old["id"] not in self._versions}
        return [
            old | {"key": None, "superseded_by": _believed_successor(old)}
            for old in last.values()
            if old["successor"] in self._versions
        ]

    def _dropped(self) -> Iterator[Values]:
        """The turns that a model had dropped as small talk. No model is sent them again."""
        known = self._versions.keys() | {old["id"] for old in self._history}
        for memory_id, (message, version) in self._said.items():
            if memory_id not in known and _words_of(message):
                [draft] = promotion.drafts(message | {"expires": None}, _body(message), {})
                yield draft | {"id": memory_id, "version": version, "model": None, "facts": None}

    def _version(self, old: Values) -> Values:
        _, promoted_version = self._said.get(old["id"], (None, 0))
        origin = "turn" if promoted_version == old["version"] else old["origin"] or "add"
        origin = "file" if old["source"] is not None else origin
        new = {"origin": origin, "kind": rows.first_kind(origin), "utc_offset": 0}  # type: ignore[arg-type]
        return {name: old.get(name) for name in VERSION} | new

    def _memory(self, old: Values) -> Values:
        new = self._version(old) | {name: old.get(name) for name in ("facts", "vectors")}
        new["graph"] = old["queued"] is not None or old["facts"] is not None
        new["superseded_by"] = old.get("superseded_by")
        self._versions[old["id"]] = old["version"]
        self._positions.add(rows.position_of(old["id"]))
        message, version = self._said.get(old["id"], (None, 0))
        words = message and version == old["version"] and _words_of(message)
        if words and words.strip() != old["text"].strip():
            # The model's wording was never checked, so it is kept where no prompt shows it.
            self._distilled.append(self._version(old) | {"replaced_at": old["at"]})
            new.update(text=words, version=version + 1, vectors=None)
        return new

    def _transcript(self) -> Iterator[tuple[Table, Values]]:
        for _, thread in groupby(self._messages, lambda message: message["thread_key"]):
            turn, is_searchable = 0, False
            for old in thread:
                links = self._links.get(old["digest"], [])
                repeated = [link for link in links if not link["promoted"]]
                promoted = [each for each in links if each["promoted"]]
                promoted = [each for each in promoted if each["memory"] in self._versions]
                if old["role"] == "user":
                    turn += 1
                    is_searchable = bool(promoted) and self._are_current(promoted)
                shown = " ".join(link["memory"] for link in repeated) or None
                new = old | {"turn": turn, "expires": None, "shown": shown}
                if old["body"] and not all(map(self._stands, repeated)):
                    # It quotes a memory that has expired, whose words we no longer have to mask.
                    new |= REMOVED
                yield messages, {name: new[name] for name in new.keys() - {"session"}}
                for link in promoted:
                    yield promotions, {"digest": old["digest"], "position": link["place"]}
                for link in repeated:
                    if link["owner"]:
                        yield readers, {"owner": link["owner"], "memory": link["memory"]}
                if is_searchable and old["role"] == "assistant" and self._are_current(repeated):
                    yield from self._searchable_reply(new)

    def _are_current(self, links: Sequence[Values]) -> bool:
        return all(self._versions.get(link["memory"]) == link["version"] for link in links)

    def _stands(self, link: Values) -> bool:
        """Whether the memory that a message repeats is still there, in any version."""
        if not link["owner"]:
            return link["memory"] in self._versions or link["memory"] in self._said
        return any(
            self._connection.scalar(
                select(old.c.id).where(old.c.session == link["owner"], old.c.id == link["memory"])
            )
            for old in (format1.memories, format1.history)
        )

    def _searchable_reply(self, message: Values) -> Iterator[tuple[Table, Values]]:
        if not _words_of(message) or not promotion.is_promotable("assistant", _body(message)):
            return
        position = message["position"]
        while position in self._positions:
            position += 1
        self._positions.add(position)
        [draft] = promotion.drafts(message, _body(message), {})
        # The id follows from the message, so that a second import finds the row again.
        own = {"id": f"{message['digest'][:10]}{position:014x}", "version": 1, "graph": False}
        yield memories, draft | own | {"model": message["model"], "facts": None}
        yield promotions, {"digest": message["digest"], "position": position}


def _believed_successor(old: Values) -> str | None:
    """It is too dangerous to believe an unchecked model that an allergy has stopped mattering."""
    is_about_safety = kinds.read_memory(old["text"], "add", None).traits.safety > _SAFETY
    return None if is_about_safety else str(old["successor"])


def _body(message: Values) -> Any:
    return json.loads(message["body"])


def _words_of(message: Values) -> str | None:
    """A message's text, if it still has one that fits in one memory."""
    text: str = _body(message)["text"] if message["body"] else ""
    return text if text.strip() and len(text.encode()) <= checks.MEMORY_BYTES else None
