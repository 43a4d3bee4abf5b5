"""Storing guesses beside the memories that they are about. None of them changes a user's words."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import delete, insert, select

from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.sessions import Change
from langgraph_memory.memories import columns, forgetting, queueing, rows, writing
from langgraph_memory.memories.tables import citations, memories

_INSERT_CITATIONS = Prepared(insert(citations))


def set_note(change: Change, position: int, note: str | None) -> None:
    """Keep a model's rewording of a memory, and have the memory embedded again with it."""
    columns.set_columns(change, position, {"note": note, "vectors": None})


def set_facts(change: Change, position: int, facts: str) -> None:
    """Replace the facts that a memory was read for, and have the graph take the new ones."""
    columns.set_columns(change, position, {"facts": facts})
    queueing.requeue(change, [position])


def cite(change: Change, position: int, sources: Collection[int]) -> None:
    """Note which other memories the guesses about this row draw on.

    When one of them changes or goes, a memory loses its note and facts and is read again, and a
    summary is removed. The caller checks, in this transaction, that the sources stand.
    """
    own = {"session": change.session, "position": position}
    change.connection.execute(
        delete(citations).where(
            citations.c.session == change.session, citations.c.position == position
        )
    )
    if others := set(sources) - {position}:
        _INSERT_CITATIONS(change.connection, [own | {"source": each} for each in others])


def link(change: Change, memory_id: str, successor_id: str) -> bool:
    """Mark a memory as outdated by a later one, and say whether the link was allowed.

    The caller checks that the two are related.
    """
    old, new = (columns.current(change, each) for each in (memory_id, successor_id))
    if not old or not new or old["author"] != new["author"] or old["superseded_by"]:
        return False
    if (old["at"], old["position"]) >= (new["at"], new["position"]):
        return False
    if old["pinned"] or old["key"] is not None or {old["origin"], new["origin"]} & {"file", "item"}:
        return False  # These are replaced only by a call that names them.
    restored = select(memories.c.restored).where(
        memories.c.session == change.session, memories.c.position == old["position"]
    )
    if change.connection.scalar(restored) or _leads_to(change, new, memory_id):
        return False
    columns.set_columns(change, old["position"], {"superseded_by": successor_id})
    return True


def _leads_to(change: Change, row: rows.Values | None, memory_id: str) -> bool:
    """A repeat makes a memory later, so the order of times alone does not rule out a cycle."""
    while row and row["superseded_by"] not in (None, memory_id):
        row = columns.current(change, row["superseded_by"])
    return bool(row and row["superseded_by"])


def add_summary(
    change: Change, thread_id: str, text: str, at: datetime, sources: Collection[int]
) -> None:
    """Put a summary in the place of a thread's earlier one. It goes when any source does."""
    of_thread = memories.c.thread_key == rows.digest(thread_id)
    forgetting.remove(change, of_thread & (memories.c.origin == "summary"))
    draft = rows.draft(text, at=at, thread_id=thread_id, origin="summary")
    [row] = writing.add(change, [draft], None)
    cite(change, row["position"], sources)
