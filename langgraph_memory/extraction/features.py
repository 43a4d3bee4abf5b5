"""A text as the classifiers see it: its sentences, its quoted parts, and hashed n-grams."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import regex
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

Floats = NDArray[np.float32]
Buckets = NDArray[np.int64]

BUCKETS = 1 << 15
_END = 400
"""Of a long text, only this many characters at each end are read."""
_OPENING_WORDS = 5
_SKETCH, _STEM = 512, 5
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_TOKEN = regex.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+|[?？؟!！:：\"“„«「`\n]")
_DIGIT = regex.compile(r"\d")
_NUMBER = regex.compile(r"\d+")
_NAME = regex.compile(r"(?<=[\w,] )\p{Lu}\w+")
_SENTENCE_END = regex.compile(r"(?<=(?:[^\W\d]{4}|\d|\b[a-z]{2})\.|[?!؟।])\s+|(?<=[。？！])|\n+")
_QUOTED = regex.compile(
    r"```.*?(?:```|$)|(?:^|\n)>[^\n]*|(?<=[:：] ?)\n.{40,}"
    r"|\"[^\"]{50,}+\"|[“„«「][^“„«「”»」]{40,}+[”»」“]",
    regex.DOTALL,
)


def both_ends(text: str, size: int = _END) -> str:
    return text if len(text) <= 2 * size else f"{text[:size]} {text[-size:]}"


def unquoted(text: str) -> str:
    """A text with an ellipsis in place of each long quotation, code block or pasted block."""
    return _QUOTED.sub(" … ", text).strip()


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_END.split(text) if part.strip(" …")]


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(both_ends(text).casefold().replace("'", "").replace("’", ""))


def _hashes(terms: Iterable[str]) -> NDArray[np.uint64]:
    return np.array([xxh3_64_intdigest(term.encode()) for term in terms], np.uint64)


def _buckets(hashes: NDArray[np.uint64]) -> Buckets:
    return (hashes * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)).astype(np.int64) % BUCKETS


def ngrams(text: str) -> Buckets:
    """The distinct buckets of a text's words, pairs of words, and runs of 3 and 4 characters."""
    words = _tokens(_DIGIT.sub("0", both_ends(text)))
    # How a message opens says most about whether the rest is the user's own.
    terms = [*words, *map("_".join, pairwise(["^", *words, "$"]))]
    terms += ["^" + word for word in words[:_OPENING_WORDS]]
    letters = np.frombuffer(f" {' '.join(words)} ".encode("utf-32-le"), np.uint32).astype(np.uint64)
    threes = (letters[:-2] * 1_000_003 + letters[1:-1]) * 1_000_003 + letters[2:]
    fours = threes[:-1] * 1_000_003 + letters[3:]
    return np.unique(_buckets(np.concatenate((_hashes(terms), threes, fours))))


def sketch(text: str, rarity: Floats) -> Floats:
    """A unit vector whose product with another tells how many rare words two texts share."""
    words = [word for word in dict.fromkeys(_tokens(text)) if word.isalnum()]
    weights = rarity[_buckets(_hashes(words))] ** 3
    stems = _hashes(word.removesuffix("s")[:_STEM] for word in words).astype(np.int64)
    signs = (stems >> 40 & 1) * 2 - 1
    vector = np.bincount(stems % _SKETCH, weights * signs, _SKETCH).astype(np.float32)
    return unit(vector)


def share_of_rare_words(question: str, text: str, rarity: Floats) -> float:
    """How much of a question's words, weighed by their rarity, a text has."""
    words = [word for word in dict.fromkeys(_tokens(question)) if word.isalnum()]
    weights = rarity[_buckets(_hashes(words))] ** 3
    whole = text.casefold().replace("'", "").replace("’", "")
    found = np.array([word.removesuffix("s")[:_STEM] in whole for word in words], np.float32)
    return float(weights @ found / max(weights.sum(), 1e-9))


def unit(vector: Floats) -> Floats:
    return vector / np.float32(max(float(vector @ vector) ** 0.5, 1e-9))


def numbers(text: str) -> frozenset[str]:
    return frozenset(_NUMBER.findall(both_ends(text)))


def names(text: str) -> frozenset[str]:
    """The capitalised words that do not begin a sentence, in lower case."""
    return frozenset(name.casefold() for name in _NAME.findall(both_ends(text)))


def differ_in_detail(one: str, other: str) -> bool:
    """Whether the first text has a number or a name that the other lacks."""
    return numbers(one) != numbers(other) or not names(one) <= set(_tokens(other))
