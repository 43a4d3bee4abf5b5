"""Lays the public files of LoCoMo and 2WikiMultiHopQA out as `datasets` reads them."""

import json
import shutil
from pathlib import Path

NAMES = ("locomo.json", "2wiki_passages.json", "2wiki_questions.json")
TWO_WIKI_QUESTIONS = 101


def prepare(source: Path, target: Path) -> Path:
    """Copy or convert the data in `source` into the new folder `target`."""
    target.mkdir()
    if (public := source / "locomo10.json").exists():
        shutil.copyfile(public, target / "locomo.json")
    if (public := source / "2wikimultihopqa.json").exists():
        asked = json.loads(public.read_bytes())[:TWO_WIKI_QUESTIONS]
        texts = {title: " ".join(lines) for each in asked for title, lines in each["context"]}
        passages = [{"title": title, "text": text} for title, text in texts.items()]
        questions = [
            {"question": q["question"], "ground_truth": [t for t, _ in q["supporting_facts"]]}
            for q in asked
        ]
        (target / "2wiki_passages.json").write_text(json.dumps(passages))
        (target / "2wiki_questions.json").write_text(json.dumps(questions))
    for name in NAMES:
        if (source / name).exists():
            shutil.copyfile(source / name, target / name)
        elif not (target / name).exists():
            public_name = "locomo10.json" if name == "locomo.json" else "2wikimultihopqa.json"
            raise FileNotFoundError(f"{source} holds neither {name} nor {public_name}")
    if (source / "recall").is_dir():
        shutil.copytree(source / "recall", target / "recall", copy_function=shutil.copyfile)
        (target / "recall").chmod(0o755)
    return target


def shrink(folder: Path) -> None:
    """Cut prepared data down to the start of each set."""
    samples, passages, questions = (json.loads((folder / name).read_bytes()) for name in NAMES)
    for sample in samples:
        talk = sample["conversation"].items()
        sample["conversation"] = {k: v for k, v in talk if k.split("_")[1] in ("1", "2")}
    needed = {title for question in questions[:10] for title in question["ground_truth"]}
    passages = [each for n, each in enumerate(passages) if n < 20 or each["title"] in needed]
    for name, kept in zip(NAMES, (samples[:2], passages, questions[:10]), strict=True):
        (folder / name).write_text(json.dumps(kept))
    for path in folder.glob("recall/*.json"):
        history = json.loads(path.read_bytes())["histories"][0]
        asked = history["questions"][:3]
        needed = {each for q in asked for each in (*q["evidence"], *q.get("stale", ()))}
        kept = [
            each for n, each in enumerate(history["memories"]) if n < 12 or each["id"] in needed
        ]
        path.write_text(json.dumps({"histories": [{"memories": kept, "questions": asked}]}))
