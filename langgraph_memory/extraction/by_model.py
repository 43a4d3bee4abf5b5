"""Reads many memories with a language model, in calls that fit it.

A call that is too large is made again, smaller. A call that fails for another reason is halved
until the memory to blame is found, so that one memory holds up no other.
"""

import json
from collections import deque
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from langgraph_memory.errors import ModelError
from langgraph_memory.extraction import prompts, sources, validating
from langgraph_memory.extraction.chat import Model
from langgraph_memory.extraction.failures import (
    CutError,
    FilteredError,
    MalformedError,
    ModelUnavailableError,
    TooLargeError,
    TooSlowError,
)
from langgraph_memory.extraction.outdating import Earlier
from langgraph_memory.extraction.providers import Room
from langgraph_memory.extraction.sources import Source
from langgraph_memory.extraction.texts import split, tokens
from langgraph_memory.extraction.validating import Item, Reading

LONGEST = 100_000
"""How many characters of a memory a model reads."""

_PER_CALL = 40
_MOST_EARLIER = 60
_BLOCK_TOKENS = 35
_SMALLEST_PART = 100  # In tokens.


class Part(NamedTuple):
    """All of a memory's text, or a piece of a long one."""

    memory: Source
    text: str
    turns: Sequence[Source] = ()

    @property
    def answer_tokens(self) -> int:
        """An estimate: the note repeats the text, and so do the entities and facts together."""
        return 80 + tokens(self.text) * (3 if validating.wants_note(self.memory) else 2)


class Outcome(NamedTuple):
    """With no reading, the model could not read the part."""

    part: Part
    reading: Reading | None = None
    refused: bool = False
    """Whether the provider refuses this text, so that it must not be sent again."""


_PROBE = Source(
    0, 0, "", "Ana lives in Porto.", None, None, "add", "fact", datetime(2025, 1, 1, tzinfo=UTC)
)


