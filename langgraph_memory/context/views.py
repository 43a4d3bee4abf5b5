"""Puts the profile and recall together for a session, from statements that are kept in memory."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from functools import partial
from typing import Any

import numpy as np

from langgraph_memory.context import candidates, exchanges, profile, recall
from langgraph_memory.context.candidates import Candidate, Question
from langgraph_memory.context.profile import Profile
from langgraph_memory.context.prompt import Context
from langgraph_memory.context.queries import Rows
from langgraph_memory.context.recall import Recalled
from langgraph_memory.context.rendering import Style
from langgraph_memory.context.statements import Statements
from langgraph_memory.context.turns import Turn
from langgraph_memory.errors import ModelError, StoreError
from langgraph_memory.extraction import classifying, features, kinds
from langgraph_memory.extraction.features import Floats
from langgraph_memory.forking import ForkAware
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import SHARED
from langgraph_memory.memories import reading
from langgraph_memory.memories.filters import NO_FILTERS, Filters
from langgraph_memory.search.indexes import State, states
from langgraph_memory.search.searcher import Found, Searcher
from langgraph_memory.search.vectors import Vectorizer
from langgraph_memory.types import Hit

_MOST_STATEMENTS, _MOST_CACHED = 20_000, 2_000
_MOST_SESSIONS_READ = 8
"""Of further sessions that one reads, recall shows only what the search finds."""
_MOST_TO_CLASSIFY = 10_000
"""A profile waits for this many memories to be classified. The background does the rest."""
_HITS_PER_1000_TOKENS = 20
_FADE = 0.7
"""How much a message counts for, beside the one after it."""


class Views(ForkAware):
    """The statements of the sessions in use. The least recently used go first."""

    def __init__(
        self,
        db: Database,
        searcher: Searcher,
        vectorizer: Vectorizer,
        read_later: Callable[[str], None],
    ) -> None:
        self.db, self.searcher, self.vectorizer = db, searcher, vectorizer
        self._read_later = read_later
        super().__init__()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._cached: OrderedDict[tuple[str, Filters], Statements] = OrderedDict()

    def clear(self) -> None:
        with self._lock:
            self._cached.clear()

    def drop(self, key: str) -> None:
        with self._lock:
            for each in [each for each in self._cached if each[0] == key]:
                del self._cached[each]

    def of(self, keys: Sequence[str], filters: Filters, zone: tzinfo) -> "View":
        """Return the current view of the first of these sessions, which reads the others."""
        known, followed = states(self.db, keys), keys[:_MOST_SESSIONS_READ]
        with self._lock:
            held = [self._get(key, filters) for key in followed]
        for key, each in zip(followed, held, strict=True):
            with each.lock:
                each.follow(known.get(key, State()), partial(self._classify, key))
        return View(self, keys, known, held, filters, zone)

    def is_outdated(self, key: str, memory_id: str) -> bool:
        statement = self.of([key], NO_FILTERS, UTC).held[0].by_id.get(memory_id)
        return bool(statement and statement.is_outdated)

    def _get(self, key: str, filters: Filters) -> Statements:
        if (key, filters) not in self._cached:
            size = sum(len(each.all) for each in self._cached.values())
            while size > _MOST_STATEMENTS or len(self._cached) >= _MOST_CACHED:
                size -= len(self._cached.popitem(last=False)[1].all)
            self._cached[key, filters] = Statements(Rows(self.db, key, filters), self._vectors)
        self._cached.move_to_end((key, filters))
        return self._cached[key, filters]

    def _classify(self, key: str) -> None:
        """After a bulk load, the profile cannot know its foremost memories until they are read."""
        is_default = self.vectorizer.embedder.is_default
        with suppress(StoreError):  # The profile then starts from the newest.
            for _ in range(_MOST_TO_CLASSIFY // classifying.PAGE):
                if not classifying.classify_page(self.db, key, default_embedder=is_default):
                    break

    def _vectors(self, key: str, rows: Sequence[Any]) -> list[Floats | None]:
        """The classifiers know only the default embedder's vectors. With others, words decide."""
        if any(not row.traits for row in rows):
            self._read_later(key)
        if not self.vectorizer.embedder.is_default:
            return [None] * len(rows)
        new = {}
        if waiting := [row.position for row in rows if not row.vectors]:
            with suppress(ModelError):
                new = {
                    each.position: each.vectors for each in self.vectorizer.preview(key, waiting)
                }
        return [classifying.vector_of(row.vectors or new.get(row.position)) for row in rows]


