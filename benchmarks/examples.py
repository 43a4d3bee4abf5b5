"""The model-labelled messages and pairs that the classifiers of `extraction/` are fitted on."""

import json
import random
import re
from collections.abc import Callable, Collection
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

FOLDER = Path(__file__).parent
UNSEEN = ("analyst", "engineer", "nurse", "gamedev", "pharmacist")
"""The lives that nothing is fitted on, so that they can be scored."""
LASTING = {"fact", "identity", "safety", "change"}
_STANDS_ALONE = {"answer", "about_me", "about_chat", "about_reply", "pasted", "fiction"}
_STANDING = re.compile(
    r"(?i)always|ever|from (now|here)|forward|future|rule|permanent|for good|any ?time|each|all "
    r"|immer|jetzt|nie|siempre|nunca|sempre|toujours|jamais|гда|以后|永远|今後"
)
_FRAMED, _JOINED = 4_500, 13_000


class Example(NamedTuple):
    text: str
    labels: frozenset[str]
    topics: tuple[str, ...]
    life: str = ""
    """The life or the diary that it is a turn of."""
    parts: tuple[str, ...] = ()
    """The texts that it was put together from."""


def lives(*, unseen: bool) -> dict[str, Any]:
    paths = sorted((FOLDER / "lives").glob("*.json"))
    return {p.stem: json.loads(p.read_text("utf-8")) for p in paths if (p.stem in UNSEEN) == unseen}


def before(request: dict[str, Any]) -> list[tuple[str, str]]:
    """The messages that lead up to a request. One with no role is the user's."""
    given = request.get("before", ())
    return [("user", each) if isinstance(each, str) else (each[0], each[1]) for each in given]


def _table(path: Path) -> list[list[str]]:
    lines = path.read_text("utf-8").splitlines()
    return [line.replace("\\n", "\n").split("\t", 2) for line in lines if line.strip()]


def pairs() -> list[list[str]]:
    """Rows of a relation, an earlier text and a later one."""
    found = [row for path in sorted(FOLDER.glob("kinds/pairs*.tsv")) for row in _table(path)]
    # An instruction leaves alone those on other topics, and a choice of language replaces one.
    pick = random.Random(0)
    orders = [
        each for each in _written() if each.labels <= {"instruction", "revoke"} and each.topics
    ]
    for old, new in zip(*(pick.choices(orders, k=700) for _ in range(2)), strict=True):
        if "revoke" not in old.labels and old.text.isascii() == new.text.isascii():
            if old.topics != new.topics:
                found.append(["adds", old.text, new.text])
            elif old.topics == ("reply_language",):
                found.append(["revokes", old.text, new.text])
    return found


def _topics(*names: str) -> tuple[str, ...]:
    return tuple(name for name in names if name != "-")


def _written() -> list[Example]:
    paths = [p for p in sorted(FOLDER.glob("kinds/*.tsv")) if not p.name.startswith("pairs")]
    return [
        Example(text, frozenset(labels.split(",")), _topics(topic), life)
        for path in paths
        for life in [path.stem if path.stem.startswith("diary") else ""]
        for labels, topic, text in _table(path)
    ]


def _lived() -> list[Example]:
    """Each turn, and each request with the topics of the turns that it needs."""
    found = []
    for name, life in lives(unseen=False).items():
        topics = {turn["id"]: turn["topic"] for turn in life["turns"]}
        for turn in life["turns"]:
            labels = {*turn["labels"], *["answer"] * (turn["kind"] == "needs_context")}
            found.append(Example(turn["user"], frozenset(labels), _topics(turn["topic"]), name))
        for request in life["requests"]:
            needed = _topics(*(topics.get(each, "-") for each in request["should"]))
            text = " ".join([*(said for _, said in before(request)), request["text"]])
            if needed:
                found.append(Example(text, frozenset(), needed, name))
            if any(each.startswith("reply:") for each in request["should"]):
                found.append(Example(text, frozenset({"request", "about_reply"}), (), name))
    return found


