"""`MemoryStore` gives the answers that LangGraph's `InMemoryStore` and `SqliteStore` give."""

import hashlib
import json
import math
import random
from datetime import UTC, datetime
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import SqliteStore

from langgraph_memory import MemoryStore
from langgraph_memory.items.filters import passes
from langgraph_memory.store.values import conditions_of

NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)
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


@pytest.mark.parametrize("seed", range(2))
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


def letters(texts):
    """An embedder under which few different texts tie."""
    return [[(hash_of(text) >> shift) % 251 - 125 for shift in range(0, 64, 8)] for text in texts]


def hash_of(text):
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8])


def sqlite_filter(rng):
    """A filter on which docs/store.md names no difference from `SqliteStore`."""
    order = rng.choice(["$gt", "$gte", "$lt", "$lte"])
    parts = [
        {"word": rng.choice(WORDS[:7])},
        {"word": {order: rng.choice(WORDS[:7])}},
        {"n": {order: rng.choice([0, 2, 2.5])}},
        {"n": rng.choice([-2, 0, 1, 2, 2.5, "3"])},
        {"n": {"$ne": rng.choice([2, 2.5, "3"])}},
        {"flag": rng.choice([True, False, None, {"$ne": None}])},
        {"tags": rng.sample(WORDS[:3], rng.randint(0, 2))},
        {"deep.word": rng.choice(WORDS[:3])},
        {"deep.er.n": rng.choice([2, {order: 20}])},
        {"absent.too": None},
    ]
    return {k: v for part in rng.sample(parts, rng.randint(0, 2)) for k, v in part.items()}


def sqlite_op(rng, known):
    """An operation, with none of the keys and values that `SqliteStore` refuses."""
    op = some_op(rng, known)
    if isinstance(op, SearchOp):
        return op._replace(filter=sqlite_filter(rng), query=None)
    if isinstance(op, ListNamespacesOp):
        return op._replace(limit=1000, offset=0, max_depth=op.max_depth or None)
    op = op._replace(key=op.key.replace("\ud800", "?"))
    if isinstance(op, PutOp) and op.value:
        value = json.loads(json.dumps(op.value).replace(str(10**30), "30").replace("\\u0000", ""))
        return op._replace(value=value | {"at": NOON, "id": UUID(int=rng.randint(0, 3))})
    return op


@pytest.mark.parametrize("seed", range(2))
def test_any_batches_give_the_answers_of_sqlite_store(memory, seed):
    rng, known, ours = random.Random(seed), [], MemoryStore(memory, index=False)
    with SqliteStore.from_conn_string(":memory:") as theirs:
        for _ in range(200):
            ops = [sqlite_op(rng, known) for _ in range(rng.randint(1, 5))]
            for op, got, expected in zip(ops, ours.batch(ops), theirs.batch(ops), strict=True):
                if isinstance(op, SearchOp):
                    assert sorted(map(plain, got)) == sorted(map(plain, expected)), op
                elif isinstance(op, ListNamespacesOp):
                    assert got == sorted(expected), op
                else:
                    assert plain(got) == plain(expected), op
        assert len(theirs.search((), limit=1000)) > 30


@pytest.mark.parametrize("fields", [None, ["text"], ["text", "parts[*].text"]])
def test_with_an_embedder_scores_are_those_of_both_stores(memory, fields):
    rng = random.Random(0)
    index = {"embed": letters, "dims": 8} | ({"fields": fields} if fields else {})
    ours, in_memory = MemoryStore(memory, index=index), InMemoryStore(index=index)
    ops = [
        PutOp(
            ("users", f"u{n % 3}"),
            f"k{n}",
            {"text": f"é {n}", "n": n, "parts": [{"text": f"{n}.{k}"} for k in range(n % 3)]},
            rng.choice([None, None, None, False, ["n"]]),
        )
        for n in range(60)
    ]
    with SqliteStore.from_conn_string(":memory:", index=index | {"text_fields": fields}) as sqlite:
        for store in (ours, in_memory, sqlite):
            store.batch(ops)
        for n in range(20):
            prefix = rng.choice([(), ("users", "u1")])
            asked = {"query": f"q{n}", "filter": rng.choice([None, {"n": {"$gte": 20}}])}
            got = ours.search(prefix, limit=100, **asked)
            for theirs in (in_memory, sqlite):
                expected = theirs.search(prefix, limit=100, **asked)
                scored = [item for item in expected if item.score is not None]
                assert [*map(plain, got[: len(scored)])] == [*map(plain, scored)]
                scores = [item.score for item in got if item.score is not None]
                assert scores == pytest.approx([item.score for item in scored], abs=1e-5)
            assert ours.search(prefix, limit=4, offset=3, **asked) == got[3:7]


def test_every_page_of_namespaces_is_in_the_order_of_tuples(memory):
    rng, store = random.Random(0), MemoryStore(memory, index=False)
    labels = ["a", "a-b", "a b", "a-", "a-b-c", "b", "-"]
    namespaces = {tuple(rng.choices(labels, k=rng.randint(1, 3))) for _ in range(80)}
    store.batch(PutOp(namespace, "k", {}) for namespace in namespaces)
    for limit in range(len(namespaces) + 1):
        assert store.list_namespaces(limit=limit) == sorted(namespaces)[:limit]


SCALARS = [None, True, False, 0, 1, 2, 2.0, -2, 21, 0.1, 1e15, 10**15, 10**30, " 3", "1_0", "[]"]
SCALARS += [*WORDS, "\ud800", "é", math.inf]
names = st.sampled_from(["a", "b", "a.b", "é\\"])
values = st.recursive(
    st.sampled_from(SCALARS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=2),
    max_leaves=3,
)
orders = st.dictionaries(
    st.sampled_from(["$gt", "$gte", "$lt", "$lte"]), st.sampled_from(SCALARS[1:-1]), min_size=1
)
operations = orders | st.dictionaries(st.sampled_from(["$eq", "$ne"]), values, min_size=1)


def test_the_database_hides_no_item_that_a_filter_matches(memory):
    store = MemoryStore(memory, index=False)
    stored = [
        value
        for each in [*SCALARS, [], {}, [2], math.nan]
        for value in ({"a": each}, {"a": {"b": each}}, {"a.b": each, "a": {"b": 2}}, {"é\\": each})
    ]
    store.batch(PutOp(("n",), str(n), value) for n, value in enumerate(stored))

    @settings(max_examples=400)
    @given(names, values | operations)
    def check(name, wanted):
        conditions = conditions_of({name: wanted})
        expected = [str(n) for n, value in enumerate(stored) if passes(value, conditions)]
        assert [item.key for item in store.search((), filter={name: wanted}, limit=999)] == expected

    check()
