"""Builds indexes and queries for the search tests, with the real embedder."""

from datetime import UTC, datetime
from functools import cache

from langgraph_memory.memories.filters import Filters
from langgraph_memory.search.embedding import Embedder
from langgraph_memory.search.entry import Entry, Query
from langgraph_memory.search.index import Index
from langgraph_memory.search.ranking import rank
from langgraph_memory.search.terms import in_first_person

NOW = datetime(2025, 6, 20, 12, tzinfo=UTC).timestamp()
FIRST = 1_750_000_000_000_000
"""Positions are microsecond-sized."""


@cache
def embedded(text):
    return Embedder().documents([text])[0]


def entry(number, text, **fields):
    fields = {"at": NOW} | fields
    if "vectors" not in fields:
        fields["vectors"] = embedded(text)
    return Entry(FIRST + number, text, **fields)


def index_of(memories):
    """Index entries, and texts at the positions of their places."""
    index = Index()
    index.apply(entry(n, m) if isinstance(m, str) else m for n, m in enumerate(memories))
    return index


@cache
def _vector(text):
    return Embedder().query(in_first_person(text))


def query(text, labels=(), since=None, until=None, **fields):
    fields = {"filters": Filters(labels, since, until)} | fields
    return Query(**{"text": text, "vector": _vector(text), "limit": 10, "now": NOW} | fields)


def search(memories, text, **fields):
    """Return the numbers of the memories found."""
    index = memories if isinstance(memories, Index) else index_of(memories)
    return [hit.position - FIRST for hit in rank([index], query(text, **fields), merge=False)]
