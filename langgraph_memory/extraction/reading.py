"""Stage 1: reads memories, by their model or locally, and stores the guesses beside their words."""

from collections.abc import Collection, Sequence
from itertools import groupby

from langgraph_memory.extraction import by_patterns, features, sources, usage, validating
from langgraph_memory.extraction.by_model import Batch, Outcome
from langgraph_memory.extraction.chat import REFUSED, Model, model_named
from langgraph_memory.extraction.failures import ModelUnavailableError
from langgraph_memory.extraction.sources import Source
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import SHARED, Change, Scope, changing
from langgraph_memory.memories import columns, guesses, rows
from langgraph_memory.memories.tables import memories
from langgraph_memory.types import Extraction

_UNREAD = memories.c.facts.is_(None)


def read(db: Database, session: str, positions: Collection[int]) -> None:
    """Give facts to those of these memories that have none. It blocks while a model reads.

    A memory whose model only an app has is read locally, and the app replaces those facts later.

    Raises:
        ModelUnavailableError: The rest must wait. What was read until then is saved.
    """
    unread = [
        sources.source(row)
        for page in rows.pages(sorted(positions))
        for row in db.rows(sources.query(session, memories.c.position.in_(page), _UNREAD))
    ]
    by_model: dict[Model | None, list[Source]] = {}
    for memory in sorted(unread):
        by_model.setdefault(model_named(db, memory.model), []).append(memory)
    if local := by_model.pop(None, None):
        _read_locally(db, session, local)
    failure = None
    for model, group in by_model.items():
        assert model
        try:
            read_by_model(model, session, group)
        except ModelUnavailableError as error:  # Another model's memories need not wait.
            failure = error
    if failure:
        raise failure


def _read_locally(db: Database, session: str, group: Sequence[Source]) -> None:
    # Before the transaction, which would otherwise keep other writers waiting.
    found = {each.position: _by_patterns(session, each, each.text) for each in group}
    with changing(db, Scope(session)) as change:
        for position in sources.unchanged(change, group, _UNREAD):
            columns.set_columns(change, position, {"facts": validating.encode(found[position])})


def read_by_model(model: Model, session: str, group: Sequence[Source]) -> None:
    """Read memories whose rows name this model, and save the guesses after each call.

    Raises:
        ModelUnavailableError: The rest must wait.
    """
    batch = Batch(model, session, group)
    begun: list[Outcome] = []  # The parts so far of a memory that takes several calls.
    try:
        for outcomes in batch.outcomes():
            outcomes = begun + outcomes
            last = outcomes[-1].part.memory
            cut = last.position if batch.is_waiting(last) else None
            begun = [each for each in outcomes if each.part.memory.position == cut]
            _save(model, session, outcomes[: len(outcomes) - len(begun)])
    except ModelUnavailableError:
        # Starting a long memory over after each rate limit might never finish it.
        if begun:
            memory = begun[0].part.memory
            rest = memory.text[sum(len(each.part.text) for each in begun) :]
            _save(model, session, [*begun, Outcome(begun[0].part._replace(text=rest))])
        raise


def _by_patterns(session: str, memory: Source, text: str) -> Extraction:
    if memory.kind not in ("fact", "passage") or not memory.is_for_graph:
        return Extraction()
    if memory.origin == "turn":  # In a quotation, "I" is someone else.
        text = features.unquoted(text[: by_patterns.READ])
    personal = memory.kind == "fact" and session != SHARED.key
    return by_patterns.extract(text, memory.author, personal=personal)


def _save(model: Model, session: str, outcomes: Sequence[Outcome]) -> None:
    """Store the guesses about whole memories, unless their sources have changed meanwhile."""
    if not outcomes:
        return
    grouped = {
        memory: list(parts) for memory, parts in groupby(outcomes, lambda each: each.part.memory)
    }
    found = [each.reading for each in outcomes if each.reading]
    others = [source for each in found for source in (*each.cites, *each.outdates)]
    with changing(model.db, Scope(session)) as change:
        standing = sources.unchanged(change, [*grouped, *others])
        for memory, parts in grouped.items():
            if memory.position in standing:
                _save_one(change, memory, parts, standing)
    if unread := sum(not all(each.reading for each in parts) for parts in grouped.values()):
        usage.count(model.db, model.name, usage.Usage(read_locally=unread))


def _save_one(change: Change, memory: Source, parts: Sequence[Outcome], standing: set[int]) -> None:
    extractions, note = [], None
    cited: set[int] = set()
    for part, reading, _ in parts:
        if reading and not standing.issuperset(each.position for each in reading.cites):
            reading = None
        if reading and reading.extraction.facts:
            extractions.append(reading.extraction)
        else:
            extractions += [reading.extraction] if reading else []
            extractions.append(_by_patterns(change.session, memory, part.text))
        if reading:
            note = reading.note
            cited.update(each.position for each in reading.cites)
            for old in reading.outdates:
                if old.position in standing:
                    guesses.link(change, old.id, memory.id)
    values: rows.Values = {"model_due": None}
    if any(part.refused for part in parts):
        values["model"] = REFUSED
    facts = validating.encode(validating.joined(extractions))
    before = columns.current(change, memory.id)
    if before and before["facts"] not in (None, facts):
        guesses.set_facts(change, memory.position, facts)
    columns.set_columns(change, memory.position, values | {"facts": facts})
    guesses.cite(change, memory.position, cited)
    if note:
        guesses.set_note(change, memory.position, note)
