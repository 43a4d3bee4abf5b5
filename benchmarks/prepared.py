"""Embeds and extracts the benchmark sets once, in the form that the ranking takes."""

import time
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.datasets import Corpus, Question, locomo, two_wiki
from langgraph_memory.extraction.by_patterns import extract
from langgraph_memory.search.embedding import Embedder
from langgraph_memory.search.entry import Entry, Query
from langgraph_memory.search.index import Index


class Prepared(NamedTuple):
    """A corpus as a flushed ledger would hold it. A position is a place in its items."""

    entries: list[Entry]
    queries: list[Query]
    questions: list[Question]

    def changed(self, change: Callable[[Entry], Entry]) -> "Prepared":
        """Return the corpus with each memory changed."""
        return self._replace(entries=list(map(change, self.entries)))


def indexed(entries: Iterable[Entry]) -> Index:
    """Return an index of these memories."""
    index = Index()
    index.apply(entries)
    return index


def plain(entry: Entry) -> Entry:
    """Return a memory as if it had been added with no thread and no author."""
    return entry._replace(thread=None, author=None, facts=extract(entry.text).model_dump_json())


def _prepare(corpus: Corpus, limit: int) -> Prepared:
    embedder, now = Embedder(), time.time()
    vectors = embedder.documents([item["text"] for item in corpus.items])
    entries = [
        Entry(
            position=place,
            stamp=place,
            text=item["text"],
            at=item["at"].timestamp() if "at" in item else now,
            author=item.get("author"),
            thread=item.get("thread_id"),
            labels=None,
            expires=None,
            vectors=vectors[place],
            facts=extract(item["text"], item.get("author")).model_dump_json(),
        )
        for place, item in enumerate(corpus.items)
    ]
    queries = [Query(q.text, embedder.query(q.text), limit, now) for q in corpus.questions]
    return Prepared(entries, queries, corpus.questions)


@cache
def prepare(folder: Path) -> tuple[list[Prepared], Prepared]:
    """Return LoCoMo's conversations, asked for 10 memories, and 2Wiki, asked for 8."""
    return [_prepare(chat, 10) for chat in locomo(folder)], _prepare(two_wiki(folder), 8)
