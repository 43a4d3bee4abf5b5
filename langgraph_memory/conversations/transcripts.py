"""Writing and reading the messages of one thread."""

import hashlib
import json
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Integer, Row, bindparam, delete, func, insert, select, update

from langgraph_memory.conversations import echoes, turns
from langgraph_memory.conversations.echoes import HIDDEN, Source, Wording
from langgraph_memory.conversations.tables import message_links, messages
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change
from langgraph_memory.memories.rows import Values
from langgraph_memory.memories.tables import memories

_MINE = messages.c.session == bindparam("session")
INSIDE = _MINE & (messages.c.thread_key == bindparam("thread_key"))
_KNOWN = Prepared(
    select(messages.c.digest, messages.c.position, messages.c.deleted).where(
        _MINE, messages.c.digest.in_(bindparam("digests", expanding=True))
    )
)
_LAST = Prepared(
    select(messages.c.position).where(INSIDE).order_by(messages.c.position.desc()).limit(1)
)
_LIVE = select(messages.c.role, messages.c.body, HIDDEN.label("hidden")).where(
    INSIDE, messages.c.body.is_not(None)
)
_BEFORE = (
    select(messages.c.position)
    .where(INSIDE, messages.c.body.is_not(None), messages.c.role == "user")
    .order_by(messages.c.position.desc())
    .limit(1)
    .offset(bindparam("turns", type_=Integer))
    .correlate(None)
)
_RECENT = Prepared(
    _LIVE.where(messages.c.position >= func.coalesce(_BEFORE.scalar_subquery(), 0)).order_by(
        messages.c.position
    )
)
_LINKED = select(memories.c.id, memories.c.version, memories.c.text, memories.c.session).where(
    message_links.c.session == bindparam("session"),
    memories.c.session == func.coalesce(message_links.c.owner, message_links.c.session),
    memories.c.position == message_links.c.place,
)
_LATEST = (
    select(messages.c.digest)
    .where(INSIDE, messages.c.body.is_not(None))
    .order_by(messages.c.position.desc())
    .limit(10)
)
_ECHOED = Prepared(
    _LINKED.where(
        message_links.c.digest.in_(_LATEST),
        ~message_links.c.promoted,
        memories.c.version == message_links.c.version,
    ).limit(16)
)
_INSERT = Prepared(insert(messages))


def _hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


class Thread:
    """A thread as the ledger knows it. The one with no name takes the runs that name none."""

    def __init__(self, session: str, name: str | None) -> None:
        self.session, self.name, self.key = session, name, _hash(name)
        self.values = {"session": session, "thread_key": self.key}

    def digest(self, message_id: str) -> str:
        return _hash(self.name, message_id)

    def mark(self, role: str, text: str) -> str:
        """It outlives a deleted text, so it is too short to single out one guess of many."""
        return _hash(self.name, role, text.strip())[:6]

    def known(self, connection: Connection, digests: Iterable[str]) -> dict[str, Row[Any]]:
        """The rows that these messages have, removed or not."""
        return {
            row.digest: row
            for page in turns.pages(digests)
            for row in _KNOWN(connection, {"session": self.session, "digests": page})
        }

    def next_position(self, connection: Connection) -> int:
        # Following the clock keeps the order when an import merges two copies of a thread.
        last = _LAST(connection, self.values)
        return max(last[0].position + 1 if last else 0, int(time.time() * 1e6))


@dataclass(slots=True)
class Entry:
    """A message that is ready to be stored."""

    row: Values
    body: Values
    sources: list[Source] = field(default_factory=list)
    """The memories that it repeats."""
    drafts: list[Values] = field(default_factory=list)
    """The memories that it becomes at once."""


def entry(thread: Thread, role: str, body: Values, wait: float | None, model: str | None) -> Entry:
    """Lay out a message. `wait` is the seconds until its promotion, or None for never."""
    now = round(time.time(), 6)
    promotable = role == "user" and bool(body["text"].strip())
    row = thread.values | {
        "digest": thread.digest(body["id"]),
        "role": role,
        "mark": thread.mark(role, body["text"]),
        "at": now,
        "unpromoted": promotable and wait != 0,
        "due": now + wait if promotable and wait else None,
        "model": model,
        "deleted": False,
        "thread": thread.name,
        "body": json.dumps(body, ensure_ascii=False, separators=(",", ":")),
    }
    return Entry(row, body, drafts=turns.drafts(row) if promotable and wait == 0 else [])


def withhold(each: Entry) -> None:
    """Keep only the trace by which a replay of this message is known."""
    each.row.update(turns.REMOVED, deleted=True)
    each.sources, each.drafts = [], []


def echoed(db: Database, thread: Thread) -> list[Source]:
    """Memories that the latest replies repeat, and that the next may so repeat with no recall."""
    return [*map(_source, dict.fromkeys(db.rows(_ECHOED, thread.values)))]


def _source(row: Row[Any]) -> Source:
    return Source(row.id, row.version, row.text, [row.session])


