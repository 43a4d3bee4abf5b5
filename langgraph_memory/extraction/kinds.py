"""Guesses what a message is: a lasting fact, an instruction, a request, someone else's words…

A small network reads the message's words three at a time and keeps the strongest signs, so a fact
counts wherever it stands in a long message. It also reads the message's vector, if there is one.
`benchmarks/fit_context.py` fits it.
"""

import re
from collections import OrderedDict
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from langgraph_memory.extraction import features
from langgraph_memory.extraction.features import Floats
from langgraph_memory.types import Kind

WEIGHTS = Path(__file__).with_name("classifiers.npz")
STATED = ("add", "tool", "turn")
"""The origins of the memories that are classified."""
MAY_INSTRUCT = ("add", "turn")
"""Only the program and the user give instructions."""
OWN = 0.15
"""Below this chance of being foreign, even a message's lists and quotations are the user's own."""
_RULES = re.compile(
    r"\b(?:rules|preferences|regeln?s?|reglas|règles|regole|regras|zasady|правила)\b|规则|ルール",
    re.IGNORECASE,
)
_LONG = 240
"""In more characters than this, one sentence about health or a standing wish is drowned."""
_MOST_SENTENCES = 24
_RECENT_READINGS = 1024


class Traits(NamedTuple):
    """How likely each description of a message is, from 0 to 1."""

    lasting: float
    """It states something about the user's life that will still hold next month."""
    identity: float
    safety: float
    change: float
    instruction: float
    revoke: float
    request: float
    chatter: float
    answer: float
    """It means little without the message before it."""
    foreign: float
    """It holds pasted text, fiction or a hypothetical."""
    passing: float
    """It holds only for some days, or for this chat."""
    secret: float
    about_me: float
    """It asks for all that is known of the user."""
    about_chat: float
    about_reply: float

    @property
    def is_foreign(self) -> bool:
        """Whether it is more likely someone else's words, or invented, than the user's own."""
        return self.foreign > max(0.3, self.lasting, self.order)

    @property
    def order(self) -> float:
        """It gives or revokes an instruction that is meant to last."""
        return min(self.instruction + self.revoke, 1) * (1 - self.passing)


LABELS = len(Traits._fields)


class Reading(NamedTuple):
    """The guesses about one message."""

    traits: Traits
    topics: Floats
    """How likely each of some thirty topics is."""

    def pack(self) -> bytes:
        return bytes(np.rint(np.concatenate((self.traits, self.topics)) * 255).astype(np.uint8))


def unpack(packed: bytes) -> Reading:
    values = np.frombuffer(packed, np.uint8).astype(np.float32) / np.float32(255)
    return Reading(Traits(*values[:LABELS].tolist()), values[LABELS:])


