"""One user's memory."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, timedelta, tzinfo
from os import PathLike
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal, Unpack, get_args

from langgraph_memory import checks, telemetry
from langgraph_memory.backend import Backend
from langgraph_memory.checks import Id, Labels, Moment
from langgraph_memory.context.prompt import Context
from langgraph_memory.context.turns import Turn, last_turn
from langgraph_memory.context.views import View
from langgraph_memory.conversations import checkpoints, threads, timers
from langgraph_memory.conversations.options import ConversationOptions, Options
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.extraction import classifying, improving
from langgraph_memory.files.sources import source_names
from langgraph_memory.ledger.sessions import SHARED, Scope, changing
from langgraph_memory.memories import forgetting, reading, rows, writing
from langgraph_memory.memories.filters import FilterArguments, Filters
from langgraph_memory.memories.filters import parse as parse_filters
from langgraph_memory.memories.session_ids import scopes_of
from langgraph_memory.twins import Steps, awaitable, blocking, twin
from langgraph_memory.types import Answer, AskMode, Graph, Hit, IngestReport, Record

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver

    from langgraph_memory.conversations.conversation import Conversation

# `list` is a method below.
Hits = list[Hit]
Records = list[Record]
Names = list[str]
Writer = Literal["add", "tool"]


def _writer(origin: Writer) -> Writer:
    if origin not in get_args(Writer):
        raise InvalidArgumentError(f"origin must be 'add' or 'tool', not {origin!r:.80}")
    return origin


class Session:
    """One user's memories. Get it from `Memory.session`, `Memory.shared` or `Memory.default`.

    Every method that reads or writes has an async twin, named with a leading `a`.
    """

    def __init__(
        self, backend: Backend, scope: Scope, reads: Sequence[Scope] = (), timezone: tzinfo = UTC
    ) -> None:
        self._backend, self._scope, self._db = backend, scope, backend.db
        self._reads = reads
        self._keys = [*dict.fromkeys(each.key for each in (scope, *reads, SHARED))]
        self.timezone = timezone
        """The zone of the user's days, and of every time that is passed with no zone."""

    def using(
        self, *, reads: Id | Iterable[Id] = (), timezone: str | tzinfo | None = None
    ) -> "Session":
        """Return the same session, reading these others as well, or in another time zone."""
        zone = checks.zone(timezone or self.timezone)
        return Session(self._backend, self._scope, [*self._reads, *scopes_of(reads)], zone)

    def __deepcopy__(self, memo: object) -> "Session":
        """A copy of an agent works on the same store."""
        return self

    @property
    def id(self) -> str | None:
        """The session's id. The shared and the default session have none."""
        return self._scope.name

    @property
    def can_answer(self) -> bool:
        """Whether `ask` has a language model to write an answer with."""
        return bool(self._backend.settings.model or self._backend.settings.cognee_url)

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
        pinned: bool = False,
        origin: Writer = "add",
    ) -> Record:
        """Store a memory. It is on disk, and found by the next search, when this returns.

        Args:
            text: What to remember, up to 1 MB.
            key: A later write under the same key replaces this one.
            at: When it was said; now by default. A time with no zone is in the session's.
            author: Who said it.
            thread_id: The thread that it belongs to.
            node_set: Labels to narrow a search by.
            metadata: JSON values to keep with it.
            ttl: Seconds, or a timedelta, from now until it expires.
            pinned: Keep it in the profile.
            origin: `"tool"` for text that a model wrote, which never counts as an instruction.
        """
        draft = rows.draft(
            text,
            self.timezone,
            key=key,
            at=at,
            author=author,
            thread_id=thread_id,
            node_set=node_set,
            metadata=metadata,
            ttl=ttl,
            pinned=pinned,
            origin=_writer(origin),
        )
        return rows.record(self._store([draft])[0])

    def add_many(self, items: Iterable[str | Mapping[str, Any]]) -> Records:
        """Store strings, or mappings of `add`'s arguments: all of them, or none."""
        if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
            raise InvalidArgumentError("add_many takes a list of memories; for one, call add")
        drafts = []
        for number, item in enumerate(items):
            try:
                drafts.append(self._draft(**item if isinstance(item, Mapping) else {"text": item}))
            except (InvalidArgumentError, TypeError) as error:
                cause = str(error).rpartition("draft() ")[2]
                raise InvalidArgumentError(f"item {number}: {cause}") from None
        return [rows.record(row) for row in self._store(drafts)] if drafts else []

    def _draft(self, text: str, origin: Writer = "add", **arguments: Any) -> rows.Values:
        return rows.draft(text, self.timezone, origin=_writer(origin), source=None, **arguments)

    @telemetry.operation("add")
    def _store(self, drafts: Sequence[rows.Values]) -> Sequence[rows.Values]:
        classifying.classify_drafts(drafts)
        with self._backend.writing(self._scope, len(drafts)) as change:
            return writing.add(change, drafts, self._backend.settings.model)

    @telemetry.operation("search")
    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        cutoff: bool = True,
        by_meaning: bool = True,
        **filters: Unpack[FilterArguments],
    ) -> Hits:
        """Find memories here, in the sessions that this one reads, and in the shared knowledge.

        Args:
            query: Plain words, up to 100 kB.
            limit: The most hits to return, best first.
            cutoff: Leave out the memories that have nothing to do with the query.
            by_meaning: False matches words only, and needs no embedder.
            filters: Keep to the memories that pass these; see `FilterArguments`.
        """
        hits = self._backend.searcher.search(
            self._keys,
            checks.query(query),
            checks.count(limit, "limit"),
            filters=self._filters(filters),
            zone=self.timezone,
            cutoff=cutoff,
            by_meaning=by_meaning,
        )
        telemetry.note_hits(hits)
        return hits

    def _filters(self, given: Mapping[str, Any]) -> Filters:
        chosen = parse_filters(self.timezone, **given)
        if chosen.kinds:
            self._backend.classify(self._scope.key)
        return chosen

    def recall(
        self, query: str, *, max_tokens: int = 1000, **filters: Unpack[FilterArguments]
    ) -> str:
        """Search, and return one fenced block for a prompt. It is empty if nothing is relevant."""
        return self.lookup(query, max_tokens=max_tokens, **filters).recalled

    @telemetry.operation("search")
    def lookup(
        self,
        query: str,
        *,
        max_tokens: int = 1000,
        ids: bool = False,
        visible: Iterable[str] = (),
        **filters: Unpack[FilterArguments],
    ) -> Context:
        """Like `recall`, with the hits beside the text.

        Args:
            query: Plain words, up to 100 kB.
            max_tokens: The budget.
            ids: Show a short id with each of this session's own memories.
            visible: Texts that the model has already, which are left out.
            filters: Keep to the memories that pass these; see `FilterArguments`.
        """
        turn = Turn(checks.query(query), visible=frozenset(text.strip() for text in visible))
        found = self._view(filters).context(turn, checks.count(max_tokens, "max_tokens"), 0, ids)
        telemetry.note_hits(found.hits)
        return found

    def profile(self, *, max_tokens: int = 1000, **filters: Unpack[FilterArguments]) -> str:
        """Return what an assistant should always know of this user, as one fenced block."""
        return (
            self._view(filters).context(Turn(), 0, checks.count(max_tokens, "max_tokens")).profile
        )

    def _view(self, filters: Mapping[str, Any]) -> View:
        return self._backend.views.of(self._keys, self._filters(filters), self.timezone)

    @telemetry.operation("context")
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
        thread = None if thread_id is None else checks.name(thread_id, "thread_id")
        found = self._view(filters or {}).context(
            last_turn(messages, thread, redact),
            max_tokens and checks.count(max_tokens, "max_tokens"),
            profile_tokens and checks.count(profile_tokens, "profile_tokens"),
        )
        telemetry.note_hits(found.hits)
        return found

    def get(self, id: str) -> Record | None:
        """Return one of this session's own memories, or None."""
        return reading.get(self._db, self._scope.key, id)

    def with_repeats(self, short_id: str) -> Records:
        """Return the own memory whose id begins like this, and all that would share its hit.

        The list is empty unless exactly one id begins like this.
        """
        return reading.with_repeats(self._db, self._scope.key, checks.name(short_id, "id"))

    def list(
        self,
        *,
        limit: int = 100,
        after: str | None = None,
        newest_first: bool = False,
        **filters: Unpack[FilterArguments],
    ) -> Records:
        """Return a page of this session's own memories, in the order in which they were added.

        `after` is the last id of the page before, even if that memory has gone since.
        """
        position = rows.position_of(after)
        if after is not None and position is None:
            raise InvalidArgumentError(f"after must be a memory's id, not {after!r:.80}")
        return reading.page(
            self._db,
            self._scope.key,
            self._filters(filters),
            limit=checks.count(limit, "limit"),
            after=position,
            newest_first=newest_first,
        )

    def count(self, **filters: Unpack[FilterArguments]) -> int:
        """Count this session's own memories."""
        return reading.count(self._db, self._scope.key, self._filters(filters))

    def labels(self) -> Names:
        """Return the node_set labels that a search can be narrowed by."""
        return self._backend.searcher.labels(self._keys)

    def update(
        self,
        id: str,
        text: str | None = None,
        *,
        metadata: Mapping[str, Any] | None = None,
        node_set: Labels = None,
        origin: Writer = "add",
    ) -> Record:
        """Replace a memory's text, metadata or labels. What is left out stays as it is.

        The memory keeps its id, and an old text goes to `history`. `origin` is as for `add`.
        """
        values: rows.Values = {}
        if metadata is not None:
            values["metadata"] = checks.metadata(metadata)
        if node_set is not None:
            values["labels"] = rows.encode_labels(checks.labels(node_set))
        if text is not None:
            checks.text(text)
        elif not values:
            raise InvalidArgumentError("update needs a text, metadata or a node_set")
        with self._backend.writing(self._scope) as change:
            row = writing.edit(
                change,
                id,
                text,
                values,
                model=self._backend.settings.model,
                origin=_writer(origin),
                zone=self.timezone,
            )
        return rows.record(row)

    def pin(self, id: str) -> Record:
        """Keep a memory in the profile."""
        with changing(self._db, self._scope) as change:
            return rows.record(writing.pin(change, id, True))

    def unpin(self, id: str) -> Record:
        """Let a memory's place in the profile depend on its importance again."""
        with changing(self._db, self._scope) as change:
            return rows.record(writing.pin(change, id, False))

    def improve(self) -> None:
        """Promote the turns that are due, and tidy up the guesses. No memory is changed or lost.

        Repeats and outdated memories are linked to their successors, and an entity's names are
        merged. With a model, threads are summarised too.
        """
        timers.run_due(self._db)
        on_server = bool(self._backend.settings.cognee_url)
        improving.improve(self._db, self._scope.key, self._backend.model, read=not on_server)
        self._backend.written(self._scope)

    def history(self, id: str) -> Records:
        """Return a memory's versions and the memories that it outdates, ending in the latest."""
        return reading.versions(self._db, self._scope.key, id)

    def restore(self, id: str) -> Record:
        """Remove the link that marks a memory as outdated, or else undo its last `update`."""
        model = self._backend.settings.model
        with self._backend.writing(self._scope) as change:
            return rows.record(writing.restore(change, id, model, self.timezone))

    def delete(self, *ids: str) -> int:
        """Forget memories, with their history and their messages, and count those that were there.

        Nothing returns them from now on. After `flush`, their text is in no file of the store.
        """
        if not all(isinstance(each, str) for each in ids):
            raise InvalidArgumentError("delete takes ids as separate arguments: delete(*ids)")
        present = reading.present(self._db, self._scope.key, ids)
        for page in rows.pages(present):  # Other writers get their turn between pages.
            with self._backend.removing(self._scope) as change:
                forgetting.forget(change, page, self._backend.settings.max_delay)
        return len(present)

    def delete_where(self, **filters: Unpack[FilterArguments]) -> int:
        """Forget this session's own memories that pass the filters, and count them."""
        if not (chosen := self._filters(filters)):
            raise InvalidArgumentError("delete_where needs a filter; to forget all, call erase")
        return self.delete(*reading.ids(self._db, self._scope.key, chosen))

    def erase(self, *, checkpointer: "BaseCheckpointSaver[Any] | None" = None) -> None:
        """Forget all that the session holds: memories, history, conversations and skill runs.

        Args:
            checkpointer: Also delete from it every thread in which an agent used this session.
        """
        # These go first: if the checkpointer fails, the thread ids are still there for a retry.
        if checkpointer is not None:
            checkpoints.delete_threads(checkpointer, self.threads(ever=True))
        with self._backend.removing(self._scope) as change:
            forgetting.erase(change, self._backend.settings.max_delay)
        self._backend.searcher.indexes.drop(self._scope.key)
        self._backend.views.drop(self._scope.key)

    async def aerase(self, *, checkpointer: "BaseCheckpointSaver[Any] | None" = None) -> None:
        """The async twin of `erase`, which takes a sync or an async checkpointer."""
        if checkpointer is not None:
            await checkpoints.adelete_threads(checkpointer, await self.athreads(ever=True))
        await twin(self.erase)()

    def ingest(
        self,
        *paths_or_files: str | PathLike[str] | bytes | IO[Any],
        name: str | None = None,
        node_set: Labels = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> IngestReport:
        """Load documents as passages. A changed document replaces its old passages.

        One that cannot be read is named in the report's `failed`, and stops no other.

        Args:
            paths_or_files: Paths of files or folders, bytes, or file objects.
            name: Identifies the document in place of its path, such as `"prices.csv"`.
            node_set: Labels for every passage.
            metadata: JSON values to keep with every passage.
        """
        from langgraph_memory.files.ingesting import ingest

        return ingest(self._backend, self._scope, paths_or_files, name, node_set, metadata)

    def sources(self) -> Names:
        """Return the names of this session's documents. `delete_where(source=)` removes one."""
        return source_names(self._db, self._scope.key)

    def export(self, path: str | PathLike[str]) -> int:
        """Write all that this session holds as JSON Lines, and count its memories."""
        from langgraph_memory.transfer import jsonl

        return jsonl.export(self._backend, checks.path(path), self._scope)

    def import_(self, path: str | PathLike[str]) -> int:
        """Load the export of one session into this one, and count the new memories."""
        from langgraph_memory.transfer import jsonl

        return jsonl.load(self._backend, checks.path(path), self._scope)

    def conversation(
        self, thread_id: Id | None, **options: Unpack[ConversationOptions]
    ) -> "Conversation":
        """Return the transcript of one thread. `ConversationOptions` describes the options."""
        from langgraph_memory.conversations.conversation import Conversation

        reads = self._keys[1:]
        return Conversation(
            self._backend, self._scope, reads, self.timezone, thread_id, Options(**options)
        )

    def threads(self, *, ever: bool = False) -> Names:
        """Return the ids of the threads that have a transcript or, with `ever`, have had one."""
        return threads.names(self._db, self._scope.key, ever=ever)

    def _flush(self, timeout: float | None = None, *, embed: bool = True) -> Steps[None]:
        """Like `Memory.flush`, for this session alone."""
        return self._backend.flush(self._scope.key, timeout, embed=embed)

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
        reader = self._backend.graph_reader(timeout)
        return reader.ask(self._keys, question, mode, only_context, self.timezone)

    def _graph(self, *, timeout: float | None = None) -> Steps[Graph]:
        """Return the nodes and edges that cognee holds for this session alone."""
        graphs = yield from self._backend.graph_reader(timeout).graphs([self._scope.key])
        return graphs[self._scope.key]

    def _visualize(self, path: str | PathLike[str], *, timeout: float | None = None) -> Steps[Path]:
        """Write one HTML page of this session's graph beside the shared one."""
        return self._backend.graph_reader(timeout).visualize([self._scope], path)

    def _graph_page(self, *, timeout: float | None = None) -> Steps[str]:
        """Return the HTML of the page that `visualize` writes."""
        return self._backend.graph_reader(timeout).page([self._scope])

    flush, aflush = blocking(_flush), awaitable(_flush)
    ask, aask = blocking(_ask), awaitable(_ask)
    graph, agraph = blocking(_graph), awaitable(_graph)
    graph_page, agraph_page = blocking(_graph_page), awaitable(_graph_page)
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
    acount = twin(count)
    awith_repeats = twin(with_repeats)
    apin = twin(pin)
    aunpin = twin(unpin)
    adelete_where = twin(delete_where)
    alabels = twin(labels)
    aupdate = twin(update)
    aimprove = twin(improve)
    ahistory = twin(history)
    arestore = twin(restore)
    adelete = twin(delete)
    aingest = twin(ingest)
    asources = twin(sources)
    aexport = twin(export)
    aimport_ = twin(import_)
    athreads = twin(threads)
