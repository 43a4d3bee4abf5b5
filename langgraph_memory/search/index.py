"""One session's memories in RAM, as numbers: no memory's text is kept."""

import heapq
import math
from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from langgraph_memory.memories.filters import Filters
from langgraph_memory.memories.reading import SAME
from langgraph_memory.memories.rows import position_of
from langgraph_memory.search.entry import Entry, Vectors, titled
from langgraph_memory.search.matrix import Matrix, with_room
from langgraph_memory.search.names import READ, Role, name_postings, names_in_facts, names_in_text
from langgraph_memory.search.postings import Postings
from langgraph_memory.search.words import Ints, Trait, analyse

Mask = NDArray[np.bool_]

TRAITS = {"lasting": 0, "change": 3, "instruction": 4}
"""The classifier's guesses that the ranking reads, and the place of each in `Entry.traits`."""
_UNCLASSIFIED = bytes([180]) + bytes(max(TRAITS.values()))
"""A passage counts as a plain fact."""
_COLUMNS = {
    "position": np.int64,
    "successor": np.int64,  # The position of the memory that outdates it, or 0.
    "at": np.float64,
    "expires": np.float64,
    # Hashes, which tell what is the same and what has changed. 0 stands for none.
    "text": np.int64,
    "same": np.int64,
    "kind": np.int64,
    "source": np.int64,
    "thread": np.int64,
    "author": np.int64,
    "labels": np.int64,
    "facts": np.int64,
    "vectors": np.int64,
    # The span of the matrix that holds the row's vectors.
    "start": np.int64,
    "size": np.int64,
    # How many rows away the live turns before and after it in its thread are. 0 stands for none.
    "before": np.int32,
    "after": np.int32,
    "live": np.bool_,
    "reply": np.bool_,
    "dialogue": np.bool_,  # Whether several people speak in its thread.
    # Counts of its words, and of its first-person words, time words, question marks and names.
    "length": np.float32,
    "self": np.float32,
    "time": np.float32,
    "asks": np.float32,
    "news": np.float32,  # Words such as "now" and "moved".
    "names": np.float32,
    "figures": np.int64,  # The sum of the keys of its numbers.
    **dict.fromkeys(TRAITS, np.float32),
}
_EMPTY: dict[str, NDArray[Any]] = {name: np.empty(0, kind) for name, kind in _COLUMNS.items()}
# How many characters one call may scan for names, in memories whose facts give none.
# Only the first page of a large load gets the larger allowance.
_FIRST_ALLOWANCE, _LATER_ALLOWANCE, _PER_MEMORY = 600_000, 40_000, 200
_FIRST_ROWS = 2000


def _hashes(values: Iterable[object]) -> Ints:
    return np.array([hash(value) if value else 0 for value in values], np.int64)


def _vector_hashes(page: Sequence[Entry]) -> Ints:
    return np.array([hash(entry.vectors) for entry in page], np.int64)


def _searched(entry: Entry) -> str:
    text = titled(entry.text, entry.source)
    return f"{text}\n{entry.note}" if entry.note else text


_sameness = attrgetter(*SAME)