@dataclass
class View:
    """What one session can be shown, under some filters."""

    views: Views
    keys: Sequence[str]
    states: Mapping[str, State]
    held: Sequence[Statements]
    filters: Filters
    zone: tzinfo

    @property
    def _own(self) -> Statements:
        return self.held[0]

    def context(
        self, turn: Turn, max_tokens: int, profile_tokens: int, ids: bool = False
    ) -> Context:
        """Return the profile and the recall for a turn. A budget of 0 leaves its part empty."""
        with self._own.lock:
            seen = self._own.with_texts(turn.visible)
        # What was just said stays out of the profile, so that the prompt's prefix can be cached.
        just_said = frozenset(
            each.id for each in seen if turn.thread and each.row.thread == turn.thread
        )
        about = self._profile(profile_tokens, just_said) if profile_tokens else Profile()
        recalled = Recalled()
        if max_tokens and turn.question.strip():
            known = {each.id for each in seen}.union(*(hit.ids for hit in about.hits))
            recalled = self._recall(turn, max_tokens, known, Style(self.zone, ids, turn.question))
        return Context(
            profile=about.text, recalled=recalled.text, hits=recalled.hits, profile_hits=about.hits
        )

    def _where(self, held: Statements) -> dict[str, bool]:
        return {"own": held is self._own, "shared": held.source.session == SHARED.key}

    def _profile(self, max_tokens: int, hidden: frozenset[str]) -> Profile:
        pinned: list[Hit] = []
        for other in self.held[1:]:
            with other.lock:
                marks = self._where(other) | {"signals": {"pinned": 1.0}}
                pinned += [each.hit.model_copy(update=marks) for each in reversed(other.pinned)]
        wanted = (max_tokens, self.zone, hidden, [(hit.id, hit.version) for hit in pinned])
        with self._own.lock:
            if self._own.last_profile is None or self._own.last_profile[0] != wanted:
                made = profile.make(self._own, pinned, max_tokens, Style(self.zone), hidden)
                self._own.last_profile = wanted, made
            found: Profile = self._own.last_profile[1]
        return found

    def _recall(self, turn: Turn, max_tokens: int, known: set[str], style: Style) -> Recalled:
        weight = _weight_of_thread(turn.question)
        if weight > 0.5 and self.views.vectorizer.embedder.is_local:
            # They are at hand if this process answered them. Only a follow-up is worth a wait.
            for said in turn.earlier:
                self.views.vectorizer.query(said)
        kinds.classifier().prepare(turn.question)
        found = self.views.searcher.find(
            self.keys,
            turn.question,
            max(max_tokens * _HITS_PER_1000_TOKENS // 1000, 10) + min(len(turn.visible), 20) // 2,
            earlier=[(said, weight * _FADE**back) for back, said in enumerate(turn.earlier)],
            exclude=known,
            filters=self.filters,
            zone=self.zone,
            known=self.states,
        )
        question = self._question(turn, found.query_vector, weight)
        traits = question.traits
        if turn.may_be_small_talk and traits.chatter > 0.7 and traits.lasting < 0.3:
            return Recalled()
        chosen = self._candidates(turn, question, found)
        total = None
        if question.is_about_user:
            with self._own.lock:
                rest = [each for each in self._own.claims if profile.is_current(each)]
            rest.sort(key=lambda each: each.importance + 50 * each.traits.identity, reverse=True)
            # The best few stay first, in case the question is narrower than it seems.
            chosen[3:3] = [Candidate(each, 0, self._own) for each in rest]
            total = reading.count(self.views.db, self.keys[0], _only_statements(self.filters))
        chosen = [each for each in chosen if each.text.strip() not in turn.visible]
        return recall.fill(chosen, max_tokens, style, known, total)

    def _question(self, turn: Turn, vector: Floats | None, weight: float) -> Question:
        embedder, classifier = self.views.vectorizer.embedder, kinds.classifier()
        vector = vector if embedder.is_default else None
        traits, topics = classifier.read(turn.question, vector)
        vectors = [] if vector is None else [vector]
        for said in turn.earlier:
            before = None if vector is None else embedder.recent(said)
            if before is not None:
                vectors.append(features.unit(vectors[-1] + np.float32(weight) * before))
            topics = np.maximum(topics, np.float32(weight) * classifier.read(said, before).topics)
            weight *= _FADE
        if not vectors:
            return Question(turn.question, traits, topics, None, 0, turn.speaker)
        legible = max(features.latin_share(" ".join((turn.question, *turn.earlier))), 0.2)
        return Question(turn.question, traits, topics, np.array(vectors), legible, turn.speaker)

    def _candidates(self, turn: Turn, question: Question, found: Found) -> list[Candidate]:
        hits, source = found.hits, self._own.source
        chosen: list[Candidate] = []
        for held in self.held:
            with held.lock:
                if held.is_partial:
                    held.include(
                        hit.id
                        for hit in hits
                        if hit.kind in ("fact", "instruction") and hit.own == (held is self._own)
                    )
                chosen += candidates.stated(held, question, hits, self._where(held))
        cosines = np.zeros(len(hits))
        if question.vectors is not None and found.vectors is not None:
            cosines = question.legible * np.matvec(found.vectors, question.vectors[0])
        for rank, hit in enumerate(hits):
            if hit.kind == "reply" or any(hit.id in held.by_id for held in self.held):
                continue
            if self.filters.kinds:
                chosen.append(Candidate(hit, candidates.by_rank(rank, question)))
            elif other := candidates.unstated(question, hit, rank, float(cosines[rank])):
                chosen.append(other)
        chosen += exchanges.replies(source, question, hits)
        chosen += exchanges.answers(source, question, hits)
        chosen += exchanges.last_chats(source, question, turn.thread, self.zone)
        return sorted(chosen, key=lambda each: each.value, reverse=True)


def _weight_of_thread(question: str) -> float:
    """The less a message says by itself, the more the turns before it decide its subject."""
    size = len(question.encode())
    return 1.0 if size < 50 else 0.5 if size < 100 else 0.25


def _only_statements(filters: Filters) -> Filters:
    return replace(filters, kinds=filters.kinds or ("fact", "instruction"))