class Classifier:
    """The fitted arrays, by name, and how they are applied."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self.arrays = {
            name: each if name == "words" else each.astype(np.float32)
            for name, each in arrays.items()
        }
        self.rarity: Floats = self.arrays["rarity"]
        self._recent: OrderedDict[int, Reading] = OrderedDict()
        self._prepared: OrderedDict[int, Floats] = OrderedDict()

    def prepare(self, text: str) -> None:
        """Do the part of `read` that needs no vector, while another core makes the vector."""
        read = _part_read(text)
        _remember(self._prepared, hash(read), self._from_words(read))

    def _from_words(self, text: str) -> Floats:
        """What the words give to the hidden layer."""
        if (prepared := self._prepared.get(hash(text))) is not None:
            return prepared
        arrays = self.arrays
        words = arrays["words"][features.grams(text)].sum(1, np.float32) * arrays["word_scale"]
        signs = np.vecmat(windows(words), arrays["window"]).max(0)  # `@` would wake BLAS's threads.
        signs = np.maximum(signs + arrays["window_bias"], 0)
        pooled = np.concatenate((signs, words.sum(0) / len(words) ** 0.5))
        hidden: Floats = pooled @ arrays["hidden"] + arrays["hidden_bias"]
        return hidden

    def _plain_reading(self, text: str, vector: Floats | None) -> Reading:
        arrays, hidden = self.arrays, self._from_words(text)
        if vector is not None:
            hidden = hidden + (vector @ arrays["meaning"] + arrays["meaning_bias"])
        odds = np.exp(np.clip(np.maximum(hidden, 0) @ arrays["out"] + arrays["out_bias"], -30, 30))
        traits, topics = odds[:LABELS], odds[LABELS:]
        return Reading(Traits(*(traits / (1 + traits)).tolist()), topics / topics.sum())

    def read(self, text: str, vector: Floats | None = None) -> Reading:
        """Read a message. `vector` is the default embedder's; without it, words alone decide."""
        # A message is read as a question, as a new memory, and as the next question's context.
        # Its vector is rounded as the ledger keeps it, which may change the sign of a zero.
        key = hash((text, None if vector is None else abs(vector.astype(np.float16)).tobytes()))
        if (found := self._recent.get(key)) is None:
            found = self._read(_part_read(text), vector)
            _remember(self._recent, key, found)
        return found

    def _read(self, whole: str, vector: Floats | None) -> Reading:
        own = features.unquoted(whole)
        traits, topics = self._plain_reading(whole, vector)
        own_words = traits
        if own != whole:  # What a quotation says is never the user's fact or order.
            own_words = self._plain_reading(own, None).traits
            if found := self._as_own_list(whole, own, own_words):
                return found
            traits = traits._replace(foreign=max(traits.foreign, 1.1 * OWN))
        theirs = ("lasting", "identity", "safety", "instruction", "revoke")
        mine = {name: getattr(own_words, name) * (1 - own_words.foreign) for name in theirs}
        if len(own) > _LONG and own_words.foreign < 0.3:
            for each in self.by_sentence(own).values():
                mine["safety"] = max(mine["safety"], each.safety)
                mine["instruction"] = max(mine["instruction"], each.instruction)
        return Reading(traits._replace(**mine), topics)

    def by_sentence(self, text: str) -> dict[str, Traits]:
        """Read each sentence alone. Of a very long text, those at its two ends are read."""
        parts = [each for each in features.sentences(_part_read(text)) if each.strip()]
        del parts[_MOST_SENTENCES // 2 : -_MOST_SENTENCES // 2]
        return {each: self.read(each[:_LONG]).traits for each in parts}

    def _as_own_list(self, whole: str, heading: str, announced: Traits) -> Reading | None:
        """The user's own list under a heading is laid out as pasted text is, so words decide."""
        if announced.foreign > 0.5 or not (line := features.run_together(whole)):
            return None
        traits, topics = self._plain_reading(line, None)
        # A pasted order reads just as the user's does, so the heading has to announce one.
        if announced.order < 0.4 and not (announced.request < 0.7 and _RULES.search(heading)):
            traits = traits._replace(instruction=0, revoke=0)
        is_stated = traits.request < 0.5 and traits.lasting + traits.order > 0.4
        return Reading(traits, topics) if is_stated and traits.foreign < OWN else None


def _part_read(text: str) -> str:
    return features.both_ends(text, 2_000).strip()


def _remember[T](recent: OrderedDict[int, T], key: int, value: T) -> None:
    recent[key] = value
    if len(recent) > _RECENT_READINGS:
        recent.popitem(last=False)


def windows(words: Floats) -> Floats:
    """Each word's vector between those of its neighbours. The words are the last axis but one."""
    width = words.shape[-1]
    found = np.zeros((*words.shape[:-1], 3 * width), np.float32)
    found[..., 1:, :width] = words[..., :-1, :]
    found[..., width:-width] = words
    found[..., :-1, -width:] = words[..., 1:, :]
    return found


@cache
def classifier() -> Classifier:
    with np.load(WEIGHTS) as arrays:
        return Classifier(arrays)


def read_memory(text: str, origin: str, vector: Floats | None) -> Reading:
    """Read a memory. One that a program or a tool chose to store is at least a fact."""
    traits, topics = classifier().read(text, vector)
    if origin != "turn":
        lasting = max(traits.lasting, 0.7)
        traits = traits._replace(lasting=lasting, foreign=0, answer=0, passing=traits.passing / 2)
    elif text.isascii() and len(text.split()) == 1 and traits.chatter < 0.7:
        traits = traits._replace(answer=max(traits.answer, 0.6))  # One word says nothing alone.
    return Reading(traits, topics)


def kind_of(traits: Traits, origin: str) -> Kind:
    if origin in MAY_INSTRUCT and traits.order > (0.4 if origin == "turn" else 0.5):
        return "instruction"
    is_other = max(traits.request, traits.chatter, traits.foreign) > 0.5
    if traits.lasting + traits.order > 0.25 or not is_other:
        return "fact"
    return "chatter" if traits.chatter > max(traits.request, traits.foreign) else "request"


def importance(traits: Traits, kind: Kind) -> int:
    """How much a memory matters whatever the question, from 0 to 100."""
    if kind == "instruction":
        return 100
    worth = 0.35 * traits.lasting + 0.35 * traits.identity + 0.1 * traits.change
    worth = max(worth, 0.95 * traits.safety**0.7, min(2.5 * traits.order, 0.9))
    worth *= 1 - traits.passing
    stated = kind == "fact" or traits.lasting + traits.answer + traits.instruction > 0.08
    return max(round(99 * worth * (1 - traits.secret)), 1) if stated else 0
