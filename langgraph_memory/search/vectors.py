"""Embedding a store's memories, and keeping all of its vectors to one embedder."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

import numpy as np
from sqlalchemy import Update, bindparam, select, update

from langgraph_memory.errors import ModelError, StoreError
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change, Scope, changing
from langgraph_memory.ledger.tables import sessions, store
from langgraph_memory.memories.rows import Values
from langgraph_memory.memories.tables import memories
from langgraph_memory.search.embedding import DIMENSIONS, MODEL, Between, Embedder, EmbeddingsLike
from langgraph_memory.search.entry import Entry, Vectors, titled
from langgraph_memory.search.local_model import DownloadingError

PAGE = 64
PAGE_CHARACTERS = 32_000
RETRY_SECONDS = 60
_PREVIEWS = 1024
_CLAIM_SECONDS = 0.2
_NO_VECTORS: Values = {"vectors": b""}
"""What a reply gets. It is long, and is found as well by its words and the question before it."""
_CUSTOM = b"custom"
"""Stands for a custom embedder until its first vector, so that nobody picks the default."""
_PROBE = "Acme Corp signed a healthcare contract on Friday."
_SAVE = Prepared(
    update(memories).where(
        memories.c.session == bindparam("of_session"),
        memories.c.position == bindparam("at_position"),
        memories.c.changed == bindparam("as_read"),
    )
)
_READ = ("position", "changed", "text", "origin", "kind", "source", "note", "vectors", "traits")
_ROWS = (
    select(*(memories.c[name] for name in _READ))
    .where(memories.c.session == bindparam("session"))
    .order_by(memories.c.position.desc())
)
_WAITING = _ROWS.where(memories.c.vectors.is_(None))
_CHOSEN = Prepared(_ROWS.where(memories.c.position.in_(bindparam("positions", expanding=True))))
_EMBEDDER = Prepared(select(store.c.embedder))

Annotate = Callable[[str, str | None, Vectors | None], Values]
"""Gives more columns to store with a memory's vectors, from its text, origin and vectors.

