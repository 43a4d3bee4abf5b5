"""Write cognee's graph as one HTML page that needs no network."""

import base64
import hashlib
import json
import re
import tempfile
from collections.abc import Sequence
from importlib import metadata, resources
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.extraction.by_patterns import USER
from langgraph_memory.graph.parts import ENTITY, LOOSE_LINKS
from langgraph_memory.types import Graph

# Read as a file, because importing pyvis would import IPython.
_VIS_NETWORK = "pyvis/lib/vis-9.1.2/vis-network.min.js"
_MAX_VALUE_CHARS = 1000
# cognee's own records would bury what a reader came for, and name folders of the store.
_BOOKKEEPING = re.compile(
    r"(source|target)_node_\w+|source_(pipeline|task|user|content_hash|chunk_id)"
    r"|(ontology|truth|chunk|relationship)_\w+|(feedback|importance)_weight|topological_rank"
    r"|name|type|version|metadata|belongs_to_set|cut_type|edge_object_id|raw_data_location"
    r"|(created|updated)_at"
)


class Cluster(NamedTuple):
    """The graph of one session, or of the shared knowledge."""

    name: str
    shared: bool
    graph: Graph


def write_page(path: Path, page: str) -> None:
    """Write a page, readable by its owner alone, in place of any page at `path`.

    Raises:
        InvalidArgumentError: The file cannot be written, or would replace one of another kind.
    """
    try:
        is_page = path.suffix.lower() in (".html", ".htm")
        if not is_page and path.exists() and (path.stat().st_size or not path.is_file()):
            raise ValueError("it exists, and is not an .html file")
        # A new file is moved into place, as an old one would keep its wider permissions.
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".graph-") as folder:
            draft = Path(folder, "page.html")
            draft.touch(mode=0o600)
            draft.write_bytes(page.encode())
            draft.replace(path)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidArgumentError(
            f"cannot write {path}: {cause}; name a file in a folder that you can write to"
        ) from error


def render(clusters: Sequence[Cluster]) -> str:
    """Return the page's HTML."""
    library = Path(str(metadata.distribution("pyvis").locate_file(_VIS_NETWORK)))
    vendor = library.read_text("utf-8").partition("//# sourceMappingURL")[0]
    script = "\n".join([vendor, _asset("layout.js"), _asset("page.js")])
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # With no "<" in it, the data can neither close its element nor open a comment.
    data = json.dumps([_describe(cluster) for cluster in clusters]).replace("<", r"\u003c")
    return Template(_asset("page.html")).substitute(digest=digest, data=data, script=script)


def _asset(name: str) -> str:
    return (resources.files("langgraph_memory.graph") / "assets" / name).read_text("utf-8")


def _describe(cluster: Cluster) -> dict[str, Any]:
    """Give a cluster to the page's script. Edges name their nodes by position."""
    nodes = {node.id: node for node in cluster.graph.nodes}
    position = {id_: number for number, id_ in enumerate(nodes)}
    return {
        "name": cluster.name,
        "shared": cluster.shared,
        "nodes": [
            {
                "name": _show(node.label),
                "type": node.type,
                "rows": _rows(node.properties),
                "isSpeaker": node.type == ENTITY and node.label == USER,
            }
            for node in nodes.values()
        ],
        "edges": [
            {
                "from": position[edge.source],
                "to": position[edge.target],
                "name": _show(edge.label),
                "rows": _rows(edge.properties),
                "loose": edge.label in LOOSE_LINKS,
                "earlier": "superseded_by" in edge.properties,
            }
            for edge in cluster.graph.edges
            if edge.source in position and edge.target in position
        ],
    }


def _rows(properties: dict[str, Any]) -> list[tuple[str, str]]:
    shown = (
        (key, _show(value))
        for key, value in properties.items()
        if value is not None and not _BOOKKEEPING.fullmatch(key)
    )
    return [(key, text) for key, text in shown if text not in ("", "[]", "{}")]


def _show(value: object) -> str:
    if isinstance(value, dict | list | tuple):
        value = json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
    text = str(value)
    return text if len(text) <= _MAX_VALUE_CHARS else text[:_MAX_VALUE_CHARS] + "…"
