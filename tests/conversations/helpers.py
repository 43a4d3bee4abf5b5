"""What the tests of conversations share."""

from langchain_core.messages import AIMessage, HumanMessage
from sqlalchemy import select

from langgraph_memory.ledger.tables import metadata


def turn(number):
    return [HumanMessage(f"question {number}", id=f"q{number}"), AIMessage("ok", id=f"a{number}")]


def calling(*ids, **arguments):
    return AIMessage("", tool_calls=[{"id": id, "name": "look", "args": arguments} for id in ids])


def texts(items):
    return [str(each.text) for each in items]


def stored(memory):
    """Every text in every table."""
    rows = [row for t in metadata.sorted_tables for row in memory._backend.db.rows(select(t))]
    return "\n".join(value for row in rows for value in row if isinstance(value, str))
