"""The engine that keeps the graph on a cognee server."""

import re
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from langgraph_memory.errors import GraphError
from langgraph_memory.graph.cognee_server import document
from langgraph_memory.graph.cognee_server.answer import NOT_APART, Question, Scope
from langgraph_memory.graph.cognee_server.client import Client, is_outage
from langgraph_memory.graph.cognee_server.tracing import trace
from langgraph_memory.graph.engine import RefusedError, RejectedError, Reply
from langgraph_memory.types import AskMode, Edge, Extraction, Graph, Node, Record

PROBES = ("langgraph_memory_probe_1", "langgraph_memory_probe_2")
"""Two datasets that stay empty."""

_OURS = re.compile(r"s[0-9a-f]{32}")
_PRIVATE = ("raw_data_location", "source_user")
"""What a node says about the server's host and account."""


class ServerEngine:
    """A dataset's name is also the name of its node_set."""

    def __init__(self, client: Client) -> None:
        self._client = client

    async def check(self) -> None:
        """Only a server that keeps datasets apart reports on each one that it searched."""
        try:
            ids = [await self._create(name) for name in PROBES]
            search = {"search_type": "GRAPH_COMPLETION", "query": "probe", "only_context": True}
            response = await self._client.send(
                "POST", "/search", json={**search, "dataset_ids": ids}
            )
            if response.status_code not in (200, 404):
                raise self._client.failure(response)
        except GraphError as error:
            raise RefusedError(str(error)) from None
        if not all(key in response.text for key in ids):
            raise RefusedError(f"{self._client.name} {NOT_APART}")

    async def _create(self, name: str) -> str:
        """A dataset's id. The other way to one is a list of every session's."""
        if not (_OURS.fullmatch(name) or name in PROBES):
            raise RefusedError(f"the dataset {name!r} is read-only")
        made = await self._client.call("POST", "/datasets", json={"name": name})
        if not isinstance(made, dict) or made.get("name") != name:
            raise RefusedError(f"{self._client.name} does not answer as cognee; check cognee_url")
        return str(made["id"])

    async def add(self, dataset: str, records: Sequence[Record]) -> Mapping[str, Extraction]:
        """Put one batch in the graph, and return the facts that the server found, by memory id.

        After any error but a `RejectedError`, the dataset may be half written.
        """
        try:
            key = await self._create(dataset)
        except GraphError as error:
            raise RefusedError(str(error)) from None
        name = secrets.token_hex(12)
        # As a form field, the text could be taken for a path or a URL.
        file = (f"batch-{name}.txt", document.write(name, records))
        added = await self._client.call(
            "POST", "/add", data={"datasetId": key, "node_set": dataset}, files={"data": file}
        )
        [upload] = added["data_ids"]
        try:
            failure = await self._cognify(key, upload)
            if not failure:
                return trace(await self._graph(key), upload)
        except RefusedError as error:  # The upload is there, so something has changed.
            raise GraphError(str(error)) from None
        raise failure

    async def _cognify(self, key: str, upload: str) -> GraphError | None:
        """Build the upload into the graph, or take it back and return why."""
        body = {"dataset_ids": [key], "chunk_size": document.CHUNK_TOKENS}
        response = await self._client.send("POST", "/cognify", json=body)
        if response.is_success:
            return None
        failure = self._client.failure(response)
        if response.status_code in (502, 504):  # A gateway gave up, and the server may work on.
            return failure
        if not (await self._client.send("DELETE", f"/datasets/{key}/data/{upload}")).is_success:
            return GraphError(str(failure))
        return (RefusedError if is_outage(response) else RejectedError)(str(failure))

    async def drop(self, dataset: str) -> None:
        response = await self._client.send("DELETE", f"/datasets/{await self._create(dataset)}")
        if not response.is_success:
            raise self._client.failure(response)

    async def ask(
        self, datasets: Sequence[str], question: str, mode: AskMode, only_context: bool
    ) -> Reply:
        """Answer from the datasets, of which any may not exist yet."""
        scopes: dict[str, Scope] = {
            name: {"datasets": [name], "node_name": [name]}
            for name in datasets
            if _OURS.fullmatch(name)
        }
        if others := [name for name in datasets if name not in scopes]:
            ids = await self._ids()  # A name alone does not reach what another user has shared.
            for name in others:
                if len(ids.get(name, ())) != 1:
                    raise GraphError(
                        f"{self._client.name} has {len(ids.get(name, ())) or 'no'} datasets named "
                        f"{name!r} that this key may read; check cognee_datasets"
                    )
                scopes[name] = {"dataset_ids": ids[name]}
        return await Question(self._client, scopes, question).answer(mode, only_context)

    async def _ids(self) -> dict[str, list[str]]:
        ids: dict[str, list[str]] = {}
        for each in await self._client.call("GET", "/datasets"):
            ids.setdefault(each["name"], []).append(each["id"])
        return ids

    async def graph(self, dataset: str) -> Graph:
        if not (ids := (await self._ids()).get(dataset)):
            return Graph()
        found = await self._graph(ids[0])
        return Graph(nodes=tuple(map(_readable, found.nodes)), edges=found.edges)

    async def _graph(self, key: str) -> Graph:
        found = await self._client.call("GET", f"/datasets/{key}/graph")
        return Graph(
            nodes=tuple(map(Node.model_validate, found["nodes"])),
            edges=tuple(map(Edge.model_validate, found["edges"])),
        )

    async def close(self) -> None:
        await self._client.close()


def _readable(node: Node) -> Node:
    properties: dict[str, Any] = {k: v for k, v in node.properties.items() if k not in _PRIVATE}
    label = node.label
    if "text" in properties:
        properties["text"] = document.plain(properties["text"]).strip()
        label = properties["text"][:80]
    return Node(id=node.id, label=label, type=node.type, properties=properties)
