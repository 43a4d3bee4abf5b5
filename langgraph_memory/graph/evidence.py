"""The app's side of `ask`: embedding what the retrievers compare, and wording what they found."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import tzinfo
from typing import NamedTuple

from sqlalchemy import select

from langgraph_memory.extraction.answering import Passage
from langgraph_memory.graph import parts
from langgraph_memory.graph.parts import Part
from langgraph_memory.graph.tables import graph_parts, graph_vectors
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import Scope, changing
from langgraph_memory.ledger.tables import sessions
from langgraph_memory.memories import reading, rows
from langgraph_memory.search.embedding import Embedder
from langgraph_memory.types import Record

TERMS_AT_ONCE = 96
EARLIER = "(earlier, and outdated by a later memory) "


class Lead(NamedTuple):
    """A passage that a retriever found. It holds no text, as it passes through the ledger."""

    session: str
    position: int
    number: int
    facts: Sequence[int] = ()
    """The indexes, among the part's facts, of those that the retriever found."""


def embed_terms(
    db: Database, embedder: Embedder, session: str, positions: Collection[int], dimensions: int
) -> Iterator[None]:
    """Embed the entities and facts of these memories that have no vector, a page at each step."""
    epoch = select(sessions.c.epoch).where(sessions.c.key == session).scalar_subquery()
    current = (graph_vectors.c.session == session) & (graph_vectors.c.built > epoch)
    built = parts.positions(db, session)
    terms = {
        parts.digest(session, term): (term, position)
        for position, its_parts in parts.load(db, session, positions).items()
        for part in its_parts
        for term in part.terms()
    }
    digests = list(terms)
    for start in range(0, len(digests), TERMS_AT_ONCE):
        page = digests[start : start + TERMS_AT_ONCE]
        stored = select(graph_vectors.c.digest).where(current, graph_vectors.c.digest.in_(page))
        if new := list(set(page).difference(row.digest for row in db.rows(stored))):
            vectors = embedder.documents([terms[digest][0] for digest in new])
            values = [
                # A term so long that it has several vectors is known by its beginning.
                {"digest": digest, "position": terms[digest][1], "vector": vector[: 2 * dimensions]}
                for digest, vector in zip(new, vectors, strict=True)
            ]
            _save_vectors(db, session, values, max(built.values(), default=0))
        yield


def _save_vectors(db: Database, session: str, values: list[rows.Values], read_at: int) -> None:
    """Store the vectors of the memories whose parts are still those that were read."""
    with changing(db, Scope(session)) as change:
        unchanged = select(graph_parts.c.position).where(
            graph_parts.c.session == session,
            graph_parts.c.position.in_({each["position"] for each in values}),
            graph_parts.c.built <= read_at,
        )
        standing = set(change.connection.scalars(unchanged))
        common = {"session": session, "built": change.clock}
        if kept := [each | common for each in values if each["position"] in standing]:
            new = db.dialect.insert(graph_vectors)
            replaced = {name: new.excluded[name] for name in ("position", "built", "vector")}
            change.connection.execute(
                new.on_conflict_do_update(index_elements=["session", "digest"], set_=replaced), kept
            )


def read_evidence(
    db: Database, leads: Sequence[Lead], zone: tzinfo, *, summaries: bool
) -> list[Passage]:
    """Word the leads from the ledger as it is now, so that nothing deleted or replaced is shown.

    An outdated memory is marked, and comes after the memory that outdates it.
    """
    records: dict[tuple[str, int], Record] = {}
    stored: dict[tuple[str, int, int], Part] = {}
    for session in {lead.session for lead in leads}:
        wanted = {lead.position for lead in leads if lead.session == session}
        # In this order, a memory that changes in between has no parts and is left out.
        for row in reading.at_positions(db, session, wanted):
            records[session, row.position] = rows.record(row._asdict())
        for position, its_parts in parts.load(db, session, wanted).items():
            stored |= {(session, position, part.number): part for part in its_parts}
    shown: dict[tuple[str, str, int], Passage] = {}
    for lead in leads:
        record, part = records.get(lead[:2]), stored.get(lead[:3])
        if record is None or part is None:
            continue
        if record.superseded_by and (later := reading.get(db, lead.session, record.superseded_by)):
            text = _entry(later, later.text[: 2 * len(record.text) + 1000], zone)
            shown.setdefault((lead.session, later.id, 0), Passage(lead.session, later.id, text))
        passage = part.summary(record.text) if summaries else part.passage(record.text)
        found = {fact for index, fact in enumerate(part.facts()) if index in lead.facts}
        facts = [f"- {fact}" for fact in part.stated() if fact in found]
        text = "\n".join([_entry(record, passage, zone), *facts])
        shown[lead.session, record.id, part.number] = Passage(lead.session, record.id, text)
    return list(shown.values())


def _entry(record: Record, passage: str, zone: tzinfo) -> str:
    local = record.at
    with suppress(OverflowError):  # The first or last day of the calendar.
        local = local.astimezone(zone)
    # Not strftime, which does not pad a year before 1000 on every platform.
    when = local.isoformat(" ")[:16]
    mark = EARLIER if record.superseded_by else ""
    who = f"{record.author}: " if record.author else ""
    note = f" (that is: {record.note})" if record.note and record.note != passage else ""
    return f"[{when}] {mark}{who}{passage}{note}"
