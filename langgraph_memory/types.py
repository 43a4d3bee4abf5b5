"""The values that the package hands to its users."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

AskMode = Literal[
    "hybrid_completion",
    "graph_completion",
    "graph_completion_cot",
    "rag_completion",
    "temporal",
    "chunks",
    "summaries",
]

Kind = Literal["fact", "instruction", "request", "chatter", "passage", "reply"]
Origin = Literal["add", "tool", "turn", "file", "item", "reply", "summary"]


class Frozen(BaseModel):
    """A value that cannot be changed."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Entity(Frozen):
    """A person, company, place, date, amount or other thing that a memory names."""

    name: str
    type: str
    description: str = ""


class Fact(Frozen):
    """A relation between two entities, and the memory that it came from."""

    subject: str
    predicate: str
    object: str
    memory_id: str = ""

    def __str__(self) -> str:
        return f"{self.subject} {self.predicate.replace('_', ' ')} {self.object}"


class Extraction(Frozen):
    """What one memory gives to the graph. The ledger keeps it, so a rebuild needs no model."""

    entities: tuple[Entity, ...] = ()
    facts: tuple[Fact, ...] = ()


class Record(Frozen):
    """One version of a memory."""

    id: str
    text: str
    at: datetime
    """When it was said, with the UTC offset that it was said in."""
    kind: Kind = "fact"
    """A guess at what the text is. Only a `Hit` can be a `"reply"`."""
    origin: Origin = "add"
    """How it was stored: by `add`, by a model's tool call, from a user's turn, and so on."""
    pinned: bool = False
    note: str | None = None
    """A language model's rewording of the text, which is checked against it."""
    superseded_by: str | None = None
    """The id of a later memory that seems to outdate this one. `restore` removes the link."""
    key: str | None = None
    author: str | None = None
    thread_id: str | None = None
    node_set: tuple[str, ...] = ()
    metadata: dict[str, Any] = {}
    expires_at: datetime | None = None
    source: str | None = None
    """The name or path of the document that the memory is a passage of."""
    version: int = 1
    replaced_at: datetime | None = None
    """When a later version took its place. Only `history` returns such records."""


class Hit(Record):
    """A memory that a search found."""

    score: float
    ids: tuple[str, ...] = ()
    """Its own id and those of its repeats. `delete(*hit.ids)` forgets them all."""
    signals: dict[str, float] = {}
    """What each signal of the ranking added to the score."""
    shared: bool = False
    own: bool = True
    """Whether it is the searching session's own, and not from one that it only reads."""
    repeats: tuple[datetime, ...] = ()
    """The times of other matching memories with the same text, which this hit stands for."""
    facts: tuple[Fact, ...] = ()
    """What the graph holds from this memory, or used to reach it."""


class Answer(Frozen):
    """The reply of cognee's retrievers, and the memories that it rests on."""

    text: str
    sources: tuple[Hit, ...] = ()

    def __str__(self) -> str:
        return self.text


class Node(Frozen):
    """A node of cognee's graph."""

    id: str
    label: str
    type: str
    properties: dict[str, Any] = {}


class Edge(Frozen):
    """An edge of cognee's graph, between two node ids."""

    source: str
    target: str
    label: str
    properties: dict[str, Any] = {}


class Graph(Frozen):
    """The nodes and edges of one session."""

    nodes: tuple[Node, ...] = ()
    edges: tuple[Edge, ...] = ()


class IngestReport(Frozen):
    """What became of each document, by its name or its path."""

    loaded: dict[str, int]
    """How many passages each new or changed file has."""
    unchanged: tuple[str, ...]
    failed: dict[str, str]
    """Why each of these could not be read."""
    skipped: tuple[str, ...] = ()
    """The files in a folder that are of a type which `ingest` does not read."""


class Worker(Frozen):
    """A live worker process."""

    host: str
    pid: int
    seen_at: datetime


class Status(Frozen):
    """The health of a store."""

    pending: int
    """Memories that wait for the graph."""
    failed: int
    """Memories that are parked because they kept failing."""
    oldest_pending_seconds: float
    """How long the oldest of those, or a delete that a cognee server has not had, has waited."""
    purges: int
    """Sessions whose deleted text is still to be removed from the files."""
    last_error: str | None
    workers: tuple[Worker, ...]
    batches: int
    model_calls: int
    input_tokens: int = 0
    """The tokens of those calls, as the providers reported them."""
    output_tokens: int = 0
    read_locally: int = 0
    """Memories that the model refused or could not read, so that patterns found their facts."""

    @property
    def worker(self) -> Worker | None:
        """A live worker, if there is one."""
        return self.workers[0] if self.workers else None
