"""Stores each memory's kind, traits and importance.

A memory is classified by its words when it is written, and again with its vector once it has one.
Bulk loads, edits and imports leave rows unclassified, and those are caught up with here.
"""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import bindparam, select, text, update

from langgraph_memory.extraction import features, kinds
from langgraph_memory.extraction.features import Floats
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Scope, changing
from langgraph_memory.memories.rows import Values
from langgraph_memory.memories.tables import UNCLASSIFIED, memories
from langgraph_memory.search.embedding import DIMENSIONS

PAGE = 256
_WAITING = Prepared(
    select(*(memories.c[name] for name in ("position", "stamp", "text", "origin", "vectors")))
    .where(memories.c.session == bindparam("session"), text(UNCLASSIFIED))
    .order_by(memories.c.position.desc())
    .limit(PAGE)
)
_SAVE = Prepared(
    update(memories).where(
        memories.c.session == bindparam("of_session"),
        memories.c.position == bindparam("at_position"),
        memories.c.stamp == bindparam("with_stamp"),
        memories.c.traits.is_(None),
    )
)


def guesses(said: str, origin: str | None, pieces: Floats | None) -> Values:
    """The columns of `memories` for a text, given the default embedder's vectors of its pieces."""
    if origin not in kinds.STATED:
        return {}
    reading = kinds.read_memory(said, origin, _whole(pieces))
    kind = kinds.kind_of(reading.traits, origin)
    importance = kinds.importance(reading.traits, kind)
    return {"kind": kind, "traits": reading.pack(), "importance": importance}


def _whole(pieces: Floats | None) -> Floats | None:
    return None if pieces is None else features.unit(pieces.sum(0))


def _pieces(packed: bytes | None) -> Floats | None:
    if not packed or len(packed) % (2 * DIMENSIONS):
        return None
    return np.frombuffer(packed, np.float16).astype(np.float32).reshape(-1, DIMENSIONS)


def vector_of(packed: bytes | None) -> Floats | None:
    """One unit vector for a whole text, from the default embedder's stored vectors."""
    return _whole(_pieces(packed))


def classify_drafts(drafts: Sequence[Values]) -> None:
    """Classify the drafts that came with no vectors, unless they are a bulk load."""
    for draft in drafts if len(drafts) <= PAGE else ():
        # What a tool stores is a fact whatever it says, so its traits can wait for its vector.
        if draft.get("traits") is None and draft["origin"] != "tool":
            draft.update(guesses(draft["text"], draft["origin"], None))


def classify_page(db: Database, session: str, *, default_embedder: bool) -> bool:
    """Classify some of a session's waiting rows. False means that none was left."""
    found = [
        {"of_session": session, "at_position": row.position, "with_stamp": row.stamp}
        | guesses(row.text, row.origin, _pieces(row.vectors) if default_embedder else None)
        for row in db.rows(_WAITING, {"session": session})
    ]
    if found:
        with changing(db, Scope(session)) as change:
            _SAVE(change.connection, [each | {"changed": change.clock} for each in found])
    return bool(found)
