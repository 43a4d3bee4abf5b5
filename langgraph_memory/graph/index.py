"""A session's graph in the worker's memory, laid out for cognee's retrievers to search."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from sqlalchemy import bindparam, select

from langgraph_memory.graph import parts
from langgraph_memory.graph.parts import CHUNK, DOCUMENT, ENTITY, SUMMARY, TIMESTAMP, Part, PartNode
from langgraph_memory.graph.tables import graph_vectors
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.tables import sessions
from langgraph_memory.memories.rows import pages
from langgraph_memory.memories.tables import memories
from langgraph_memory.search.entry import Vectors

MOST_PARTS = 15_000
"""How many parts the worker keeps in memory, beyond those of the session that it last read."""
WEIGHTS = {"request": 0.4, "chatter": 0.3}
"""Of a memory's similarity. An old question is like a new one, but does not answer it."""

_VERSION = Prepared(
    select(sessions.c.clock, sessions.c.epoch).where(sessions.c.key == bindparam("session"))
)
_MEMORY_VECTORS = Prepared(
    select(memories.c.position, memories.c.vectors, memories.c.kind).where(
        memories.c.session == bindparam("session"),
        memories.c.position.in_(bindparam("positions", expanding=True)),
    )
)
_TERM_VECTORS = Prepared(
    select(graph_vectors.c.digest, graph_vectors.c.vector).where(
        graph_vectors.c.session == bindparam("session"),
        graph_vectors.c.built > bindparam("after"),
    )
)


class _Memory(NamedTuple):
    built: int
    parts: list[Part]
    vectors: bytes | None
    kind: str


class Terms(NamedTuple):
    """Entities or facts, with one row of `matrix` for each."""

    keys: list[str]
    """An entity's id, or a fact's text."""
    matrix: Vectors


@dataclass
class _Rows:
    """What was read from the ledger, up to a tick of the session's clock."""

    clock: int = 0
    epoch: int = 0
    memories: dict[int, _Memory] = field(default_factory=dict)
    term_vectors: dict[bytes, bytes] = field(default_factory=dict)

    def same_graph(self, other: "_Rows") -> bool:
        return self.memories == other.memories and self.term_vectors == other.term_vectors


class GraphIndex:
    """One session's graph at one moment. A part is named by its index in `parts`."""

    def __init__(self, session: str, rows: _Rows, dimensions: int) -> None:
        self.rows, self.dimensions = rows, dimensions
        self.positions: list[int] = []
        self.parts: list[Part] = []
        self.nodes: dict[str, PartNode] = {}
        self.holders: dict[str, list[int]] = {}
        """The parts that hold each node, by its id, and each fact, by its text."""
        for position, memory in rows.memories.items():
            for part in memory.parts:
                self._include(position, part)
        self.chunk_ids = [part.node(CHUNK).id for part in self.parts]
        self.summary_ids = [part.node(SUMMARY).id for part in self.parts]
        self.timestamps = [node for node in self.nodes.values() if node.type == TIMESTAMP]
        self._stack_passages()
        self._weights = np.array(
            [WEIGHTS.get(rows.memories[p].kind, 1) for p in self.positions], np.float32
        )
        self.unembedded: set[int] = set()
        """The positions of memories with an entity or a fact that has no vector yet."""
        names = {n.id: n.properties["name"] for n in self.nodes.values() if n.type == ENTITY}
        self.entities = self._terms(session, names)
        self.facts = self._terms(session, {f: f for part in self.parts for f in part.stated()})

    def _include(self, position: int, part: Part) -> None:
        nodes = [node for node in part.nodes if node.type != DOCUMENT]
        for node in nodes:
            self.nodes.setdefault(node.id, node)
        for key in (*(node.id for node in nodes), *part.facts()):
            self.holders.setdefault(key, []).append(len(self.parts))
        self.positions.append(position)
        self.parts.append(part)

    def _matrix(self, vectors: Sequence[bytes]) -> Vectors:
        joined = np.frombuffer(b"".join(vectors), np.float16)
        return joined.reshape(-1, self.dimensions).astype(np.float32)

    def _stack_passages(self) -> None:
        """Give each passage its share of the vectors that search keeps for its memory.

        A long memory has one vector for each piece of it, and its passages are in the same order.
        """
        size = 2 * self.dimensions
        shares = []
        for memory in self.rows.memories.values():
            vectors = memory.vectors or bytes(size)
            count, length = len(vectors) // size, memory.parts[-1].end
            for part in memory.parts:
                first, stop = part.start * count // length, -(-part.end * count // length)
                shares.append(vectors[first * size : stop * size])
        self._pieces = self._matrix(shares)
        self._first_pieces = np.cumsum([0, *(len(share) // size for share in shares)])[:-1]

    def _terms(self, session: str, texts: dict[str, str]) -> Terms:
        embedded = {}
        for key, text in texts.items():
            if vector := self.rows.term_vectors.get(parts.digest(session, text)):
                embedded[key] = vector
            else:
                self.unembedded.add(self.positions[self.holders[key][0]])
        return Terms(list(embedded), self._matrix(list(embedded.values())))

    def distances(self, question: Vectors) -> Vectors:
        """The cosine distance from a question to each part's passage, weighted by its kind."""
        nearness = np.maximum.reduceat(self._pieces @ question, self._first_pieces)
        distances: Vectors = 1 - nearness * self._weights
        return distances


class GraphIndexes:
    """The graphs of the sessions that were asked about last."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._kept: OrderedDict[str, GraphIndex] = OrderedDict()

    def get(self, session: str, dimensions: int) -> GraphIndex:
        """Return a session's graph as it is now. Only what has changed is read."""
        found = self._db.rows(_VERSION, {"session": session})
        clock, epoch = found[0] if found else (0, 0)
        index = self._kept.pop(session, None)
        if index is None or index.rows.clock != clock:
            # A new epoch means that the session was erased, or has another embedder.
            old = index.rows if index and index.rows.epoch == epoch else _Rows(epoch, epoch)
            new = self._read(session, old, clock)
            if index and index.rows.same_graph(new):
                index.rows = new
            else:
                index = GraphIndex(session, new, dimensions)
        while sum(len(each.parts) + 1 for each in self._kept.values()) > MOST_PARTS:
            self._kept.popitem(last=False)
        self._kept[session] = index
        return index

    def _read(self, session: str, old: _Rows, clock: int) -> _Rows:
        current = parts.positions(self._db, session)
        kept = {
            position: memory
            for position, memory in old.memories.items()
            if current.get(position) == memory.built and memory.vectors
        }
        new = parts.load(self._db, session, current.keys() - kept.keys())
        for page in pages(new):
            values = {"session": session, "positions": page}
            for position, vectors, kind in self._db.rows(_MEMORY_VECTORS, values):
                kept[position] = _Memory(current[position], new[position], vectors, kind)
        added = self._db.rows(_TERM_VECTORS, {"session": session, "after": old.clock})
        term_vectors = old.term_vectors | {row.digest: row.vector for row in added}
        return _Rows(clock, old.epoch, kept, term_vectors)
