"""Finds the words of a message that give a forgotten text away, and masks them.

A stretch of a message that also stands in the forgotten text is scored by how unusual its words
are. A code, a number or a rare name scores enough alone. Ordinary words do only in a run.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import pairwise
from math import log10
from typing import NamedTuple

import regex

MASK = "[forgotten]"

TELLING = 2.8
"""The score of a word that occurs once or twice in a million."""
RELATED = 1.6
"""The score of an everyday noun. It is enough in the direct answer to the forgotten message."""

_NAME_BONUS = 1.7
_WHOLE_RUN = 5
"""This many words in a row are masked however ordinary they are."""
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+", regex.V1)
_UNSPACED_CHARACTER = regex.compile(rf"[{_UNSPACED}]")
_CHARACTER_SCORE = 0.95
"""In a script with no spaces, two characters are a related word and three are telling."""
_SAMPLE = 200
_ACCENT = regex.compile(r"(?<=\p{Latin})\p{Mn}+")
_HANGUL = regex.compile(r"\p{Hangul}{3}")
_NUMBER = regex.compile(r"\d+(?:[ ,.'\u00a0\u202f-]\d+)*")
_SHORTEST_NUMBER = 4
_STEM = 5
_MOST = 0.6


class _Word(NamedTuple):
    key: str
    start: int
    end: int


def _words(text: str) -> list[_Word]:
    return [_Word(_key(found[0]), *found.span()) for found in _WORD.finditer(text)]


def _key(word: str) -> str:
    """One key for a word in any case, with or without its accents or a plural's s."""
    if not word.isascii():
        word = _ACCENT.sub("", unicodedata.normalize("NFKD", word))
        word = unicodedata.normalize("NFC", word)
    return word.casefold().removesuffix("s") if len(word) > 3 else word.casefold()


def _stem(word: str) -> str:
    """The start of what may be a name, which stays when a case ending changes, or else ""."""
    if syllables := _HANGUL.match(word):
        return syllables[0]
    return _key(word)[:_STEM] if word[0].isupper() and len(word) >= _STEM else ""


def _digits(number: str) -> str:
    """One key for a number however its digits are grouped."""
    return "".join(str(int(each)) for each in number if each.isdecimal())


@cache
def _frequencies(language: str) -> Mapping[str, float]:
    import wordfreq

    return wordfreq.get_frequency_dict(language, "small")


def _language(words: list[str]) -> str:
    """The language that knows most of these words."""
    import wordfreq

    def known(language: str) -> int:
        return sum(_frequencies(language).get(word, 0) > 1e-5 for word in words)

    if 2 * known("en") >= len(words):  # This spares loading the other lists.
        return "en"
    return max(["en", *sorted(wordfreq.available_languages("small"))], key=known)


class Telltales:
    """The words of some forgotten texts."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._scores: dict[str, float] = {}
        self._pairs: set[tuple[str, str]] = set()
        self._texts: set[tuple[str, ...]] = set()
        self._stems: set[str] = set()
        self._numbers: set[str] = set()
        self._shares: dict[str, dict[str, float]] = {}
        """By word, its share of the score of each text that has it."""
        for text in texts:
            self.add(text)

    def add(self, text: str) -> None:
        words = _words(text)
        written = [text[word.start : word.end] for word in words]
        spaced = [w.casefold() for w in written if w.isalpha() and not _UNSPACED_CHARACTER.match(w)]
        language = _language(spaced[:_SAMPLE])
        own: dict[str, float] = {}
        for word, form in zip(words, written, strict=True):
            score = own[word.key] = _score(form, language)
            # German writes every noun with a capital, and every language a sentence's first word.
            before = text[max(word.start - 3, 0) : word.start].rstrip(" ,")
            if form[0].isupper() and len(form) > 1 and before[-1:].isalnum() and language != "de":
                score += _NAME_BONUS
            self._scores[word.key] = max(score, self._scores.get(word.key, 0))
            if score >= TELLING and language not in ("en", "de") and (stem := _stem(form)):
                self._stems.add(stem)
        if (total := sum(own.values())) >= RELATED:
            for key, score in own.items():
                self._shares.setdefault(key, {})[text] = score / total
        numbers = map(_digits, _NUMBER.findall(text))
        self._numbers.update(each for each in numbers if len(each) >= _SHORTEST_NUMBER)
        self._pairs.update(pairwise(word.key for word in words))
        if 1 < len(words) < _WHOLE_RUN:
            self._texts.add(tuple(word.key for word in words))

    def _runs(self, text: str) -> Iterator[list[_Word]]:
        """The longest stretches of `text` whose words follow one another in a forgotten text."""
        run: list[_Word] = []
        for word in _words(text):
            if run and (run[-1].key, word.key) not in self._pairs:
                yield run
                run = []
            if word.key in self._scores:
                run.append(word)
        if run:
            yield run

    def _gives_away(self, run: list[_Word], threshold: float) -> bool:
        keys = tuple(word.key for word in run)
        if len(keys) >= _WHOLE_RUN or keys in self._texts:
            return True
        return sum(self._scores[key] for key in keys) >= threshold

    def _spans(self, text: str, threshold: float) -> Iterator[tuple[int, int]]:
        for run in self._runs(text):
            if self._gives_away(run, threshold):
                yield run[0].start, run[-1].end
        for word in _WORD.finditer(text) if self._stems else ():
            if _stem(word[0]) in self._stems:
                yield word.span()
        for number in _NUMBER.finditer(text) if self._numbers else ():
            if _digits(number[0]) in self._numbers:
                yield number.span()

    def found_in(self, text: str, threshold: float = TELLING) -> bool:
        """Whether it has words to mask, or most of what a text says in another order."""
        if any(self._spans(text, threshold)):
            return True
        shares = Counter[str]()
        for key in {word.key for word in _words(text)}:
            shares.update(self._shares.get(key, {}))
        return max(shares.values(), default=0) > _MOST

    def mask(self, text: str, threshold: float = TELLING) -> str:
        pieces, kept_from = list[str](), 0
        for start, end in sorted(self._spans(text, threshold)):
            if text[start - 1 : end + 1] == MASK:  # It must not be masked again.
                continue
            if start >= kept_from:
                pieces += [text[kept_from:start], MASK]
            kept_from = max(kept_from, end)
        return "".join([*pieces, text[kept_from:]])


def _score(word: str, language: str) -> float:
    """How many times rarer than one in a thousand a word is, as a power of ten."""
    if _UNSPACED_CHARACTER.match(word):
        return _CHARACTER_SCORE
    if any(map(str.isdigit, word)):
        return TELLING if len(word) > 1 else RELATED  # One digit may just number a list.
    frequency = _frequencies(language).get(word.casefold(), 1e-7)
    return 0 if len(word) == 1 else max(-log10(frequency) - 3, 0)
