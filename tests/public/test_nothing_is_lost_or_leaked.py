"""After any sequence of calls, with a model that answers at random, the promises still hold.

Each text has a code of its own, such as QZ0042X, by which it is traced.
"""

import json
import random
import re
from itertools import count

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableLambda

from langgraph_memory import Memory, MemoryMiddleware
from langgraph_memory.testing import ScriptedChatModel
from tests.stores import places_holding

CODE = re.compile(r"QZ\d{4}X", re.IGNORECASE)
INVENTION = "I eat pizza every day"
SAYINGS = [
    "My locker code is {}",
    "My locker code has changed to {}",
    "I am allergic to {} tablets",
    "Always sign off with {}",
    "What is my locker code, and is {} in stock?",
]
users, threads = st.integers(0, 2), st.sampled_from(["a", "b"])
sayings, picks = st.sampled_from(SAYINGS), st.integers(0, 20)


class RandomModel(ScriptedChatModel):
    """Fills any schema at random, with scraps of its prompt and with inventions."""

    def with_structured_output(self, schema, **_):
        def answer(messages):
            chance = random.Random(len(str(messages)))
            scraps = [
                *re.findall(r'"text": "([^"]*)"', str(messages)),
                *CODE.findall(str(messages)),
            ]
            words = ["e1", "null", "", "user", "is", INVENTION, *scraps]
            return AIMessage(json.dumps(fill(schema, chance, words)))

        return RunnableLambda(answer)


def fill(schema, chance, words):
    if "anyOf" in schema:
        return fill(chance.choice(schema["anyOf"]), chance, words)
    if "enum" in schema:
        return chance.choice(schema["enum"])
    if schema["type"] == "object":
        return {name: fill(part, chance, words) for name, part in schema["properties"].items()}
    if schema["type"] == "array":
        return [fill(schema["items"], chance, words) for _ in range(chance.randint(0, 4))]
    return None if schema["type"] == "null" else chance.choice(words)


def codes_in(value):
    return {code.upper() for code in CODE.findall(repr(value))}


def repeat_the_codes(messages):
    """A reply that quotes all that the model was shown."""
    return "I see " + ", ".join(sorted(codes_in([each.text for each in messages])))


def is_masked_form(text, original):
    pattern = ".+".join(map(re.escape, text.split("[forgotten]")))
    return re.fullmatch(pattern, original, re.DOTALL) is not None


class User:
    """A session, and what it should hold."""

    def __init__(self, memory, name):
        self.session = memory.session(name)
        self.memories = {}
        """By id, the texts of its versions."""
        self.transcripts = {"a": {}, "b": {}}
        """By thread and then by id, each message's text."""
        self.origins = {}
        """By a memory's id, the thread and the id of its message."""
        self.codes = set()

    def pick(self, number):
        return list(self.memories)[number % len(self.memories)] if self.memories else None

    def results(self):
        session, question = self.session, "What are my codes, tablets and sign-offs?"
        context = session.context([("user", question)])
        hits = session.search(question, limit=100, cutoff=False)
        history = [session.history(each) for each in self.memories]
        return [context.profile, context.recalled, hits, session.list(), history]


