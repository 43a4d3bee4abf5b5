"""The model-labelled messages and pairs that the classifiers of `extraction/` are fitted on."""

import json
import random
import re
from pathlib import Path
from typing import Any, NamedTuple

FOLDER = Path(__file__).parent
UNSEEN = ("analyst", "engineer", "nurse", "gamedev", "pharmacist")
"""The lives that nothing is fitted on, so that they can be scored."""
LASTING = {"fact", "identity", "safety", "change"}
_FRAMES_FILLED = 6


class Example(NamedTuple):
    text: str
    labels: frozenset[str]
    topics: tuple[str, ...]
    group: str
    """Examples of one group are held out together."""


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
    return [row for path in sorted(FOLDER.glob("kinds/pairs*.tsv")) for row in _table(path)]


def _topics(*names: str) -> tuple[str, ...]:
    return tuple(name for name in names if name != "-")


def _written() -> list[Example]:
    paths = [p for p in sorted(FOLDER.glob("kinds/*.tsv")) if not p.name.startswith("pairs")]
    return [
        Example(text, frozenset(labels.split(",")), _topics(topic), text)
        for path in paths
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


def messages() -> list[Example]:
    """All examples. One with no labels teaches only its topics."""
    pick, written = random.Random(0), _written()
    frames = [each for each in written if "{}" in each.text and each.text.count("{") == 1]
    plain = [each for each in written if each not in frames]

    def having(labels: set[str]) -> list[Example]:
        return [each for each in plain if each.labels <= labels]

    def alike(pool: list[Example], text: str) -> list[Example]:
        return [each for each in pool if each.text.isascii() == text.isascii()]

    # Someone else's facts and orders inside a frame such as "summarise this: {}".
    made, facts, orders = [], having(LASTING), having({"instruction"})
    for frame in frames:
        for _ in range(_FRAMES_FILLED):
            pool = orders if "pasted" in frame.labels and pick.random() < 0.4 else facts
            inner = [each.text for each in pick.sample(alike(pool, frame.text), pick.randint(1, 2))]
            made.append(frame._replace(text=frame.text.replace("{}", ". ".join(inner) + ".")))
    # A fact or an order among other talk, typed or dictated.
    talk = having({"request", "chatter"})
    for core in pick.sample(facts + orders + talk, 500):
        parts = [core, *pick.sample(alike(talk, core.text), pick.randint(1, 2))]
        pick.shuffle(parts)
        text = " ".join(re.sub(r"(?<=\w)$", ".", part.text) for part in parts)
        if pick.random() < 0.4:
            text = re.sub(r"[^\w\s]", "", text.lower())
        labels = frozenset().union(*(part.labels for part in parts)) - {"chatter"}
        made.append(core._replace(text=text, labels=labels or core.labels, topics=()))
    return [*plain, *_lived(), *made]
