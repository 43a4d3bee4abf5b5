"""Loads LoCoMo and 2WikiMultiHopQA as plain memories and questions."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


class Question(NamedTuple):
    """A query, and the memories that answer it."""

    text: str
    evidence: frozenset[int]
    """Places in the corpus's `items`."""
    category: str


class Corpus(NamedTuple):
    """One session's memories, as arguments of `Session.add`, and the questions about them."""

    name: str
    items: list[dict[str, Any]]
    questions: list[Question]


def _conversation(sample: dict[str, Any]) -> Corpus:
    talk = sample["conversation"]
    sittings = sorted(int(key[8:]) for key in talk if re.fullmatch(r"session_\d+", key))
    items: list[dict[str, Any]] = []
    places = {}
    for number in sittings:
        date = talk[f"session_{number}_date_time"]
        at = datetime.strptime(date, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for turn in talk[f"session_{number}"]:
            photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            text = f"{turn['speaker']}: {turn['text']}{photo}"
            places[turn["dia_id"]] = len(items)
            items.append(
                {"text": text, "author": turn["speaker"], "at": at, "thread_id": str(number)}
            )
    questions = []
    for asked in sample["qa"]:
        ids = re.findall(r"D\d+:\d+", " ".join(asked["evidence"]))
        evidence = frozenset(places[turn] for turn in ids if turn in places)
        if evidence and asked["category"] in CATEGORIES:
            questions.append(Question(asked["question"], evidence, CATEGORIES[asked["category"]]))
    return Corpus(sample["sample_id"], items, questions)


def locomo(folder: Path) -> list[Corpus]:
    """Load `locomo.json`: a corpus for each conversation, and a memory for each turn."""
    return [_conversation(sample) for sample in json.loads((folder / "locomo.json").read_bytes())]


def two_wiki(folder: Path) -> Corpus:
    """Load `2wiki_passages.json` and `2wiki_questions.json`: a memory for each passage."""
    passages = json.loads((folder / "2wiki_passages.json").read_bytes())
    places = {passage["title"]: place for place, passage in enumerate(passages)}
    items = [{"text": f"{passage['title']}: {passage['text']}"} for passage in passages]
    questions = [
        Question(asked["question"], frozenset(places[t] for t in asked["ground_truth"]), "2wiki")
        for asked in json.loads((folder / "2wiki_questions.json").read_bytes())
    ]
    return Corpus("2wiki", items, questions)
