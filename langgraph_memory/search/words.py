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

from langgraph_memory.search.languages import (
    ENGLISH,
    FUNCTION_WORDS,
    OTHER_SCRIPTS_STOP_WORDS,
    language_of,
    language_of_script,
)

Ints = NDArray[np.int64]

KEY_MASK = (1 << 35) - 1


def listed(words: str) -> frozenset[str]:
    """Return the words of a list that is written with spaces."""
    return frozenset(words.split())


STOP_WORDS = FUNCTION_WORDS[ENGLISH]
WEEKDAYS = listed("monday tuesday wednesday thursday friday saturday sunday")


class Trait:
    """What a word tells about its text, as bits. They are plain, as numpy is slow with enums."""

    STOP = 1
    SELF = 2
    TIME = 4
    NUMBER = 8
    UNSPACED = 16
    """One character of a script that is written without spaces."""
    CHANGE = 32


_TRAIT_BITS = 6
_LISTS = {
    Trait.STOP: OTHER_SCRIPTS_STOP_WORDS,
    Trait.SELF: listed("i me my myself we our"),
    Trait.CHANGE: listed("now new moved switched changed updated rescheduled anymore instead quit"),
    Trait.TIME: WEEKDAYS
    | listed("yesterday today tonight tomorrow ago last next recently weekend week month year"),
}
_TRAITS = {
    word: sum(trait for trait, words in _LISTS.items() if word in words)
    for word in chain(*_LISTS.values())
}
# Stems that a suffix stripper cannot reach.
_IRREGULAR = dict(
    pair.split(":")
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
_ACCENTS = regex.compile(r"(?<!\p{Cyrillic})[\u0300-\u036f]+|[\u0301\ufe0f]")  # й is not и.
# No word has 30 marks in a row, and normalising such a run takes quadratic time.
_GAPS = regex.compile(r"[^\x00-\x7f\p{L}\p{M}\p{N}\p{So}]+|[\p{M}\uff9e\uff9f]{30,}")
_ALONE = regex.compile(rf"([{_SCRIPTS}\p{{So}}])")
# Snowball leaves the article on a short word, and misreads a feminine noun with its owner's ending.
_ARABIC_ARTICLE = regex.compile(r"^(?:[وفبك]?ال|لل)(?=..)")
_ARABIC_OWNER = regex.compile(r"(?<=...)ت(?:ي|ك|ه|ها|نا)$")
_PUNCTUATION_TO_SPACES = bytes(
    byte if byte > 127 or chr(byte).isalnum() else ord(" ") for byte in range(256)
)


class Words(NamedTuple):
    """The words of several texts, in order."""

    keys: Ints
    traits: Ints
    texts: Ints
    """Which text each word is from."""
    languages: frozenset[str]
    """The languages that the texts were stemmed in."""

    def having(self, trait: int) -> NDArray[np.bool_]:
        """Tell which words have any of these traits."""
        return (self.traits & trait).astype(np.bool_)

    def only(self, kept: NDArray[np.bool_]) -> "Words":
        """Keep the marked words."""
        return Words(self.keys[kept], self.traits[kept], self.texts[kept], self.languages)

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


def _spaced(text: str) -> bytes:
    """Return a text without accents or punctuation, and with spaces between all its words."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", _GAPS.sub(" ", text))
        text = " ".join(_ALONE.split(unicodedata.normalize("NFC", _ACCENTS.sub("", text))))
    return text.encode().translate(_PUNCTUATION_TO_SPACES)


class _Codes(dict[bytes, int]):
    """Each word's key and traits in one language. It lasts one call, so no text lingers."""

    def __init__(self, language: str) -> None:
        self._stemmer = Stemmer(language, 0)
        self._stop_words = FUNCTION_WORDS[language]
        self._irregular = _IRREGULAR if language == ENGLISH else {}

    def __missing__(self, spelling: bytes) -> int:
        word, stemmer = spelling.decode().casefold(), self._stemmer
        traits = _TRAITS.get(word, 0)
        if word in self._stop_words:
            traits |= Trait.STOP
        if word.isascii():
            traits |= 0 if word.isalpha() else Trait.NUMBER
        elif _UNSPACED.match(word):
            traits |= Trait.UNSPACED
        elif language := language_of_script(word):
            stemmer = Stemmer(language, 0)
            if language == "arabic":
                word = _ARABIC_OWNER.sub("ة", _ARABIC_ARTICLE.sub("", word))
        stem = stemmer.stemWord(self._irregular.get(word, word))
        key = xxh3_64_intdigest(stem.encode()) & KEY_MASK
        code = self[spelling] = key << _TRAIT_BITS | traits
        return code


def analyse(texts: Sequence[str], language: str | None = None) -> Words:
    """Split texts into words, fold their case and accents, stem them and hash the stems.

    Each text is stemmed in its own language, unless one is given for all.
    """
    known: dict[str, _Codes] = {}
    codes: list[int] = []
    counts = []
    for text in texts:
        spaced = _spaced(text)
        words = spaced.split()
        own = language or language_of(spaced.lower().split())
        if own not in known:
            known[own] = _Codes(own)
        codes += map(known[own].__getitem__, words)
        counts.append(len(words))
    packed = np.fromiter(codes, np.int64, len(codes))
    owners = np.arange(len(texts)).repeat(counts)
    return Words(packed >> _TRAIT_BITS, packed & (1 << _TRAIT_BITS) - 1, owners, frozenset(known))
