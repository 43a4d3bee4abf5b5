"""The reads of the graph, which first wait for the queue: `ask`, `graph` and `visualize`."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Any, get_args

from sqlalchemy import select

from langgraph_memory import checks
from langgraph_memory.errors import GraphError, InvalidArgumentError, ModelError
from langgraph_memory.extraction import answering
from langgraph_memory.extraction.answering import Passage
from langgraph_memory.extraction.chat import Model
from langgraph_memory.graph import evidence, placement
from langgraph_memory.graph.evidence import Lead
from langgraph_memory.graph.page import Cluster, render, write_page
from langgraph_memory.graph.whole import read_graph
from langgraph_memory.ledger import sessions
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import SHARED, Scope
from langgraph_memory.ledger.tables import sessions as session_rows
from langgraph_memory.ledger.tables import store
from langgraph_memory.memories import forgetting, reading
from langgraph_memory.memories.queueing import CURRENT, OUTDATED
from langgraph_memory.search.dates import period_of
from langgraph_memory.search.searcher import hit
from langgraph_memory.search.vectors import Vectorizer
from langgraph_memory.settings import Settings
from langgraph_memory.twins import Steps
from langgraph_memory.types import Answer, AskMode, Graph, Hit
from langgraph_memory.worker import queue
from langgraph_memory.worker.requests import Question
from langgraph_memory.worker.waiting import Wait

RETRIEVE_ONLY = ("chunks", "summaries")
FOLLOW_UPS = 2
MOST_TRIES = 5
NOTHING_STORED = "No memory is stored yet."
_KEPT_CHANGING = "the memories kept changing while cognee read them; try again, or search"

log = logging.getLogger(__name__)


def check_mode(mode: object) -> None:
    if mode not in get_args(AskMode):
        raise InvalidArgumentError(
            f"mode must be one of {', '.join(get_args(AskMode))}; not {mode!r:.80}"
        )


@dataclass
class GraphReader:
    """One call's reading of the graph, within one wait."""

    db: Database
    settings: Settings
    vectorizer: Vectorizer
    model: Model | None
    wait: Wait

    def ask(
        self, keys: Sequence[str], question: str, mode: AskMode, only_context: bool, zone: tzinfo
    ) -> Steps[Answer]:
        """Answer from these sessions, of which the first asks."""
        check_mode(mode)
        question, plain = checks.query(question), only_context or mode in RETRIEVE_ONLY
        if not (plain or self.model or self.settings.cognee_url):
            raise ModelError(
                f"{mode} needs a language model; pass model= to Memory, set "
                "LANGGRAPH_MEMORY_MODEL, or ask with only_context=True"
            )
        model = None if plain else self.model
        if self.settings.cognee_url:
            text, sources = yield from self._ask_server(keys, question, mode, plain, model, zone)
        else:
            text, sources = yield from self._ask_worker(keys, question, mode, model, zone)
        hits: list[Hit] = []
        for key, memory_id in dict.fromkeys(sources):
            for row in self.db.rows(reading.BY_ID, reading.by_id(key, memory_id)):
                where = {"shared": key == SHARED.key, "own": key == keys[0]}
                hits.append(hit(row, score=1 / (1 + len(hits)), **where))
        return Answer(text=text, sources=tuple(hits))

    def graphs(self, own: Sequence[str], others: Sequence[str] = ()) -> Steps[dict[str, Graph]]:
        """cognee's graph of each session, by key."""
        if self.settings.cognee_url:

            async def read(server: Any, datasets: dict[str, str]) -> dict[str, Graph]:
                return {key: await server.graph(name) for name, key in datasets.items()}

            return (yield from self._from_server(own, others, read))
        yield from self._settle(own, others)
        datasets = self._datasets([*own, *others])
        return {key: read_graph(self.db, key, name) for name, key in datasets.items()}

    def page(self, scopes: Sequence[Scope]) -> Steps[str]:
        """The HTML page of these sessions and the shared one."""
        names = {scope.key: scope.name or scope.key for scope in (*scopes, SHARED)}
        own = list(dict.fromkeys(scope.key for scope in scopes))
        found = yield from self.graphs(own, [key for key in names if key not in own])
        return render([Cluster(names[key], key == SHARED.key, found[key]) for key in found])

    def visualize(self, scopes: Sequence[Scope], path: object) -> Steps[Path]:
        """Write that page to a file."""
        file = checks.path(path)
        if file.is_dir() or not file.parent.is_dir():
            raise InvalidArgumentError(f"cannot write {file}; name a file in a folder that exists")
        write_page(file, (yield from self.page(scopes)))
        return file

    def _datasets(self, keys: Sequence[str]) -> dict[str, str]:
        store_id = sessions.store_id(self.db)
        return {sessions.dataset(store_id, key): key for key in keys}

    def _settle(self, own: Sequence[str], others: Sequence[str]) -> Steps[int]:
        """Wait until the graph has every earlier write, but the failing ones of the `others`."""
        keys = [*own, *others]
        placement.check(self.db, self.settings.cognee_url)
        if self.settings.cognee_url:
            forgetting.expire(self.db, keys)
            queue.hurry_purges(self.db, keys, replaced_too=True)
        mark = queue.mark(self.db, keys)
        yield from self.wait.read_in_app(own, mark)
        if queue.backlog(self.db, keys, mark) != (False, 0):
            queue.hurry(self.db, keys)
            yield from self.wait.flushed(own, mark)
            if (yield from self.wait.drained(others, mark, patience=1)):
                log.warning("the graph lacks failing memories of a session that this one reads")
        return mark

    def _ask_worker(
        self, keys: Sequence[str], question: str, mode: AskMode, model: Model | None, zone: tzinfo
    ) -> Steps[tuple[str, list[tuple[str, str]]]]:
        def worded(leads: Sequence[Lead]) -> list[Passage]:
            return evidence.read_evidence(self.db, leads, zone, summaries=mode == "summaries")

        for _ in range(MOST_TRIES):
            mark = yield from self._settle(keys[:1], keys[1:])
            for key in keys:
                while self.vectorizer.embed_page(key, until=mark):
                    self.wait.check(keys)
                    yield 0
            leads = yield from self._retrieve(keys, question, mode, zone)
            shown = worded(leads)
            for _ in range(FOLLOW_UPS if shown and mode == "graph_completion_cot" else 0):
                if model and (more := (yield from self._follow_up(model, question, shown))):
                    leads += yield from self._retrieve(keys, more, mode, zone)
                    shown = worded(leads)
                else:
                    break
            text = yield from self._answer(model, question, shown, zone)
            # A memory may have been deleted or replaced while the model was answering.
            if not model or worded(leads) == shown:
                return text, [(each.session, each.memory_id) for each in shown]
        raise GraphError(_KEPT_CHANGING)

    def _retrieve(
        self, keys: Sequence[str], text: str, mode: AskMode, zone: tzinfo
    ) -> Steps[list[Lead]]:
        self.vectorizer.check(self.db.value(select(store.c.embedder)))
        vector = self.vectorizer.embedder.query(text)
        # A Timestamp node is a day of the user's calendar, which cognee takes for one in UTC.
        dates = period_of(text, datetime.now(zone)) if mode == "temporal" else (None, None)
        start, end = (each and each.replace(tzinfo=UTC) for each in dates)
        question = Question(sessions=tuple(keys), mode=mode, period=(start, end))
        reply = yield from self.wait.replied(question, vector)
        if reply.unembedded:
            embedder = self.vectorizer.embedder
            for key, positions in reply.unembedded.items():
                for _ in evidence.embed_terms(self.db, embedder, key, positions, len(vector)):
                    self.wait.check(keys)
                    yield 0
            reply = yield from self.wait.replied(
                question.model_copy(update={"strict": False}), vector
            )
        if reply.error:
            raise GraphError(reply.error)
        return reply.leads

    def _follow_up(self, model: Model, question: str, shown: list[Passage]) -> Steps[str]:
        left = self.wait.seconds_left
        return self.wait.called(lambda: answering.follow_up(model, question, shown, left))

    def _answer(
        self, model: Model | None, question: str, shown: list[Passage], zone: tzinfo
    ) -> Steps[str]:
        if model is None:
            return "\n\n".join(each.text for each in shown)
        if not shown:
            return NOTHING_STORED
        left = self.wait.seconds_left
        return (
            yield from self.wait.called(
                lambda: answering.answer(model, question, shown, left, zone)
            )
        )

    def _ask_server(
        self,
        keys: Sequence[str],
        question: str,
        mode: AskMode,
        plain: bool,
        model: Model | None,
        zone: tzinfo,
    ) -> Steps[tuple[str, list[tuple[str, str]]]]:
        async def read(server: Any, datasets: dict[str, str]) -> tuple[str, list[tuple[str, str]]]:
            names = [*datasets, *self.settings.cognee_datasets]
            reply = await server.ask(names, question, mode, plain or model is not None)
            sources = [(datasets[name], each) for name, each in reply.sources if name in datasets]
            if not model:
                return reply.text, sources
            if not reply.text:
                return NOTHING_STORED, []
            shown = [Passage(keys[0], "", reply.text)]
            return answering.answer(model, question, shown, self.wait.seconds_left, zone), sources

        return self._from_server(keys[:1], keys[1:], read)

    def _from_server[T](
        self,
        own: Sequence[str],
        others: Sequence[str],
        read: Callable[[Any, dict[str, str]], Awaitable[T]],
    ) -> Steps[T]:
        """Read datasets that hold nothing outdated, and again if one changed in the meantime.

        From the second try, only a delete counts as a change, lest a busy session never be read.
        """
        from langgraph_memory.graph import cognee_server

        keys = [*own, *others]
        columns = session_rows.c
        states = select(columns.key, columns.dataset, columns.removed, columns.purge_failures)
        states = states.where(columns.key.in_(keys)).order_by(columns.key)

        async def connected(datasets: dict[str, str]) -> T:
            server = cognee_server.connect(self.settings)
            try:
                return await read(server, datasets)
            finally:
                await server.close()

        for attempt in range(MOST_TRIES):
            removals = {row.key: row.removed for row in self.db.rows(states)}
            yield from self._settle(own, others)
            unpurged = {row.key for row in self.db.rows(states) if row.purge_failures}
            datasets = self._datasets([key for key in keys if key not in unpurged])
            batches = queue.batches(self.db)
            try:
                found = yield from self.wait.called(lambda: asyncio.run(connected(datasets)))  # noqa: B023
            except GraphError:
                # A search can fail on a dataset that a worker is writing.
                quiet = all(row.dataset in (None, CURRENT) for row in self.db.rows(states))
                if quiet and queue.batches(self.db) == batches:
                    raise
                self.wait.check(keys)
                continue
            forgetting.expire(self.db, keys)
            if not any(
                row.removed != removals.get(row.key, 0) or (row.dataset == OUTDATED and not attempt)
                for row in self.db.rows(states)
                if row.key not in unpurged
            ):
                return found
        raise GraphError(_KEPT_CHANGING)
