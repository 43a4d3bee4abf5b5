"""What a search finds, what comes first, and what is left out."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from benchmarks.everyday import PARAPHRASES, UNRELATED
from langgraph_memory.search.index import Index
from langgraph_memory.search.ranking import rank
from langgraph_memory.types import Entity, Extraction, Fact
from tests.search.memories import FIRST, NOW, embedded, entry, index_of, query, search

EVERYDAY = list(PARAPHRASES)
DAY = 86_400


def modelled(*triples):
    names = dict.fromkeys(name for subject, _, thing in triples for name in (subject, thing))
    return Extraction(
        entities=[Entity(name=name, type="Thing") for name in names],
        facts=[Fact(subject=s, predicate=p, object=o) for s, p, o in triples],
    ).model_dump_json()


def turns(*texts, start=100, thread="t"):
    return [
        entry(start + n, text, thread=thread, author=("Mia", "Ravi")[n % 2])
        for n, text in enumerate(texts)
    ]


def test_nothing_is_found_in_nothing():
    assert rank([], query("tea")) == rank([Index(), Index()], query("tea")) == []


@pytest.mark.parametrize("others", [0, 1, 2, 4])
def test_a_paraphrase_passes_the_cutoff_in_a_small_session(others):
    for place, (memory, question) in enumerate(PARAPHRASES.items()):
        strangers = (EVERYDAY * 2)[place + 1 : place + 1 + others]
        assert 0 in search([memory, *strangers], question), question


@pytest.mark.parametrize("thread", [None, "t"])
def test_most_paraphrases_lead_with_their_memory(thread):
    author = thread and "user"
    index = index_of(entry(n, t, thread=thread, author=author) for n, t in enumerate(EVERYDAY))
    found = [search(index, question) for question in PARAPHRASES.values()]
    assert sum(hits[:1] == [n] for n, hits in enumerate(found)) >= 18
    assert sum(n in hits for n, hits in enumerate(found)) >= 27


@pytest.mark.parametrize("size", [1, 5, 30])
def test_nearly_every_unrelated_query_finds_nothing(size):
    index = index_of(EVERYDAY[:size])
    assert sum(not search(index, text) for text in UNRELATED) >= 16
    assert search(index, UNRELATED[0]) == []
    assert len(search(index, UNRELATED[0], cutoff=False, limit=99)) == size


@pytest.mark.parametrize("text", ["What do you know about me?", "user preferences", "Who am I?"])
def test_a_generic_question_finds_everything(text):
    assert len(search(EVERYDAY, text, limit=99)) == len(EVERYDAY)


@pytest.mark.parametrize("shift", [0, 3, 20])
@pytest.mark.parametrize("size", [1, 2, 30])
def test_another_embedders_scale_neither_hides_nor_reorders(shift, size):
    def crowded(vector):
        vector = np.array([*vector, shift], np.float32)
        return vector / np.linalg.norm(vector)

    memories = [
        entry(n, text, vectors=crowded(np.frombuffer(embedded(text), "f2")).astype("f2").tobytes())
        for n, text in enumerate(EVERYDAY[3 : 3 + size], 3)
    ]
    vector = crowded(query("profession").vector)
    assert search(memories, "profession", vector=vector, calibrated=False)[0] == 3


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("ZX-4471", "Ticket ZX-4471 is about lunch"),
        ("what is the status of the support ticket ZX-4471?", "Ticket ZX-4471 is about lunch"),
        ("10.0.3.1", "The printer is at 10.0.3.1"),
        ("what did I say about the quorvex?", "Buy milk, eggs, a quorvex and some bread"),
        ("tell me about the saxophone", "Buy milk, eggs, a saxophone and some bread"),
        ("zoe muller", "Lunch with Zoë Müller"),
        ("花生", "我对花生过敏"),
        ("ถั่ว", "ฉันแพ้ถั่วลิสง"),
        ("땅콩", "나는 땅콩을 못 먹어요"),
        ("ピーナッツ", "私はピーナッツが苦手です"),
        ("арахис", "У меня аллергия на АРАХИС"),
        ("मूंगफली", "मुझे मूंगफली से एलर्जी है"),
    ],
)
@pytest.mark.parametrize("vectors", [True, False])
def test_an_exact_rare_word_comes_first(text, wanted, vectors):
    near_misses = [
        *(f"The status of support ticket ZX-{number} is open" for number in range(4460, 4471)),
        *("The router is at 10.0.1.3", "10.3.0.1 is down", "I love jazz and the trumpet"),
        *("我喜欢花", "他的生日在五月", "生花很美", "ฉันชอบกินข้าว", "나는 콩을 좋아해요"),
    ]
    first = entry(0, wanted) if vectors else entry(0, wanted, vectors=None)
    assert search([first, *near_misses, *EVERYDAY], text)[0] == 0


def test_a_code_is_found_inside_a_megabyte():
    filler = "The committee reviewed the quarterly figures and adjourned. " * 8500
    huge = entry(0, f"{filler} vault code K7Q-991 {filler}", vectors=embedded(filler[:2000]))
    others = ["My bike lock's code is 4412", "The vault is in the basement", *EVERYDAY]
    assert search([huge, *others], "what is the vault code K7Q-991?")[0] == 0


def test_a_long_memory_is_found_by_the_meaning_of_any_part():
    filler = "The committee reviewed the quarterly figures and adjourned. " * 60
    buried = "A female kangaroo carries her joey in a pouch, and hops across the outback. " * 4
    assert search([filler + buried + filler, filler, *EVERYDAY], "Australian marsupials")[0] == 0


@pytest.mark.parametrize(
    "text", ['"Graz', "Graz*", "NOT Graz", "Graz) OR (", "-Graz", "^Graz[", "Graz\x00", "Graz\\"]
)
def test_a_query_is_never_syntax(text):
    assert search(EVERYDAY, text)[0] == 1


def test_a_very_long_query_still_finds_its_rare_word():
    noise = " ".join(f"w{number}" for number in range(7000))
    assert search(EVERYDAY, f"{noise} sertraline {noise}")[0] == 14


def test_words_work_while_the_embedder_is_down():
    assert search(EVERYDAY, "adopting beagles", vector=None)[0] == 4
    assert search(EVERYDAY, "tungsten", vector=None) == []


def test_a_related_word_matches_with_no_vectors():
    memories = [entry(0, "The puppy chewed a shoe", vectors=None), *EVERYDAY[:3]]
    assert search(memories, "pets")[0] == 0


def test_equal_memories_come_newest_first():
    assert search(["Took my pill"] * 300, "pill", limit=300) == list(range(299, -1, -1))


def test_a_reply_is_found_by_its_question():
    chat = turns(
        *("Morning!", "Hello there", "What did you cook for the party?", "A big lasagne."),
        *("Nice", "The train was late again", "As always", "See you", "Bye"),
    )
    assert 103 in search([*EVERYDAY, *chat], "What did Ravi cook for the party?")[:2]


def test_the_named_author_comes_first():
    chat = turns("I bought a bicycle", "I bought a bicycle")
    assert search(chat, "What did Mia buy?")[0] == 100
    assert search(chat, "What did Ravi buy?")[0] == 101


def test_a_lone_memory_is_not_buried_by_a_conversation():
    chat = turns(*[f"I had a lovely meal with my friends last week, number {n}" for n in range(40)])
    assert search(["Allergic to peanuts", *chat], "Which food allergies are there?")[0] == 0


@pytest.mark.parametrize(
    ("when", "number"),
    [
        ("in March", 0),
        ("on 2 April 2025", 1),
        ("on 2025-04-02", 1),
        ("yesterday", 2),
        ("in 2024", 3),
    ],
)
def test_a_named_date_picks_among_like_memories(when, number):
    days = [(2025, 3, 9), (2025, 4, 2), (2025, 6, 19), (2024, 8, 1), (2025, 5, 20)]
    memories = [
        entry(n, "Went for a run", at=datetime(*day, 9, tzinfo=UTC).timestamp())
        for n, day in enumerate(days)
    ]
    assert search(memories, f"Did I go running {when}?")[0] == number


@pytest.mark.parametrize(
    ("own", "shared"),
    [
        (None, None),
        (
            modelled(("user", "meets", "Acme"), ("Acme", "met_on", "Friday")),
            modelled(("contract", "belongs_to", "ACME Corp."), ("contract", "ends_in", "May")),
        ),
    ],
)
def test_a_hop_leads_from_a_session_to_the_shared_knowledge(own, shared):
    session = index_of([entry(0, "I'm meeting Acme on Friday", facts=own), *EVERYDAY[:12]])
    contract = entry(0, "Acme Corp's contract ends in May", facts=shared)
    others = [f"{name} Ltd's contract ends in June" for name in ("Borealis", "Cobalt", "Dyna")]
    indexes = [session, Index(), index_of([contract, *others, *EVERYDAY[13:]])]
    hits = rank(indexes, query("What should I know before Friday's meeting?", limit=3))
    assert hits[0][:2] == (0, FIRST)
    assert (2, FIRST, (0, FIRST)) in [(hit.source, hit.position, hit.via) for hit in hits]


def test_a_shared_first_name_or_weekday_is_no_hop():
    memories = ["Frank Lloyd repairs the boiler on Friday", "Frank Sinatra sang on Friday"]
    assert search(memories, "boiler") == [0]


def test_filters_hold_for_hops_too():
    memories = [
        entry(0, "I'm meeting Acme on Friday", labels='["work", "a"]'),
        entry(1, "Acme Corp's contract ends in May", labels='["legal"]', at=NOW - DAY),
    ]
    assert search(memories, "meeting") == [0, 1]
    assert search(memories, "meeting", labels=("work", "other")) == [0]
    assert search(memories, "meeting", labels=("other",)) == []
    assert search(memories, "meeting", since=NOW) == [0]
    assert search(memories, "Acme", until=NOW - DAY) == [1]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("What should I cook today?", 0),
        ("Suggest some meals to cook this week", 0),
        ("What's for dinner today?", 0),
        ("What did I do today?", 1),
        ("What have I noted today?", 1),
        ("today", 1),
    ],
)
def test_a_question_about_the_present_does_not_favour_what_was_stored_today(text, number):
    old = entry(0, "I only eat vegan food", at=NOW - 90 * DAY)
    assert search([old, entry(1, "The printer jammed twice")], text)[0] == number


def test_the_word_today_does_not_make_an_unrelated_query_find_everything():
    assert search(EVERYDAY, "What is the boiling point of tungsten today?") == []


def test_much_shared_knowledge_neither_hides_nor_buries_a_sessions_memory():
    kinds = ("name", "order", "travel", "city", "team", "goals", "online", "plans", "job", "film")
    shared = index_of(
        f"Form {n} of the council's archive lists each {kinds[n % 10]}" for n in range(200)
    )
    for memory, question in PARAPHRASES.items():
        hits = rank([index_of([memory]), shared], query(question, limit=5))
        assert 0 in [hit.source for hit in hits], question
    assert rank([index_of(EVERYDAY[:1]), shared], query(UNRELATED[0])) == []


@pytest.mark.parametrize(
    ("text", "wanted"),
    [("what car does the user own", "Skoda"), ("What is the user's job?", "nurse")],
)
def test_a_question_in_the_third_person_is_not_drawn_to_the_word_user(text, wanted):
    memories = [*EVERYDAY, "The user is vegetarian", "User's birthday is June 4"]
    assert wanted in memories[search(memories, text)[0]]


def test_a_chain_of_three_is_followed():
    chain = [
        "Blue Harbour: A film directed by Ada Quill.",
        "Ada Quill: She is the daughter of Osk Vantry.",
        "Osk Vantry: He grew up in Tartu.",
    ]
    others = [f"Film {n}: Its director's father was born in a harbour town." for n in range(30)]
    found = search([*chain, *others], "Where was the father of the director of Blue Harbour born?")
    assert {0, 1, 2} <= set(found)


def test_the_signals_add_up_to_the_score():
    chat = turns("What did you cook for Acme?", "A big lasagne.", "Nice")
    index = index_of(["I'm meeting Acme on Friday", "Acme Corp's contract ends in May", *chat])
    hits = rank([index], query("Who am I meeting on Friday?"))
    for hit in hits:
        assert 1 / (1 + np.exp(-sum(hit.signals.values()) / 8)) == pytest.approx(
            hit.score, abs=2e-3
        )
    by_place = {hit.position - FIRST: hit.signals for hit in hits}
    assert by_place[0]["words"] > 0
    assert by_place[1]["hop"] > 0
    assert "words" not in by_place[1]


def test_what_was_said_before_counts_by_its_words():
    memories = ["My laptop budget is 700", *EVERYDAY]
    earlier = (("I am shopping for a laptop", 0.5),)
    assert search(memories, "Go on, what do you suggest?", earlier=earlier, vector=None)[0] == 0


def test_a_named_day_is_in_the_sessions_zone():
    times = [datetime(2025, 6, day, 20, tzinfo=UTC).timestamp() for day in (18, 19)]
    memories = [entry(n, "Went for a run", at=at) for n, at in enumerate(times)]
    assert search(memories, "Did I run on 19 June?")[0] == 1
    assert search(memories, "Did I run on 19 June?", zone=ZoneInfo("Asia/Tokyo"))[0] == 0


def test_an_unrelated_instruction_does_not_lead():
    order = entry(0, "Always answer in Spanish", kind="instruction", traits=bytes([255] * 15))
    assert search([order, *EVERYDAY[:6]], "Do I have any pets?")[0] == 5