def histories() -> dict[str, tuple[list[str], set[tuple[int, int]]]]:
    """Each life's messages in order, and the places of those that correct one another.

    In a diary, two lines that share a label such as `=car` are such a pair.
    """
    found = {}
    for name, life in lives(unseen=False).items():
        places = {turn["id"]: place for place, turn in enumerate(life["turns"])}
        stale = {(places[a], places[b]) for r in life["requests"] for a, b in r["stale"].items()}
        found[name] = [turn["user"] for turn in life["turns"]], stale
    for path in sorted(FOLDER.glob("kinds/diary*.tsv")):
        rows = _table(path)
        tags = [labels.partition("=")[2] for labels, _, _ in rows]
        stale = {(a, b) for a, b in combinations(range(len(rows)), 2) if tags[a] == tags[b] != ""}
        found[path.stem] = [text for _, _, text in rows], stale
    return found


def messages(seed: int, without: Collection[str] = ()) -> list[Example]:
    """The written examples, and more that are put together from them.

    One with no labels teaches only its topics.
    """
    pick = random.Random(seed)
    written = [each for each in _written() + _lived() if each.life not in without]
    frames = [each for each in written if _is_frame(each)]
    fillers = [each for each in written if "filler" in each.labels]
    plain = [each for each in written if not _is_frame(each) and "filler" not in each.labels]

    def pool(examples: list[Example], labels: set[str]) -> Callable[[Example], Example]:
        """Picks an example with no other labels than these, in a script like another's."""
        found = [each for each in examples if each.labels and _plain_labels(each) <= labels]
        latin = [each for each in found if each.text.isascii()]
        others = [each for each in found if not each.text.isascii()]
        return lambda like: pick.choice(latin if like.text.isascii() else others)

    fact, order = pool(plain, LASTING), pool(plain, {"instruction"})
    bare_order = pool([e for e in plain if not _STANDING.search(e.text)], {"instruction"})
    talk, filler = pool(plain, {"request", "chatter"}), pool(fillers, {"filler"})
    made = []
    for frame in pick.choices(frames, k=_FRAMED):  # Someone else's facts and orders.
        inner = order if "pasted" in frame.labels and pick.random() < 0.4 else fact
        parts = [inner(frame).text for _ in range(pick.randint(1, 3))]
        if frame.labels & {"here", "instruction"}:  # The frame alone says how long it holds.
            parts = [bare_order(frame).text]
        text = frame.text.replace(
            "{}", " ".join(map(_as_sentence, parts)).rstrip(pick.choice(". "))
        )
        made.append(frame._replace(text=text, topics=(), parts=(frame.text, *parts)))
    for core in pick.choices([each for each in plain if each.labels], k=_JOINED):
        joined = [core]
        if not core.labels & _STANDS_ALONE:
            joined += [talk(core) for _ in range(pick.choice((0, 0, 1, 1, 2, 3)))]
            pick.shuffle(joined)
        labels = frozenset().union(*(each.labels for each in joined)) - {"chatter"}
        joined = [filler(core)] * (pick.random() < 0.6) + joined
        text = " ".join(e.text if "filler" in e.labels else _as_sentence(e.text) for e in joined)
        if pick.random() < 0.35:  # As if dictated.
            text = re.sub(r"[^\w\s]", "", text)
        topics = core.topics if core.labels - {"request"} or len(joined) < 3 else ()
        parts = [each.text for each in joined]
        made.append(Example(text.rstrip("."), labels or core.labels, topics, parts=tuple(parts)))
    return [*plain * 4, *[each for each in plain if each.life], *made]


def _is_frame(example: Example) -> bool:
    return "{}" in example.text and example.text.count("{") == 1


def _plain_labels(example: Example) -> set[str]:
    return {label for label in example.labels if not label.startswith("=")}


def _as_sentence(text: str) -> str:
    return re.sub(r"(?<=\w)$", ".", text)
