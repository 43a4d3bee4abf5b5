"""Turns texts into numbers that stand for their words' stems."""

import unicodedata
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray
from Stemmer import Stemmer
from xxhash import xxh3_64_intdigest

Ints = NDArray[np.int64]

KEY_MASK = (1 << 35) - 1


def listed(words: str) -> frozenset[str]:
    """Return the words of a list that is written with spaces."""
    return frozenset(words.split())


STOP_WORDS = listed(
    "a an the and or but if of to in on at by for with from as is are was were be been being am "
    "do does did done have has had having i me my myself we us our you your he him his she her "
    "it its they them their this that these those what which who whom whose when where why how "
    "would can could should might s t m re ve ll d not no so than then there about into up out "
    "any some"
)
WEEKDAYS = listed("monday tuesday wednesday thursday friday saturday sunday")


class Trait:
    """What a word tells about its text, as bits. They are plain, as numpy is slow with enums."""

    STOP = 1
    SELF = 2
    TIME = 4
    NUMBER = 8
    UNSPACED = 16
    """One character of a script that is written without spaces."""


_TRAIT_BITS = 5
_LISTS = {
    Trait.STOP: STOP_WORDS,
    Trait.SELF: listed("i me my myself we our"),
    Trait.TIME: WEEKDAYS
    | listed("yesterday today tonight tomorrow ago last next recently weekend week month year"),
}
_TRAITS = {
    word.encode(): sum(trait for trait, words in _LISTS.items() if word in words)
    for word in chain(*_LISTS.values())
}
# Stems that a suffix stripper cannot reach.
_IRREGULAR = dict(
    pair.encode().split(b":")
    for pair in listed(
        "ate:eat became:become began:begin bought:buy broke:break broken:break brought:bring "
        "built:build came:come caught:catch children:child chose:choose chosen:choose drank:drink "
        "drew:draw drove:drive fell:fall felt:feel flew:fly found:find gave:give given:give "
        "gone:go got:get grew:grow heard:hear held:hold kept:keep lost:lose made:make met:meet "
        "paid:pay ran:run said:say sang:sing saw:see seen:see sent:send slept:sleep sold:sell "
        "spent:spend spoke:speak taken:take taught:teach thought:think told:tell took:take "
        "went:go won:win wore:wear written:write wrote:write"
    )
)
_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_UNSPACED = regex.compile(f"[{_SCRIPTS}]")
_ACCENTS = regex.compile("[\u0300-\u036f\ufe0f]+")
# No word has 30 marks in a row, and normalising such a run takes quadratic time.
_GAPS = regex.compile(r"[^\x00-\x7f\p{L}\p{M}\p{N}\p{So}]+|[\p{M}\uff9e\uff9f]{30,}")
_ALONE = regex.compile(rf"([{_SCRIPTS}\p{{So}}])")
_FOLD = bytes(
    byte if byte > 127 else ord(chr(byte).lower() if chr(byte).isalnum() else " ")
    for byte in range(256)
)


class Words(NamedTuple):
    """The words of several texts, in order."""

    keys: Ints
    traits: Ints
    texts: Ints
    """Which text each word is from."""

    def having(self, trait: int) -> NDArray[np.bool_]:
        """Tell which words have any of these traits."""
        return (self.traits & trait).astype(np.bool_)

    def only(self, kept: NDArray[np.bool_]) -> "Words":
        """Keep the marked words."""
        return Words(self.keys[kept], self.traits[kept], self.texts[kept])

    def content(self) -> "Words":
        """Leave out the stop words."""
        return self.only(self.traits & Trait.STOP == 0)

    def pairs(self) -> tuple[Ints, Ints]:
        """Return keys and texts for adjacent words whose order matters: 花生, ZX-12, 10.0.3."""
        binds = self.having(Trait.NUMBER | Trait.UNSPACED)
        if not np.count_nonzero(binds):
            return self.keys[:0], self.texts[:0]
        at = ((binds[:-1] | binds[1:]) & (self.texts[:-1] == self.texts[1:])).nonzero()[0]
        return (self.keys[at] * 1_000_003 + self.keys[at + 1]) & KEY_MASK, self.texts[at]


def _split(text: str) -> list[bytes]:
    if not text.isascii():
        text = unicodedata.normalize("NFKD", _GAPS.sub(" ", text)).casefold()
        text = " ".join(_ALONE.split(unicodedata.normalize("NFC", _ACCENTS.sub("", text))))
    return text.encode().translate(_FOLD).split()


class _Codes(dict[bytes, int]):
    """Each word's key and traits, worked out once. It lasts one call, so no text lingers."""

    def __init__(self) -> None:
        self._stem = Stemmer("english", 0).stemWord

    def __missing__(self, word: bytes) -> int:
        if word.isalpha():
            traits = _TRAITS.get(word, 0)
        elif word.isascii():
            traits = Trait.NUMBER
        else:
            traits = Trait.UNSPACED if _UNSPACED.match(word.decode()) else 0
        key = xxh3_64_intdigest(self._stem(_IRREGULAR.get(word, word))) & KEY_MASK
        code = self[word] = key << _TRAIT_BITS | traits
        return code


def analyse(texts: Sequence[str]) -> Words:
    """Fold case and accents, split into words, stem them and hash the stems."""
    code = _Codes().__getitem__
    codes: list[int] = []
    ends = [0]
    for text in texts:
        codes += map(code, _split(text))
        ends.append(len(codes))
    packed, bounds = np.fromiter(codes, np.int64, len(codes)), np.array(ends)
    owners = np.arange(len(texts)).repeat(bounds[1:] - bounds[:-1])
    return Words(packed >> _TRAIT_BITS, packed & (1 << _TRAIT_BITS) - 1, owners)
