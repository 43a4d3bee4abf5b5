"""One open store: the parts that its sessions, skills and adapters share."""

import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from langgraph_memory.background import Background
from langgraph_memory.context.views import Views
from langgraph_memory.conversations import timers
from langgraph_memory.errors import StoreError
from langgraph_memory.extraction import classifying
from langgraph_memory.extraction.chat import IN_APP, Choice
from langgraph_memory.extraction.in_app import AppReader
from langgraph_memory.ledger import scrubbing, sessions
from langgraph_memory.ledger.sessions import Change, Scope
from langgraph_memory.memories.rows import Values
from langgraph_memory.opening import open_database
from langgraph_memory.search.searcher import Searcher
from langgraph_memory.search.vectors import Vectorizer
from langgraph_memory.settings import Settings
from langgraph_memory.twins import Steps
from langgraph_memory.worker import queue
from langgraph_memory.worker.asking import GraphReader
from langgraph_memory.worker.launcher import Launcher
from langgraph_memory.worker.waiting import Wait

if TYPE_CHECKING:
    from langgraph_memory.search.embedding import EmbeddingsLike


class Backend:
    """It closes by itself once nothing refers to it."""

    def __init__(
        self, settings: Settings, embeddings: "EmbeddingsLike | None", model: Choice | None = None
    ) -> None:
        self.db = open_database(settings.location)
        with suppress(StoreError):  # A short program may end before the background does this.
            timers.run_due(self.db)
        self.model = model.open(self.db) if model else None
        self.app_reader = None
        if self.model and self.model.name.startswith(IN_APP) and not settings.cognee_url:
            self.app_reader = AppReader(self.model)
            weakref.finalize(self, self.app_reader.stop)
        settings = settings.model_copy(update={"model": self.model and self.model.name})
        self.settings = settings
        """Its `model` is the name that the ledger knows the model by."""
        self.launcher = Launcher(self.db, settings)
        self.vectorizer = Vectorizer(self.db, embeddings, classifying.guesses)
        self.background = Background(self.db, self.launcher, self.vectorizer)
        self.searcher = Searcher(self.db, self.vectorizer, self.background.embed_later)
        self.views = Views(self.db, self.searcher, self.vectorizer, self.background.embed_later)
        self.many_users = False
        """Whether a run has named a user, as far as this process knows."""
        weakref.finalize(self, self.background.abandon).atexit = False

    @contextmanager
    def writing(self, scope: Scope, ticks: int = 1) -> Iterator[Change]:
        """A transaction that writes `ticks` memories, which are then embedded and queued."""
        with sessions.changing(self.db, scope, ticks, self.settings) as change:
            yield change
        self.written(scope)

    @contextmanager
    def storing(self, scope: Scope, drafts: Sequence[Values]) -> Iterator[Change]:
        """A transaction that writes messages and what they become, which may be nothing."""
        for_graph = any(draft["kind"] != "reply" for draft in drafts)
        debounce = self.settings if for_graph else None
        with sessions.changing(self.db, scope, len(drafts) or 1, debounce) as change:
            self.vectorizer.supply(change, drafts)
            classifying.classify_drafts(drafts)
            yield change
        if for_graph:
            self.written(scope)
        elif drafts:
            self.background.embed_later(scope.key)

    def written(self, scope: Scope) -> None:
        """Have a session's new rows embedded and put in the graph."""
        self.background.embed_later(scope.key)
        self._wake()

    @contextmanager
    def removing(self, scope: Scope) -> Iterator[Change]:
        """A transaction that deletes. The background thread then clears the bytes."""
        with sessions.changing(self.db, scope) as change:
            yield change
        self.removed()

    def removed(self) -> None:
        """Wake the worker if a delete has left it work."""
        with suppress(StoreError):  # The delete has succeeded, and must not look as if it failed.
            if queue.needs_worker(self.db):
                self.launcher.wake()

    def _wake(self) -> None:
        with suppress(StoreError):  # The write has succeeded, and must not look as if it failed.
            self.vectorizer.announce()
            self.launcher.wake()

    def classify(self, key: str) -> None:
        """Give a kind to each of a session's memories that still waits for one."""
        default = self.vectorizer.embedder.is_default
        while classifying.classify_page(self.db, key, default_embedder=default):
            pass

    def wait(self, timeout: float | None) -> Wait:
        return Wait(self.db, self.launcher, timeout, self.app_reader)

    def graph_reader(self, timeout: float | None) -> GraphReader:
        return GraphReader(self.db, self.settings, self.vectorizer, self.model, self.wait(timeout))

    def flush(self, key: str | None, timeout: float | None, *, embed: bool = True) -> Steps[None]:
        """Wait for one session's earlier writes and deletes, or for those of all."""
        wait, keys = self.wait(timeout), None if key is None else [key]
        timers.run_due(self.db)
        mark = queue.mark(self.db, keys)
        queue.hurry(self.db, keys)
        queue.hurry_purges(self.db, keys)
        if queue.backlog(self.db, keys, mark).waiting:
            self._wake()
        # First, so that deleted text goes even if the embedder or the worker then fails.
        yield from scrubbing.wait(self.db, key, timeout)
        if embed:
            yield from self.embed(keys, mark, wait)
        yield from wait.read_in_app(keys, mark)
        yield from wait.flushed(keys, mark)
        if embed:  # A memory that a model has given a note is embedded again.
            yield from self.embed(keys, mark, wait)

    def embed(self, keys: Sequence[str] | None, mark: int, wait: Wait | None = None) -> Steps[None]:
        """Embed these sessions' rows, or all, from before a mark."""
        for key in keys or self.vectorizer.waiting_sessions():
            while self.vectorizer.embed_page(key, until=mark):
                if wait:
                    wait.check(keys)
                yield 0

    def close(self) -> None:
        if self.app_reader:
            self.app_reader.stop()
        self.background.stop()
        self.searcher.indexes.clear()
        self.views.clear()
        self.db.close()
