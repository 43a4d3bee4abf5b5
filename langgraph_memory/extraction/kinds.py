"""Guesses what a message is: a lasting fact, an instruction, a request, someone else's words…

Two linear models score the message, one by its n-grams and one by its vector. A logistic layer
weighs their scores with those of the single sentences. `benchmarks/fit_context.py` fits them.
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
KERNEL_WIDTH = 1.5
_TOPIC_SHARPNESS = 9
_MOST_SENTENCES = 12
_RECENT_READINGS = 1024
_LEAD_IN = re.compile(r"[:：](?!\d|/)")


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


LABELS = len(Traits._fields)


class Reading(NamedTuple):
    """The guesses about one message."""

    traits: Traits
    topics: Floats
    """How likely each of some thirty topics is."""

    def pack(self) -> bytes:
        return np.rint(np.concatenate((self.traits, self.topics)) * 255).astype(np.uint8).tobytes()


def unpack(packed: bytes) -> Reading:
    values = np.frombuffer(packed, np.uint8) / np.float32(255)
    return Reading(Traits(*values[:LABELS].tolist()), values[LABELS:])


class Classifier:
    """The fitted arrays, by name, and how they are applied."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self.arrays = dict(arrays)
        self.rarity: Floats = arrays["rarity"].astype(np.float32)
        self._landmarks: Floats = arrays["landmarks"] * arrays["landmark_scale"]
        self._recent: OrderedDict[int, Reading] = OrderedDict()

    def _by_words(self, text: str) -> Floats:
        buckets = features.ngrams(text)
        weights = features.unit(self.rarity[buckets])
        scores: Floats = weights @ self.arrays["words"][buckets] * self.arrays["word_scale"]
        return scores

    def scores(self, text: str, vector: Floats | None) -> tuple[Floats, Floats]:
        """The inputs of the logistic layer, and a score for each topic."""
        whole = self._by_words(text)
        own = "\n".join(_LEAD_IN.split(features.unquoted(features.both_ends(text, 2_000)), 1))
        parts = features.sentences(own) or [text]
        del parts[_MOST_SENTENCES // 2 : -_MOST_SENTENCES // 2]
        each = np.array([whole if part == text else self._by_words(part) for part in parts])
        inputs = [whole, each[0], each.max(0)]
        topics = whole[LABELS:]
        if vector is not None:
            nearness = np.exp(KERNEL_WIDTH * (self._landmarks @ vector - 1))
            inputs.append(nearness @ self.arrays["meaning"])
            topics = 0.4 * topics + 0.6 * inputs[-1][LABELS:]
        shape = np.array([1, np.log1p(min(len(text), 800)) / 4 - 1], np.float32)
        return np.concatenate([shape, *(scores[:LABELS] for scores in inputs)]), topics

    def _plain_reading(self, text: str, vector: Floats | None) -> Reading:
        # A message is read as a question, as a new memory, and as the next question's context.
        # Its vector is rounded as the ledger keeps it, which may change the sign of a zero.
        key = hash((text, None if vector is None else abs(vector.astype(np.float16)).tobytes()))
        if (found := self._recent.get(key)) is None:
            found = self._recent[key] = self._score(text, vector)
            if len(self._recent) > _RECENT_READINGS:
                self._recent.popitem(last=False)
        return found

    def _score(self, text: str, vector: Floats | None) -> Reading:
        inputs, topics = self.scores(text, vector)
        layer = self.arrays["words_layer" if vector is None else "full_layer"]
        traits = Traits(*(1 / (1 + np.exp(-inputs @ layer))).tolist())
        odds = np.exp(_TOPIC_SHARPNESS * topics)
        return Reading(traits, odds / odds.sum())

    def topics(self, text: str, vector: Floats | None) -> Floats:
        return self._plain_reading(text, vector).topics

    def read(self, text: str, vector: Floats | None = None) -> Reading:
        """Read a message. `vector` is the default embedder's; without it, words alone decide."""
        traits, topics = self._plain_reading(text, vector)
        own, own_words = features.unquoted(features.both_ends(text, 2_000)), traits
        if own != features.both_ends(text, 2_000).strip():
            # What a quotation says is never the user's fact or order.
            own_words = self._plain_reading(own, None).traits
        theirs = ("lasting", "identity", "safety", "instruction", "revoke")
        mine = {name: getattr(own_words, name) * (1 - own_words.foreign) for name in theirs}
        return Reading(traits._replace(**mine), topics)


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
    return Reading(traits, topics)


def kind_of(traits: Traits, origin: str) -> Kind:
    order = min(traits.instruction + traits.revoke, 1) * (1 - traits.passing)
    if origin in MAY_INSTRUCT and order > (0.3 if origin == "turn" else 0.5):
        return "instruction"
    if traits.lasting > 0.25 or max(traits.request, traits.chatter, traits.foreign) < 0.5:
        return "fact"
    return "chatter" if traits.chatter > max(traits.request, traits.foreign) else "request"


def importance(traits: Traits, kind: Kind) -> int:
    """How much a memory matters whatever the question, from 0 to 100."""
    if kind == "instruction":
        return 100
    worth = 0.35 * traits.lasting + 0.2 * traits.identity + 0.15 * traits.change
    worth = max(worth + 0.3 * traits.safety, 0.95 * traits.safety**0.5) * (1 - traits.passing)
    stated = kind == "fact" or traits.lasting + traits.answer + traits.instruction > 0.08
    return max(round(99 * worth * (1 - traits.secret)), 1) if stated else 0
