"""Counts the calls to language models and their tokens, for `status`."""

from typing import NamedTuple

from sqlalchemy import func, select

from langgraph_memory.extraction.tables import model_usage
from langgraph_memory.ledger.database import Database


class Usage(NamedTuple):
    """Tokens are as the providers report them."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    read_locally: int = 0


def count(db: Database, model: str, usage: Usage) -> None:
    amounts = usage._asdict()
    added = {name: model_usage.c[name] + amount for name, amount in amounts.items()}
    new = db.dialect.insert(model_usage).values(model=model, **amounts)
    db.change(new.on_conflict_do_update(index_elements=["model"], set_=added))


def totals(db: Database) -> Usage:
    """The usage of all models, since the store was made."""
    [sums] = db.rows(select(*(func.sum(model_usage.c[name]) for name in Usage._fields)))
    return Usage(*(int(each or 0) for each in sums))
