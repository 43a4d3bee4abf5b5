"""Embeds, classifies and reads the benchmark sets once, in the form that the ranking takes."""

import time
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from benchmarks.datasets import Corpus, Question
from langgraph_memory.extraction.by_patterns import extract
from langgraph_memory.extraction.classifying import guesses
from langgraph_memory.search.embedding import DIMENSIONS, Embedder
from langgraph_memory.search.entry import Entry, Query
from langgraph_memory.search.index import Index


class Prepared(NamedTuple):
    """A corpus as a flushed ledger would hold it. A position is a place in its items."""

    entries: list[Entry]
    index: Index
    asked: list[tuple[Question, Query]]


type Sets = dict[str, list[Prepared]]


def indexed(entries: Iterable[Entry]) -> Index:
    """Return an index of these memories."""
    index = Index()
    index.apply(entries)
    return index


@cache
def _vectors(embedder: Embedder, text: str) -> bytes:
    return embedder.documents([text])[0]


def _entry(place: int, item: dict[str, Any], embedder: Embedder, now: float) -> Entry:
    text, author = item["text"], item.get("author")
    at = item["at"].timestamp() if "at" in item else now
    entry = Entry(place, text, at, author=author, thread=item.get("thread_id"))
    if item.get("role") == "assistant":
        return entry._replace(kind="reply", vectors=b"")
    vectors, pieces = _vectors(embedder, text), None
    if embedder.is_default:
        pieces = np.frombuffer(vectors, np.float16).astype(np.float32).reshape(-1, DIMENSIONS)
    read = guesses(text, "turn" if "role" in item else "add", pieces)
    facts = extract(text, author).model_dump_json() if read["kind"] == "fact" else "{}"
    return entry._replace(vectors=vectors, facts=facts, kind=read["kind"], traits=read["traits"])


def prepare(corpora: Sequence[Corpus], embedder: Embedder) -> list[Prepared]:
    """Work out for each corpus what a store would."""
    now, prepared = time.time(), []
    for corpus in corpora:
        entries = [_entry(place, item, embedder, now) for place, item in corpus.stored.items()]
        asked = []
        for question in corpus.questions:
            when = question.asked_at.timestamp() if question.asked_at else now
            vector, calibrated = embedder.query(question.text), embedder.is_default
            query = Query(question.text, vector, question.limit, when, calibrated=calibrated)
            asked.append((question, query))
        prepared.append(Prepared(entries, indexed(entries), asked))
    return prepared
