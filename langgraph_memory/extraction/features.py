"""A text as the classifiers see it: its quoted parts, its hashed words, its names and numbers."""

from functools import lru_cache

import numpy as np
import regex
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

Floats = NDArray[np.float32]
Buckets = NDArray[np.int64]

BUCKETS = 1 << 16
_END = 400
"""Of a long text, only this many characters at each end are read."""
_SKETCH, _STEM = 512, 5
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_TOKEN = regex.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+|[?？؟!！:：\"“„«「`\n.,。，=({{*]")
_DIGIT = regex.compile(r"\d")
_OTHER_SCRIPT = regex.compile(r"[^\P{L}\p{Latin}]+")
_NUMBER = regex.compile(r"\d+")
_NAME = regex.compile(r"(?<=[\w,] )\p{Lu}\w+")
_PASTED = regex.compile(
    r"```.*?(?:```|$)|(?:^|\n)>[^\n]*|(?i:(?:^|\n)(?:fwd?|wg):.*|<(?:html|body|div|p)\b.*)",
    regex.DOTALL,
)
_LAYOUT = regex.compile(r"[\n\"“”„«»「」]")
_ONE_CLAUSE = regex.compile(r"[^\n.,;:!?。，；：！？؟]+[?？؟]")
_BARE_BYTES = 32
_SENTENCE_END = regex.compile(r"(?<=[.!?])\s+|(?<=[。！？\n])")
_QUOTED = regex.compile(
    rf"{_PASTED.pattern}|(?<=[:：] ?)\n.{{40,}}"
    r"|\"[^\"]{50,}+\"|[“„«「][^“„«「”»」]{40,}+[”»」“]",
    regex.DOTALL,
)


def both_ends(text: str, size: int = _END) -> str:
    return text if len(text) <= 2 * size else f"{text[:size]} {text[-size:]}"


def unquoted(text: str) -> str:
    """A text with an ellipsis in place of each long quotation, code block or pasted block."""
    return _QUOTED.sub(" … ", text).strip()


def run_together(text: str) -> str:
    """A short text as one line with no heading or quotes. A long or a pasted one gives ""."""
    if len(text) > 2 * _END or _PASTED.search(text):
        return ""
    return _LAYOUT.sub(" ", text.replace(":", ",", 1).replace("：", "，", 1))


def sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(text)


def folded(text: str) -> str:
    return text.casefold().replace("'", "").replace("’", "")


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(folded(both_ends(text)))


@lru_cache(20_000)
def _word_hashes(word: str) -> tuple[int, ...]:
    """A word, and its beginnings and endings, which survive inflection, compounds and typos."""
    word = _DIGIT.sub("0", word)
    raw = word.encode(errors="replace")
    parts = (word[:3], word[:5], word[-3:], word[-6:])
    ends = (xxh3_64_intdigest(part.encode(errors="replace"), n) for n, part in enumerate(parts, 1))
    return (xxh3_64_intdigest(raw), *ends)


def _buckets(hashes: NDArray[np.uint64]) -> Buckets:
    return (hashes * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)).astype(np.int64) % BUCKETS


def grams(text: str) -> Buckets:
    """A row of buckets for each word: those of its parts, and of it with each of two before it."""
    hashes = np.array([_word_hashes(word) for word in ("^", "^", *_tokens(text), "$")], np.uint64)
    words = hashes[:, :1]
    return _buckets(
        np.hstack((hashes[2:], words[1:-1] * 3 + words[2:], words[:-2] * 5 + words[2:]))
    )


def word_weights(text: str, rarity: Floats) -> dict[str, float]:
    """The stems of a text's words, each with a weight from 0 for the commonest to 1."""
    words = [word for word in dict.fromkeys(_tokens(text)) if word.isalnum()]
    weights = rarity[_buckets(np.array([_word_hashes(word)[0] for word in words], np.uint64))]
    return dict(zip((w.removesuffix("s")[:_STEM] for w in words), weights.tolist(), strict=True))


def sketch(text: str, rarity: Floats) -> Floats:
    """A unit vector whose product with another tells how many rare words two texts share."""
    vector = np.zeros(_SKETCH, np.float32)
    for stem, weight in word_weights(text, rarity).items():
        code = xxh3_64_intdigest(stem.encode(errors="replace"))
        vector[code % _SKETCH] += weight if code >> 63 else -weight
    return unit(vector)


def unit(vector: Floats) -> Floats:
    return vector / np.float32(max(float(vector @ vector) ** 0.5, 1e-9))


def latin_share(text: str) -> float:
    """The share of a text's bytes that are not of another script's letters."""
    text = both_ends(text)
    return len(_OTHER_SCRIPT.sub("", text).encode()) / max(len(text.encode()), 1)


def numbers(text: str) -> frozenset[str]:
    return frozenset(_NUMBER.findall(both_ends(text)))


def names(text: str) -> frozenset[str]:
    """The capitalised words that do not begin a sentence, in lower case."""
    return frozenset(name.casefold() for name in _NAME.findall(both_ends(text)))


def is_bare_question(text: str) -> bool:
    """Whether a text is one question with no room for a fact: "Where does my sister live?"."""
    is_short = len(text) <= _BARE_BYTES and len(text.encode()) <= _BARE_BYTES
    return is_short and bool(_ONE_CLAUSE.fullmatch(text)) and not (names(text) or numbers(text))


def has_same_subject(one: str, other: str, rarity: Floats) -> bool:
    """Whether the other text has the rare words and the number that the first one opens with."""
    opening, words = _tokens(one)[:3], set(_tokens(other))
    stems = word_weights(other, rarity)
    rare = word_weights(" ".join(word for word in opening if word.isalpha()), rarity)
    return all(stem in stems for stem, weight in rare.items() if weight > 0.2) and all(
        word in words for word in opening[:2] if _DIGIT.search(word)
    )


def differ_in_detail(one: str, other: str) -> bool:
    """Whether the first text has a number or a name that the other lacks."""
    return numbers(one) != numbers(other) or not names(one) <= set(_tokens(other))