def test_no_sequence_of_calls_loses_changes_or_leaks_anything(location, tmp_path):
    numbers, page = count(), tmp_path / "help.txt"
    memory = Memory(location, model=RandomModel(), debounce=0.05)
    shared_codes, dropped_from_page = set(), set()

    def new_code():
        return f"QZ{next(numbers):04}X"

    class Calls(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.users = [User(memory, f"user{next(numbers)}") for _ in range(3)]
            self.deleted, self.unpurged = set(), set()

        def say(self, user, saying):
            self.users[user].codes.add(code := new_code())
            return saying.format(code)

        def forget(self, user, ids):
            for each in ids:
                codes = codes_in(user.memories.pop(each))
                self.deleted |= codes
                self.unpurged |= codes
                if origin := user.origins.pop(each, None):
                    user.transcripts[origin[0]].pop(origin[1], None)

        @rule(user=users, saying=sayings)
        def add(self, user, saying):
            added = self.users[user].session.add(self.say(user, saying))
            self.users[user].memories[added.id] = [added.text]

        @rule(user=users, thread=threads, saying=sayings)
        def talk(self, user, thread, saying):
            said = HumanMessage(self.say(user, saying), id=f"m{next(numbers)}")
            who, model = self.users[user], ScriptedChatModel([repeat_the_codes])
            agent = create_agent(model, middleware=[MemoryMiddleware(who.session)])
            done = agent.invoke({"messages": [said]}, {"configurable": {"thread_id": thread}})
            assert codes_in(model.seen) <= (who.codes | shared_codes) - self.deleted
            assert INVENTION not in repr(model.seen)
            who.transcripts[thread] |= {each.id: each.text for each in done["messages"]}
            [new] = who.session.list(limit=1, newest_first=True)
            who.memories[new.id], who.origins[new.id] = [said.text], (thread, said.id)

        @rule(user=users, number=picks, saying=sayings)
        def update(self, user, number, saying):
            if memory_id := (who := self.users[user]).pick(number):
                who.memories[memory_id].append(self.say(user, saying))
                who.session.update(memory_id, who.memories[memory_id][-1])

        @rule(user=users, owner=users, number=picks)
        def delete(self, user, owner, number):
            if memory_id := self.users[owner].pick(number):
                assert self.users[user].session.delete(memory_id) == (user == owner)
                self.forget(self.users[user], [memory_id] * (user == owner))

        @rule(user=users, thread=threads)
        def clear(self, user, thread):
            who = self.users[user]
            who.session.conversation(thread).clear()
            self.forget(who, [each for each, origin in who.origins.items() if origin[0] == thread])
            who.transcripts[thread] = {}

        @rule(user=users)
        def erase(self, user):
            who = self.users[user]
            who.session.erase()
            self.forget(who, list(who.memories))
            who.transcripts = {"a": {}, "b": {}}

        @rule()
        def change_the_shared_page(self):
            dropped_from_page.update(shared_codes)
            shared_codes.add(code := new_code())
            page.write_text(f"If you lose your locker code, quote {code} at the desk.")
            assert not memory.shared.ingest(page).failed

        @rule(user=users)
        def flush(self, user):
            who = self.users[user]
            who.session.flush()
            who.session.improve()
            asked = who.session.ask("What is my locker code?", only_context=True)
            assert (
                codes_in([asked, who.session.graph()]) <= (who.codes | shared_codes) - self.deleted
            )
            assert INVENTION not in repr(asked)

        def teardown(self):
            memory.flush()
            assert [code for code in self.unpurged if places_holding(location, code)] == []

        @invariant()
        def each_has_all_of_their_own_and_nothing_else(self):
            for who in self.users:
                current = {each: versions[-1] for each, versions in who.memories.items()}
                assert {each.id: each.text for each in who.session.list()} == current
                allowed = (who.codes | shared_codes) - self.deleted
                assert codes_in(who.results()) <= allowed
                passages = who.session.search("locker code", kind="passage", cutoff=False)
                assert codes_in(passages).isdisjoint(dropped_from_page)
                for thread, expected in who.transcripts.items():
                    stored = who.session.conversation(thread).messages()
                    assert [each.id for each in stored] == list(expected)
                    assert codes_in(stored) <= allowed
                    for each in stored:
                        assert is_masked_form(each.text, expected[each.id])
                        assert each.type == "ai" or each.text == expected[each.id]

    # Shrinking would replay a failure hundreds of times, each with a flush.
    quick = settings(max_examples=8, stateful_step_count=25, phases=[Phase.generate])
    with memory:
        run_state_machine_as_test(Calls, settings=quick)
