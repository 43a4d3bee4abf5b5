"""Getting a batch's facts into the ledger, by a language model or by the local extractor."""

import asyncio
import time
from collections.abc import Sequence

import numpy as np

from langgraph_memory.extraction import by_patterns as entities
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import Change
from langgraph_memory.memories import forgetting, reading, rows, writing
from langgraph_memory.memories.reading import LIVE
from langgraph_memory.memories.rows import Values
from langgraph_memory.memories.tables import memories
from langgraph_memory.search.entry import Query
from langgraph_memory.search.indexes import Indexes, locked
from langgraph_memory.search.ranking import rank
from langgraph_memory.types import Record
from langgraph_memory.worker import claims
from langgraph_memory.worker.claims import Claim

NEWEST = 30
RELATED = 3
MOST_EARLIER = 80
SHORT = 1_000
"""Only a memory up to this long is superseded: a longer one seldom goes out of date whole."""


class Extractor:
    """Facts are saved before cognee sees them, so a retry or a rebuild calls no model."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._indexes = Indexes()

    async def extract(self, claim: Claim, batch: Sequence[Values]) -> Sequence[Values]:
        """Give each row its facts, and return those that are still current."""
        new = [row for row in batch if row["facts"] is None]
        if new and new[0]["model"]:
            await self._by_model(claim, new)
        elif new:
            found = {row["id"]: entities.extract(row["text"], row["author"]) for row in new}
            with claim.changing() as change:
                for row in claim.unchanged(change, new):
                    claim.save_facts(change, row, found[row["id"]])
        return [row for row in batch if row["facts"] is not None]

    async def _by_model(self, claim: Claim, new: Sequence[Values]) -> None:
        from langgraph_memory.extraction.by_model import read

        records = [rows.record(row) for row in new]
        earlier = await asyncio.to_thread(self._earlier, claim.key, new)
        readings = await read(
            new[0]["model"],
            records,
            earlier=earlier,
            distil={row["id"] for row in new if row["origin"] == "turn"},
            on_call=lambda: claims.count_model_calls(self._db),
        )
        versions = {record.id: record.version for record in earlier}
        versions |= {row["id"]: row["version"] for row in new if _may_be_superseded(row)}
        with claim.changing() as change:
            kept = [
                row
                for row in claim.unchanged(change, new)
                if _distil(change, row, readings[row["id"]].distilled)
            ]
            for row in kept:
                claim.save_facts(change, row, readings[row["id"]].extraction)
            for row in kept:
                # What expires would take the memory that it superseded with it.
                if row["expires"] is None and row["source"] is None and row["origin"] != "item":
                    for old in versions.keys() & set(readings[row["id"]].replaces) - {row["id"]}:
                        writing.supersede(change, old, versions[old], row["id"])

    def _earlier(self, key: str, new: Sequence[Values]) -> list[Record]:
        """The memories that the new ones might contradict: the newest, and the most alike."""
        asking = [row for row in new if row["source"] is None]
        if not asking:
            return []
        [cached] = self._indexes.get([key])
        self._indexes.follow(self._db, cached)
        alike: dict[int, float] = {}
        with locked([cached]) as indexes:
            for row in asking:
                # A long memory has several vectors; the app may not have made any yet.
                whole = row["vectors"] and len(row["text"]) <= SHORT // 2
                vector = np.frombuffer(row["vectors"], np.float16).astype("f4") if whole else None
                query = Query(
                    row["text"][:SHORT], vector, RELATED + 1, time.time(), calibrated=False
                )
                for place, each in enumerate(rank(indexes, query)):
                    alike[each.position] = min(place, alike.get(each.position, place))
        newest = (
            LIVE.where(memories.c.facts.is_not(None))
            .order_by(memories.c.position.desc())
            .limit(NEWEST)
        )
        found = list(self._db.rows(newest, {"session": key, "now": time.time()}))
        found += sorted(reading.at_positions(self._db, key, alike), key=lambda r: alike[r.position])
        taken = {row["id"] for row in new}
        chosen = {
            row.id: rows.record(row._mapping)
            for row in found
            if row.id not in taken
            and row.model == new[0]["model"]
            and _may_be_superseded(row._asdict())
        }
        return list(chosen.values())[:MOST_EARLIER]


def _may_be_superseded(row: Values) -> bool:
    """A key or a file has its own way to replace a memory."""
    return row["key"] is None and row["source"] is None and len(row["text"]) <= SHORT


def _distil(change: Change, row: Values, text: str | None) -> bool:
    """Put a turn's durable facts in its place. False means that it was small talk."""
    if text is None:
        return True
    if not text.strip():
        forgetting.remove(change, memories.c.position == row["position"])
        return False
    # The stamp must change with the text, but stay before the mark of a `flush` that waits.
    values = {"text": text, "origin": None, "vectors": None, "stamp": row["stamp"] - 1}
    writing.set_columns(change, row["position"], values)
    row.update(values)
    return True
