"""Keeps a deleted message from coming back in another thread, or after `erase`.

A user may also say the same thing again on purpose. So the words alone count as a resend only in
an earlier turn of a longer list. In the last turn, the message's id or the reply must match too.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import bindparam, insert, select

from langgraph_memory.conversations.tables import tombstones
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change
from langgraph_memory.memories.rows import Values, pages

_DISTINCTIVE_BYTES = 16
"""A shorter text, such as "yes, please", is too often said twice to go by its words alone."""
_KNOWN = Prepared(
    select(tombstones.c.hash).where(
        tombstones.c.owner == bindparam("owner"),
        tombstones.c.hash.in_(bindparam("hashes", expanding=True)),
    )
)

Said = tuple[str, Values]
"""A message's role and body."""


def _hash(session: str, body: Values, *more: str) -> int:
    encoded = json.dumps([session, body["text"].strip(), *more]).encode()
    return int.from_bytes(hashlib.sha256(encoded).digest()[:5])


def _with_followers(said: Sequence[Said]) -> Iterator[tuple[int, Values, str]]:
    """Each of the user's messages with its place, and the next words that anyone said."""
    follower = ""
    for place in reversed(range(len(said))):
        role, body = said[place]
        if role == "user":
            yield place, body, follower
        if role in ("user", "assistant") and body["text"].strip():
            follower = body["text"].strip()


def bury(change: Change, thread: Sequence[Said], deleted_ids: Iterable[str]) -> None:
    """Leave tombstones for those of a thread's messages that the user said and that now go."""
    session, going, hashes = change.session, set(deleted_ids), set()
    for _, body, follower in _with_followers(thread):
        if body["id"] in going:
            hashes |= {_hash(session, body, "id", body["id"]), _hash(session, body, follower)}
            if len(body["text"].encode()) >= _DISTINCTIVE_BYTES:
                hashes.add(_hash(session, body))
    for page in pages(hashes):
        known = {row.hash for row in _KNOWN(change.connection, {"owner": session, "hashes": page})}
        if new := [{"owner": session, "hash": each} for each in page if each not in known]:
            change.connection.execute(insert(tombstones), new)


def resent(db: Database, session: str, said: Sequence[Said]) -> set[int]:
    """The places of the user's messages that were deleted before."""
    questions = list(_with_followers(said))
    places: dict[int, list[int]] = {}
    for number, (place, body, follower) in enumerate(questions):
        hashes = [_hash(session, body, "id", body["id"])]
        if follower or len(questions) > 1:
            hashes.append(_hash(session, body, follower))
        if number > 0:  # It is not the last turn.
            hashes.append(_hash(session, body))
        for each in hashes:
            places.setdefault(each, []).append(place)
    return {
        place
        for page in pages(places)
        for row in db.rows(_KNOWN, {"owner": session, "hashes": page})
        for place in places[row.hash]
    }
