"""Gives each memory the entities and facts that the server found in it.

The server says only which chunk names an entity, and a chunk holds several memories. A fact
that is given to the wrong memory would outlive the right one's delete, so doubt means none.
"""

import re
from collections import defaultdict
from functools import cache

from langgraph_memory.graph.cognee_server.document import Piece, pieces
from langgraph_memory.types import Edge, Entity, Extraction, Fact, Graph


def spelling(name: str, text: str) -> str | None:
    """How a text writes an entity's name, from which cognee took capitals and apostrophes."""
    letters = "'?".join(map(re.escape, name))
    found = re.search(rf"(?i)(?<![a-z0-9]){letters}(?![a-z0-9])", text)
    return found[0] if found else None


def stems(text: str) -> set[str]:
    """The words of a text, cut short enough that their endings do not matter."""
    return {word[:4] for word in re.findall(r"[^\W_]+", text.casefold())}


def trace(graph: Graph, document: str) -> dict[str, Extraction]:
    """What a dataset's graph holds from one uploaded file, by memory id."""
    return _Tracer(graph, document).extractions()


class _Tracer:
    def __init__(self, graph: Graph, document: str) -> None:
        self._nodes = nodes = {node.id: node for node in graph.nodes}
        self._new = {n.id for n in graph.nodes if n.properties.get("document_id") == document}
        self._pieces = cache(lambda chunk: pieces(nodes[chunk].properties.get("text", "")))
        self._chunks: dict[str, set[str]] = defaultdict(set)
        self._types: dict[str, str] = {}
        self._relations: list[Edge] = []
        for edge in graph.edges:
            match [nodes[end].type for end in (edge.source, edge.target) if end in nodes]:
                case ["DocumentChunk", "Entity"]:
                    self._chunks[edge.target].add(edge.source)
                case ["Entity", "EntityType"]:
                    self._types[edge.source] = nodes[edge.target].label
                case ["Entity", "Entity"]:
                    self._relations.append(edge)

    def extractions(self) -> dict[str, Extraction]:
        entities: dict[str, dict[str, Entity]] = defaultdict(dict)
        for key, chunks in self._chunks.items():
            for chunk in chunks & self._new:
                alone = len({piece.memory_id for piece in self._pieces(chunk)}) == 1
                for piece in self._pieces(chunk):
                    label = self._nodes[key].label
                    if name := spelling(label, piece.text) or (alone and label):
                        # No description: the server keeps one for all that name the entity.
                        entity = Entity(name=name, type=self._types.get(key, "thing"))
                        entities[piece.memory_id][key] = entity
        facts: dict[str, list[Fact]] = defaultdict(list)
        for edge in self._relations:
            if (owner := self._owner(edge)) in entities:
                subject, target = (entities[owner][end].name for end in (edge.source, edge.target))
                facts[owner].append(Fact(subject=subject, predicate=edge.label, object=target))
        return {
            owner: Extraction(entities=tuple(found.values()), facts=tuple(facts[owner]))
            for owner, found in entities.items()
            if owner
        }

    def _owner(self, edge: Edge) -> str | None:
        """The one memory that a relation can have come from, if it is in the new file."""
        chunks = self._chunks[edge.source] & self._chunks[edge.target]
        if chunks.isdisjoint(self._new):
            return None
        # An older version of a memory has its id, and is a rival all the same.
        rivals = [(chunk in self._new, piece) for chunk in chunks for piece in self._pieces(chunk)]
        owners = {(new, piece.memory_id) for new, piece in rivals}
        if len(owners) > 1:
            owners = {(new, piece.memory_id) for new, piece in rivals if self._states(piece, edge)}
        new, owner = owners.pop() if len(owners) == 1 else (False, "")
        return owner if new else None

    def _states(self, piece: Piece, edge: Edge) -> bool:
        named = (spelling(self._nodes[end].label, piece.text) for end in (edge.source, edge.target))
        return all(named) and stems(edge.label) <= stems(piece.text)
