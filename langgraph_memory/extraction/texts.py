"""Cuts texts into parts, clauses and comparable words."""

import re
import unicodedata

import regex
from Stemmer import Stemmer

from langgraph_memory.search.words import STOP_WORDS, listed

NOT = "not"
"""Stands for every word that negates."""

_NEGATIONS = listed(
    "not no never none nor neither without cannot cant dont doesnt didnt isnt arent wasnt wont "
    "havent hasnt nicht kein keine keinen nie pas jamais nunca não non niet не нет "
    "不 没 沒 无 안 못"
)
_CONTRACTIONS = listed("im ive hes shes theyre youre thats theres whats")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"(?V1)[{_UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+|[\p{{Sc}}%]")
_NEGATED_VERB = re.compile(r"\b(?:ca|wo)n['’]t\b|n['’]t\b")
_NUMBER_MARKS = re.compile(r"(?<=\d)(?:(?:st|nd|rd|th)\b|,(?=\d{3}\b))")
_CLAUSE_END = re.compile(r"[.!?;,]\s|[\n。！？，；]|\s(?:but|and|so|because)\s")


def tokens(text: str) -> int:
    """A high estimate of the tokens in a text, in any language."""
    return len(text.encode()) // 3 + 1


def split(text: str, length: int) -> list[str]:
    """Cut a text into parts of at most `length` that add up to it, at spaces where it has any."""
    return re.findall(
        rf"(?s).{{1,{length}}}\Z|.{{{length // 2},{length - 1}}}\s|.{{{length}}}", text
    )


def clauses(text: str) -> list[str]:
    return _CLAUSE_END.split(text)


def words(text: str) -> list[str]:
    """All the words of a text, in lower case and without its punctuation."""
    found: list[str] = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    return found


def stems(text: str) -> list[str]:
    """The stems of the words that carry meaning, in order. Negations are among them."""
    text = _NUMBER_MARKS.sub("", _NEGATED_VERB.sub(" not", text.casefold()))
    meaningful = [
        NOT if word in _NEGATIONS else word
        for word in words(text)
        if word in _NEGATIONS or not (word in STOP_WORDS or word in _CONTRACTIONS)
    ]
    stemmed: list[str] = Stemmer("english", 0).stemWords(meaningful)
    return stemmed
