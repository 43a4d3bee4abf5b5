"""Questions for the worker's retrievers, and its replies, passed through the ledger."""

import secrets
import time
from datetime import datetime
from typing import NamedTuple

import numpy as np
from pydantic import Field
from sqlalchemy import Connection, bindparam, delete, insert, select, update

from langgraph_memory.graph.evidence import Lead
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.search.entry import Vectors
from langgraph_memory.types import AskMode, Frozen
from langgraph_memory.worker.tables import requests

ABANDONED = 600
"""After this many seconds a request is dropped. An app that still waits for it asks again."""

_this = requests.c.id == bindparam("request")
_SUBMIT = Prepared(insert(requests))
_REPLY = Prepared(select(requests.c.reply).where(_this))
_ANSWER = Prepared(update(requests).where(_this))
_WITHDRAW = Prepared(delete(requests).where(_this))
_OPEN = Prepared(select(requests).where(requests.c.reply.is_(None)).order_by(requests.c.asked))


class Question(Frozen):
    """What a retriever needs to know of a question, besides its vector."""

    sessions: tuple[str, ...]
    mode: AskMode
    period: tuple[datetime | None, datetime | None]
    strict: bool = True
    """Whether every entity and fact must have its vector. In a busy session, new ones never do."""


class Reply(Frozen):
    """What the retrievers found, or why they could not search."""

    leads: list[Lead] = Field(default_factory=list)
    unembedded: dict[str, list[int]] = Field(default_factory=dict)
    """The positions, by session, of memories whose entities and facts the app must embed first."""
    error: str | None = None


class Request(NamedTuple):
    id: str
    question: Question
    vector: Vectors


def submit(db: Database, question: Question, vector: Vectors) -> str:
    request = secrets.token_hex(16)
    values = {"vector": vector.astype(np.float32).tobytes(), "body": question.model_dump_json()}
    with db.write() as connection:
        _SUBMIT(connection, {"id": request, "asked": time.time(), **values})
    return request


def reply_to(db: Database, request: str) -> Reply | None:
    """The reply, or None while there is none.

    Raises:
        LookupError: The request was dropped.
    """
    reply = db.rows(_REPLY, {"request": request})[0].reply
    return None if reply is None else Reply.model_validate_json(reply)


def withdraw(db: Database, request: str) -> None:
    with db.write() as connection:
        _WITHDRAW(connection, {"request": request})


def unanswered(db: Database) -> list[Request]:
    """The requests that wait, oldest first."""
    return [
        Request(row.id, Question.model_validate_json(row.body), np.frombuffer(row.vector, "f4"))
        for row in db.rows(_OPEN)
    ]


def answer(connection: Connection, request: str, reply: Reply) -> None:
    _ANSWER(connection, {"request": request, "reply": reply.model_dump_json()})


def drop_abandoned(db: Database) -> None:
    now = time.time()
    old = ~requests.c.asked.between(now - ABANDONED, now + ABANDONED)
    if db.rows(select(requests.c.id).where(old).limit(1)):
        db.change(delete(requests).where(old))
