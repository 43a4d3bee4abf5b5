"""Searching through a session, with the real embedder."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding, Embeddings

from langgraph_memory import Memory, ModelError, StoreError
from langgraph_memory.search.embedding import Embedder
from tests.stores import eventually

FILLER = [f"Invoice {n} for office supplies was paid by transfer" for n in range(50)]


class Provider(Embeddings):
    """The real model behind a switch."""

    def __init__(self):
        self.down, self.refuses, self.embedded = False, None, []

    def embed_query(self, text):
        if self.down or text == self.refuses:
            raise ConnectionError("the provider is down")
        return Embedder().query(text).tolist()

    def embed_documents(self, texts):
        vectors = [self.embed_query(text) for text in texts]
        self.embedded += texts
        return vectors


def test_a_new_users_search_is_empty(memory):
    assert (memory.session("new").search("anything"), memory.default.recall("anything")) == ([], "")


def test_two_facts_in_a_row_are_both_found_by_meaning(memory):
    memory.default.add_many(FILLER)
    memory.default.add("My dog is called Biscuit")
    memory.default.add("I also keep a parrot")
    found = {hit.text for hit in memory.default.search("Which pets do I have?", limit=2)}
    assert found == {"My dog is called Biscuit", "I also keep a parrot"}


def test_a_paraphrase_is_recalled(memory):
    memory.default.add("Shellfish gives me hives")
    assert "Shellfish" in memory.default.recall("What should I not order for dinner?")


def test_an_unrelated_query_finds_nothing(memory):
    memory.default.add_many(FILLER)
    assert memory.default.search("How do volcanoes erupt?") == []


def test_words_are_found_in_a_script_without_spaces(memory):
    memory.default.add_many(["我对花生过敏", *(f"今天第{n}次开会" for n in range(50))])
    assert memory.default.search("花生")[0].text == "我对花生过敏"


def test_a_long_memory_is_found_by_its_end_and_recalled_there(memory):
    long = "The committee went over the minutes. " * 600 + "The vault code is zebra-4711."
    memory.default.add_many([*FILLER, long])
    assert memory.default.search("vault code")[0].text == long
    assert "zebra-4711" in memory.default.recall("vault code", max_tokens=200)


def test_a_hop_leads_from_a_session_to_shared_knowledge(memory):
    memory.shared.add_many([*FILLER, "Acme Corp's contract ends in May"])
    memory.session("alice").add("I'm meeting Acme on Friday")
    first, second, *_ = memory.session("alice").search("Who am I meeting on Friday?")
    assert (first.shared, second.shared, second.text[:9]) == (False, True, "Acme Corp")


def test_reads_opens_another_session_one_way(memory):
    memory.session("team").add("The team's budget is 40k")
    memory.session("alice").add("My own budget is 2k")
    hits = memory.session("alice", reads=["team"]).search("budget")
    assert {(hit.text[-3:], hit.own) for hit in hits} == {("40k", False), (" 2k", True)}
    assert len(memory.session("team").search("budget")) == 1
    assert len(memory.session("alice").search("budget")) == 1
    assert memory.shared.search("budget") == []


def test_repeats_make_one_hit_and_crowd_out_nothing(memory):
    days = [{"text": "Took my pill", "at": f"2024-01-{n:02}"} for n in range(1, 31)]
    memory.default.add_many([*days, "The pharmacy has a new pill box for me"])
    hits = memory.default.search("took my pill", limit=2)
    assert [len(hit.repeats) for hit in hits] == [29, 0]
    assert memory.default.recall("took my pill").count("Took my pill") == 1


def test_a_bulk_load_matches_by_words_at_once_and_by_meaning_soon(location):
    provider = Provider()
    with Memory(location, embeddings=provider, worker="external") as memory:
        memory.default.add_many(["Shellfish gives me hives", *(f"Invoice {n}" for n in range(300))])
        assert memory.default.search("hives")[0].text == "Shellfish gives me hives"
        eventually(lambda: "Shellfish" in memory.default.recall("seafood allergy"))


def test_search_goes_on_by_words_while_the_embedder_is_down(location):
    provider = Provider()
    provider.down = True
    with Memory(location, embeddings=provider, worker="external") as memory:
        memory.default.add("Shellfish gives me hives")
        assert len(memory.default.search("hives")) == 1
        assert "the provider is down" in memory.status().last_error
        with pytest.raises(ModelError, match="down"):
            memory.flush()
        provider.down = False
        assert memory.default.search("seafood allergy")[0].text == "Shellfish gives me hives"
        assert memory.status().last_error is None


def test_a_text_that_the_embedder_refuses_holds_up_no_other(location):
    provider = Provider()
    provider.refuses = "poison"
    with Memory(location, embeddings=provider, worker="external") as memory:
        memory.default.add_many(["Shellfish gives me hives", "poison"])
        eventually(lambda: "Shellfish gives me hives" in provider.embedded)


def test_another_embedder_is_a_clear_error_until_the_store_is_embedded_again(memory, location):
    memory.default.add("Shellfish gives me hives")
    memory.default.search("hives")
    other = DeterministicFakeEmbedding(size=16)
    with Memory(location, embeddings=other, worker="external") as changed:
        with pytest.raises(StoreError, match="reembed"):
            changed.default.search("hives")
        changed.reembed()
        assert len(changed.default.search("hives")) == 1
    with pytest.raises(StoreError, match="another embedder"):
        memory.default.search("hives")
    memory.reembed()
    assert memory.default.search("seafood allergy")


def test_the_default_embedder_cannot_take_a_store_that_a_custom_one_wrote(location):
    provider = Provider()
    provider.down = True
    with Memory(location, embeddings=provider, worker="external") as custom:
        custom.default.add("Shellfish gives me hives")
        with Memory(location, worker="external") as other, pytest.raises(StoreError):
            other.default.search("hives")
        provider.down = False
        assert custom.default.search("seafood allergy")


def test_searches_beside_writes_always_find_what_was_written(memory):
    memory.default.add_many(FILLER)

    def write_and_find(n):
        added = memory.default.add(f"Locker {n} has the code zq{n}x")
        found = memory.default.search(f"zq{n}x")[0].id
        memory.default.delete(added.id)
        return found == added.id and f"zq{n}x" not in memory.default.recall(f"zq{n}x")

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(write_and_find, range(36)))


def test_a_reply_is_found_by_its_words_or_its_question_and_never_embedded(location):
    provider, answer = Provider(), "Try the Kestrel 40, which weighs very little."
    with Memory(location, embeddings=provider, worker="external") as memory:
        memory.default.add_many(FILLER[:9])
        turn = [("user", "Which rucksack is good for hiking?"), ("assistant", answer)]
        memory.default.conversation("t").append(turn)
        memory.reembed()
        for question in ("Kestrel", "What backpack did you suggest for my trek?"):
            assert answer in [hit.text for hit in memory.default.search(question)]
        assert answer not in provider.embedded


def test_a_search_does_not_wait_for_a_writer(memory):
    memory.default.add("Shellfish gives me hives")
    with ThreadPoolExecutor(1) as thread, memory._backend.db.write():
        hits = thread.submit(memory.default.search, "seafood allergy").result(timeout=25)
    assert hits[0].text == "Shellfish gives me hives"
