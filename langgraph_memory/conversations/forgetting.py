"""What forgetting does to transcripts.

The message that a memory came from is removed. Later messages of every thread that was shown the
memory stay, with only its telltale words masked. The user's other messages are never touched.
"""

import json
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    bindparam,
    delete,
    func,
    or_,
    select,
    true,
    update,
)

from langgraph_memory.conversations import bodies, tombstones
from langgraph_memory.conversations.tables import messages, promotions, readers
from langgraph_memory.conversations.telltales import RELATED, TELLING, Telltales
from langgraph_memory.conversations.threads import REMOVED
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change, Scope, changing
from langgraph_memory.memories import columns, forgetting, rows
from langgraph_memory.memories.forgetting import Forgotten
from langgraph_memory.memories.rows import REPLY_ORIGINS, pages
from langgraph_memory.memories.tables import memories

Texts = Mapping[str, Sequence[str]]
"""The texts of memories, by id."""
Sightings = dict[str, list[tuple[int, Sequence[str], bool]]]
"""By thread key: a position, the texts that stood there, and whether the user said them there."""

_FEW = 20
_EXPIRED = Prepared(
    select(messages.c.session, messages.c.digest).where(
        messages.c.expires <= bindparam("now", type_=Double), messages.c.due.is_(None)
    )
)
_ORIGINS = Prepared(
    select(messages, promotions.c.position.label("memory")).where(
        promotions.c.session == bindparam("session"),
        promotions.c.position.in_(bindparam("positions", expanding=True)),
        messages.c.session == promotions.c.session,
        messages.c.digest == promotions.c.digest,
    )
)
_read = (readers.c.owner == bindparam("owner")) & readers.c.memory.in_(
    bindparam("ids", expanding=True)
)
_READERS = Prepared(select(readers.c.session, readers.c.memory).where(_read))
_DELETE_READERS = Prepared(delete(readers).where(_read))


def memories_forgotten(change: Change, doomed: Sequence[Forgotten]) -> None:
    """Remove the messages that these memories came from, and mask the memories elsewhere."""
    origins = _origins(change, doomed)
    _remove(change, origins, bury=True)
    _cover_up(change, doomed, origins, mask=True)


def memories_replaced(change: Change, replaced: Sequence[Forgotten]) -> None:
    """Stop searches from finding replies that repeat an old text. The transcripts stay."""
    _cover_up(change, replaced, _origins(change, replaced), mask=False)


def session_erased(change: Change) -> None:
    """Leave tombstones for a session's messages, and mask its memories in those that read it."""
    own = messages.c.session == change.session
    for key in change.connection.scalars(select(messages.c.thread_key).where(own).distinct()).all():
        _bury(change, key, None)
    read = select(readers.c.memory).where(readers.c.owner == change.session).distinct()
    for page in pages(change.connection.scalars(read).all()):
        texts = {each.id: each.texts for each in forgetting.describe(change, page)}
        _cover_up_in_readers(change, texts, mask=True)
    change.connection.execute(delete(readers).where(readers.c.owner == change.session))


def delete_messages(change: Change, which: ColumnElement[bool], delay: float) -> None:
    """Delete messages, and the memories that no other message was promoted to."""
    chosen = select(messages).where(messages.c.session == change.session, which)
    found = change.connection.execute(chosen).all()
    _remove(change, found, bury=True)
    sightings: Sightings = {}
    for row in found:
        if row.role == "user" and row.body is not None:
            said = [json.loads(row.body)["text"]]
            sightings.setdefault(row.thread_key, []).append((row.position, said, True))
    _sweep(change, sightings, mask=True)
    unlink(change, [row.digest for row in found], delay)
    forgetting.purge(change, delay)


def unlink(change: Change, digests: Collection[str], delay: float) -> None:
    """Forget what only these messages were promoted to."""
    run, own = change.connection.execute, promotions.c.session == change.session
    positions: set[int] = set()
    for page in pages(digests):
        links = delete(promotions).where(own, promotions.c.digest.in_(page))
        positions.update(run(links.returning(promotions.c.position)).scalars())
    for some in pages(positions):
        still_held = select(promotions.c.position).where(own, promotions.c.position.in_(some))
        orphans = select(memories.c.id).where(
            memories.c.session == change.session,
            memories.c.position.in_(set(some).difference(run(still_held).scalars())),
        )
        forgetting.forget(change, run(orphans).scalars().all(), delay)