The vectors have a row for each piece of the text. They are None unless the default embedder made
them.
"""


class Vectorizer:
    """This process's embedder, held to the one that made the store's vectors."""

    def __init__(
        self, db: Database, embeddings: "EmbeddingsLike | None", annotate: Annotate | None = None
    ) -> None:
        self._db, self._annotate = db, annotate
        self.embedder = Embedder(embeddings)
        self.problem: str | None = None
        self._mine: bytes | None = MODEL.encode() if self.embedder.is_default else None
        self._unsettled = (None,) if self.embedder.is_default else (None, _CUSTOM)
        self._announced = self.embedder.is_default
        self._claimed = False
        self._failed: dict[int, float] = {}
        self._page, self._down = PAGE, False
        # The columns that searches have worked out and the background has yet to store.
        self._previews: OrderedDict[int, Values] = OrderedDict()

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

    def claim(self, stored: bytes | None) -> None:
        """Make a new store this embedder's, before the background stores the first vectors.

        A search calls this, and must not wait if another writer holds the ledger.
        """
        if stored in self._unsettled and not self._claimed:
            self._claimed = True
            thread = threading.Thread(target=self._claim, args=(stored,), daemon=True)
            thread.start()
            thread.join(_CLAIM_SECONDS)

    def _claim(self, stored: bytes | None) -> None:
        with suppress(StoreError):
            self._db.change(self._claiming(stored))

    def _claiming(self, stored: bytes | None) -> Update:
        return update(store).where(store.c.embedder == stored).values(embedder=self._mine)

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

    def load(self, progress: bool, patience: float | None) -> None:
        """Refuse an embedder that is not the store's, and load one that is."""
        if not self.embedder.is_default:  # Only its answer tells which one it is.
            self.embedder.load(progress, patience)
        self.check(self._db.value(select(store.c.embedder)))
        self.embedder.load(progress, patience)

    def query(self, text: str) -> Vectors | None:
        """A query's vector, or None while the embedder is down or is being downloaded."""
        try:
            self.embedder.load(patience=0)
            self._signature()
            vector = self.embedder.query(text)
        except ModelError as error:
            self.problem, self._down = str(error), True
            return None
        if self._down:  # So no text was to blame.
            self._failed, self._page, self._down = {}, PAGE, False
        if not self._failed:
            self.problem = None
        return vector

    def _work_out(self, found: Sequence[Any], between: Between = None) -> list[Values]:
        """Return the columns to store with each of these rows."""
        known = [
            _NO_VECTORS if row.origin == "reply" else self._previews.get(_identity(row))
            for row in found
        ]
        new = [row for row, values in zip(found, known, strict=True) if not values]
        texts = [_embedded_text(row) for row in new] + [row.note for row in new if row.note]
        try:
            vectors = self.embedder.documents(texts, between)
        except ModelError as error:
            self.problem, self._page = str(error), 1
            if len(new) == 1:  # It may be to blame, so the others go first.
                self._failed[new[0].position] = time.monotonic()
            raise
        self._page = min(self._page * 2, PAGE)
        of_notes, made = iter(vectors[len(new) :]), []
        for row, own in zip(new, vectors, strict=False):
            whole = own + next(of_notes) if row.note else own
            made.append(self._columns(row.text, row.origin, own) | {"vectors": whole})
            self._failed.pop(row.position, None)
        if not self._failed:
            self.problem = None
        return [values or made.pop(0) for values in known]

    def _embed(self, key: str, found: Sequence[Any], between: Between = None) -> None:
        """Embed these rows and store their vectors, unless they change meanwhile."""
        try:
            self.check(self._db.value(_EMBEDDER))
        except ModelError as error:
            self.problem = str(error)
            raise
        columns = self._work_out(found, between)
        with changing(self._db, Scope(key)) as change:
            if (stored := _EMBEDDER(change.connection, {})[0].embedder) in self._unsettled:
                change.connection.execute(self._claiming(stored))
                stored = _EMBEDDER(change.connection, {})[0].embedder
            self.check(stored)
            for row, values in zip(found, columns, strict=True):
                where = {"of_session": key, "at_position": row.position, "as_read": row.changed}
                _SAVE(change.connection, {**where, "changed": change.clock, **values})
        for row in found:
            self._previews.pop(_identity(row), None)

    def _columns(self, text: str, origin: str | None, vectors: bytes) -> Values:
        if self._annotate is None:
            return {"vectors": vectors}
        pieces = None
        if self.embedder.is_default:
            pieces = np.frombuffer(vectors, np.float16).astype(np.float32).reshape(-1, DIMENSIONS)
        return {"vectors": vectors, **self._annotate(text, origin, pieces)}

    def supply(self, change: Change, drafts: Sequence[Values]) -> None:
        """Give drafts the vectors that are at hand, which spares the background a write."""
        for draft in drafts:
            if draft["origin"] == "reply":
                draft.update(_NO_VECTORS)
        drafts = [draft for draft in drafts if draft["kind"] != "reply"]
        texts = [draft["text"] for draft in drafts]
        free = texts and all(map(self.embedder.at_hand, texts))
        if free and _EMBEDDER(change.connection, {})[0].embedder == self._mine:
            for draft, vectors in zip(drafts, self.embedder.documents(texts), strict=True):
                draft.update(self._columns(draft["text"], draft["origin"], vectors))

    def _resting(self) -> list[int]:
        recent = time.monotonic() - RETRY_SECONDS
        return [position for position, at in list(self._failed.items()) if at > recent]

    def preview(self, key: str, positions: Collection[int]) -> list[Entry]:
        """Embed the newest of these rows, as many as a search can wait for, and write nothing.

        The entries hold only the searched text, the vectors and the classifier's guesses.
        """
        wanted = sorted(set(positions).difference(self._resting()))
        found = self._db.rows(_CHOSEN, {"session": key, "positions": wanted})
        columns = {row.position: {"vectors": row.vectors} for row in found if row.vectors}
        waiting: Sequence[Any] = [row for row in found if not row.vectors]
        waiting = _within_page([row for row in waiting if _size(row) <= PAGE_CHARACTERS])
        waiting = waiting[: self._page]
        if waiting:
            self.embedder.load(patience=0)  # No turn waits for the hub.
        for row, values in zip(waiting, self._work_out(waiting), strict=True):
            columns[row.position] = self._previews[_identity(row)] = values
            if len(self._previews) > _PREVIEWS:
                self._previews.popitem(last=False)
        return [
            Entry(
                row.position,
                row.text,
                0,
                kind=known.get("kind", row.kind),
                source=row.source,
                note=row.note,
                vectors=known["vectors"],
                traits=known.get("traits", row.traits),
            )
            for row in found
            if (known := columns.get(row.position))
        ]

    def previewed_kind(self, row: Any) -> Values:
        """Return `{"kind": ...}` for a row whose kind is known but not stored yet."""
        values = self._previews.get(_identity(row), {}) if self._previews else {}
        return {"kind": values["kind"]} if "kind" in values else {}

    def embed_page(self, key: str, *, until: int | None = None, between: Between = None) -> bool:
        """Embed some of a session's newest waiting rows. False means that none is left.

        With `until`, a tick, later rows are left alone and rows that just failed are not spared.
        """
        which = (
            memories.c.position.not_in(self._resting())
            if until is None
            else memories.c.stamp <= until
        )
        if not (found := self._db.rows(_WAITING.where(which).limit(self._page), {"session": key})):
            return False
        try:
            self.embedder.load(patience=0.2)  # The caller may have a time limit, or be closing.
        except ModelError as error:
            self.problem = str(error)
            if isinstance(error, DownloadingError):
                return True
            raise
        self._embed(key, _within_page(found) or found[:1], between)
        return True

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


def _embedded_text(row: Any) -> str:
    return "" if row.origin == "reply" else titled(row.text, row.source)


def _identity(row: Any) -> int:
    return hash((row.text, row.origin, row.source, row.note))


def _size(row: Any) -> int:
    return len(_embedded_text(row))


def _within_page(found: Sequence[Any]) -> Sequence[Any]:
    """The first rows, as many as can be embedded without a long wait."""
    return found[: sum(size <= PAGE_CHARACTERS for size in accumulate(map(_size, found)))]