def trace(entries: Sequence[Entry], sources: Sequence[Source], asked: str = "") -> None:
    """Note which of these memories each message repeats. `asked` is the question before them."""
    if not sources:
        return
    wordings, question = [Wording(source.text) for source in sources], echoes.words(asked)
    for each in entries:
        found = echoes.wording(each.body)
        if each.row["role"] == "user":
            question = found.words
            each.sources = [s for s in sources if s.saved and s.text.strip() == found.text]
            if each.sources:  # The model saved these very words, so they are a memory already.
                each.row.update(unpromoted=False, due=None)
                each.drafts = []
        else:
            each.sources = [
                source
                for source, wording in zip(sources, wordings, strict=True)
                if found.repeats(wording, set() if source.saved else question)
            ]


def add(change: Change, thread: Thread, entries: Sequence[Entry], model: str | None) -> int:
    """Append those that are new, and count them. `change` took a tick for each draft."""
    seen = set(thread.known(change.connection, (each.row["digest"] for each in entries)))
    position = thread.next_position(change.connection)
    new: list[Entry] = []
    for each in entries:
        if each.row["digest"] not in seen:
            seen.add(each.row["digest"])
            each.row["position"] = position + len(new)
            new.append(each)
    _insert(change, new, model)
    return sum(not each.row["deleted"] for each in new)


def _insert(change: Change, entries: Sequence[Entry], model: str | None) -> None:
    links: dict[tuple[str, str], Values] = {}
    standing = echoes.owners(change, [source for each in entries for source in each.sources])
    for each in entries:
        owners = [standing[source.id, source.version] for source in each.sources]
        if None in owners:  # The memory went while the model wrote.
            withhold(each)
        digest, promoted = each.row["digest"], each.row["role"] == "user"
        for source, owner in zip(each.sources, filter(None, owners), strict=False):
            links[digest, source.id] = echoes.link(
                change.session, digest, source.id, source.version, owner, promoted=promoted
            )
    if entries:
        _INSERT(change.connection, [each.row for each in entries])
    if links:
        turns.INSERT_LINKS(change.connection, list(links.values()))
    if drafts := [(each.row["digest"], draft) for each in entries for draft in each.drafts]:
        turns.store_drafts(change, drafts, model)


def replace(
    db: Database,
    change: Change,
    thread: Thread,
    entries: Sequence[Entry],
    digests: Collection[str] | None,
    model: str | None,
    delay: float,
) -> bool:
    """Put messages in the place of others, or of all. False means that one was not found."""
    run, given = change.connection.execute, {each.row["digest"]: each for each in entries}
    found = run(select(messages).where(INSIDE).order_by(messages.c.position), thread.values).all()
    live = {row.digest: row for row in found if row.body is not None}
    old = set(live if digests is None else digests)
    if not old <= live.keys():
        return False
    going = old - given.keys()
    edited = {d for d in given.keys() & live.keys() if given[d].row["body"] != live[d].body}
    deleted = {row.digest for row in found if row.deleted}
    kept = (deleted | live.keys()) - edited
    new = {digest: each for digest, each in given.items() if digest not in kept}

    for page in turns.pages(going):  # A summary must not cost the turns that wait for the clock.
        turns.promote(db, change, messages.c.digest.in_(page) & messages.c.due.is_not(None))
    turns.take_back(change, edited, delay)  # This also has the old text leave the files.
    sources = _sources(change, going)
    for each in new.values():  # A summary repeats what it stands for.
        found_in = echoes.wording(each.body)
        if each.row["role"] != "user":
            each.sources = [source for source, wording in sources if found_in.repeats(wording)]
    mine = messages.c.session == change.session
    for page in turns.pages(going):
        run(update(messages).where(mine, messages.c.digest.in_(page)).values(turns.REMOVED))
    for page in turns.pages(new):
        run(delete(messages).where(mine, messages.c.digest.in_(page)))
        run(
            delete(message_links).where(
                message_links.c.session == change.session, message_links.c.digest.in_(page)
            )
        )

    start = min((live[digest].position for digest in old), default=None)
    later = [d for d, row in live.items() if start is not None and row.position > start]
    order = [*given, *(d for d in later if d not in old and d not in given)]
    places = {d: n for n, d in enumerate(order, thread.next_position(change.connection))}
    for digest, each in new.items():
        each.row["position"] = places[digest]
    if moved := [{"d": d, "position": n} for d, n in places.items() if d not in new]:
        run(update(messages).where(mine, messages.c.digest == bindparam("d")), moved)
    _insert(change, list(new.values()), model)
    return True


def _sources(change: Change, digests: Collection[str]) -> list[tuple[Source, Wording]]:
    """The memories whose text these messages hold."""
    run, mine = change.connection.execute, {"session": change.session}
    found = {
        row.id: _source(row)
        for page in turns.pages(digests)
        for row in run(_LINKED.where(message_links.c.digest.in_(page)), mine).all()
    }
    return [(source, Wording(source.text)) for source in found.values()]


def recent(db: Database, thread: Thread, count: int) -> list[Row[Any]]:
    """The rows of the last turns, but none that holds a memory which is no longer current."""
    reach = count
    while True:
        found = db.rows(_RECENT, {**thread.values, "turns": reach, "now": time.time()})
        shown, skipping = [], False
        for row in found:
            skipping = row.hidden if row.role == "user" else skipping
            if not (skipping or row.hidden):
                shown.append(row)
        starts = [number for number, row in enumerate(shown) if row.role == "user"]
        if len(starts) > count:
            return shown[starts[-count] :]
        if sum(row.role == "user" for row in found) <= reach:
            return shown
        reach *= 4
