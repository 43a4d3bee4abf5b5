"""Questions for the worker and its replies, passed through the ledger."""

import json
import secrets
import time
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import delete, insert, select, update

from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.worker.tables import requests, workers
from langgraph_memory.worker.workers import SILENCE

ABANDONED = 1_800


Message = dict[str, Any]
_OPEN = Prepared(select(requests.c.id).where(requests.c.reply.is_(None)).limit(1))


def submit(db: Database, keys: Sequence[str], body: Message) -> str:
    request = secrets.token_hex(16)
    values = {"sessions": " ".join(keys), "asked": time.time(), "body": json.dumps(body)}
    db.change(insert(requests).values(id=request, **values))
    return request


def reply_to(db: Database, request: str) -> Message | None:
    """The reply; empty while there is none yet; None if a change has voided the request."""
    found = db.rows(select(requests.c.reply).where(requests.c.id == request))
    return json.loads(found[0].reply or "{}") if found else None


def withdraw(db: Database, request: str) -> None:
    db.change(delete(requests).where(requests.c.id == request))


def take(
    db: Database, worker: str, besides: Collection[str]
) -> tuple[str, list[str], Message] | None:
    """Take the oldest request that no live worker is at. `besides` are those that this one is."""
    if not any_open(db):
        return None
    others = (workers.c.seen > time.time() - SILENCE) & (workers.c.id != worker)
    free = requests.c.owner.is_(None) | requests.c.owner.not_in(select(workers.c.id).where(others))
    free &= requests.c.reply.is_(None) & requests.c.id.not_in(list(besides))
    for row in db.rows(select(requests).where(free).order_by(requests.c.asked).limit(1)):
        if db.change(update(requests).where(requests.c.id == row.id, free).values(owner=worker)):
            return row.id, row.sessions.split(), json.loads(row.body)
    return None


def answer(db: Database, request: str, reply: Message) -> None:
    db.change(
        update(requests).where(requests.c.id == request).values(reply=json.dumps(reply), body="{}")
    )


def any_open(db: Database) -> bool:
    return bool(db.rows(_OPEN))


def drop_abandoned(db: Database) -> None:
    old = requests.c.asked < time.time() - ABANDONED
    if db.rows(select(requests.c.id).where(old).limit(1)):
        db.change(delete(requests).where(old))
