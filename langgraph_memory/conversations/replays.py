"""Tells the messages that a client sends again from those that are new.

A message is known by its id. One with no stable id is known by its place in the thread and its
*mark*, which is a short hash of its text.
"""

import time
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from sqlalchemy import Row, bindparam, select

from langgraph_memory.conversations import message_codec
from langgraph_memory.conversations.tables import messages
from langgraph_memory.conversations.threads import INSIDE, Thread
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.tables import sessions

LOOK_BACK = 256
"""How far from the end of a run's messages a stored one is looked for."""
RETRY_SECONDS = 3_600
"""How long after an unanswered question the same words are a retry."""

_COLUMNS = select(
    messages.c.position,
    messages.c.role,
    messages.c.mark,
    messages.c.deleted,
    messages.c.digest,
    messages.c.at,
)
_ROWS = _COLUMNS.where(INSIDE).limit(bindparam("most"))
_LAST = Prepared(_ROWS.order_by(messages.c.position.desc()))
_FIRST_QUESTIONS = _ROWS.where(messages.c.role == "user").order_by(messages.c.position)
_LAST_QUESTIONS = _ROWS.where(messages.c.role == "user").order_by(messages.c.position.desc())
_QUESTION_BEFORE = _LAST_QUESTIONS.where(messages.c.position < bindparam("before"))
_AFTER = Prepared(
    _ROWS.where(messages.c.position > bindparam("after")).order_by(messages.c.position)
)
_EPOCH = select(sessions.c.epoch).where(sessions.c.key == bindparam("session"))


