"""Joins a session's parts into the `Graph` that `Session.graph` returns and the page shows."""

from typing import Any
from uuid import NAMESPACE_OID, uuid5

from langgraph_memory.graph import parts
from langgraph_memory.graph.parts import CHUNK, SUMMARY, Part, PartNode
from langgraph_memory.ledger.database import Database
from langgraph_memory.memories import reading, rows
from langgraph_memory.types import Edge, Graph, Node, Record

LABEL_LENGTH = 80


def read_graph(db: Database, session: str, node_set: str) -> Graph:
    """Read a session's graph from the ledger. What has expired is left out."""
    stored = parts.load(db, session, parts.positions(db, session))
    found = sorted(reading.at_positions(db, session, stored), key=lambda row: row.position)
    records = [(rows.record(row._asdict()), stored[row.position]) for row in found]
    nodes: dict[str, Node] = {}
    edges: dict[tuple[str, str, str], Edge] = {}
    # The first memory to state something describes it, and outdated memories come last.
    for record, its_parts in sorted(records, key=lambda pair: pair[0].superseded_by is not None):
        origin = _origin(record)
        for part in its_parts:
            for node in part.nodes:
                if node.id not in nodes:
                    nodes[node.id] = _node(node, part, record, node_set)
            for source, target, name, fact in part.edges:
                ends = part.nodes[source].id, part.nodes[target].id
                if (*ends, name) not in edges:
                    about = {"edge_text": fact, **origin} if fact else {}
                    edges[*ends, name] = Edge(
                        source=ends[0], target=ends[1], label=name, properties=about
                    )
    if not nodes:
        return Graph()
    hub = Node(
        id=str(uuid5(NAMESPACE_OID, node_set)),
        label=node_set,
        type="NodeSet",
        properties={"name": node_set},
    )
    members = [Edge(source=each, target=hub.id, label="belongs_to_set") for each in nodes]
    return Graph(nodes=(*nodes.values(), hub), edges=(*edges.values(), *members))


def _origin(record: Record) -> dict[str, Any]:
    origin = {"memory_id": record.id, "at": record.at.isoformat(), "author": record.author or ""}
    return origin | ({"superseded_by": record.superseded_by} if record.superseded_by else {})


def _node(node: PartNode, part: Part, record: Record, node_set: str) -> Node:
    properties = {**node.properties, "type": node.type, "belongs_to_set": [node_set]}
    if node.type == SUMMARY:
        properties["text"] = part.summary(record.text)
    elif node.type == CHUNK:
        properties |= {"text": part.passage(record.text), **_origin(record)}
    label = properties.get("name") or properties.get("text", "batch")[:LABEL_LENGTH]
    return Node(id=node.id, label=label, type=node.type, properties=properties)
