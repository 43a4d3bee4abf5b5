"""The recall benchmark and the weight fitting run, on a tiny set in the public layouts."""

import json

import pytest

from benchmarks import baselines, datasets, fit, measures, recall
from benchmarks.datasets import Corpus, Question
from benchmarks.everyday import PARAPHRASES
from langgraph_memory.search.embedding import Embedder
from langgraph_memory.search.signals import SIGNALS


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
    history = {
        "memories": [{"id": str(n), "text": text} for n, text in enumerate(PARAPHRASES)],
        "questions": [
            {"query": text, "evidence": [str(n)]} for n, text in enumerate(PARAPHRASES.values())
        ],
    }
    files = {
        "locomo": [{"sample_id": "a", "conversation": talk, "qa": questions}],
        "recall/madial_en": {"histories": [history]},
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
    (folder / "recall").mkdir()
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


@pytest.fixture(scope="module")
def sets(folder):
    return recall.prepared_sets(folder, Embedder(), datasets.load(folder))


def score(texts, evidence, hits, category=""):
    corpus = Corpus(
        "c", [{"text": t} for t in texts], [Question("?", frozenset(evidence), category)]
    )
    return measures.recall(measures.by_text(corpus, lambda _: hits))


def test_recall_is_a_share_of_ten_hits_and_complete_is_all_of_eight():
    assert score("abcdefghijk", [0, 9, 10], "abcdefghijk") == pytest.approx(2 / 3)
    assert [score("abcdefghi", [0, last], "abcdefghi", "2wiki") for last in (7, 8)] == [1, 0]


def test_one_hit_is_one_memory():
    assert score("aab", [0, 1], "a") == score("ab", [0, 1], "aa") == 0.5


def test_an_outdated_memory_counts_only_if_it_comes_before_its_update():
    question = Question("?", frozenset([1]), "", stale=frozenset([0]))
    answers = [(question, found) for found in ([5, 0, 1], [0], [1, 0], [5])]
    assert measures.outdated_first(answers) == (2, 4)


def test_only_answerable_questions_and_real_turns_count(folder):
    questions = datasets.locomo(folder)[0].questions
    assert (len(questions), questions[1].evidence) == (24, {1})


def test_nothing_is_fitted_on_locomo(sets):
    assert set(sets) - set(fit.cases(sets)) == {"locomo"}


def test_fitted_weights_find_paraphrases_and_second_hops(sets):
    weights = fit.fit(fit.cases(sets), without=["contrast"])
    assert weights.signals[SIGNALS.index("contrast")] == 0
    assert measures.recall(recall.answers(sets["locomo"], weights)) > 0.8
    assert measures.recall(recall.answers(sets["2wiki"], weights)) == 1


def test_the_baselines_are_what_they_say(sets):
    found = {n: measures.recall(own) for n, own in baselines.answers(sets["madial_en"]).items()}
    assert found["Dense"] > 0.8 > found["BM25"]
    assert "| 2wiki | 1 | 1.00 |" in recall.comparison(sets)