class Batch:
    """One session's memories, on their way through one model."""

    def __init__(self, model: Model, session: str, memories: Sequence[Source]) -> None:
        self._model, self._session = model, session
        self._waiting = deque(Part(each, each.text[:LONGEST]) for each in memories)
        self._unread = {each.position for each in memories}
        self._refused: set[int] = set()
        self._earlier = Earlier(model.db, session, model.name, memories)
        self._system = prompts.instructions(model)
        self._overhead = tokens(self._system + json.dumps(prompts.schema(model, [], [])))
        self._first_room = model.room

    def outcomes(self) -> Iterator[list[Outcome]]:
        """Yield the outcomes of each call. The parts of a memory follow each other.

        Raises:
            ModelUnavailableError: The rest must wait.
        """
        while self._waiting:
            yield from self._read(self._next_call())

    def is_waiting(self, memory: Source) -> bool:
        return any(part.memory.position == memory.position for part in self._waiting)

    def _next_call(self) -> list[Part]:
        room = self._model.room
        for_parts = (room.input - self._overhead) * 3 // 4  # Earlier memories get the rest.
        longest = max(min(for_parts, room.output // 3), _SMALLEST_PART)
        parts: list[Part] = []
        while self._waiting and len(parts) < _PER_CALL:
            memory, text, _ = self._waiting.popleft()
            if tokens(text) > longest:
                text, *rest = split(text, len(text) * longest // tokens(text))
                self._waiting.appendleft(Part(memory, "".join(rest)))
            part = Part(memory, text, sources.turns_around(self._model.db, self._session, memory))
            grown = [*parts, part]
            if parts and (
                _answer_tokens(grown) > room.output or tokens(self._blocks(grown)) > for_parts
            ):
                self._waiting.appendleft(part)
                break
            parts = grown
        return parts

    def _read(self, parts: list[Part]) -> Iterator[list[Outcome]]:
        """Read the parts with their surroundings, then without, and then in halves."""
        bare = [part._replace(turns=()) for part in parts]
        earlier = self._fitting_earlier(parts)
        is_smallest = len(parts) == 1 and tokens(parts[0].text) <= _SMALLEST_PART + 1
        tries = [(parts, earlier)]
        if earlier or parts != bare or len(parts) == 1:
            tries.append((bare, []))
        failure: ModelError | None = None
        for shown, shown_earlier in tries:
            try:
                outcomes = self._call(shown, shown_earlier)
            except ModelUnavailableError:
                raise
            except TooLargeError as error:
                if not is_smallest:
                    self._shrink(shown, shown_earlier, error)
                    return
                failure = error
            except ModelError as error:
                failure = error
            else:
                yield self._finish(outcomes)
                return
        if isinstance(failure, TooSlowError):
            raise ModelUnavailableError(str(failure))
        if not isinstance(failure, FilteredError | TooLargeError) and not self._can_read():
            yield self._finish([Outcome(part) for part in parts])
        elif len(parts) == 1:
            if isinstance(failure, TooLargeError):  # This text was to blame, not the calls' size.
                self._model.shrink(self._first_room)
            refused = not isinstance(failure, MalformedError | TooLargeError)
            yield self._finish([Outcome(parts[0], refused=refused)])
        else:
            # The second half goes back in the line, which keeps the parts in order.
            half = len(parts) // 2
            self._waiting.extendleft(reversed(parts[half:]))
            yield from self._read(parts[:half])

    def _finish(self, outcomes: list[Outcome]) -> list[Outcome]:
        for part, _, refused in outcomes:
            (self._refused.add if refused else self._unread.discard)(part.memory.position)
        return outcomes

    def _shrink(self, parts: list[Part], earlier: Sequence[Source], error: TooLargeError) -> None:
        divisor = 4 if isinstance(error, TooSlowError) else 2
        sent = tokens(self._blocks(parts, earlier))
        smaller = Room(self._overhead + sent // divisor, _answer_tokens(parts) // divisor)
        if isinstance(error, CutError):
            smaller = smaller._replace(input=self._model.room.input)
        self._model.shrink(smaller)
        self._waiting.extendleft(reversed(parts))

    def _can_read(self) -> bool:
        """Send a harmless memory, to tell a fault of the model from one that a memory causes."""
        try:
            self._call([Part(_PROBE, _PROBE.text)], [])
        except MalformedError, TooLargeError:
            return False
        except ModelError as error:
            raise ModelUnavailableError(str(error), getattr(error, "wait", None)) from None
        return True

    def _fitting_earlier(self, parts: Sequence[Part]) -> list[Source]:
        room = self._model.room.input - self._overhead - tokens(self._blocks(parts))
        found = self._earlier.candidates([part.memory for part in parts], self._unread)
        fitting = []
        for each in found[:_MOST_EARLIER]:
            if (room := room - _BLOCK_TOKENS - tokens(each.text)) < 0:
                break
            fitting.append(each)
        return fitting

    def _blocks(self, parts: Sequence[Part], earlier: Sequence[Source] = ()) -> str:
        """The earlier memories, and then each new one among its turns, none of them twice."""
        blocks = [
            prompts.memory_block("earlier", f"e{number}", each, each.text)
            for number, each in enumerate(earlier, 1)
        ]
        shown = {part.memory.position for part in parts} | self._refused
        for number, (memory, text, turns) in enumerate(parts, 1):
            distil = validating.wants_note(memory) and text == memory.text
            own = prompts.memory_block("memory", f"m{number}", memory, text, distil)
            around = [(t.position, prompts.turn_block(t)) for t in turns if t.position not in shown]
            blocks += [block for _, block in sorted([(memory.position, own), *around])]
            shown.update(turn.position for turn in turns)
        return "\n".join(blocks)

    def _call(self, parts: Sequence[Part], earlier: Sequence[Source]) -> list[Outcome]:
        new = {f"m{number}": part for number, part in enumerate(parts, 1)}
        old = {f"e{number}": each for number, each in enumerate(earlier, 1)}
        schema = prompts.schema(self._model, list(new), list(old))
        answer = self._model.json(self._system, self._blocks(parts, earlier), schema)
        items = answer.get("memories") if isinstance(answer, dict) else answer
        if not isinstance(items, list):
            raise MalformedError(f"the model {self._model.title} gave a malformed answer")
        by_label: dict[str, list[Item]] = {}
        for item in (each for each in items if isinstance(each, dict)):
            by_label.setdefault(validating.text_of(item.get("source")), []).append(item)
        labelled = old | {label: part.memory for label, part in new.items()}
        types = prompts.entity_types(self._model)
        return [
            Outcome(
                part, validating.check(by_label[label], *part, labelled, types, self._earlier.judge)
            )
            if label in by_label
            else Outcome(part)
            for label, part in new.items()
        ]


def _answer_tokens(parts: Sequence[Part]) -> int:
    return sum(part.answer_tokens for part in parts)