class Replays:
    """Compares one list of messages with a thread. `said` gives a message's text as stored."""

    def __init__(
        self,
        db: Database,
        thread: Thread,
        messages: Sequence[BaseMessage],
        said: Callable[[BaseMessage], str],
    ) -> None:
        self._db, self._thread, self._said = db, thread, said
        self.messages = list(messages)
        """The given messages. `new_in_run` clears the id of a reply if another turn used it."""

    def new_by_id(self) -> list[BaseMessage]:
        """The new messages of a list whose ids, if it has any, the caller chose."""
        questions = [each for each in self.messages if isinstance(each, HumanMessage)]
        start = self._resent() if questions and not questions[0].id else 0
        known, new, deleted = self._known(self.messages), [], False
        for number, message in enumerate(self.messages):
            row = known.get(message.id)
            if isinstance(message, HumanMessage):
                deleted = bool(row and row.deleted)
            if number >= start and not row and not deleted:
                new.append(message)
        return new

    def new_in_run(self) -> Sequence[BaseMessage]:
        """The new messages of a graph's state, which gave a fresh id to each that had none."""
        messages, turn = self.messages, message_codec.turn_start(self.messages)
        # Usually this turn or the message before it is stored, so earlier ids need no look-up.
        known = self._known(messages[max(turn - 2, 0) :][-LOOK_BACK:])
        if turn > 2 and not any(each.id in known for each in messages[turn - 2 : turn + 1]):
            known = self._known(messages[-LOOK_BACK:])
        self._drop_reused_ids(known, turn)
        for number in reversed(range(len(messages)) if known else ()):
            if row := known.get(messages[number].id):
                return messages[self._past_replies(number, row) :]
        if not turn:
            return messages[self.unanswered() :]
        # A checkpointer may still hold turns from before an erase that were never stored.
        erased = self._db.value(_EPOCH, {"session": self._thread.session})
        return messages[max(self._resent(), turn if erased else 0) :]

    def _drop_reused_ids(self, known: dict[str | None, Row[Any]], turn: int) -> None:
        """Clear a reply's id if an earlier turn's reply has it too, as fake models' replies do."""
        messages = self.messages
        asks = [each for each in messages[turn:] if isinstance(each, HumanMessage)]
        for number, reply in enumerate(messages[turn:] if asks else (), turn):
            if isinstance(reply, HumanMessage) or not (row := known.get(reply.id)):
                continue
            if question := known.get(asks[-1].id):
                same_turn = question.position < row.position
            else:
                before = self._rows(_QUESTION_BEFORE, 1, before=row.position)
                same_turn = [each.mark for each in before] == [self._mark(asks[-1])]
            if not same_turn:
                messages[number] = reply.model_copy(update={"id": None})

    def unanswered(self) -> int:
        """Count the list's first questions, if a failed run has just stored them unanswered."""
        asked = list(takewhile(lambda each: isinstance(each, HumanMessage), self.messages))
        last = self._rows(_LAST, len(asked))[::-1] if self._thread.name else ()
        since = time.time() - RETRY_SECONDS
        marks = [row.mark for row in last if row.role == "user" and not row.deleted]
        same = marks and last[0].at > since and marks == [*map(self._mark, asked)]
        return len(asked) if same else 0

    def stored_questions(self) -> list[str]:
        """The digests of the given questions that are stored at the end of the thread."""
        marks = [self._mark(each) for each in self.messages if isinstance(each, HumanMessage)]
        last = self._rows(_LAST_QUESTIONS, len(marks))
        return [row.digest for row in last if row.mark in marks and not row.deleted]

    def _known(self, messages: Sequence[BaseMessage]) -> dict[str | None, Row[Any]]:
        ids = {self._thread.digest(each.id): each.id for each in messages if each.id}
        with self._db.connect() as connection:
            return {ids[digest]: row for digest, row in self._thread.known(connection, ids).items()}

    def _mark(self, message: BaseMessage) -> str:
        return self._thread.mark(message_codec.role_of(message) or "", self._said(message))

    def _rows(self, statement: Any, most: int, **values: int) -> Sequence[Row[Any]]:
        return self._db.rows(statement, {**self._thread.values, "most": most, **values})

    def _replies(self, number: int, row: Row[Any]) -> tuple[list[BaseMessage], list[str]]:
        """The given replies to a stored message, and the marks of its stored replies."""
        rest = self.messages[number + 1 :]
        given = list(takewhile(lambda each: not isinstance(each, HumanMessage), rest))
        after = self._rows(_AFTER, len(given) + 1, after=row.position) if given else ()
        return given, [each.mark for each in takewhile(lambda each: each.role != "user", after)]

    def _past_replies(self, number: int, row: Row[Any]) -> int:
        """Where the new messages begin after a stored one. A turn keeps its first answer."""
        given, stored = self._replies(number, row)
        continues = not row.deleted and stored == [self._mark(m) for m in given[: len(stored)]]
        return number + 1 + len(stored if continues else given)

    def _resent(self) -> int:
        """Count the list's first messages that are stored already, judging by the user's words."""
        messages, turn = self.messages, message_codec.turn_start(self.messages)
        asks = [number for number, each in enumerate(messages) if isinstance(each, HumanMessage)]
        last = self._rows(_LAST_QUESTIONS, 2 * len(asks))[::-1]
        if not last:
            return 0
        marks = [self._mark(messages[number]) for number in asks]
        earlier = sum(number < turn for number in asks)
        if marks == [row.mark for row in last[-len(asks) :]]:
            # A single matching turn is the user repeating it, unless it only adds more replies.
            given, stored = self._replies(asks[-1], last[-1])
            grown = len(given) > len(stored) and stored == [*map(self._mark, given[: len(stored)])]
            if earlier or (grown and not last[-1].deleted):
                return self._past_replies(asks[-1], last[-1])
        if not earlier:
            return 0
        first = self._rows(_FIRST_QUESTIONS, len(asks))
        stored_as = {row.mark: row for row in (*first, *last)}
        matched = list(takewhile(stored_as.__contains__, marks[:earlier]))
        # A client resends a thread's start or its end. A match elsewhere is a coincidence.
        if matched and (matched[0] == first[0].mark or last[-1].mark in matched):
            return self._past_replies(asks[len(matched) - 1], stored_as[matched[-1]])
        return 0
