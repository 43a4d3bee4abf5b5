"""One user's memory. The class is put together here from its parts."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Unpack

from langgraph_memory import checks
from langgraph_memory.checks import Id, Labels
from langgraph_memory.conversations import timers
from langgraph_memory.conversations.options import ConversationOptions, Options
from langgraph_memory.extraction import improving
from langgraph_memory.session.editing import Editing
from langgraph_memory.session.recalling import Recalling
from langgraph_memory.twins import Steps, blocking, twin
from langgraph_memory.types import Answer, AskMode, Graph, IngestReport

if TYPE_CHECKING:
    from langgraph_memory.conversations.conversation import Conversation


class Session(Editing, Recalling):
    """One user's memories. Get it from `Memory.session`, `Memory.shared` or `Memory.default`.

    Every method that reads or writes has an async twin, named with a leading `a`.
    """

    def improve(self) -> None:
        """Promote the turns that are due, and tidy up the guesses. No memory is changed or lost.

        Repeats and outdated memories are linked to their successors, and an entity's names are
        merged. With a model, threads are summarised too.
        """
        timers.run_due(self._db)
        on_server = bool(self._backend.settings.cognee_url)
        improving.improve(self._db, self._scope.key, self._backend.model, read=not on_server)
        self._backend.written(self._scope)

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

    @blocking
    def flush(self, timeout: float | None = None, *, embed: bool = True) -> Steps[None]:
        """Like `Memory.flush`, for this session alone."""
        return self._backend.flush(self._scope.key, timeout, embed=embed)

    @blocking
    def ask(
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

    @blocking
    def graph(self, *, timeout: float | None = None) -> Steps[Graph]:
        """Return the nodes and edges that cognee holds for this session alone."""
        graphs = yield from self._backend.graph_reader(timeout).graphs([self._scope.key])
        return graphs[self._scope.key]

    @blocking
    def visualize(self, path: str | PathLike[str], *, timeout: float | None = None) -> Steps[Path]:
        """Write one HTML page of this session's graph beside the shared one."""
        return self._backend.graph_reader(timeout).visualize([self._scope], path)

    @blocking
    def graph_page(self, *, timeout: float | None = None) -> Steps[str]:
        """Return the HTML of the page that `visualize` writes."""
        return self._backend.graph_reader(timeout).page([self._scope])

    aimprove = twin(improve)
    aingest = twin(ingest)
    aexport = twin(export)
    aimport_ = twin(import_)
    aflush = twin(flush)
    aask = twin(ask)
    agraph = twin(graph)
    avisualize = twin(visualize)
    agraph_page = twin(graph_page)
