"""However an index came to hold its memories, it answers as a fresh one does."""

import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langgraph_memory.errors import ModelError
from langgraph_memory.search.index import Index
from langgraph_memory.search.ranking import rank
from tests.search.memories import FIRST, NOW, embedded, entry, index_of, query, search

TEXTS = [
    "I'm meeting Acme on Friday",
    "Acme Corp's contract ends in May",
    "Did you call Mara Voss?",
    "Mara Voss moved to Graz yesterday",
    "我对花生过敏 ZX-12",
    "...",
    "Tea with milk. " * 60 + "Acme",
]
QUERIES = ["Acme meeting", "Where is Mara?", "花生", "what do you know", "tea in June", "?"]
quick = settings(derandomize=True, deadline=None, max_examples=60)


@st.composite
def entries(draw):
    text = draw(st.sampled_from(TEXTS))
    return entry(
        draw(st.integers(0, 11)),
        text,
        author=draw(st.sampled_from([None, "Mara", "Ravi"])),
        thread=draw(st.sampled_from([None, "a", "b"])),
        labels=draw(st.sampled_from([None, '["x"]', '["x", "y"]'])),
        expires=draw(st.sampled_from([None, NOW, NOW + 5])),
        vectors=draw(st.sampled_from([embedded(text), None])),
        facts=draw(st.sampled_from([None, "{}"])),
    )


def answers(indexes, **fields):
    asked = [query(text, limit=99, **fields) for text in QUERIES]
    found = [hit for each in asked for hit in rank(indexes, each, merge=False)]
    return [hit.position for hit in found], pytest.approx([hit.score for hit in found], abs=1e-4)


def same(one, other):
    # Scores come in order, and rounding may swap only the rows that tie.
    return sorted(one[0]) == sorted(other[0]) and one[1].expected == other[1]


@quick
@given(st.lists(st.lists(entries(), max_size=6) | st.sets(st.integers(0, 11), min_size=6)))
def test_any_history_ends_like_a_fresh_index_of_the_unexpired(steps):
    index, truth = Index(), {}
    for step in steps:
        if isinstance(step, list):
            index.apply(step)
            truth |= {e.position: e for e in step}
        else:
            truth = {p: e for p, e in truth.items() if p - FIRST in step}
            index.keep(list(truth))
        rank([index], query("Acme", now=NOW + len(step) - 1))
    live = [e for _, e in sorted(truth.items()) if e.expires != NOW]
    fresh = index_of(live)
    assert len(index) == len(truth)
    assert index.unembedded(3) == sorted((p for p, e in truth.items() if not e.vectors))[::-1][:3]
    assert index.labels(NOW) == fresh.labels(NOW)
    assert same(answers([index]), answers([fresh]))
    assert same(answers([index], labels=("y",)), answers([fresh], labels=("y",)))


@quick
@given(st.lists(entries(), unique_by=lambda e: e.position))
def test_several_indexes_rank_as_one(memories):
    apart = [index_of(e for e in memories if e.thread == thread) for thread in ("a", None, "b")]
    assert same(answers([Index(), *apart]), answers([index_of(memories)]))  # The asker is empty.


@quick
@given(st.lists(entries()), st.text(), st.text(), st.integers(1, 5))
def test_a_limit_only_cuts_the_ranking_of_any_text(memories, stored, asked, limit):
    index = index_of([*memories, entry(20, stored, vectors=None)])
    everything = search(index, asked, limit=99)
    assert search(index, asked, limit=limit) == everything[:limit]
    assert len(set(everything)) == len(everything)


def test_pages_in_any_order_are_all_searched():
    index = Index()
    for start in (8000, 0, 4000, 12_000):
        page = range(start, min(start + 4000, 12_001))
        index.apply(
            entry(n, f"the crate holds {n} red bolts", vectors=None, facts="{}") for n in page
        )
    index.keep([FIRST + n for n in range(1, 12_001)])
    assert [search(index, str(n)) for n in (0, 1, 5000, 12_000)] == [[], [1], [5000], [12_000]]


@pytest.mark.parametrize("unit", ["a", "\u0301\u0323", "\uff9e\u0323", "1 ", "花", "\ud800"])
def test_a_megabyte_of_anything_hides_no_word(unit):
    text = f"e{unit * (1_000_000 // len(unit.encode(errors='surrogatepass')))} quorvex"
    assert search([entry(0, text, vectors=None, facts="{}")], "quorvex") == [0]


def test_labels_are_those_of_unexpired_memories():
    index = index_of([entry(0, "a", labels='["b", "a"]'), entry(1, "b", labels='["c"]', expires=5)])
    assert (index.labels(4), index.labels(5)) == (["a", "b", "c"], ["a", "b"])


def test_an_index_holds_no_text():
    index = index_of([entry(0, "Quorvex hides the zanthic key", author="Brulda", thread="plimsy")])
    search(index, "zanthic")
    held = pickle.dumps(index).lower()
    assert not any(word in held for word in (b"quorvex", b"zanth", b"brulda", b"plimsy"))


def test_vectors_of_another_width_are_a_clear_error():
    with pytest.raises(ModelError, match="dimensions"):
        search([entry(0, "tea", vectors=bytes(20))], "tea")
