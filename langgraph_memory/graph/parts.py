"""The part of a session's graph that one passage gave, and its row in the ledger.

An entity that several memories name is in each of their parts, under the same id. So a delete
removes exactly what its memory said. A part holds no memory's text, only where to find it.
"""

import hashlib
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, bindparam, func, insert, select

from langgraph_memory.graph.tables import graph_parts
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change
from langgraph_memory.memories.rows import pages

CHUNK, SUMMARY, ENTITY = "DocumentChunk", "TextSummary", "Entity"
DOCUMENT, TIMESTAMP = "TextDocument", "Timestamp"

LOOSE_LINKS = ("mentions", "mentioned_with", "has_date", "has_amount")
"""These edges only say that a passage names something. They are followed, but not worded."""

_MINE = graph_parts.c.session == bindparam("session")
_ALL = select(graph_parts.c.position, graph_parts.c.built, graph_parts.c.body).where(_MINE)
_SOME = Prepared(_ALL.where(graph_parts.c.position.in_(bindparam("positions", expanding=True))))
_INSERT = Prepared(insert(graph_parts))


class PartNode(NamedTuple):
    id: str
    type: str
    properties: dict[str, Any]


class PartEdge(NamedTuple):
    """An edge between two nodes of the same part, which are given by their index."""

    source: int
    target: int
    name: str
    fact: str
    """The sentence that the edge states. It is empty for an edge of cognee's own structure."""


class Part(NamedTuple):
    """The nodes and edges of the passage `text[start:end]` of a memory."""

    number: int
    start: int
    end: int
    nodes: list[PartNode]
    edges: list[PartEdge]

    def node(self, kind: str) -> PartNode:
        """Return the part's chunk or its summary."""
        return next(node for node in self.nodes if node.type == kind)

    def facts(self) -> list[str]:
        return [edge.fact for edge in self.edges if edge.fact]

    def stated(self) -> list[str]:
        """The facts that say how two things are related."""
        return [edge.fact for edge in self.edges if edge.fact and edge.name not in LOOSE_LINKS]

    def names(self) -> list[str]:
        return [node.properties["name"] for node in self.nodes if node.type == ENTITY]

    def terms(self) -> list[str]:
        """The texts, besides the passage, that cognee's retrievers compare with a question."""
        return self.names() + self.stated()

    def passage(self, text: str) -> str:
        return text[self.start : self.end]

    def summary(self, text: str) -> str:
        """The stated facts and the other entities, or the passage itself if it states no fact."""
        stated = "; ".join(self.stated())
        others = [name for name in self.names() if name not in stated]
        return "; ".join([stated, *others]) if stated else self.passage(text)


def digest(session: str, term: str) -> bytes:
    """The key of a term's vector."""
    return hashlib.sha256(f"{session} {term}".encode()).digest()[:16]


def save(change: Change, built: Sequence[tuple[int, Part]]) -> None:
    """Store parts, each under the position of its memory."""
    common = {"session": change.session, "built": change.clock}
    new = [
        {**common, "position": position, "number": part.number, "body": _encode(part)}
        for position, part in built
    ]
    if new:
        _INSERT(change.connection, new)


def count_saved(connection: Connection, session: str, position: int) -> int:
    """How many of a memory's parts are stored. They are always its first ones."""
    count = select(func.count()).where(_MINE, graph_parts.c.position == position)
    return int(connection.execute(count, {"session": session}).scalar_one())


def positions(db: Database, session: str) -> dict[int, int]:
    """The memories that are in a session's graph, each with the tick of its newest part."""
    newest = select(graph_parts.c.position, func.max(graph_parts.c.built)).where(_MINE)
    found = db.rows(newest.group_by(graph_parts.c.position), {"session": session})
    return {row[0]: row[1] for row in found}


def load(db: Database, session: str, wanted: Collection[int]) -> dict[int, list[Part]]:
    """The parts of these memories in order, by position."""
    found: dict[int, list[Part]] = {}
    for page in pages(wanted):
        for row in db.rows(_SOME, {"session": session, "positions": page}):
            found.setdefault(row.position, []).append(_decode(row.body))
    return {
        position: sorted(found[position], key=lambda part: part.number)
        for position in sorted(found)
    }


def _encode(part: Part) -> str:
    return orjson.dumps(part, default=list).decode()


def _decode(body: str) -> Part:
    number, start, end, nodes, edges = orjson.loads(body)
    return Part(
        number, start, end, list(map(PartNode._make, nodes)), list(map(PartEdge._make, edges))
    )
