"""Putting checked rows into a store that may hold some of them, or newer ones."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from sqlalchemy import Connection, Table, delete, select, update

from langgraph_memory.backend import Backend
from langgraph_memory.conversations.tables import messages, promotions
from langgraph_memory.items.tables import NO_SESSION, items
from langgraph_memory.ledger import sessions
from langgraph_memory.ledger.sessions import Change, Scope
from langgraph_memory.memories import columns, forgetting
from langgraph_memory.memories.rows import Values
from langgraph_memory.memories.tables import citations, history, memories
from langgraph_memory.transfer.lines import Line
from langgraph_memory.transfer.versions import Versions, find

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
        """Store a page of rows of one table."""
        table, groups = page[0].table, by_session(page)
        with self._db.write() as connection:
            for scope, group in groups:
                if scope is None:
                    self._insert(connection, table, None, group)
                    continue
                change = sessions.lock(self._db, connection, scope)
                if scope.key not in self._sessions:
                    self._sessions[scope.key] = Versions(self._backend, scope, change)
                if table is memories:
                    self._sessions[scope.key].add_memories(change, group)
                elif table is history:
                    self._sessions[scope.key].add_history(change, group)
                else:
                    self._insert(connection, table, scope.key, self._fitted(change, table, group))
        for scope, _ in groups if table is memories else ():
            assert scope
            self._backend.written(scope)

    def finish(self) -> None:
        """Link the outdated memories, now that their successors are here."""
        for versions in self._sessions.values():
            while versions.links:
                with sessions.changing(self._db, versions.scope) as change:
                    versions.link_some(change)

    def _insert(
        self, connection: Connection, table: Table, key: str | None, group: Sequence[Values]
    ) -> None:
        """Add the rows whose keys are free."""
        if "session" in table.c:
            group = [{**row, "session": key} for row in group]
        if group:
            connection.execute(self._db.dialect.insert(table).on_conflict_do_nothing(), group)

    def _fitted(self, change: Change, table: Table, group: Sequence[Values]) -> Sequence[Values]:
        """The rows with the ids that their memories have here, less those whose memory is not."""
        versions = self._sessions[change.session]
        if table is messages:
            for row in group:
                row["shown"] = row["shown"] and " ".join(
                    map(versions.id_here, row["shown"].split())
                )
        if table not in (promotions, citations, items):
            return group
        names = ("position", "source") if table is citations else ("position",)
        for row in group:
            row.update({name: versions.position_here(row[name]) for name in names})
        held = find(change, memories.c.position, (row[name] for row in group for name in names))
        if table is items:
            usable = {None, *(at for at, row in held.items() if row["origin"] == "item")}
            return self._newer_items(change, [row for row in group if row["position"] in usable])
        group = [row for row in group if all(row[name] in held for name in names)]
        if table is promotions:
            done = update(messages).where(
                messages.c.session == change.session,
                messages.c.digest.in_([row["digest"] for row in group]),
            )
            change.connection.execute(done.values(unpromoted=False, due=None))
        return group

    def _newer_items(self, change: Change, group: Sequence[Values]) -> Sequence[Values]:
        """Make way for the items that are newer. The loser's memory goes with it."""
        run, new = change.connection.execute, {row["address"]: row for row in group}
        known = select(items.c.address, items.c.session, items.c.position, items.c.updated)
        known = known.where(items.c.address.in_(new))
        outdone, orphans = [], set()
        for old in run(known).all():
            row = new[old.address]
            if old.session != change.session:  # That session keeps the item; this one, its text.
                del new[old.address]
                if change.session == NO_SESSION.key:  # Nobody could read or delete it there.
                    orphans.add(row["position"])
                elif row["position"] is not None:
                    columns.set_columns(change, row["position"], {"origin": "add"})
                continue
            if newer := row["updated"] > old.updated:
                outdone.append(old.address)
            if row["position"] != old.position:
                orphans.add(old.position if newer else row["position"])
        run(delete(items).where(items.c.address.in_(outdone)))
        orphans.discard(None)
        forgetting.remove(change, memories.c.position.in_(orphans))
        return [row for row in new.values() if row["position"] not in orphans]
