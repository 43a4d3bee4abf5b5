"""Finds what the assistant said, and what earlier chats were about."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime, tzinfo
from typing import Any

from langgraph_memory.context import antecedents
from langgraph_memory.context.candidates import Candidate, Question, by_rank, is_asked_about
from langgraph_memory.context.queries import Rows
from langgraph_memory.search.dates import period_of_telling
from langgraph_memory.search.searcher import hit as hit_of
from langgraph_memory.types import Hit

_TURNS_FOLLOWED = 5


def replies(source: Rows, question: Question, hits: Sequence[Hit]) -> Iterator[Candidate]:
    """Yield the replies among some hits and, if replies are asked for, those to the other hits."""
    asked = question.is_about_chats
    for rank, hit in enumerate(hits):
        if hit.kind == "reply":
            if asked or is_asked_about(hit.text, question, rank // 3):
                yield Candidate(hit, 2 * by_rank(rank, question) + (0.9 if asked else 0.4))
        elif asked and rank < _TURNS_FOLLOWED and hit.own and hit.thread_id:
            for row in source.after(hit.id, hit.thread_id)[:1]:
                if row.origin == "reply":
                    reply = hit_of(row, score=hit.score, signals={"reply to a hit": 1.0})
                    yield Candidate(
                        reply,
                        2 * by_rank(rank, question) + 0.85,
                        after=antecedents.start_of(hit.text),
                    )


def answers(source: Rows, question: Question, hits: Sequence[Hit]) -> Iterator[Candidate]:
    """Yield the user's answers to the assistant's questions among the best hits."""
    for rank, hit in enumerate(hits[:_TURNS_FOLLOWED]):
        if hit.origin == "reply" and hit.own and antecedents.asks(hit.text):
            for row in source.after(hit.id, hit.thread_id or "")[:1]:
                if row.origin == "turn" and antecedents.is_short(row.text):
                    answer = hit_of(row, score=hit.score, signals={"answer to a hit": 1.0})
                    yield Candidate(
                        answer, by_rank(rank, question) + 0.8, after=antecedents.end_of(hit.text)
                    )


def last_chats(
    source: Rows, question: Question, thread: str | None, zone: tzinfo
) -> Iterator[Candidate]:
    """Yield the last turns of the period that a question names, or else of the last thread."""
    if not question.is_about_chats:
        return
    traits = question.traits
    start, end = period_of_telling(question.text, datetime.now(zone))
    found: list[Any] = []
    if start or end:
        since, until = (
            start.timestamp() if start else -math.inf,
            end.timestamp() if end else math.inf,
        )
        found = source.latest(thread, since, until)
    # A question about one reply, with no date, is seldom about the last chat.
    doubt = 0.4 * (not found and traits.about_reply > traits.about_chat)
    if not found:
        found = source.latest(thread, -math.inf, math.inf)
        found = [row for row in found if row.thread == found[0].thread]
    for number, row in enumerate(found):
        is_wanted = (row.origin == "reply") == (traits.about_reply > traits.about_chat)
        value = (1.2 if is_wanted or row.origin == "summary" else 0.9) - 0.01 * number - doubt
        if row.origin != "turn" or antecedents.is_fit_to_quote(row.text):
            yield Candidate(hit_of(row, score=value / 2, signals={"recent": 1.0}), value)
