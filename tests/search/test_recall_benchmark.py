"""The recall benchmark and the weight fitting run, on a tiny set in the public layouts."""

import json

import pytest

from benchmarks import recall
from benchmarks.datasets import Question, locomo
from benchmarks.everyday import PARAPHRASES


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    turns = [
        {"speaker": ("Mia", "Ravi")[n % 2], "dia_id": f"D1:{n}", "text": text}
        for n, text in enumerate(PARAPHRASES)
    ]
    questions = [
        {"question": text, "evidence": [f"D1:{n}; D9:9"], "category": n % 5 + 1}
        for n, text in enumerate(PARAPHRASES.values())
    ]
    talk = {"session_1": turns, "session_1_date_time": "1:56 pm on 8 May, 2023"}
    files = {
        "locomo": [{"sample_id": name, "conversation": talk, "qa": questions} for name in "ab"],
        "2wiki_passages": [
            {"title": "Blue Harbour", "text": "A film directed by Ada Quill."},
            {"title": "Ada Quill", "text": "She grew up in Tartu."},
            *({"title": f"Film {n}", "text": "Its director was born abroad."} for n in range(12)),
        ],
        "2wiki_questions": [
            {
                "question": "Where was the director of the film Blue Harbour born?",
                "ground_truth": ["Blue Harbour", "Ada Quill"],
            }
        ],
    }
    folder = tmp_path_factory.mktemp("data")
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def test_only_answerable_questions_and_real_turns_count(folder):
    questions = locomo(folder)[0].questions
    assert (len(questions), questions[1].evidence) == (24, {1})


def test_recall_is_a_share_and_complete_is_all_or_nothing():
    half = [(Question("", frozenset({1, 2}), kind), [1, 3]) for kind in ("temporal", "2wiki")]
    assert recall.figures(half) == {"locomo": 0.5, "temporal": 0.5, "2wiki": 0}


def test_fitted_weights_beat_chance_and_the_graph_shows(folder):
    found = recall.conditions(folder)
    assert found["defaults"]["locomo"] > 0.8
    assert (found["defaults"]["2wiki"], found["graph off"]["2wiki"]) == (1, 0)
