"""One set of filters narrows every call in the same way."""

import operator
import random
import time

import pytest

from langgraph_memory import InvalidArgumentError

MEMORIES = {
    "a": {"author": "Kim", "thread_id": 1, "at": "2024-01-10", "metadata": {"org": {"id": 7}}},
    "b": {"author": "Lee", "thread_id": 1, "at": "2024-02-10", "metadata": {"rank": 2}},
    "c": {"node_set": ["x"], "at": "2024-03-10", "metadata": {"rank": 5, "org": {"id": 8}}},
    "d": {"node_set": ["x", "y"], "author": "Kim", "thread_id": 2, "at": "2024-04-10"},
}
CASES = [
    ({"author": "Kim"}, "ad"),
    ({"author": ["Kim", "Lee"], "thread_id": 1}, "ab"),
    ({"author": []}, ""),
    ({"node_set": ["y", "z"]}, "d"),
    ({"node_set": 0}, ""),
    ({"since": "2024-02-10", "until": "2024-03-10"}, "bc"),
    ({"metadata": {"org.id": 7}}, "a"),
    ({"metadata": {"org": {"id": {"$in": [7, 8]}}}}, "ac"),
    ({"metadata": {"rank": {"$lt": 3}}}, "b"),
    ({"metadata": {"rank": {"$gte": 2, "$ne": 5}}}, "b"),
    ({"metadata": {"rank": None}}, "ad"),
    ({"kind": "passage"}, ""),
    ({"source": "nowhere.md"}, ""),
]


@pytest.fixture
def session(memory):
    memory.default.add_many({"text": f"The invoice {name}", **of} for name, of in MEMORIES.items())
    return memory.default


def names(records):
    return "".join(sorted(each.text[-1] for each in records))


@pytest.mark.parametrize(("filters", "passing"), CASES, ids=str)
def test_every_call_keeps_to_the_same_memories(session, filters, passing):
    assert names(session.list(**filters)) == names(session.search("invoice", **filters)) == passing
    assert session.count(**filters) == len(passing)
    recalled = session.recall("invoice", **filters)
    assert bool(recalled) == bool(passing)
    assert {name for name in MEMORIES if f"invoice {name}" in recalled} <= set(passing)
    assert session.delete_where(**filters) == len(passing)
    assert set(names(session.list())) == MEMORIES.keys() - set(passing)


