"""Loads the public recall sets, and our model-written lives, as memories and questions."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import examples

CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
WITH_REPLIES, WHOLE_TURNS = "beam with replies", "realtalk in whole turns"


class Question(NamedTuple):
    """A query, and the memories that answer it."""

    text: str
    evidence: frozenset[int]
    """Places in the corpus's `items`."""
    category: str
    stale: frozenset[int] = frozenset()
    """The places of the memories that the evidence outdates."""
    asked_at: datetime | None = None

    @property
    def limit(self) -> int:
        """How many memories are asked for."""
        return 8 if self.category == "2wiki" else 10


class Corpus(NamedTuple):
    """One session's memories, as arguments of `Session.add`, and the questions about them."""

    name: str
    items: list[dict[str, Any]]
    questions: list[Question]
    is_chat: bool = False
    """Whether the items go through conversations. If not, those of the assistant are left out."""

    @property
    def stored(self) -> dict[int, dict[str, Any]]:
        """The items that are stored, by place. Only those of a chat keep their `role`."""
        if self.is_chat:
            return dict(enumerate(self.items))
        return {
            place: {key: value for key, value in item.items() if key != "role"}
            for place, item in enumerate(self.items)
            if item.get("role") != "assistant"
        }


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


def _time(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _history(name: str, history: dict[str, Any]) -> Corpus:
    places = {memory["id"]: place for place, memory in enumerate(history["memories"])}
    items = [
        {
            key: _time(value) if key == "at" else value
            for key, value in memory.items()
            if key != "id"
        }
        for memory in history["memories"]
    ]
    questions = [
        Question(
            asked["query"],
            frozenset(places[each] for each in asked["evidence"]),
            asked.get("kind", ""),
            frozenset(places[each] for each in asked.get("stale", ())),
            _time(asked["asked_at"]) if "asked_at" in asked else None,
        )
        for asked in history["questions"]
    ]
    return Corpus(name, items, questions)


def recall_set(folder: Path, name: str) -> list[Corpus]:
    """Load `recall/NAME.json`: a corpus for each history. An item may also have a `role`."""
    histories = json.loads((folder / "recall" / f"{name}.json").read_bytes())["histories"]
    return [_history(f"{name}-{number}", each) for number, each in enumerate(histories)]


def in_whole_turns(corpus: Corpus) -> Corpus:
    """Join what one author says in a row, as a chat reads where people take strict turns."""
    items: list[dict[str, Any]] = []
    places = []
    for item in corpus.items:
        if items and all(items[-1][key] == item[key] for key in ("author", "thread_id")):
            items[-1]["text"] += " " + item["text"].removeprefix(f"{item['author']}: ")
        else:
            items.append(dict(item))
        places.append(len(items) - 1)
    questions = [
        question._replace(evidence=frozenset(places[each] for each in question.evidence))
        for question in corpus.questions
    ]
    return Corpus(f"{corpus.name}-joined", items, questions)


def _life(name: str, life: dict[str, Any]) -> Corpus:
    places = {turn["id"]: place for place, turn in enumerate(life["turns"])}
    items = [
        {"text": turn["user"], "at": _time(turn["at"]), "thread_id": turn["thread"], "role": "user"}
        for turn in life["turns"]
    ]
    questions = []
    for request in life["requests"]:
        needed, stale = (
            frozenset(places[each] for each in request.get(label, ()) if each in places)
            for label in ("should", "stale")
        )
        if needed and not request.get("before"):
            asked_at = _time(life["asked_at"])
            questions.append(Question(request["text"], needed, "life", stale, asked_at))
    return Corpus(name, items, questions, is_chat=True)


def lives(*, unseen: bool = False) -> list[Corpus]:
    """Load each life's turns, and the requests that need some of them and stand alone."""
    return [_life(name, life) for name, life in examples.lives(unseen=unseen).items()]


def load(folder: Path) -> dict[str, list[Corpus]]:
    """Load every public set that the folder has."""
    found = {}
    for name in sorted(path.stem for path in folder.glob("recall/*.json")):
        found[name] = recall_set(folder, name)
        if name == "beam":
            found[WITH_REPLIES] = [
                each._replace(name=f"{each.name}-chat", is_chat=True) for each in found[name]
            ]
    if (folder / "locomo.json").exists():
        found["locomo"] = locomo(folder)
    if (folder / "2wiki_passages.json").exists():
        found["2wiki"] = [two_wiki(folder)]
    return found


def with_our_own(sets: dict[str, list[Corpus]]) -> dict[str, list[Corpus]]:
    """Add the lives, and a second form of REALTALK."""
    joined = (
        {WHOLE_TURNS: list(map(in_whole_turns, sets["realtalk"]))} if "realtalk" in sets else {}
    )
    return sets | joined | {"lives": lives(), "unseen lives": lives(unseen=True)}
