"""One session's turn: purge if due, extract a batch's facts, and hand it to cognee."""

import asyncio
from collections.abc import Sequence

from langgraph_memory.extraction.facts import Extractor
from langgraph_memory.graph.engine import RefusedError, RejectedError, describe
from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.sessions import Scope, changing
from langgraph_memory.memories import rows
from langgraph_memory.memories.rows import Values
from langgraph_memory.types import Extraction
from langgraph_memory.worker import workers
from langgraph_memory.worker.claims import Claim, LostClaimError
from langgraph_memory.worker.engines import Engines


class Batches:
    """Takes sessions' turns for one worker."""

    def __init__(self, db: Database, engines: Engines, worker: str) -> None:
        self._db, self._engines, self._worker = db, engines, worker
        self._extractor = Extractor(db)

    async def take_turn(self, key: str) -> bool:
        """False means that another worker has the session."""
        with self._db.dialect.lock(key) as held:
            if not held:
                return False
            claim = Claim(self._db, key, self._worker, held)
            if claim.is_due and (not claim.must_drop or await self._drop(claim)):
                if batch := claim.batch():
                    await self._build(claim, batch)
                claim.release()
        return True

    async def _drop(self, claim: Claim) -> bool:
        claim.dropping()
        try:
            async with self._engines.writing(claim.key) as engine:
                claim.dropping()  # The wait may have been long: is the claim still ours?
                await engine.drop(self._engines.dataset(claim.key))
        except Exception as error:
            claim.drop_failed(describe(error))
            return False
        claim.dropped()
        return True

    async def _build(self, claim: Claim, batch: Sequence[Values]) -> None:
        try:
            if not self._engines.extracts:
                batch = await self._extractor.extract(claim, batch)
            if batch:
                await self._add(claim, batch)
        except LostClaimError:
            raise
        except Exception as error:
            # A worker that must make way has old keys, and its successor gets the rows' tries.
            if not workers.must_retire(self._db, self._worker):
                claim.fail(batch, describe(error), refused=isinstance(error, RefusedError))

    async def _add(self, claim: Claim, batch: Sequence[Values]) -> None:
        async with self._engines.writing(claim.key) as engine:
            with claim.changing() as change:
                if not (batch := claim.unchanged(change, batch)):
                    return
                change.set(torn=True)
                for row in batch:
                    if row["facts"] is None:  # Facts mark a row as one that cognee may hold.
                        claim.save_facts(change, row, Extraction())
            memories = [(rows.record(r), Extraction.model_validate_json(r["facts"])) for r in batch]
            try:
                found = await engine.add(self._engines.dataset(claim.key), memories)
                self._engines.settle()
                claim.acknowledge(batch, found)
            except RejectedError:
                with claim.changing() as change:
                    change.set(torn=False)
                raise
            except (Exception, asyncio.CancelledError):
                # If the claim was lost, its new holder may have purged before this write landed.
                with changing(self._db, Scope(claim.key)) as change:
                    change.outdate(purge=change.now, due=change.now)
                raise
