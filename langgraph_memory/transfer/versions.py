"""Merging imported memories, and their history, with those that a session has."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Executable, bindparam, insert, select, update

from langgraph_memory.backend import Backend
from langgraph_memory.files.tables import files
from langgraph_memory.ledger import sessions
from langgraph_memory.ledger.sessions import Change, Scope
from langgraph_memory.memories import forgetting, rows, writing
from langgraph_memory.memories.rows import Values
from langgraph_memory.memories.tables import VERSION, history, memories
from langgraph_memory.skills.records import SKILLS

_wanted: Any = bindparam("wanted", expanding=True)
_HELD = select(
    memories.c.position,
    memories.c.stamp,
    memories.c.fingerprint,
    *(memories.c[name] for name in VERSION),
)
_AT = _HELD.where(memories.c.session == bindparam("s"), memories.c.position.in_(_wanted))
_ALIKE = _HELD.where(memories.c.session == bindparam("s"), memories.c.fingerprint.in_(_wanted))
LIVE_VERSIONS = _AT.with_only_columns(
    memories.c.position, memories.c.id, memories.c.version, memories.c.origin
)
_SUPERSEDED = select(history.c.id, history.c.successor).where(
    history.c.session == bindparam("s"),
    history.c.id.in_(_wanted),
    history.c.successor != history.c.id,
)
_LOADED = select(files).where(files.c.session == bindparam("s"), files.c.source_key.in_(_wanted))
_Chosen = list[tuple[Values, Values | None]]
"""Rows to write, each with the row that it displaces."""


def find(change: Change, query: Executable, by: str, wanted: Iterable[object]) -> dict[Any, Values]:
    """The session's rows whose column `by` is among `wanted`."""
    if not (values := [*{*wanted} - {None}]):
        return {}
    found = change.connection.execute(query, {"s": change.session, "wanted": values})
    return {row[by]: dict(row) for row in found.mappings()}


