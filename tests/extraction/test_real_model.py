"""Replays what a small real model answered about a chat. `real_model.py` recorded it."""

import json
import re

import pytest

from tests.extraction import real_model
from tests.model_server import ModelServer, completion
from tests.stores import new_location

SAID = [said for turns in real_model.THREADS.values() for said, _ in turns]


class Replay(ModelServer):
    def __init__(self):
        super().__init__()
        self.answers = json.loads(real_model.RECORDED.read_text())["answers"]

    def answer(self, body, authorization):
        """Which earlier memories are shown depends on the classifier, so labels are translated."""
        recorded = self.answers.pop(0)
        shown = real_model.labels(body["messages"][-1]["content"])
        label_of = {text: label for label, text in shown.items()}
        content = re.sub(
            r'(?<=")[em]\d+(?=")',
            lambda label: label_of.get(recorded["labels"].get(label[0]), "unknown"),
            recorded["content"],
        )
        return 200, completion(content, recorded["finish_reason"])


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    with (
        Replay() as server,
        new_location(tmp_path_factory.mktemp("replay")) as location,
        real_model.open_memory(location, server.url, "recorded") as memory,
    ):
        real_model.chat(memory.default)
        assert server.answers == []
        yield memory.default


def test_every_turn_stays_word_for_word(session):
    assert [each.text for each in session.list()] == SAID
    for thread, turns in real_model.THREADS.items():
        messages = session.conversation(thread).messages()
        assert [each.text for each in messages] == [text for turn in turns for text in turn]


def test_nothing_that_still_holds_is_outdated(session):
    assert [each.text for each in session.list() if each.superseded_by] == []
    assert "I have coeliac disease." in session.profile()


def test_the_correction_is_recalled(session):
    assert "I moved to Graz" in session.recall("Where do I live? Porto?")


def test_a_sentence_is_not_taken_for_an_entity(session):
    [hit] = session.search("My sister is called Mia.", limit=1)
    assert [str(fact) for fact in hit.facts] == ["user has sister Mia"]


def test_a_summary_keeps_only_its_grounded_sentences(session):
    hits = session.search("new job, and a bicycle", kind="reply")
    assert [hit.text for hit in hits if hit.origin == "summary" and "job" in hit.text] == [
        "User starts new job next Monday, will work at Quellwerk as a nurse."
    ]
