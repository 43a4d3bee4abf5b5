"""Looks over a whole session: links repeats and what is outdated, and merges an entity's names."""

import logging
import time
from collections.abc import Iterable, Iterator

from sqlalchemy import select, text

from langgraph_memory.errors import ModelError
from langgraph_memory.extraction import aliases, outdating, reading, sources, summaries
from langgraph_memory.extraction.chat import Model, model_named
from langgraph_memory.extraction.dates import TIME_WORDS
from langgraph_memory.extraction.sources import Source
from langgraph_memory.extraction.tables import improvements
from langgraph_memory.extraction.texts import stems, words
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import Scope, changing
from langgraph_memory.memories import guesses
from langgraph_memory.memories.tables import AWAITS_MODEL, memories

EVERY = 25
"""A session is improved again once it has this many new memories and replies."""

log = logging.getLogger(__name__)


def improve(db: Database, session: str, model: Model | None, *, read: bool = True) -> None:
    """Read the session's unread memories, and then make every guess that needs several of them.

    `read` is off where a cognee server finds the facts.

    Raises:
        ModelUnavailableError: The model cannot be used. All that needs none has been done.
    """
    try:
        if read:
            _read_the_rest(db, session, model)
    finally:
        _link_and_merge(db, session)
    if model:
        summaries.summarise(model, session, since=0, quiet=0)


def improve_if_due(db: Database, session: str, model: Model | None = None) -> None:
    """Improve a session that has grown. With no `model`, the one that its memories name is used."""
    own = improvements.c.session == session
    last = db.value(select(improvements.c.position).where(own)) or 0
    since = select(memories.c.position, memories.c.model).where(
        memories.c.session == session, memories.c.position > last
    )
    new = db.rows(since.order_by(memories.c.position.desc()).limit(EVERY))
    if len(new) < EVERY or not (model := model or model_named(db, new[0].model)):
        return
    with changing(db, Scope(session)) as change:
        if not sources.any_left(change):  # It was erased meanwhile.
            return
        mark = db.dialect.insert(improvements).values(session=session, position=change.clock)
        later = {"position": change.clock}
        change.connection.execute(
            mark.on_conflict_do_update(index_elements=["session"], set_=later)
        )
    _link_and_merge(db, session)
    try:
        summaries.summarise(model, session, since=last, quiet=summaries.FINISHED_AFTER)
    except ModelError as error:  # The next memory that the model is to read reports this.
        log.info("threads were not summarised: %s", error)


def _read_the_rest(db: Database, session: str, model: Model | None) -> None:
    queued = memories.c.job.is_not(None) & memories.c.model.is_(None)
    local = db.rows(select(memories.c.position).where(memories.c.session == session, queued))
    reading.read(db, session, [row.position for row in local])
    if model:
        not_leased = memories.c.model_due <= time.time()
        unread = sources.query(session, memories.c.model == model.name, not_leased)
        found = db.rows(unread.where(text(AWAITS_MODEL)))
        reading.read_by_model(model, session, sorted(map(sources.source, found)))


def _link_and_merge(db: Database, session: str) -> None:
    statements = sources.statements(db, session)
    # A memory that a model has read was compared with the earlier ones then, and better.
    local = [each for each in statements if each.model is None]
    if links := [*_repeats(statements), *outdating.plainly_outdated(local)]:
        with changing(db, Scope(session)) as change:
            standing = sources.unchanged(change, [each for link in links for each in link])
            for old, new in links:
                if standing.issuperset((old.position, new.position)):
                    guesses.link(change, old.id, new.id)
    aliases.merge(db, session)


def _repeats(statements: Iterable[Source]) -> Iterator[tuple[Source, Source]]:
    """Pair each statement with the last that has the same words, and passes the same filters."""
    latest: dict[tuple[object, ...], Source] = {}
    for each in sorted(statements, key=lambda each: (each.at, each.position), reverse=True):
        said = words(each.text)
        # "I ran today" tells of another run each time, and "yes, the blue one" of another thing.
        if len(said) < 3 or each.note or TIME_WORDS.intersection(stems(each.text)):
            continue
        last = latest.setdefault((each.author, each.labels, each.metadata, each.kind, *said), each)
        if last.text != each.text:  # Equal texts are one hit already.
            yield each, last