@pytest.mark.parametrize(
    ("filters", "cause"),
    [
        ({}, "needs a filter"),
        ({"author": None, "node_set": [], "metadata": {}}, "needs a filter"),
        ({"auther": "Kim"}, "'auther' is no filter"),
        ({"kind": "facts"}, "kind must be one of"),
        ({"metadata": {"rank": {"$like": 3}}}, "unsupported operator"),
        ({"metadata": {"$or": [{"rank": 2}, {"rank": 5}]}}, "unsupported operator"),
        ({"node_set": [], "until": "2025-01-01"}, "node_set is empty"),
        ({"node_set": "", "kind": "fact"}, "node_set is empty"),
        ({"metadata": {}, "until": "2025-01-01"}, "metadata is empty"),
    ],
)
def test_a_bad_filter_deletes_nothing(session, filters, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        session.delete_where(**filters)
    assert session.count() == 4


def test_a_rare_match_is_not_crowded_out(session):
    session.add_many(f"The invoice for tea, number {number}" for number in range(300))
    assert names(session.search("invoice for tea", limit=3, author="Lee")) == "b"


def test_memories_that_differ_in_metadata_or_author_are_separate_hits(memory):
    for other in ({"author": "Kim"}, {"author": "Lee"}, {"metadata": {"order": 1}}):
        memory.default.add("The parcel is late", **other)
    assert len(memory.default.search("late parcel")) == 3


def test_an_update_moves_a_memory_between_filters(session):
    [first] = session.list(metadata={"org.id": 7})
    assert names(session.search("invoice", node_set="x")) == "cd"
    changed = session.update(first.id, metadata={"org": {"id": 8}}, node_set="x")
    assert (changed.text, changed.version, changed.at) == (first.text, 1, first.at)
    assert session.count(metadata={"org.id": 7}) == 0
    assert names(session.search("invoice", node_set="x")) == "acd"


def test_pages_run_either_way(session):
    newest = session.list(limit=2, newest_first=True)
    rest = session.list(after=newest[-1].id, newest_first=True)
    assert newest + rest == session.list()[::-1]


def test_sessions_page_and_take_a_prefix(memory):
    for name in ("acme:3", "acme:1", "bolt:1", "acme:2", "acme%"):
        memory.session(name).add("hello")
    assert memory.sessions(prefix="acme:", limit=2) == ["acme:1", "acme:2"]
    assert memory.sessions(prefix="acme:", after="acme:2") == ["acme:3"]
    assert memory.sessions(prefix="acme%") == ["acme%"]


def test_a_day_is_the_users_own(memory):
    session = memory.session("ann", timezone="Pacific/Auckland")
    session.conversation("t").append([("user", "I ran a marathon")], at="2024-03-10T08:00")
    [said] = session.list(since="2024-03-10", until="2024-03-10")
    assert said.at.isoformat() == "2024-03-10T08:00:00+13:00"
    assert memory.session("ann").list(since="2024-03-10") == []


def test_counts_and_pages_agree_with_a_plain_reading_of_any_filters(memory, monkeypatch):
    rng, session = random.Random(0), memory.session("kim")
    days = ["2024-01-09", "2024-01-10", "2024-01-10T08:00", "2024-1-2", "2024/01", "n/a", "-", ""]
    given = [
        {
            "text": f"Invoice {n}",
            "author": rng.choice(["Kim", "Lee"]),
            "node_set": rng.sample("xyz", rng.randint(0, 2)),
            "at": f"202{n % 4}-01-01",
            "metadata": dict(rng.sample([("n", n % 5), ("day", rng.choice(days))], n % 3)),
            "ttl": rng.choice([None, None, 60]),
        }
        for n in range(60)
    ]
    session.add_many(given)
    memory.session("lee").add_many(given)
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + 100)

    def some_filters():
        day, order = rng.choice(days), rng.choice(["gt", "ge", "lt", "le"])
        name, compare = f"${order}".replace("e", "te"), getattr(operator, order)
        choices = [
            ("author", "Kim", lambda each: each["author"] == "Kim"),
            ("node_set", ["x", "y"], lambda each: {"x", "y"} & {*each["node_set"]}),
            ("since", "2022-01-01", lambda each: each["at"] >= "2022"),
            ("n", {"$ne": 2}, lambda each: each["metadata"].get("n") != 2),
            ("n", {"$in": [1, None]}, lambda each: each["metadata"].get("n") in (1, None)),
            (
                "n",
                {name: 2},
                lambda each: "n" in (own := each["metadata"]) and compare(own["n"], 2),
            ),
            ("day", {"$ne": None}, lambda each: "day" in each["metadata"]),
            (
                "day",
                {name: day},
                lambda each: "day" in (own := each["metadata"]) and compare(own["day"], day),
            ),
        ]
        return {key: rest for key, *rest in rng.sample(choices, rng.randint(0, 3))}

    for _ in range(80):
        chosen = some_filters()
        tests = [test for _, test in chosen.values()]
        live = (each for each in given if not each["ttl"])
        expected = [each["text"] for each in live if all(test(each) for test in tests)]
        filters = {key: value for key, (value, _) in chosen.items()}
        filters["metadata"] = {key: filters.pop(key) for key in ("n", "day") if key in filters}
        assert session.count(**filters) == len(expected), filters
        newest_first, found = rng.random() < 0.5, []
        while page := session.list(
            limit=15, after=found[-1].id if found else None, newest_first=newest_first, **filters
        ):
            found += page
        assert [each.text for each in found] == expected[:: -1 if newest_first else 1], filters