def expire(db: Database) -> None:
    """Remove the messages whose time is up. One that waits to be promoted stays until it is."""
    found = sorted(db.rows(_EXPIRED, {"now": time.time()}))
    for session, expired in groupby(found, lambda row: row.session):
        for page in pages(expired):
            with changing(db, Scope(session)) as change:
                _remove(change, page, bury=False)
                forgetting.purge(change, 0)


def without_others(connection: Connection, session: str) -> dict[str, str]:
    """The bodies of the messages that quote another session's memories, masked, by digest."""
    read = select(readers.c.owner, readers.c.memory).where(readers.c.session == session)
    texts: dict[str, list[str]] = {}
    for owner, own in groupby(sorted(connection.execute(read)), lambda row: row.owner):
        for page in pages(row.memory for row in own):
            theirs = forgetting.describe(Change(connection, owner, 0, 0), page)
            texts |= {each.id: each.texts for each in theirs}
    reader, found = Change(connection, session, 0, 0), {}
    for key, in_thread in _shown(reader, texts).items():
        telltales = Telltales(text for _, some, _ in in_thread for text in some)
        for row in _later(reader, key, min(position for position, _, _ in in_thread)):
            body = json.loads(row.body)
            if row.role != "user" and (masked := bodies.masked(body, telltales)) != body:
                found[row.digest] = bodies.dump(masked)
    return found


def _origins(change: Change, gone: Sequence[Forgotten]) -> Sequence[Any]:
    """The messages that these memories came from, each with its memory's position as `memory`."""
    positions = [each.position for each in gone]
    return _ORIGINS(change.connection, {"session": change.session, "positions": positions})


def _remove(change: Change, found: Sequence[Any], *, bury: bool) -> None:
    questions: dict[str, set[str]] = {}
    for row in found if bury else ():
        if row.role == "user" and row.body is not None:
            questions.setdefault(row.thread_key, set()).add(row.digest)
    for key, digests in questions.items():
        _bury(change, key, digests)
    for page in pages(row.digest for row in found):
        chosen = (messages.c.session == change.session) & messages.c.digest.in_(page)
        change.connection.execute(update(messages).where(chosen).values(**REMOVED, deleted=True))


def _bury(change: Change, thread_key: str, digests: Collection[str] | None) -> None:
    """Leave tombstones for some of a thread's messages, or for all."""
    thread = [(row, json.loads(row.body)) for row in _later(change, thread_key, 0)]
    going = (body["id"] for row, body in thread if digests is None or row.digest in digests)
    tombstones.bury(change, [(row.role, body) for row, body in thread], going)


def _later(change: Change, thread_key: str, start: int) -> Sequence[Any]:
    wanted = (messages.c[name] for name in ("digest", "position", "turn", "role", "body"))
    query = select(*wanted).where(
        messages.c.session == change.session,
        messages.c.thread_key == thread_key,
        messages.c.position >= start,
        messages.c.body.is_not(None),
    )
    return change.connection.execute(query.order_by(messages.c.position)).all()


def _cover_up(
    change: Change, gone: Sequence[Forgotten], origins: Sequence[Any], *, mask: bool
) -> None:
    """Go through every thread in which these memories were said or shown."""
    evidence = {each.position: each for each in gone if each.origin not in REPLY_ORIGINS}
    texts = {each.id: each.texts for each in evidence.values()}
    sightings = _shown(change, texts)
    for row in origins:
        if memory := evidence.get(row.memory):
            sightings.setdefault(row.thread_key, []).append((row.position, memory.texts, True))
    _sweep(change, sightings, mask=mask)
    _cover_up_in_readers(change, texts, mask=mask)


