"""`MemoryStore` gives the answers that LangGraph's `InMemoryStore` gives."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore, _compare_values

from langgraph_memory import MemoryStore
from langgraph_memory.store.item_filters import compile_filter, needle
from langgraph_memory.store.item_values import encode_value

LABELS = ["kim", "kim_o", "kim-o", "Kim", "kim/", "%", "*", "_", " ", "é", "\U0010ffff", "a'\"\\"]
KEYS = [
    "a",
    "A",
    "",
    " ",
    "a.b",
    "%",
    "\0",
    "\ud800",
    "花生",
    "'; DROP TABLE items; --",
    "k" * 1024,
]
WORDS = ["tea", "Tea", "50%", "a_b", 'say "hi"', "back\\slash", "花生", "nul\0", "", "7"]


def some_namespace(rng, least=1):
    return tuple(rng.choice(LABELS[: rng.choice([2, 12])]) for _ in range(rng.randint(least, 3)))


def some_value(rng):
    optional = {
        "word": rng.choice(WORDS),
        "flag": rng.choice([True, False, None, 0, 1]),
        "tags": rng.sample(WORDS[:3], rng.randint(0, 2)),
        "deep": {"word": rng.choice(WORDS[:3]), "er": {"n": rng.choice([2, 2.0, 20, 10**30])}},
        "a.b": rng.randint(1, 2),
    }
    return {"n": rng.choice([-2, 0, 1, 2, 2.0, 2.5, 20, "3"])} | {
        name: value for name, value in optional.items() if rng.random() < 0.7
    }


def some_filter(rng):
    order, equality = rng.choice(["$gt", "$gte", "$lt", "$lte"]), rng.choice(["$eq", "$ne"])
    other = some_value(rng)
    name = rng.choice(list(other))
    parts = [
        {name: other[name]},
        {name: {equality: other[name]}},
        {"n": {order: rng.choice([0, 2, 2.5, "2"])}},
        {"n": {"$gt": 0, "$lte": 2.5}},
        {"deep": {"er": {"n": {equality: 2}}}},
        {"deep": {"word": "tea"}},
        {"absent": None},
    ]
    return {k: v for part in rng.sample(parts, rng.randint(0, 2)) for k, v in part.items()}


def some_op(rng, known):
    namespace, key = some_namespace(rng), rng.choice(KEYS)
    if known and rng.random() < 0.6:
        namespace, key = rng.choice(known)[0], key if rng.random() < 0.5 else None
        key = rng.choice([k for n, k in known if n == namespace]) if key is None else key
    match rng.choice(["put", "put", "put", "delete", "get", "search", "search", "list"]):
        case "put":
            known.append((namespace, key))
            return PutOp(namespace, key, some_value(rng), rng.choice([None, False, ["word"]]))
        case "delete":
            return PutOp(namespace, key, None)
        case "get":
            return GetOp(namespace, key)
        case "search":
            query = rng.choice([None, None, "green tea"])
            return SearchOp(namespace[: rng.randint(0, 3)], some_filter(rng), 1000, 0, query)
    conditions = tuple(
        MatchCondition(kind, tuple(rng.choice([label, "*"]) for label in path))
        for kind, path in [("prefix", namespace[:2]), ("suffix", namespace[-1:])]
        if rng.random() < 0.5
    )
    depth = rng.choice([None, 0, 1, 2])
    return ListNamespacesOp(conditions, depth, rng.choice([0, 3, 100]), rng.randint(0, 2))


def plain(item):
    return item and (item.namespace, item.key, json.dumps(item.value))


def by_namespace(items):
    """The stores order namespaces differently, and the items within each alike."""
    return sorted(map(plain, items), key=lambda item: item[0])


@pytest.mark.parametrize("seed", range(4))
def test_any_batches_give_the_answers_of_in_memory_store(memory, seed):
    rng, known, theirs = random.Random(seed), [], InMemoryStore()
    owners = [None, lambda namespace: f"u{namespace[0]}" if len(namespace) > 1 else None]
    ours = MemoryStore(memory, session_of=owners[seed % 2])
    for _ in range(120):
        ops = [some_op(rng, known) for _ in range(rng.randint(1, 5))]
        # InMemoryStore lists a namespace that was only read, or has been emptied.
        for namespace in [each for each, held in theirs._data.items() if not held]:
            del theirs._data[namespace]
        ops.sort(key=lambda op: not isinstance(op, ListNamespacesOp))
        for op, got, expected in zip(ops, ours.batch(ops), theirs.batch(ops), strict=True):
            if isinstance(op, SearchOp) and op.query:
                assert sorted(map(plain, got)) == sorted(map(plain, expected)), op
            elif isinstance(op, SearchOp):
                assert by_namespace(got) == by_namespace(expected), op
            else:
                assert plain(got) == plain(expected) if isinstance(op, GetOp) else got == expected
    assert len(theirs.search((), limit=1000)) > 30

    list(memory._backend.embed(None, 2**62))  # A vector that arrives later would move a rank.
    for _ in range(12):
        prefix, size = some_namespace(rng, 0)[:1], rng.choice([3, 7])
        asked = {"filter": some_filter(rng), "query": rng.choice([None, "tea"])}
        whole = ours.search(prefix, limit=1000, **asked)
        pages = [
            item
            for offset in range(0, len(whole) + size, size)
            for item in ours.search(prefix, limit=size, offset=offset, **asked)
        ]
        assert pages == whole, asked


names = st.sampled_from(["a", "b", "é\\"])
values = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 2, 2.0, -2, 21, 1e15, 10**15, *WORDS]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=2),
    max_leaves=4,
)
fields = st.dictionaries(names, values, max_size=3)


@given(fields, fields, st.booleans())
def test_a_filter_agrees_and_its_needle_hides_no_match(value, wanted, alike):
    value = value | wanted if alike else value
    expected = all(_compare_values(value.get(name), inner) for name, inner in wanted.items())
    assert compile_filter(wanted)(value) == expected
    assert not expected or needle(wanted) in encode_value(value)