class Index:
    """The words, vectors, names and threads of one session. The caller holds a lock around it."""

    def __init__(self) -> None:
        self.words = Postings()
        self.names = Postings()
        self.matrix = Matrix()
        self.languages: frozenset[str] = frozenset()
        self._columns: dict[str, NDArray[Any]] = dict(_EMPTY)
        self._rows: dict[int, int] = {}
        self._labels: dict[int, frozenset[str]] = {}
        self._unembedded: dict[int, bool] = {}  # Whether each is a reply.
        self.marks: dict[str, Mask] = {}
        """For each metadata filter in use, the rows that are known to pass it."""
        self._changed_threads: set[int] = set()

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._columns[column][: len(self._rows)]

    @property
    def nbytes(self) -> int:
        """Roughly how much RAM the index takes."""
        return 4000 + 250 * len(self) + 4 * self.matrix.used + self.words.nbytes + self.names.nbytes

    def apply(self, entries: Iterable[Entry]) -> None:
        """Add memories, or bring up to date those that are at the same positions."""
        page = list({entry.position: entry for entry in entries}.values())
        if not page:
            return
        known = len(self)
        rows = np.array([self._rows.setdefault(e.position, len(self._rows)) for e in page])
        for name, column in self._columns.items():
            column = self._columns[name] = with_room(column, known, len(self))
            column[known : len(self)] = 0
        for name, marked in self.marks.items():
            marked = self.marks[name] = with_room(marked, known, len(self))
            marked[rows] = False
        old = rows < known
        self._changed_threads.update(self["thread"][rows[old]].tolist())
        self["position"][rows] = [e.position for e in page]
        self["at"][rows] = [e.at for e in page]
        self["expires"][rows] = [math.inf if e.expires is None else e.expires for e in page]
        self["successor"][rows] = [position_of(e.superseded_by) or 0 for e in page]
        self["reply"][rows] = [e.kind == "reply" for e in page]
        self["same"][rows] = [hash((_sameness(e), e.kind == "reply")) for e in page]
        for name in ("kind", "source", "thread", "author", "labels"):
            self[name][rows] = _hashes(map(attrgetter(name), page))
        self._set_traits(rows, page)
        for labels in {e.labels for e in page if e.labels}:
            self._labels[hash(labels)] = frozenset(orjson.loads(labels))
        texts = _hashes(map(_searched, page))
        facts = _hashes((e.facts, e.author, e.text) for e in page)
        for name, values, postings, update in (
            ("text", texts, self.words, self._add_words),
            ("facts", facts, self.names, self._add_names),
            ("vectors", _vector_hashes(page), None, self._set_vectors),
        ):
            changed = ~old | (self[name][rows] != values)
            if postings and (changed & old).any():
                postings.drop(self._mask(rows[changed & old]))
            if changed.any():
                update(rows[changed], [page[place] for place in changed.nonzero()[0].tolist()])
                self[name][rows] = values  # Last, so that an interrupted page is done again.

    def keep(self, positions: Collection[int]) -> None:
        """Drop every memory but these."""
        gone = ~np.isin(self["position"], np.fromiter(positions, np.int64))
        if not gone.any():
            return
        self.words.drop(gone, renumber=True)
        self.names.drop(gone, renumber=True)
        self.matrix.blank(self["start"][gone], self["size"][gone])
        for position in self["position"][gone].tolist():
            self._unembedded.pop(position, None)
        self.marks = {name: marked[: len(self)][~gone] for name, marked in self.marks.items()}
        self._columns = {name: self[name][~gone] for name in _COLUMNS}
        self._rows = {p: row for row, p in enumerate(self._columns["position"].tolist())}
        self._labels = {key: self._labels[key] for key in set(self["labels"].tolist()) if key}
        self["live"][:] = False  # So that every thread is linked afresh.
        self._tidy_matrix()

    @property
    def lacks_vectors(self) -> bool:
        """Whether any row has no vectors."""
        return bool(self._unembedded)

    def unembedded(self, limit: int) -> list[int]:
        """Return the positions of the newest memories that have no vectors, replies aside."""
        return heapq.nlargest(limit, (p for p, reply in self._unembedded.items() if not reply))

    def _awaits(self, entry: Entry) -> bool:
        """Tell whether this memory lacks vectors, and still has this text."""
        if entry.position not in self._unembedded:
            return False
        return bool(self["text"][self._rows[entry.position]] == hash(_searched(entry)))

    def set_previews(self, page: Sequence[Entry]) -> None:
        """Take the vectors and kinds of memories, before the ledger has them."""
        if page := [e for e in page if self._awaits(e)]:
            rows = self.rows_of(e.position for e in page)
            self._set_vectors(rows, page)
            self["vectors"][rows] = _vector_hashes(page)
            self["kind"][rows] = _hashes(e.kind for e in page)
            self._set_traits(rows, page)

    def rows_of(self, positions: Iterable[int]) -> Ints:
        """Return the rows of those positions that the index has."""
        return np.array([self._rows[p] for p in positions if p in self._rows], np.int64)

    def piece(self, position: int, vector: Vectors) -> Vectors:
        """Return a copy of a memory's vector that is nearest to this one, or zeros."""
        row = self._rows[position]
        start, size = self["start"].item(row) // len(vector), self["size"].item(row) // len(vector)
        if not size:
            return np.zeros_like(vector)
        pieces = self.matrix.pieces(len(vector))[start : start + size]
        return np.array(pieces[np.vecdot(pieces, vector).argmax() if size > 1 else 0])

    def vector_of(self, text: str, near: Vectors) -> Vectors:
        """Return the `piece` of a memory that has exactly this text, or zeros."""
        rows = (self["text"] == hash(text)).nonzero()[0]
        return self.piece(self["position"].item(rows[0]), near) if len(rows) else 0 * near

    def mark(self, metadata: str, positions: Iterable[int]) -> None:
        """Note that these memories pass a metadata filter. A mark lasts until its row changes."""
        marked = self.marks.setdefault(metadata, np.zeros(len(self), np.bool_))
        marked[self.rows_of(positions)] = True

    def labels(self, now: float) -> list[str]:
        """Return the labels of the memories that have not expired."""
        keys = np.unique(self["labels"][self["expires"] > now]).tolist()
        return sorted({label for key in keys if key for label in self._labels[key]})

    def passing(self, filters: Filters) -> Mask:
        """Tell which rows pass the filters. Those of a metadata filter must have been marked."""
        passing = np.ones(len(self), np.bool_)
        if filters.labels:
            keys = [k for k, held in self._labels.items() if not held.isdisjoint(filters.labels)]
            passing &= np.isin(self["labels"], np.array(keys, np.int64))
        if filters.since is not None:
            passing &= self["at"] >= filters.since
        if filters.until is not None:
            passing &= self["at"] <= filters.until
        for column, names in (
            ("author", filters.authors),
            ("thread", filters.threads),
            ("source", filters.sources),
            ("kind", filters.kinds),
        ):
            if names is not None:
                passing &= np.isin(self[column], _hashes(names))
        if filters.metadata:
            passing &= self.marks[filters.metadata][: len(self)]
        return passing

    def settle(self, now: float) -> None:
        """Bring `live`, `before` and `after` up to date, as if expired rows were not there."""
        live, threads = self["expires"] > now, self["thread"]
        changed = live != self["live"]
        if not self._changed_threads and not np.count_nonzero(changed):
            return
        self["live"][:] = live
        touched = self._changed_threads.union(threads[changed].tolist())
        self._changed_threads = set()
        rows = np.isin(threads, np.fromiter(touched, np.int64)).nonzero()[0]
        self["before"][rows] = self["after"][rows] = self["dialogue"][rows] = 0
        rows = rows[live[rows] & (threads[rows] != 0)]
        rows = rows[np.lexsort((self["position"][rows], threads[rows]))]
        self._link(rows)

    def _link(self, rows: Ints) -> None:
        """Link whole threads, whose rows come in order. A reply points to the turn before it."""
        threads, is_reply = self["thread"], self["reply"][rows]
        questions = rows[np.maximum.accumulate(np.arange(len(rows)) * ~is_reply)]
        self["before"][rows] = (questions - rows) * (threads[questions] == threads[rows])
        turns = rows[~is_reply]
        in_one = threads[turns[1:]] == threads[turns[:-1]]
        steps = (turns[1:] - turns[:-1]) * in_one
        self["after"][turns[:-1]] = steps
        self["before"][turns[1:]] = -steps
        new_speaker = in_one & (self["author"][turns[1:]] != self["author"][turns[:-1]])
        self["dialogue"][turns] = np.isin(threads[turns], threads[turns[1:][new_speaker]])

    def _mask(self, rows: Ints) -> Mask:
        mask = np.zeros(len(self), np.bool_)
        mask[rows] = True
        return mask

    def _set_traits(self, rows: Ints, page: Sequence[Entry]) -> None:
        width = len(_UNCLASSIFIED)
        packed = b"".join((e.traits or _UNCLASSIFIED)[:width] for e in page)
        chances = np.frombuffer(packed, np.uint8).reshape(-1, width) / np.float32(255)
        for name, place in TRAITS.items():
            self[name][rows] = chances[:, place]

    def _add_words(self, rows: Ints, page: Sequence[Entry]) -> None:
        words = analyse([_searched(e) for e in page])
        content = words.content()
        pairs, owners = content.pairs()
        self.words.add(
            np.concatenate((content.keys, pairs)), rows[np.concatenate((content.texts, owners))]
        )
        self.languages |= words.languages
        numbers = words.only(words.having(Trait.NUMBER))
        self["figures"][rows] = np.bincount(numbers.texts, numbers.keys, len(page))
        self["asks"][rows] = ["?" in e.text for e in page]
        for column, counted in (
            ("length", content.texts),
            ("self", words.texts[words.having(Trait.SELF)]),
            ("news", words.texts[words.having(Trait.CHANGE)]),
            ("time", words.texts[words.having(Trait.TIME)]),
        ):
            self[column][rows] = np.bincount(counted, minlength=len(page))

    def _add_names(self, rows: Ints, page: Sequence[Entry]) -> None:
        names = [names_in_facts(e.facts, e.text) if e.facts else {} for e in page]
        unread = [place for place, e in enumerate(page) if not names[place] and e.kind != "reply"]
        unread.sort(key=lambda place: -page[place].position)
        room = _FIRST_ALLOWANCE if len(self) - len(page) < _FIRST_ROWS else _LATER_ALLOWANCE
        for place in unread:
            names[place] = names_in_text(page[place].text)
            room -= min(len(page[place].text), READ) + _PER_MEMORY
            if room < 0:
                break
        keys, owners, roles = name_postings(names, [e.author for e in page])
        self.names.add(keys, rows[owners], roles)
        self["names"][rows] = np.bincount(owners[roles < Role.PART], minlength=len(page))

    def _set_vectors(self, rows: Ints, page: Sequence[Entry]) -> None:
        replaced = rows[self["size"][rows] > 0]
        self.matrix.blank(self["start"][replaced], self["size"][replaced])
        vectors = [e.vectors or b"" for e in page]
        sizes = np.array([len(span) // 2 for span in vectors])
        self["start"][rows] = (self.matrix.used + sizes.cumsum() - sizes) * (sizes > 0)
        self["size"][rows] = sizes
        self.matrix.append(vectors)
        for e in page:
            if e.vectors is not None:
                self._unembedded.pop(e.position, None)
            else:
                self._unembedded[e.position] = e.kind == "reply"
        if len(replaced):
            self._tidy_matrix()

    def _tidy_matrix(self) -> None:
        sizes = self["size"]
        if sizes.sum() < 0.75 * self.matrix.used:
            self["start"][:] = self.matrix.compact(self["start"], sizes) * (sizes > 0)
