"""A store of memories, and the way in to its sessions."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import tzinfo
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from langgraph_memory import checks, settings
from langgraph_memory.backend import Backend
from langgraph_memory.checks import Id, Labels
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.extraction import chat
from langgraph_memory.ledger.sessions import DEFAULT, SHARED, has_many_users, set_many_users
from langgraph_memory.memories import reading
from langgraph_memory.memories.session_ids import scope_of, scopes_of
from langgraph_memory.session import Session
from langgraph_memory.tokens import Tokens
from langgraph_memory.twins import Steps, blocking, twin
from langgraph_memory.types import Status
from langgraph_memory.worker import queue

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from langgraph_memory.search.embedding import EmbeddingsLike
    from langgraph_memory.skills.library import Skills


class Memory:
    """A store. Any number of threads and processes may have the same one open.

    Args:
        location: A folder or a `postgresql://` URL. By default `LANGGRAPH_MEMORY_LOCATION`, or
            else `.langgraph_memory/` in the working directory.
        model: The language model that extracts facts and answers `ask`: a name such as
            `"openai:gpt-4o-mini"`, or any LangChain chat model. By default
            `LANGGRAPH_MEMORY_MODEL`, or else none.
        model_options: Arguments for LangChain's `init_chat_model`. They are never stored.
        instructions: What the model should look for when it reads memories.
        entity_types: The types that the model may give to entities.
        embeddings: A LangChain `Embeddings`, a function from texts to vectors, `"multilingual"`,
            or a sentence model's hub name or folder. By default a small local model for English.
        timezone: The IANA zone in which users' days are shown and matched. By default UTC.
        debounce: A session's writes go to the graph once it has been quiet for this many seconds,
        max_delay: or the oldest of them has waited this long,
        max_batch: or this many wait.
        worker: `"auto"` starts a worker on demand; `"external"` leaves that to you.
        background: False starts no thread, for a program that ends at once. `flush` then embeds.
        cognee_url: A cognee server to hold the graph, in place of the embedded cognee.
        cognee_api_key: That server's key.
        cognee_datasets: Datasets of that server which `ask` reads as shared knowledge.
    """

    def __init__(
        self,
        location: str | PathLike[str] | None = None,
        *,
        model: "str | BaseChatModel | None" = None,
        model_options: Mapping[str, Any] | None = None,
        instructions: str | None = None,
        entity_types: Iterable[str] | None = None,
        embeddings: "EmbeddingsLike | None" = None,
        timezone: str | tzinfo | None = None,
        debounce: float = 2.0,
        max_delay: float = 30.0,
        max_batch: int = 256,
        worker: Literal["auto", "external"] | None = None,
        background: bool = True,
        cognee_url: str | None = None,
        cognee_api_key: str | None = None,
        cognee_datasets: Sequence[str] | None = None,
    ) -> None:
        chosen = settings.load(
            location=os.fspath(location) if isinstance(location, PathLike) else location,
            model=model if isinstance(model, str) else None,
            debounce=debounce,
            max_delay=max_delay,
            max_batch=max_batch,
            worker=worker,
            cognee_url=cognee_url,
            cognee_api_key=cognee_api_key,
            cognee_datasets=cognee_datasets,
        )
        self._timezone = checks.zone(timezone or chosen.timezone)
        given = chosen.model if model is None else model
        choice = chat.choose(given, model_options, instructions, entity_types)
        self._backend = Backend(chosen, embeddings, choice)
        if not background:
            self._backend.background.stop()
        self._many_users = False
        self.shared = Session(self._backend, SHARED, timezone=self._timezone)
        """Knowledge that every session reads, and no agent tool changes."""
        self.default = Session(self._backend, DEFAULT, timezone=self._timezone)
        """The session of a program that has one user."""
        self.tokens = Tokens(self._backend.db)
        """The tokens that the server accepts."""

    def __deepcopy__(self, memo: object) -> "Memory":
        """A copy of an agent works on the same store."""
        return self

    def __repr__(self) -> str:
        return f"Memory({self.location!r})"

    @property
    def location(self) -> str:
        """The store's folder, or its database's address without the user and the password."""
        return self._backend.db.dialect.name

    def session(
        self,
        session_id: Id | Session,
        *,
        reads: Id | Iterable[Id] = (),
        timezone: str | tzinfo | None = None,
    ) -> Session:
        """Return a user's session.

        Args:
            session_id: The user's id, or a session to give other `reads` or another zone.
            reads: Other sessions that it may search.
            timezone: The user's zone, if it is not the store's.
        """
        if isinstance(session_id, Session):
            return session_id.using(reads=reads, timezone=timezone)
        zone = checks.zone(timezone or self._timezone)
        return Session(self._backend, scope_of(session_id), scopes_of(reads), zone)

    def sessions(
        self, *, prefix: str = "", limit: int | None = None, after: str | None = None
    ) -> list[str]:
        """Return the ids of the sessions that hold anything, in order.

        Args:
            prefix: Keep to the ids that begin with this.
            limit: The most ids to return; by default all.
            after: The last id of the page before.
        """
        limit = None if limit is None else checks.count(limit, "limit")
        return reading.session_ids(self._backend.db, str(prefix), limit, after)

    @cached_property
    def skills(self) -> "Skills":
        """The store's skills."""
        from langgraph_memory.skills.library import Skills

        return Skills(self._backend)

    def status(self) -> Status:
        """Say how much waits for the graph, which workers run, and what is wrong."""
        backend = self._backend
        status = queue.status(backend.db, backend.vectorizer.problem or backend.launcher.problem)
        return backend.app_reader.added_to(status) if backend.app_reader else status

    def retry_failed(self) -> int:
        """Try failing memories again, with this process's keys, and count the parked ones."""
        if self._backend.app_reader:
            self._backend.app_reader.retry()
        return self._backend.launcher.retry(forgive=True)

    def rebuild(self) -> None:
        """Have the graph built again from the ledger. `flush` waits for it."""
        queue.rebuild(self._backend.db)
        self._backend.launcher.wake()

    def export(self, path: str | PathLike[str]) -> int:
        """Write the whole store as JSON Lines, and count its memories."""
        from langgraph_memory.transfer import jsonl

        return jsonl.export(self._backend, checks.path(path), None)

    def import_(self, path: str | PathLike[str]) -> int:
        """Load an export, each session under its own id, and count the new memories."""
        from langgraph_memory.transfer import jsonl

        return jsonl.load(self._backend, checks.path(path), None)

    def import_cognee(
        self,
        folder: str | PathLike[str],
        *,
        sessions: Mapping[str, Id] | None = None,
        shared: Labels = (),
        untagged: Literal["skip", "shared", "default"] | None = None,
    ) -> int:
        """Load the texts of an existing cognee store, and count the new memories.

        Args:
            folder: cognee's system folder, or a folder above it.
            sessions: The session that each node_set becomes.
            shared: The node_sets that become shared knowledge.
            untagged: What becomes of text that has no node_set.
        """
        from langgraph_memory.transfer import cognee_store

        scopes = {name: scope_of(each) for name, each in (sessions or {}).items()}
        if both := scopes.keys() & set(shared := checks.labels(shared)):
            raise InvalidArgumentError(f"{sorted(both)} cannot be both a session and shared")
        scopes |= dict.fromkeys(shared, SHARED)
        return cognee_store.load(self._backend, checks.path(folder), scopes, untagged)

    def load_embedder(self, *, wait: bool = True, progress: bool = False) -> None:
        """Load the embedder now, so that the first search need not.

        Args:
            wait: Wait for a download, which a search never does.
            progress: Show the download on standard error.

        Raises:
            StoreError: The store's vectors were made by another embedder.
            ModelError: It cannot be loaded, or not yet.
        """
        self._backend.vectorizer.load(progress, None if wait else 0)

    @blocking
    def reembed(self) -> Steps[None]:
        """Embed every memory again, and make this `Memory`'s embedder the store's."""
        self._backend.vectorizer.embedder.load()  # A failure must not cost the old vectors.
        self._backend.vectorizer.adopt()
        yield from self._backend.embed(None, queue.mark(self._backend.db, None))

    @blocking
    def flush(self, timeout: float | None = None, *, embed: bool = True) -> Steps[None]:
        """Wait until earlier writes are embedded and in the graph, and deletes are purged.

        Args:
            timeout: The most seconds to wait.
            embed: False leaves the embedding to another program that has the store's embedder.

        Raises:
            WaitTimeoutError: That took more than `timeout` seconds.
            GraphError: Some memories are parked.
        """
        return self._backend.flush(None, timeout, embed=embed)

    @blocking
    def visualize(
        self,
        path: str | PathLike[str],
        sessions: Iterable[Id] | None = None,
        *,
        timeout: float | None = None,
    ) -> Steps[Path]:
        """Write one HTML page of several sessions' graphs, by default all, and the shared one."""
        scopes = scopes_of(self.sessions() if sessions is None else sessions)
        if sessions is None and self.default.list(limit=1):
            scopes.append(DEFAULT)
        return (yield from self._backend.graph_reader(timeout).visualize(scopes, path))

    def expect_many_users(self) -> None:
        """From now on, refuse a run that names no user. A run that names one does this too."""
        if not self.expects_many_users():
            set_many_users(self._backend.db)

    def expects_many_users(self) -> bool:
        """Whether any process has called `expect_many_users` on this store."""
        self._many_users = self._many_users or has_many_users(self._backend.db)
        return self._many_users

    @property
    def closed(self) -> bool:
        """Whether this was closed, or its store was removed."""
        return self._backend.db.closed or self._backend.db.dialect.removed()

    def close(self) -> None:
        """Release the store. The worker still finishes the queue."""
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    aflush = twin(flush)
    areembed = twin(reembed)
    avisualize = twin(visualize)
    asessions = twin(sessions)
    aload_embedder = twin(load_embedder)
    astatus = twin(status)
    aretry_failed = twin(retry_failed)
    arebuild = twin(rebuild)
    aexport = twin(export)
    aimport_ = twin(import_)
    aimport_cognee = twin(import_cognee)
    aexpect_many_users = twin(expect_many_users)
    aexpects_many_users = twin(expects_many_users)
    aclose = twin(close)