class Versions:
    """One session's part of an import."""

    def __init__(self, backend: Backend, scope: Scope, change: Change) -> None:
        self._backend, self._scope, self._began = backend, scope, change.clock
        forgetting.remove(
            change, memories.c.expires <= change.now
        )  # It must not pass for the newer.
        self.new = 0
        self.renamed: dict[int, str] = {}
        """The id here of each imported memory that has another, by its position there."""
        self._successors: dict[str, str] = {}

    def add_memories(self, change: Change, group: Sequence[Values]) -> bool:
        """Merge memories, and say whether any row was written."""
        self._pass_ids(change, group)
        group = [row for row in group if row["expires"] is None or row["expires"] > change.now]
        for row in group:
            row.update(position=rows.position_of(row["id"]), fingerprint=rows.fingerprint(row))
        at, known, superseded, loaded = (
            find(change, query, by, (row[column] for row in group))
            for query, by, column in (
                (_AT, "position", "position"),
                (_ALIKE, "fingerprint", "fingerprint"),
                (_SUPERSEDED, "id", "id"),
                (_LOADED, "path", "source"),
            )
        )
        chosen: _Chosen = []
        for row in group:
            taken, old = at.get(row["position"]), known.get(row["fingerprint"])
            if taken and taken["id"] == row["id"]:
                taken, old = None, taken
            elif row["id"] in superseded:
                self._successors[row["id"]] = superseded[row["id"]]["successor"]
                continue
            elif old and row["key"] is None and old.get("stamp", self._began) >= self._began:
                old = None  # An update can give two memories one text, and the file had both.
            elif not old and row["source"] in loaded:  # This store has read that file itself.
                continue
            if old and not self._displaces(change, row, old):
                continue
            if taken:  # Two stores took the same tick.
                position = sessions.lock(self._backend.db, change.connection, self._scope).clock
                self._rename(row, rows.new_id(position))
                row.update(id=self.renamed[row["position"]], position=position)
            at[row["position"]] = known[row["fingerprint"]] = row
            chosen.append((row, old))
        if chosen:
            self._write(change, chosen)
        return bool(chosen)

    def _pass_ids(self, change: Change, group: Sequence[Values]) -> None:
        """Later writes take their positions from the clock, and must not meet these."""
        if (last := max(rows.position_of(row["id"]) or 0 for row in group)) > change.clock:
            change.clock = last
            change.set(clock=last)

    def _rename(self, row: Values, memory_id: str) -> None:
        self.renamed[row["position"]] = self._successors[row["id"]] = memory_id

    def _displaces(self, change: Change, row: Values, old: Values) -> bool:
        """Whether `row` is the newer. If not, keep what it has that `old` lacks."""
        same_id = row["id"] == old["id"]
        if self._scope == SKILLS:  # It indexes a skill, and a store keeps those that it has.
            return False
        if same_id and row["version"] != old["version"]:
            return bool(row["version"] > old["version"] and row["at"] >= old["at"])
        if row["key"] is not None and row["at"] > old["at"]:
            return True
        if row["text"] == old["text"]:
            if not same_id:
                self._rename(row, old["id"])
            if row["key"] is None:
                self._join(change, row, old)
        elif not same_id:
            self._successors[row["id"]] = old["id"]
            self._archive(change, row | {"key": None}, old["id"], old["at"])
        return False

    def _join(self, change: Change, row: Values, old: Values) -> None:
        """A repeat has the later time, the labels of both and the longer life."""
        lives = (old["expires"], row["expires"])
        labels = rows.decode_labels(old["labels"]) + rows.decode_labels(row["labels"])
        joined = {
            "at": max(old["at"], row["at"]),
            "labels": rows.encode_labels(labels),
            "expires": None if None in lives else max(lives),
        }
        if not joined.items() <= old.items():
            writing.set_columns(change, old["position"], joined | {"changed": change.clock})

    def _archive(self, change: Change, row: Values, successor: str, at: float) -> None:
        if row["origin"] != "item":  # A LangGraph store keeps no old values.
            version = {name: row.get(name) for name in VERSION}
            self._keep(change, [version | {"successor": successor, "replaced_at": at}])

    def _keep(self, change: Change, versions: Sequence[Values]) -> None:
        if versions:
            statement = self._backend.db.dialect.insert(history).on_conflict_do_nothing()
            change.connection.execute(
                statement, [v | {"session": change.session} for v in versions]
            )

    def _write(self, change: Change, chosen: _Chosen) -> None:
        backend, run = self._backend, change.connection.execute
        debounce = backend.settings if any(row["graph"] for row, _ in chosen) else None
        change = sessions.lock(backend.db, change.connection, self._scope, len(chosen), debounce)
        for tick, (row, old) in enumerate(chosen, change.clock - len(chosen) + 1):
            queued = change.now if row.pop("graph") else None
            row.update(session=change.session, stamp=tick, changed=tick, queued=queued)
            if not (old and old["id"] == row["id"]):
                self.new += self._scope.name is not None or queued is not None
        if new := [row for row, old in chosen if not (old and old["id"] == row["id"])]:
            run(insert(memories), new)
        for row, old in chosen:
            if old:
                self._displace(change, old, row)

    def _displace(self, change: Change, old: Values, row: Values) -> None:
        same_id = old["id"] == row["id"]
        if not same_id or old["version"] != row["version"]:
            self._archive(change, old, old["id"], change.now)
        if same_id:
            fresh = {"vectors": None, "attempts": 0, "split": None}
            writing.set_columns(change, old["position"], row | fresh)
            if old["facts"] is not None:
                change.outdate()
        else:
            # Without its key, a version that is restored cannot give the key a second memory.
            lineage = update(history).where(
                history.c.session == change.session, history.c.successor == old["id"]
            )
            change.connection.execute(lineage.values(successor=row["id"], key=None))
            forgetting.remove(change, memories.c.position == old["position"])

    def add_history(self, change: Change, group: Sequence[Values]) -> None:
        """Add only versions that a live memory replaced, since only its deletion removes them."""
        self._pass_ids(change, group)
        for row in group:
            if successor := self._successors.get(row["successor"]):
                row.update(successor=successor, key=None)
        ids = (row[name] for row in group for name in ("id", "successor"))
        live = find(change, LIVE_VERSIONS, "id", map(rows.position_of, ids))

        def is_past(row: Values) -> bool:
            if not (current := live.get(row["id"])):
                return row["successor"] in live
            return bool(row["id"] == row["successor"] and row["version"] < current["version"])

        self._keep(change, [*filter(is_past, group)])
