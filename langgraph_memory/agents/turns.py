"""What this process knows of the turns in progress.

None of it is in a graph's state, because a checkpointer would save the memories' text.
"""

from collections import OrderedDict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage

from langgraph_memory.agents import runs
from langgraph_memory.agents.messages import questions
from langgraph_memory.context.prompt import Context
from langgraph_memory.types import Record

CAPACITY = 2_048
"""How many entries are kept. A turn that fails or pauses never removes its own."""


@dataclass
class Turn:
    """A user's message and the model calls that answer it."""

    questions: list[BaseMessage]
    """The user's messages. A summary may have taken their place in the state since."""
    shown: dict[str, Any] = field(default_factory=dict)
    forgotten: dict[str, Record] = field(default_factory=dict)
    reached_model: bool = False
    is_stored: bool = False
    """Whether the user's messages are in the transcript."""
    keys: list[Hashable] = field(default_factory=list)
    contexts: dict[int, Context] = field(default_factory=dict)
    """What the model was last shown, by the identity of the options that chose it."""

    def steady(self, options: object, context: Context) -> Context:
        """What the last call of this turn was shown, unless a memory in it has changed or gone.

        A tool loop's prompt then only grows at its end, so a provider's prompt cache holds.
        """
        last = self.contexts.get(id(options))
        if last is None or not _memories(last) <= _memories(context):
            self.contexts[id(options)] = last = context
        return last

    def show(self, records: Iterable[Any]) -> None:
        """Note records or hits, which a checkpointer may have turned into dicts."""
        self.shown |= {runs.field(each, "id"): each for each in records}

    def read_tool_results(self, messages: Iterable[BaseMessage]) -> bool:
        """Note what the memory tools found and forgot, and say whether they forgot more."""
        before = len(self.forgotten)
        for message in messages:
            if not isinstance(message, ToolMessage) or not isinstance(message.artifact, list):
                continue
            if message.name in ("add_tool", "search_tool", "update_tool"):
                self.show(message.artifact)
            elif message.name == "forget_tool":
                known = filter(None, map(_forgotten.get, map(str, message.artifact)))
                self.forgotten |= {record.id: record for record in known}
        return len(self.forgotten) > before


def _memories(context: Context) -> set[tuple[str, str, str | None]]:
    return {(hit.id, hit.text, hit.superseded_by) for hit in (*context.profile_hits, *context.hits)}


_turns: OrderedDict[Hashable, Turn] = OrderedDict()
_forgotten: OrderedDict[str, Record] = OrderedDict()
_blocked: OrderedDict[Hashable, None] = OrderedDict()


def _put(table: OrderedDict[Any, Any], key: Hashable, value: object) -> None:
    table.pop(key, None)
    table[key] = value
    while len(table) > CAPACITY:
        table.popitem(last=False)


def _key(thread: Hashable, message: BaseMessage) -> Hashable:
    return thread, message.id or hash(message.text)


def begin(thread: Hashable, messages: Sequence[BaseMessage]) -> Turn:
    """Start the turn in which these messages end."""
    turn = Turn(questions(messages))
    follow(thread, turn, [])
    return turn


def follow(thread: Hashable, turn: Turn, replies: Iterable[BaseMessage]) -> None:
    """Let the turn's question and these replies lead to it."""
    for message in (*turn.questions[-1:], *replies):
        turn.keys.append(_key(thread, message))
        _put(_turns, turn.keys[-1], turn)


def find(thread: Hashable, messages: Sequence[BaseMessage]) -> Turn | None:
    """The turn in which these messages end: by its question or, if that has gone, by a reply."""
    found = (_turns.get(_key(thread, each)) for each in questions(messages)[-1:] or messages[::-1])
    return next(filter(None, found), None)


def end(turn: Turn) -> None:
    """Drop a turn that is stored."""
    for key in turn.keys:
        _turns.pop(key, None)
    for memory_id in turn.forgotten:
        _forgotten.pop(memory_id, None)


def block(thread: Hashable, asked: Iterable[BaseMessage]) -> None:
    """Note messages that never reached the model. A client may resend them with new ids."""
    for message in asked:
        _put(_blocked, (thread, hash(message.text)), None)


def unblock(thread: Hashable, asked: Iterable[BaseMessage]) -> None:
    """Note that the model has seen these words after all."""
    for message in asked if _blocked else ():
        _blocked.pop((thread, hash(message.text)), None)


def unblocked(thread: Hashable, messages: Sequence[BaseMessage]) -> Sequence[BaseMessage]:
    """Leave out the turns that were blocked."""
    if not _blocked:
        return messages
    kept, is_blocked = [], False
    for message in messages:
        if message.type == "human":
            is_blocked = (thread, hash(message.text)) in _blocked
        if not is_blocked:
            kept.append(message)
    return kept


def note_forgotten(records: Iterable[Record]) -> None:
    """Hold what `forget_tool` deleted until its turn is stored, with their words masked."""
    for record in records:
        _put(_forgotten, record.id, record)
