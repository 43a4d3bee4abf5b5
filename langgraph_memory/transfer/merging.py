"""Putting checked rows into a store that may hold some of them, or newer ones."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from sqlalchemy import Connection, Table, delete, select, update

from langgraph_memory.backend import Backend
from langgraph_memory.conversations.tables import message_links, messages
from langgraph_memory.ledger import sessions
from langgraph_memory.ledger.sessions import Change, Scope
from langgraph_memory.memories import forgetting, rows, writing
from langgraph_memory.memories.rows import Values
from langgraph_memory.memories.tables import history, memories
from langgraph_memory.store.items import NO_SESSION
from langgraph_memory.store.tables import items
from langgraph_memory.transfer.lines import Line
from langgraph_memory.transfer.versions import LIVE_VERSIONS, Versions, find

PAGE_ROWS = 500
PAGE_SESSIONS = 20
PAGE_CHARACTERS = 2_000_000
"""A page is one transaction, so these bound how long other writers wait."""


def pages(lines: Iterable[Line]) -> Iterator[list[Line]]:
    """Cut rows into pages, each of one table."""
    for _, run in groupby(lines, lambda line: line.table):
        page: list[Line] = []
        scopes, size = set(), 0
        for line in run:
            page.append(line)
            scopes.add(line.scope)
            size += sum(len(each) for each in line.values.values() if isinstance(each, str))
            if len(page) == PAGE_ROWS or len(scopes) == PAGE_SESSIONS or size > PAGE_CHARACTERS:
                yield page
                page, scopes, size = [], set(), 0
        if page:
            yield page


def by_session(page: Iterable[Line]) -> list[tuple[Scope | None, list[Values]]]:
    """In the order of their keys, so that two imports cannot deadlock."""
    groups: dict[Scope | None, list[Values]] = {}
    for line in page:
        groups.setdefault(line.scope, []).append(line.values)
    return sorted(groups.items(), key=lambda group: group[0].key if group[0] else "")


class Merger:
    """One import. Running it again changes nothing, so one that was cut short can be repeated."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._db = backend, backend.db
        self._sessions: dict[str, Versions] = {}

    @property
    def new(self) -> int:
        return sum(each.new for each in self._sessions.values())

    def merge(self, page: Sequence[Line]) -> None:
        table, written = page[0].table, []
        with self._db.write() as connection:
            for scope, group in by_session(page):
                if scope is None:
                    self._insert(connection, table, None, group)
                    continue
                change = sessions.lock(self._db, connection, scope)
                if scope.key not in self._sessions:
                    self._sessions[scope.key] = Versions(self._backend, scope, change)
                if table is memories:
                    written += [scope] * self._sessions[scope.key].add_memories(change, group)
                elif table is history:
                    self._sessions[scope.key].add_history(change, group)
                elif table is items:
                    self._insert(connection, table, scope.key, self._newer_items(change, group))
                elif table is message_links:
                    self._insert(connection, table, scope.key, self._relinked(change, group))
                else:
                    self._insert(connection, table, scope.key, group)
        for scope in written:
            self._backend.written(scope)

    def _insert(
        self, connection: Connection, table: Table, key: str | None, group: Sequence[Values]
    ) -> None:
        """Add the rows whose keys are free."""
        if "session" in table.c:
            group = [{**row, "session": key} for row in group]
        if group:
            connection.execute(self._db.dialect.insert(table).on_conflict_do_nothing(), group)

    def _renamed(self, key: str, position: int) -> str | None:
        return self._sessions[key].renamed.get(position) if key in self._sessions else None

    def _relinked(self, change: Change, group: Sequence[Values]) -> Sequence[Values]:
        """A message goes when its memory is deleted, under whichever id that has here."""
        for row in group:
            if memory_id := self._renamed(row["owner"] or change.session, row["place"]):
                row.update(memory=memory_id, place=rows.position_of(memory_id))
        t, promoted = messages.c, [row["digest"] for row in group if row["promoted"]]
        done = update(messages).where(t.session == change.session, t.digest.in_(promoted))
        change.connection.execute(done.where(t.unpromoted).values(unpromoted=False, due=None))
        return group

    def _newer_items(self, change: Change, group: Sequence[Values]) -> Sequence[Values]:
        """Make way for the items that are newer. The loser's memory goes with it."""
        i, run = items.c, change.connection.execute
        for row in group:
            if memory_id := self._renamed(change.session, row["position"]):
                row["position"] = rows.position_of(memory_id)
        held = find(change, LIVE_VERSIONS, "position", (row["position"] for row in group))
        usable = {None, *(position for position, row in held.items() if row["origin"] == "item")}
        new = {row["address"]: row for row in group if row["position"] in usable}
        known = select(i.address, i.session, i.position, i.updated).where(i.address.in_(new))
        outdone, orphans = [], set()
        for old in run(known).all():
            row = new[old.address]
            if old.session != change.session:  # That session keeps the item; this one, its text.
                del new[old.address]
                if change.session == NO_SESSION.key:  # Nobody could read or delete it there.
                    orphans.add(row["position"])
                elif row["position"] is not None:
                    plain = {"origin": None, "changed": change.clock}
                    writing.set_columns(change, row["position"], plain)
                continue
            if newer := row["updated"] > old.updated:
                outdone.append(old.address)
            if row["position"] != old.position:
                orphans.add(old.position if newer else row["position"])
        run(delete(items).where(i.address.in_(outdone)))
        orphans.discard(None)
        forgetting.remove(change, memories.c.position.in_(orphans))
        return [row for row in new.values() if row["position"] not in orphans]