def _cover_up_in_readers(change: Change, texts: Texts, *, mask: bool) -> None:
    these = {"owner": change.session, "ids": list(texts)}
    found = sorted(_READERS(change.connection, these))
    for session, read in groupby(found, lambda row: row.session):
        reader = columns.tick(change, session)
        seen = {row.memory: texts[row.memory] for row in read}
        _sweep(reader, _shown(reader, seen), mask=mask)
        if mask:
            forgetting.purge(reader, 0)
    if mask and found:
        _DELETE_READERS(change.connection, these)


def _shown(change: Change, texts: Texts) -> Sightings:
    """Where each thread was first shown each of these memories: at the start of that turn."""
    if not texts:
        return {}
    likely = or_(*map(messages.c.shown.contains, texts)) if len(texts) <= _FEW else true()
    query = select(messages.c.thread_key, messages.c.position, messages.c.shown).where(
        messages.c.session == change.session, messages.c.shown.is_not(None), likely
    )
    first: dict[tuple[str, str], int] = {}
    for key, position, shown in change.connection.execute(query).all():
        for memory_id in texts.keys() & shown.split():
            first[key, memory_id] = min(position, first.get((key, memory_id), position))
    sightings: Sightings = {}
    for (key, memory_id), position in first.items():
        start = _turn_start(change, key, position)
        sightings.setdefault(key, []).append((start, texts[memory_id], False))
    return sightings


def _turn_start(change: Change, thread_key: str, position: int) -> int:
    question = select(func.max(messages.c.position)).where(
        messages.c.session == change.session,
        messages.c.thread_key == thread_key,
        messages.c.position <= position,
        messages.c.role == "user",
    )
    return change.connection.scalar(question) or 0


def _sweep(change: Change, sightings: Sightings, *, mask: bool) -> None:
    """Mask the texts after each sighting, and take the replies that echo them out of search.

    Such a reply may itself have been recalled in another thread, which is then swept too.
    """
    while sightings:
        echoes: dict[str, Sequence[str]] = {}
        for key, in_thread in sightings.items():
            echoing = dict(_echoing(change, key, sorted(in_thread), mask=mask))
            for memory_id, digest in _unsearchable(change, echoing):
                echoes[memory_id] = echoing[digest]
        sightings = _shown(change, echoes)


def _echoing(
    change: Change, thread_key: str, sightings: list[tuple[int, Sequence[str], bool]], *, mask: bool
) -> Iterator[tuple[str, Sequence[str]]]:
    """The digests of a thread's messages that echo the texts, each with the texts so far."""
    telltales, texts, is_answer = Telltales(), list[str](), False
    waiting = sightings[::-1]
    for row in _later(change, thread_key, sightings[0][0]):
        question_here = False
        while waiting and waiting[-1][0] <= row.position:
            position, new, said = waiting.pop()
            for text in set(new).difference(texts):
                telltales.add(text)
                texts.append(text)
            is_answer |= said
            question_here |= said and position == row.position
        if row.role in ("user", "system"):  # A summary is about more than the one message.
            is_answer = question_here
        if row.role == "user":
            continue
        body = json.loads(row.body)
        if is_answer or telltales.found_in(body["text"], RELATED):
            yield row.digest, texts
        masked = bodies.masked(body, telltales, RELATED if is_answer else TELLING) if mask else body
        if masked != body:
            this = (messages.c.session == change.session) & (messages.c.digest == row.digest)
            change.connection.execute(update(messages).where(this).values(body=bodies.dump(masked)))


def _unsearchable(change: Change, digests: Collection[str]) -> Iterator[tuple[str, str]]:
    """Take these replies out of search for good. Yield the id that each had, with its digest."""
    for page in pages(digests):
        entries = select(memories.c.id, promotions.c.digest).where(
            promotions.c.session == change.session,
            promotions.c.digest.in_(page),
            memories.c.session == promotions.c.session,
            memories.c.position == promotions.c.position,
        )
        found = change.connection.execute(entries).all()
        positions = [rows.position_of(row.id) for row in found]
        forgetting.remove(change, memories.c.position.in_(positions))
        waiting = update(messages).where(
            messages.c.session == change.session, messages.c.digest.in_(page), messages.c.unpromoted
        )
        change.connection.execute(waiting.values(unpromoted=False, due=None))
        yield from ((row.id, row.digest) for row in found)
