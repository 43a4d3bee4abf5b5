"""Embedding a store's memories, and keeping all of its vectors to one embedder."""

import time
from collections.abc import Callable, Collection, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from sqlalchemy import bindparam, func, select, update

from langgraph_memory.errors import ModelError, StoreError
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change, Scope, changing
from langgraph_memory.ledger.tables import sessions, store
from langgraph_memory.memories.rows import Values
from langgraph_memory.memories.tables import memories
from langgraph_memory.search.embedding import DIMENSIONS, MODEL, Between, Embedder
from langgraph_memory.search.entry import Vectors

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

PAGE = 64
PAGE_CHARACTERS = 32_000
RETRY_SECONDS = 60
_CUSTOM = b"custom"
"""Stands for a custom embedder until its first vector, so that nobody picks the default."""
_PROBE = "Acme Corp signed a healthcare contract on Friday."
_SAVE = Prepared(
    update(memories).where(
        memories.c.session == bindparam("s"),
        memories.c.position == bindparam("p"),
        memories.c.stamp == bindparam("t"),
    )
)
_WAITING = (
    select(memories.c.position, memories.c.stamp, memories.c.text, memories.c.origin)
    .where(memories.c.session == bindparam("session"), memories.c.vectors.is_(None))
    .order_by(memories.c.position.desc())
)
_SHORT = Prepared(
    _WAITING.where(
        memories.c.position.in_(bindparam("positions", expanding=True)),
        func.length(memories.c.text) <= PAGE_CHARACTERS,
    )
)
_EMBEDDER = Prepared(select(store.c.embedder))


class Text(NamedTuple):
    """One version of a memory, to be embedded."""

    position: int
    stamp: int
    text: str
    origin: str | None


Annotate = Callable[[str, str | None, Vectors | None], Values]
"""Gives more columns to store with a memory's vectors, from its text, origin and vectors.

The vectors have a row for each piece of the text. They are None unless the default embedder made
them.
"""


