"""A store agrees with a plain dictionary, whatever is done to it."""

import time
from unittest import mock

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from langgraph_memory import Memory

USERS = ["ann", "bob", "Ann"]
WORDS = ["walrus", "heron", "otter", "lynx", "gecko"]
users, words, picks = st.sampled_from(USERS), st.sampled_from(WORDS), st.integers(0, 9)


def test_a_store_agrees_with_a_dictionary(location):
    real_time, skipped = time.time, [0.0]

    class Store(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.memory = Memory(location, worker="external")
            self.watcher = Memory(location, worker="external")  # Its caches must keep up.
            self.model = {user: {} for user in USERS}
            self.gone = []
            for user in USERS:
                self.memory.session(user).erase()

        def teardown(self):
            self.memory.close()
            self.watcher.close()

        def pick(self, user, number):
            ids = list(self.model[user])
            return ids[number % len(ids)] if ids else None

        @rule(user=users, word=words, key=st.sampled_from([None, "a", "b"]), brief=st.booleans())
        def add(self, user, word, key, brief):
            text, mine = f"{user} saw a {word}", self.model[user]
            added = self.memory.session(user).add(
                text, key=key, at="2024-01-01", ttl=600 * brief or None
            )
            same = [
                id
                for id, m in mine.items()
                if m["key"] == key and (key or (m["texts"] == [text] and not m["updated"]))
            ]
            assert [added.id] == same if same else added.id not in mine
            entry = mine.setdefault(
                added.id, {"key": key, "texts": [text], "updated": False, "brief": brief}
            )
            entry["brief"] = brief if key else brief and entry["brief"]
            if entry["texts"][-1] != text:
                entry["texts"].append(text)

        @rule(user=users, number=picks, word=words)
        def update(self, user, number, word):
            if id := self.pick(user, number):
                text, entry = f"{user} saw a {word}", self.model[user][id]
                self.memory.session(user).update(id, text)
                if entry["texts"][-1] != text:
                    entry.update(texts=[*entry["texts"], text], updated=True)

        @rule(user=users, owner=users, number=picks)
        def delete(self, user, owner, number):
            if id := self.pick(owner, number):
                assert self.memory.session(user).delete(id) == (user == owner)
                if self.model[user].pop(id, None):
                    self.gone.append((user, id))

        @rule(user=users)
        def erase(self, user):
            self.memory.session(user).erase()
            self.gone += [(user, id) for id in self.model[user]]
            self.model[user] = {}

        @rule()
        def expire(self):
            skipped[0] += 601
            for user, mine in self.model.items():
                self.gone += [(user, id) for id, m in mine.items() if m["brief"]]
                self.model[user] = {id: m for id, m in mine.items() if not m["brief"]}

        @rule()
        def reopen(self):
            self.memory.close()
            self.memory = Memory(location, worker="external")

        @invariant()
        def agrees(self):
            for user, mine in self.model.items():
                session = self.watcher.session(user)
                current = {id: m["texts"][-1] for id, m in mine.items()}
                assert [(r.id, r.text) for r in session.list()] == list(current.items())
                for id, entry in mine.items():
                    assert [r.text for r in session.history(id)] == entry["texts"]
                hits = session.search("saw " + " ".join(WORDS), limit=50)
                assert {hit.text for hit in hits} == set(current.values())
                assert all(current[hit.id] == hit.text for hit in hits)
            for user, id in self.gone[-3:]:
                session = self.watcher.session(user)
                assert (session.get(id), session.history(id)) == (None, [])

    with mock.patch("time.time", lambda: real_time() + skipped[0]):
        run_state_machine_as_test(Store, settings=settings(max_examples=15, stateful_step_count=30))
