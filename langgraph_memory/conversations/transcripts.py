"""Writing the messages of one thread."""

import json
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import bindparam, delete, insert, select, update

from langgraph_memory.conversations import bodies, forgetting, promotion
from langgraph_memory.conversations.tables import messages, promotions
from langgraph_memory.conversations.telltales import RELATED, Telltales
from langgraph_memory.conversations.threads import INSIDE, REMOVED, Thread
from langgraph_memory.errors import NotFoundError
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change
from langgraph_memory.memories import writing
from langgraph_memory.memories.forgetting import purge
from langgraph_memory.memories.rows import Values, pages
from langgraph_memory.memories.tables import memories

_INSERT = Prepared(insert(messages))
_LAST = Prepared(
    select(messages.c.position, messages.c.turn)
    .where(INSIDE)
    .order_by(messages.c.position.desc())
    .limit(1)
)


@dataclass(slots=True)
class Entry:
    """A message that is ready to be stored."""

    row: Values
    """Its columns, but for its body and its place in the thread."""
    body: Values
    drafts: list[Values] = field(default_factory=list)
    """The rows of `memories` that it becomes at once."""

    def skip_promotion(self) -> None:
        self.row.update(unpromoted=False, due=None)
        self.drafts = []

    def withhold(self) -> None:
        """Keep only the row by which this message is recognised if it is sent again."""
        self.row.update(REMOVED, deleted=True)
        self.drafts = []

    def cover_up(self, telltales: Telltales, *, mask: bool) -> None:
        """Treat a reply as forgetting would have, had the reply been stored a moment earlier."""
        if telltales.found_in(self.body["text"], RELATED):
            self.skip_promotion()
        if mask:
            self.body = bodies.masked(self.body, telltales)


def add(change: Change, thread: Thread, entries: Sequence[Entry], model: str | None) -> int:
    """Append those that are new, and count them. `change` took a tick for each draft."""
    known = thread.known(change.connection, (each.row["digest"] for each in entries))
    new: dict[str, Entry] = {}
    for each in entries:
        if each.row["digest"] not in known:
            new.setdefault(each.row["digest"], each)
    position, turn = _end(change, thread)
    for offset, each in enumerate(new.values()):
        turn += each.row["role"] == "user"
        each.row.update(position=position + offset, turn=turn)
    _insert(change, list(new.values()), model)
    return sum(not each.row["deleted"] for each in new.values())


def is_known(db: Database, thread: Thread) -> bool:
    return bool(db.rows(_LAST, thread.values))


def register(change: Change, thread: Thread) -> None:
    """Give a thread with no messages one removed row, which holds the thread's id."""
    if not _LAST(change.connection, thread.values):
        row: Values = {**thread.values, **REMOVED, "thread": thread.name}
        row |= {"digest": thread.digest(""), "deleted": True, "model": None}
        row |= {"position": 0, "turn": 0, "role": "system", "mark": "", "at": change.now}
        _INSERT(change.connection, [row])


def _end(change: Change, thread: Thread) -> tuple[int, int]:
    """The next position in a thread, and the number of its last turn."""
    # Following the clock keeps the order when an import merges two copies of a thread.
    now = int(time.time() * 1e6)
    last = _LAST(change.connection, thread.values)
    return (max(last[0].position + 1, now), last[0].turn) if last else (now, 0)


def _insert(change: Change, entries: Sequence[Entry], model: str | None) -> None:
    for each in entries:
        each.row["body"] = None if each.row["deleted"] else bodies.dump(each.body)
    if entries:
        _INSERT(change.connection, [each.row for each in entries])
    if drafts := [(each.row["digest"], draft) for each in entries for draft in each.drafts]:
        promotion.store(change, drafts, model)


def mask_questions(change: Change, digests: Collection[str], telltales: Telltales) -> None:
    """Mask a forgotten memory in the user's request to forget it, and in what that became."""
    run = change.connection.execute
    own = (messages.c.session == change.session) & messages.c.body.is_not(None)
    stored = select(messages.c.digest, messages.c.body).where(own, messages.c.digest.in_(digests))
    for digest, body in run(stored).all():
        masked = bodies.dump(bodies.masked(json.loads(body), telltales))
        run(update(messages).where(own, messages.c.digest == digest).values(body=masked))
    promoted = select(memories.c.id).where(
        promotions.c.session == change.session,
        promotions.c.digest.in_(digests),
        memories.c.session == promotions.c.session,
        memories.c.position == promotions.c.position,
    )
    for memory_id in run(promoted).scalars().all():
        writing.mask(change, memory_id, telltales.mask)
    purge(change, 0)


def replace(
    change: Change,
    thread: Thread,
    entries: Sequence[Entry],
    digests: Collection[str] | None,
    model: str | None,
    delay: float,
) -> None:
    """Put messages in the place of those with `digests`, or of all."""
    run, given = change.connection.execute, {each.row["digest"]: each for each in entries}
    found = run(select(messages).where(INSIDE).order_by(messages.c.position), thread.values).all()
    present = {row.digest: row for row in found if row.body is not None}
    old = set(present if digests is None else digests)
    if not old <= present.keys():
        raise NotFoundError("ids names a message that this thread does not have")
    edited = {d for d in given.keys() & present.keys() if _differs(given[d], present[d])}
    unchanged = ({row.digest for row in found if row.deleted} | present.keys()) - edited
    new = {digest: each for digest, each in given.items() if digest not in unchanged}

    own = messages.c.session == change.session
    for page in pages(old - given.keys()):
        going = messages.c.digest.in_(page)
        promotion.promote(change, going & messages.c.due.is_not(None))  # They would be lost.
        # They keep `shown`: a summary that takes their place may repeat those memories.
        run(update(messages).where(own, going).values(REMOVED | {"shown": messages.c.shown}))
    if edited:
        forgetting.delete_messages(change, messages.c.digest.in_(edited), delay)
    for page in pages(new):  # A message that was replaced earlier may come back.
        run(delete(messages).where(own, messages.c.digest.in_(page)))
        for digest in _promoted(change, page):
            new[digest].skip_promotion()

    start = min((present[digest].position for digest in old), default=None)
    later = [d for d, row in present.items() if start is not None and row.position > start]
    order = [*given, *(d for d in later if d not in old and d not in given)]
    end, turn = _end(change, thread)
    places = {digest: place for place, digest in enumerate(order, end)}
    for digest, each in new.items():
        turn += each.row["role"] == "user"
        each.row.update(position=places[digest], turn=turn)
    if moved := [{"moved": d, "position": place} for d, place in places.items() if d not in new]:
        run(update(messages).where(own, messages.c.digest == bindparam("moved")), moved)
    _insert(change, list(new.values()), model)


def _differs(entry: Entry, row: Any) -> bool:
    ignored = {"promotion": None}
    return bool(entry.body | ignored != json.loads(row.body) | ignored)


def _promoted(change: Change, digests: Sequence[str]) -> Sequence[str]:
    linked = select(promotions.c.digest).where(
        promotions.c.session == change.session, promotions.c.digest.in_(digests)
    )
    return change.connection.scalars(linked).all()
