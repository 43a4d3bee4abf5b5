"""Chats with a past, and the prompts that they lead to."""

import uuid
from datetime import UTC, datetime, timedelta

CHORES = [
    "how do I descale a kettle?",
    "what's the capital of Mongolia?",
    "write a limerick about a goose",
    "convert 40 miles to km",
]
LIFE = [
    "My name is Ottoline and I teach chemistry in Norwich.",
    "My brother Caspar lives in Ottawa with his two boys.",
    "I play the cello in an amateur quartet on Thursdays.",
    "We have a tabby cat called Pilchard.",
    "I drive a 2015 Honda Jazz.",
    "My husband Renzo works night shifts at the hospital.",
    "I support Ipswich Town, sadly.",
    "Our allotment is plot 14, by the railway.",
]


def ago(days):
    return datetime.now(UTC) - timedelta(days=days)


def tell(session, *said, days=0, reply="Noted."):
    """Say each text in a thread of its own, some days ago."""
    for text in said:
        turn = [("user", text), ("assistant", reply)]
        session.conversation(uuid.uuid4().hex).append(turn, at=ago(days))


def shown(session, *said, **options):
    """All the memory in the prompt for these messages of a new thread."""
    found = session.context([("user", text) for text in said], **options)
    return f"{found.profile}\n{found.recalled}"


def recalled(session, *said):
    """What recall alone gives, as it would for a memory that the profile has no room for."""
    return session.context([("user", text) for text in said], profile_tokens=0).recalled


def wishes(session):
    """The part of the profile that the model is told to follow."""
    return session.profile().partition("Standing wishes:")[2].partition("\nFacts:")[0]
