"""Merging imported memories, and their history, with those that a session has."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from sqlalchemy import Column, delete, insert, select

from langgraph_memory.backend import Backend
from langgraph_memory.files.tables import files
from langgraph_memory.ledger import sessions
from langgraph_memory.ledger.sessions import Change, Scope
from langgraph_memory.memories import columns, forgetting, guesses, queueing, rows, writing
from langgraph_memory.memories.rows import Values
from langgraph_memory.memories.tables import VERSION, history, memories
from langgraph_memory.skills.tables import SKILLS

_HELD = ("position", "stamp", "fingerprint", "pinned", *VERSION)


def find(change: Change, by: Column[Any], wanted: Iterable[object]) -> dict[Any, Values]:
    """The session's memories whose column `by` is among `wanted`, by that column."""
    query = select(*(memories.c[name] for name in _HELD)).where(
        memories.c.session == change.session, by.in_([*{*wanted} - {None}])
    )
    return {row[by.name]: dict(row) for row in change.connection.execute(query).mappings()}


class Versions:
    """One session's part of an import.

    Attributes:
        new: How many memories were new.
        renamed: The id here of each imported memory that has another, by its position there.
        links: The memories that are still to be marked as outdated, with their successors.
    """

    def __init__(self, backend: Backend, scope: Scope, change: Change) -> None:
        self._backend, self.scope, self._began = backend, scope, change.clock
        # An expired memory must not pass for the newer of two.
        expired = select(memories.c.id).where(
            memories.c.session == change.session, memories.c.expires <= change.now
        )
        forgetting.forget(change, change.connection.scalars(expired).all(), 0)
        self.new = 0
        self.renamed: dict[int | None, str] = {}
        self.links: list[tuple[str, str]] = []

    def id_here(self, memory_id: str) -> str:
        return self.renamed.get(rows.position_of(memory_id), memory_id)

    def position_here(self, position: int | None) -> int | None:
        return rows.position_of(self.renamed[position]) if position in self.renamed else position

    def add_memories(self, change: Change, group: Sequence[Values]) -> None:
        self._pass_ids(change, group)
        group = [row for row in group if row["expires"] is None or row["expires"] > change.now]
        for row in group:
            row.update(position=rows.position_of(row["id"]), fingerprint=_fingerprint(row))
            row["session"] = change.session
            if successor := row.pop("superseded_by", None):
                self.links.append((row["id"], successor))
        at = find(change, memories.c.position, (row["position"] for row in group))
        alike = find(change, memories.c.fingerprint, (row["fingerprint"] for row in group))
        loaded = self._loaded_documents(change, group)
        new: list[Values] = []
        for row in group:
            taken, old = at.get(row["position"]), alike.get(row["fingerprint"])
            if taken and taken["id"] == row["id"]:
                old = taken
            elif old and row["key"] is None and old.get("stamp", self._began) >= self._began:
                old = None  # An update can give two memories one text, and the file had both.
            if old:
                self._insert(change, new)  # The old row may be among them.
                self._merge(change, old, row)
            elif row["source"] is None or rows.digest(row["source"]) not in loaded:
                if taken:  # Two stores took the same tick.
                    position = self._tick(change).clock
                    self.renamed[row["position"]] = rows.new_id(position)
                    row.update(id=self.renamed[row["position"]], position=position)
                at[row["position"]] = alike[row["fingerprint"]] = row
                new.append(row)
        self._insert(change, new)

    def _loaded_documents(self, change: Change, group: Sequence[Values]) -> set[int]:
        """The documents among these that the store has read itself, and whose passages stay."""
        named = {rows.digest(row["source"]) for row in group if row["source"] is not None}
        query = select(files.c.source_key).where(
            files.c.session == change.session, files.c.source_key.in_(named)
        )
        return set(change.connection.scalars(query))

    def _pass_ids(self, change: Change, group: Sequence[Values]) -> None:
        """Later writes take their positions from the clock, and must not meet these."""
        if (last := max(rows.position_of(row["id"]) or 0 for row in group)) > change.clock:
            change.clock = last
            change.set(clock=last)

    def _tick(self, change: Change, ticks: int = 1, *, for_graph: bool = False) -> Change:
        debounce = self._backend.settings if for_graph else None
        return sessions.lock(self._backend.db, change.connection, self.scope, ticks, debounce)

    def _insert(self, change: Change, new: list[Values]) -> None:
        if not new:
            return
        change = self._tick(change, len(new), for_graph=any(row["graph"] for row in new))
        for tick, row in enumerate(new, change.clock - len(new) + 1):
            for_graph = row.pop("graph")
            row.update(queueing.job_columns(change, for_graph), stamp=tick, changed=tick)
            self.new += row["kind"] != "reply" and (for_graph or self.scope.name is not None)
        writing.insert_moved(change, new)
        new.clear()

    def _merge(self, change: Change, old: Values, row: Values) -> None:
        """Keep the newer of the two as the memory, and the other as an earlier version."""
        if self.scope == SKILLS:  # It indexes a skill, and a store keeps those that it has.
            return
        same_id = row["id"] == old["id"]
        if not same_id:
            self.renamed[row["position"]] = old["id"]
        if same_id and row["version"] != old["version"]:
            is_newer = row["version"] > old["version"] and row["at"] >= old["at"]
        else:
            is_newer = row["key"] is not None and row["at"] > old["at"]
        if is_newer:
            values = {name: row[name] for name in (*VERSION, "facts", "pinned") if name != "id"}
            values["version"] = max(row["version"], old["version"] + 1)
            writing.replace_version(self._tick(change), old, values, graph=row["graph"])
        elif row["text"] == old["text"]:
            if row["key"] is None and row["kind"] != "reply":
                writing.join_repeat(change, old, row, graph=row["graph"])
        elif not same_id:
            version = {name: row[name] for name in VERSION} | {"replaced_at": old["at"]}
            self._keep(change, old, [version])

    def add_history(self, change: Change, group: Sequence[Values]) -> None:
        """Add only versions of a memory that is here, since only its deletion removes them."""
        by_id = sorted(group, key=lambda row: self.id_here(row["id"]))
        positions = (rows.position_of(self.id_here(row["id"])) for row in group)
        held = find(change, memories.c.position, positions)
        for memory_id, versions in groupby(by_id, lambda row: self.id_here(row["id"])):
            memory = held.get(rows.position_of(memory_id))
            if memory and memory["id"] == memory_id:
                self._keep(change, memory, list(versions))

    def _keep(self, change: Change, memory: Values, versions: Sequence[Values]) -> None:
        """Put versions in a memory's history. If two have one number, number all by their time."""
        if memory["origin"] == "item":  # A LangGraph store keeps no old values.
            return
        own = (history.c.session == change.session) & (history.c.id == memory["id"])
        known = [
            dict(row) for row in change.connection.execute(select(history).where(own)).mappings()
        ]
        had = {(row["text"], round(row["at"], 3)) for row in known}
        owner = {"session": change.session, "id": memory["id"]}
        new = [row | owner for row in versions if (row["text"], round(row["at"], 3)) not in had]
        numbers = [row["version"] for row in (*known, *new)]
        if len(set(numbers)) < len(numbers) or max(numbers, default=0) >= memory["version"]:
            change.connection.execute(delete(history).where(own))
            in_order = sorted((*known, *new), key=lambda row: row["at"])
            new = [row | {"version": number} for number, row in enumerate(in_order, 1)]
            columns.set_columns(change, memory["position"], {"version": len(new) + 1})
        if new:
            change.connection.execute(insert(history), new)

    def link_some(self, change: Change) -> None:
        """Make some of the `links`, with the checks that a model's link would pass."""
        for _ in range(min(len(self.links), 100)):
            memory_id, successor = self.links.pop()
            guesses.link(change, self.id_here(memory_id), self.id_here(successor))


def _fingerprint(row: Values) -> bytes:
    if row["kind"] == "reply":  # A second import must find it even if it was given another id.
        return hashlib.sha256(row["id"].encode()).digest()[:16]
    return rows.fingerprint(row)