class Vectorizer:
    """This process's embedder, held to the one that made the store's vectors."""

    def __init__(
        self, db: Database, embeddings: "Embeddings | None", annotate: Annotate | None = None
    ) -> None:
        self._db, self._annotate = db, annotate
        self.embedder = Embedder(embeddings)
        self.problem: str | None = None
        self._mine: bytes | None = MODEL.encode() if self.embedder.is_default else None
        self._unsettled = (None,) if self.embedder.is_default else (None, _CUSTOM)
        self._announced = self.embedder.is_default
        self._failed: dict[int, float] = {}
        self._page, self._down = PAGE, False

    def _signature(self) -> bytes:
        # Neither a class nor its fields tell embedders apart reliably; what they answer does.
        self._mine = self._mine or self.embedder.query(_PROBE).tobytes()
        return self._mine

    def announce(self) -> None:
        """At a first write, mark a new store as one that a custom embedder will fill."""
        if not self._announced:
            self._db.change(
                update(store).where(store.c.embedder.is_(None)).values(embedder=_CUSTOM)
            )
            self._announced = True

    def check(self, stored: bytes | None) -> None:
        """Refuse a store whose vectors are from another embedder."""
        mine = self._signature()
        if stored is None or stored in (*self._unsettled, mine):
            return
        comparable = MODEL.encode() not in (mine, stored) and len(stored) == len(mine)
        if comparable and np.frombuffer(mine, "f4") @ np.frombuffer(stored, "f4") > 0.99:
            self._mine = stored
            return
        self.problem = (
            "the store's vectors were made by another embedder; pass that one as embeddings=, "
            "or call Memory.reembed() to change to this one"
        )
        raise StoreError(self.problem)

    def query(self, text: str, between: Between = None) -> Vectors | None:
        """A query's vector, or None while the embedder is down."""
        try:
            self._signature()
            vector = self.embedder.query(text, between)
        except ModelError as error:
            self.problem, self._down = str(error), True
            return None
        if self._down:  # So no text was to blame.
            self._failed, self._page, self._down = {}, PAGE, False
        if not self._failed:
            self.problem = None
        return vector

    def _embed(self, key: str, texts: Sequence[Text], between: Between = None) -> None:
        """Embed these versions and keep their vectors."""
        try:
            self.check(self._db.value(_EMBEDDER))
            vectors = self.embedder.documents([each.text for each in texts], between)
        except ModelError as error:
            self.problem, self._page = str(error), 1
            if len(texts) == 1:  # It may be to blame, so the others go first.
                self._failed[texts[0].position] = time.monotonic()
            raise
        self._page = min(self._page * 2, PAGE)
        columns = [self._columns(t.text, t.origin, v) for t, v in zip(texts, vectors, strict=True)]
        with changing(self._db, Scope(key)) as change:
            if (stored := _EMBEDDER(change.connection, {})[0].embedder) in self._unsettled:
                first = update(store).where(store.c.embedder == stored).values(embedder=self._mine)
                change.connection.execute(first)
                stored = _EMBEDDER(change.connection, {})[0].embedder
            self.check(stored)
            for each, values in zip(texts, columns, strict=True):
                row = {"s": key, "p": each.position, "t": each.stamp, "changed": change.clock}
                _SAVE(change.connection, row | values)
        for each in texts:
            self._failed.pop(each.position, None)
        if not self._failed:
            self.problem = None

    def _columns(self, text: str, origin: str | None, vectors: bytes) -> Values:
        if self._annotate is None:
            return {"vectors": vectors}
        pieces = None
        if self.embedder.is_default:
            pieces = np.frombuffer(vectors, np.float16).astype(np.float32).reshape(-1, DIMENSIONS)
        return {"vectors": vectors, **self._annotate(text, origin, pieces)}

    def supply(self, change: Change, drafts: Sequence[Values]) -> None:
        """Give drafts the vectors that are at hand, which spares the next search a write."""
        texts = [draft["text"] for draft in drafts]
        free = texts and all(map(self.embedder.at_hand, texts))
        if free and _EMBEDDER(change.connection, {})[0].embedder == self._mine:
            for draft, vectors in zip(drafts, self.embedder.documents(texts), strict=True):
                draft.update(self._columns(draft["text"], draft["origin"], vectors))

    def _resting(self) -> list[int]:
        recent = time.monotonic() - RETRY_SECONDS
        return [position for position, at in list(self._failed.items()) if at > recent]

    def embed_these(self, key: str, positions: Collection[int]) -> None:
        """Embed as many of these rows as a search can wait for, newest first."""
        wanted = sorted(set(positions).difference(self._resting()))[-self._page :]
        found = self._db.rows(_SHORT, {"session": key, "positions": wanted})
        if texts := _within_page([Text(*row) for row in found]):
            self._embed(key, texts)

    def embed_page(self, key: str, *, until: int | None = None, between: Between = None) -> bool:
        """Embed some of a session's newest waiting rows. False means that none is left.

        With `until`, a tick, later rows are left alone and rows that just failed are not spared.
        """
        which = (
            memories.c.position.not_in(self._resting())
            if until is None
            else memories.c.stamp <= until
        )
        found = self._db.rows(_WAITING.where(which).limit(self._page), {"session": key})
        if texts := [Text(*row) for row in found]:
            self._embed(key, _within_page(texts) or texts[:1], between)
        return bool(texts)

    def waiting_sessions(self) -> list[str]:
        waiting = select(memories.c.session).where(memories.c.vectors.is_(None)).distinct()
        return [row.session for row in self._db.rows(waiting)]

    def adopt(self) -> None:
        """Make this the store's embedder, and drop every vector."""
        mine = self._signature()
        with self._db.write() as connection:
            connection.execute(
                update(sessions).values(clock=sessions.c.clock + 1, epoch=sessions.c.clock + 1)
            )
            connection.execute(update(store).values(embedder=mine))
            connection.execute(update(memories).values(vectors=None))
        self.problem = None


def _within_page(texts: Sequence[Text]) -> Sequence[Text]:
    """The first texts, as many as can be embedded without a long wait."""
    sizes = accumulate(len(each.text) for each in texts)
    return texts[: sum(size <= PAGE_CHARACTERS for size in sizes)]
