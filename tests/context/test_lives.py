"""Months of chat, which the classifiers were not fitted on."""

from benchmarks import examples, prompts


def test_nothing_is_fitted_on_the_scored_lives():
    fitted = {each.text for each in examples.messages(0)}
    fitted |= {text for pair in examples.pairs() for text in pair}
    said = [turn["user"] for life in examples.lives(unseen=True).values() for turn in life["turns"]]
    assert set(prompts.SCORED) <= set(examples.UNSEEN)
    assert [text for text in said if text in fitted and len(text) > 40] == []


def test_a_life_reaches_the_prompt(session):
    life = examples.lives(unseen=True)["analyst"]
    for turn, at in prompts.turns(life):
        said = [("user", turn["user"]), ("assistant", turn["assistant"])]
        session.conversation(turn["thread"]).append(said, at=at)

    def prompt(messages):
        found = session.context(messages)
        return "\n".join([found.profile, found.recalled, *(text for _, text in messages)])

    needed, instructions, stale, misleading, size = prompts.figures([prompts.score(life, prompt)])
    assert needed >= 0.85 and instructions >= 0.95
    assert stale <= 0.05 and misleading <= 0.15 and size <= 7_000
