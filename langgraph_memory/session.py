"""One user's memory."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langgraph_memory import checks
from langgraph_memory.backend import Backend
from langgraph_memory.checks import Id, Labels, Moment
from langgraph_memory.context.prompt import Context
from langgraph_memory.context.rendering import render
from langgraph_memory.conversations import turns
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.ledger.sessions import SHARED, Scope
from langgraph_memory.memories import forgetting, reading, rows, writing
from langgraph_memory.twins import Steps, awaitable, blocking, twin
from langgraph_memory.types import Answer, AskMode, Graph, Hit, IngestReport, Record
from langgraph_memory.worker import asking

if TYPE_CHECKING:
    from langgraph_memory.conversations.conversation import Conversation

# `list` is a method below.
Hits = list[Hit]
Records = list[Record]
Names = list[str]


class Session:
    """One user's memories. Get it from `Memory.session`, `Memory.shared` or `Memory.default`.

    Every method that reads or writes has an async twin, named with a leading `a`.
    """

    def __init__(self, backend: Backend, scope: Scope, reads: Sequence[Scope] = ()) -> None:
        self._backend, self._scope, self._db = backend, scope, backend.db
        self._keys = [*dict.fromkeys(each.key for each in (scope, *reads, SHARED))]

    @property
    def id(self) -> str | None:
        """The session's id. The shared and the default session have none."""
        return self._scope.name

    def __repr__(self) -> str:
        return f"Session({self.id!r})" if self.id else f"<the {self._scope.key} session>"

    def add(
        self,
        text: str,
        *,
        key: Id | None = None,
        at: Moment | None = None,
        author: str | None = None,
        thread_id: Id | None = None,
        node_set: Labels = (),
        metadata: Mapping[str, Any] | None = None,
        ttl: float | timedelta | None = None,
    ) -> Record:
        """Store a memory. It is on disk, and found by the next search, when this returns.

        Args:
            text: What to remember, up to 1 MB.
            key: A later write under the same key replaces this one.
            at: When it was said; now by default. A time with no zone is in UTC.
            author: Who said it.
            thread_id: The thread that it belongs to.
            node_set: Labels to narrow a search by.
            metadata: JSON values to keep with it.
            ttl: Seconds, or a timedelta, from now until it expires.
        """
        draft = rows.draft(
            text,
            key=key,
            at=at,
            author=author,
            thread_id=thread_id,
            node_set=node_set,
            metadata=metadata,
            ttl=ttl,
        )
        return rows.record(self._store([draft])[0])

    def add_many(self, items: Iterable[str | Mapping[str, Any]]) -> Records:
        """Store strings, or mappings of `add`'s arguments: all of them, or none."""
        if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
            raise InvalidArgumentError("add_many takes a list of memories; for one, call add")
        drafts = []
        for number, item in enumerate(items):
            try:
                drafts.append(rows.draft(**item) if isinstance(item, Mapping) else rows.draft(item))
            except (InvalidArgumentError, TypeError) as error:
                cause = str(error).replace("draft()", "add()")
                raise InvalidArgumentError(f"item {number}: {cause}") from None
        return [rows.record(row) for row in self._store(drafts)] if drafts else []

    def _store(self, drafts: Sequence[rows.Values]) -> Sequence[rows.Values]:
        with self._backend.writing(self._scope, len(drafts)) as change:
            return writing.add(change, drafts, self._backend.settings.model)

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        node_set: Labels = (),
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> Hits:
        """Find memories here, in the sessions that this one reads, and in the shared knowledge.

        Args:
            query: Plain words, up to 100 kB.
            limit: The most hits to return, best first.
            node_set: Keep to memories with at least one of these labels.
            since: Keep to memories from this time on.
            until: Keep to memories up to this time, or to the end of this date.
        """
        return self._backend.searcher.search(
            self._keys,
            checks.query(query),
            checks.count(limit, "limit"),
            **checks.filters(node_set, since, until),
        )

    def recall(self, query: str, *, max_tokens: int = 1000, **filters: Any) -> str:
        """Search, and return one fenced block for a prompt. It is empty if nothing is relevant."""
        return self.lookup(query, max_tokens=max_tokens, **filters).recalled

    def lookup(
        self, query: str, *, max_tokens: int = 1000, ids: bool = False, **filters: Any
    ) -> Context:
        """Like `recall`, with the hits beside the text. With `ids`, own memories show short ids."""
        budget = checks.count(max_tokens, "max_tokens")
        hits = self.search(query, limit=max(10, budget // 100), **filters)
        return Context(recalled=render(hits, query, budget, ids=ids), hits=tuple(hits))

    def profile(self, *, max_tokens: int = 1000, **filters: Any) -> str:
        """Return what an assistant should always know of this user, as one fenced block."""
        hits = [Hit(**dict(each), score=0) for each in self.list(limit=20, **filters)]
        return render(hits, "", checks.count(max_tokens, "max_tokens"))

    def context(
        self,
        messages: Any,
        *,
        max_tokens: int = 1000,
        profile_tokens: int = 1000,
        thread_id: Id | None = None,
        filters: Mapping[str, Any] | None = None,
        redact: Callable[[str], str] | None = None,
    ) -> Context:
        """Return what a model should be shown beside these messages. Nothing is stored.

        Args:
            messages: All that the prompt holds already, ending in the turn to be answered.
            max_tokens: The budget for recall. 0 turns recall off.
            profile_tokens: The budget for the profile. 0 turns the profile off.
            thread_id: The thread that the messages belong to.
            filters: Keep to the memories that match these arguments of `search`.
            redact: Applied to the messages' text before it is searched for.
        """
        from langgraph_memory.conversations import message_codec

        said = [each for each in message_codec.parse(messages) if each.type == "human"]
        query = message_codec.clean(message_codec.text_of(said[-1]), redact)[:9000] if said else ""
        found = Context()
        if max_tokens and query.strip():
            found = self.lookup(query, max_tokens=max_tokens, **(filters or {}))
        profile = profile_tokens and self.profile(max_tokens=profile_tokens, **(filters or {}))
        return found.model_copy(update={"profile": profile or ""})

    def get(self, id: str) -> Record | None:
        """Return one of this session's own memories, or None."""
        return reading.get(self._db, self._scope.key, id)

    def list(
        self,
        *,
        limit: int = 100,
        after: str | None = None,
        node_set: Labels = (),
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> Records:
        """Return a page of this session's own memories, in the order that they were written.

        `after` is the last id of the page before, even if that memory has gone since.
        """
        position = rows.position_of(after)
        if after is not None and position is None:
            raise InvalidArgumentError(f"after must be a memory's id, not {after!r:.80}")
        limit, filters = checks.count(limit, "limit"), checks.filters(node_set, since, until)
        return reading.page(self._db, self._scope.key, limit=limit, after=position, **filters)

    def labels(self) -> Names:
        """Return the node_set labels that a search can be narrowed by."""
        return self._backend.searcher.labels(self._keys)

    def update(self, id: str, text: str) -> Record:
        """Replace a memory's text. It keeps its id, and the old text goes to `history`."""
        checks.text(text)
        with self._backend.writing(self._scope) as change:
            row = writing.replace_text(change, id, text, self._backend.settings.model)
        return rows.record(row)

    def history(self, id: str) -> Records:
        """Return a memory's versions and those that it superseded, ending in the current one."""
        return reading.versions(self._db, self._scope.key, id)

    def restore(self, id: str) -> Record:
        """Bring back a memory that a model superseded, or the text before its last change."""
        with self._backend.writing(self._scope) as change:
            return rows.record(writing.restore(change, id, self._backend.settings.model))

    def delete(self, *ids: str) -> int:
        """Forget memories, with their history, and count those that were there.

        Nothing returns them from now on. After `flush`, their text is in no file of the store.
        """
        if not all(isinstance(each, str) for each in ids):
            raise InvalidArgumentError("delete takes ids as separate arguments: delete(*ids)")
        with self._backend.removing(self._scope) as change:
            gone = forgetting.forget(change, ids, self._backend.settings.max_delay)
            turns.forget(change, gone)
        return len(set(ids).intersection(gone))

    def erase(self) -> None:
        """Forget all that the session holds: memories, history, conversations and skill runs."""
        with self._backend.removing(self._scope) as change:
            turns.erase(change)
            forgetting.erase(change, self._backend.settings.max_delay)
        self._backend.searcher.indexes.drop(self._scope.key)

    def ingest(self, *paths: str | PathLike[str]) -> IngestReport:
        """Load files or folders as passages. A changed file replaces its old passages.

        A file that cannot be read is named in the report's `failed`, and stops no other.
        """
        from langgraph_memory.files.ingesting import ingest

        return ingest(self._backend, self._scope, paths)

    def export(self, path: str | PathLike[str]) -> int:
        """Write all that this session holds as JSON Lines, and count its memories."""
        from langgraph_memory.transfer import jsonl

        return jsonl.export(self._backend, checks.path(path), self._scope)

    def import_(self, path: str | PathLike[str]) -> int:
        """Load the export of one session into this one, and count the new memories."""
        from langgraph_memory.transfer import jsonl

        return jsonl.load(self._backend, checks.path(path), self._scope)

    def conversation(self, thread_id: Id, **options: Any) -> "Conversation":
        """Return the transcript of one thread. `Conversation` describes the options."""
        from langgraph_memory.conversations.conversation import Conversation

        return Conversation(self._backend, self._scope, thread_id, **options)

    def threads(self) -> Names:
        """Return the ids of the threads that have a transcript."""
        return turns.threads(self._db, self._scope.key)

    def _flush(self, timeout: float | None = None) -> Steps[None]:
        """Like `Memory.flush`, for this session alone."""
        return self._backend.flush(self._scope.key, timeout)

    def _ask(
        self,
        question: str,
        *,
        mode: AskMode = "hybrid_completion",
        only_context: bool = False,
        timeout: float | None = None,
    ) -> Steps[Answer]:
        """Put a question to cognee's retrievers, once the graph holds every earlier change.

        Args:
            question: Plain words.
            mode: Which retriever answers.
            only_context: Return what was retrieved instead of a model's answer.
            timeout: The most seconds to wait.
        """
        return asking.ask(self._backend, self._keys, question, mode, only_context, timeout)

    def _graph(self, *, timeout: float | None = None) -> Steps[Graph]:
        """Return the nodes and edges that cognee holds for this session alone."""
        graphs = yield from asking.graphs(self._backend, [self._scope.key], [], timeout)
        return graphs[self._scope.key]

    def _visualize(self, path: str | PathLike[str], *, timeout: float | None = None) -> Steps[Path]:
        """Write one HTML page of this session's graph beside the shared one."""
        return asking.visualize(self._backend, [self._scope], path, timeout)

    flush, aflush = blocking(_flush), awaitable(_flush)
    ask, aask = blocking(_ask), awaitable(_ask)
    graph, agraph = blocking(_graph), awaitable(_graph)
    visualize, avisualize = blocking(_visualize), awaitable(_visualize)
    aadd = twin(add)
    aadd_many = twin(add_many)
    asearch = twin(search)
    arecall = twin(recall)
    alookup = twin(lookup)
    aprofile = twin(profile)
    acontext = twin(context)
    aget = twin(get)
    alist = twin(list)
    alabels = twin(labels)
    aupdate = twin(update)
    ahistory = twin(history)
    arestore = twin(restore)
    adelete = twin(delete)
    aerase = twin(erase)
    aingest = twin(ingest)
    aexport = twin(export)
    aimport_ = twin(import_)
    athreads = twin(threads)
