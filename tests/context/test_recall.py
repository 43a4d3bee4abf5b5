"""What is recalled for a question and its thread."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from langchain_core.messages import HumanMessage

from tests.context.helpers import CHORES, LIFE, ago, recalled, shown, tell

ITALIAN = [
    "I love Italian food",
    "I really love Italian food!",
    "Italian food is my favourite",
    "I'm a big fan of Italian food",
    "I adore Italian cuisine",
    "Italian is my favorite kind of food",
    "honestly I just love Italian cooking",
    "Nothing beats Italian food for me",
    "I do love Italian food",
    "My favourite cuisine is Italian",
    "I enjoy Italian food a lot",
    "Did I mention I love Italian food?",
]
UPDATES = [
    ("My rent is 900", "My rent is 975", "how much is my rent?"),
    ("I live in Leeds", "I moved to Hamburg last month", "where do I live?"),
    ("I work at Brightwell", "I work at Norcombe now", "where do I work?"),
    ("My manager is Priya", "My manager is Tomasz", "who is my manager?"),
    ("I drive a Fiesta", "I drive a Tesla", "what car do I drive?"),
    ("I weigh 82 kg", "I weigh 76 kg", "what do I weigh?"),
    ("My favourite colour is blue", "My favourite colour is green", "what's my favourite colour?"),
    ("I take 50 mg of sertraline", "I take 100 mg of sertraline", "what is my sertraline dose?"),
    ("The standup is at 9:30", "The standup is at 10:15", "when is the standup?"),
    ("I'm vegetarian", "I'm not vegetarian any more", "am I vegetarian?"),
    ("Meine Miete beträgt 700 Euro", "Meine Miete beträgt 760 Euro", "Wie hoch ist meine Miete?"),
    ("我住在北京", "我搬到上海了", "我住在哪里？"),
]


def test_one_thing_said_twelve_ways_takes_one_line(session):
    for days, text in enumerate(ITALIAN):
        tell(session, text, days=40 - days)
    tell(session, "I can't stand olives", "I love Thai food")
    for prompt in (shown(session, "where should I eat?"), session.recall("what food do I like?")):
        assert prompt.count("Italian") == 1
        assert "olives" in prompt and "Thai" in prompt
    assert session.count() == len(ITALIAN) + 2


@pytest.mark.parametrize(("old", "new", "question"), UPDATES)
def test_a_correction_comes_first_and_what_it_corrects_never_alone(session, old, new, question):
    tell(session, old, days=365)
    tell(session, *LIFE[1:4], days=100)
    tell(session, new, days=1)
    tight = session.recall(old, max_tokens=30)
    for prompt in (shown(session, question), session.recall(question), session.recall(old), tight):
        assert new in prompt
        assert new in prompt.partition(f"] {old}\n")[0]


def test_numbered_siblings_are_not_corrections(session):
    session.add_many([f"Invoice {n} is for the Halden order" for n in range(101, 106)])
    found = session.recall("Halden invoices")
    assert found.count("Invoice") == 5 and "earlier" not in found


def test_the_latest_of_many_alike_is_shown(session):
    for week in range(30):
        tell(session, f"My weight this morning was {95 - week} kg", days=7 * (30 - week))
    for question in ("what is my weight now?", "what's my latest weight?"):
        assert re.findall(r"(\d+) kg", session.recall(question, max_tokens=100))[0] == "66"


@pytest.mark.parametrize("follow_up", ["Go on, what do you suggest?", "which one?", "yes please"])
def test_a_follow_up_keeps_its_subject(session, follow_up):
    tell(session, "My laptop budget is 700", days=20)
    tell(session, *LIFE, days=10)
    said = [("user", "I am shopping for a laptop"), ("assistant", "Shall I suggest some?")]
    found = session.context([*said, ("user", follow_up)], profile_tokens=0, max_tokens=100)
    assert "budget is 700" in found.recalled


@pytest.mark.parametrize(
    "question",
    [
        "What do you know about me?",
        "tell me everything you remember about me",
        "Was weißt du über mich?",
        "¿Qué sabes de mí?",
        "你知道我的哪些事？",
        "Что ты обо мне знаешь?",
    ],
)
def test_asked_for_everything_it_fills_the_budget_and_counts_the_rest(session, question):
    session.add_many(LIFE)
    found = session.context(question, max_tokens=130, profile_tokens=50)
    more = re.search(r"\((\d+) more memories are not shown", found.recalled)
    assert len(found.recalled.encode()) > 300
    assert int(more[1]) == len(LIFE) - len(found.hits) - len(found.profile_hits)
    assert all(text in shown(session, question) for text in LIFE)


@pytest.mark.parametrize("said", ["hi", "thanks!", "ok cool", "good morning", "danke!", "谢谢"])
def test_small_talk_gets_the_profile_alone(session, said):
    tell(session, *LIFE[:4], "hi there", "thanks a lot", *CHORES[:2], days=3)
    found = session.context(said, profile_tokens=60)
    assert found.profile and not found.recalled


def test_lines_have_days_newest_first_and_today_is_named_once(session):
    session.add_many(["The blue folder is in the attic", "The red folder is in the car"])
    found, today = session.recall("where are the folders?"), datetime.now(UTC).date()
    assert f"- [{today}] The red folder is in the car\n- [{today}] The blue folder" in found
    assert found.count("Today is") == 1 and "newest first" in found


@pytest.mark.parametrize(
    ("texts", "query"),
    [
        (["أحب الشاي بالنعناع", "أخي يعمل في المطار", "عندي قطة بيضاء", "أسكن في عمان"], "شاي"),
        (["Я купил машину", "Моя сестра врач", "Я люблю чай", "У меня есть кот"], "машина"),
    ],
)
def test_another_form_of_a_word_finds_it_first(session, texts, query):
    session.add_many(texts)
    assert session.search(query)[0].text == session.lookup(query).hits[0].text == texts[0]


def test_in_a_group_chat_i_is_the_speaker(session):
    cities = {"Ana": "Porto", "Ben": "Leeds", "Chloe": "Lyon"}
    for name, city in cities.items():
        session.conversation("group").append([HumanMessage(f"I live in {city}", name=name)])
    for name, city in cities.items():
        found = session.context([HumanMessage("where do I live?", name=name)], profile_tokens=0)
        assert found.hits[0].author == name
        assert f"{name}: I live in {city}" in found.recalled and "earlier" not in found.recalled


@pytest.mark.parametrize(
    ("asked", "answer", "question"),
    [
        ("What is your shoe size?", "42", "order me running shoes in my size"),
        ("Are you allergic to penicillin?", "yes", "can I take penicillin?"),
        ("Window or aisle seat?", "the second one", "book my usual seat on the flight"),
    ],
)
def test_a_bare_answer_comes_with_its_question(session, asked, answer, question):
    said = [("user", "help me fill in a form"), ("assistant", asked), ("user", answer)]
    session.conversation("form").append([*said, ("assistant", "Got it.")], at=ago(9))
    tell(session, *LIFE[:4], days=5)
    assert f'after "{asked}"] {answer}\n' in shown(session, question)


def test_a_pronoun_comes_with_its_person(session):
    said = ["my sister Imogen is visiting in May", "she's really into pottery and old maps"]
    for text in said:
        session.conversation("family").append([("user", text), ("assistant", "Lovely.")])
    tell(session, *LIFE[2:5])
    for prompt in (session.profile(), recalled(session, "gift ideas for Imogen")):
        assert any("Imogen" in line and "pottery" in line for line in prompt.splitlines())


def test_a_day_is_the_users(session):
    auckland = session.using(timezone="Pacific/Auckland")
    auckland.add("I planted the garlic", at=datetime(2025, 3, 4, 20, tzinfo=UTC))
    auckland.add("I planted the beans", at=datetime(2025, 3, 3, 20, tzinfo=UTC))
    assert "[2025-03-05] I planted the garlic" in auckland.recall("garlic")
    assert "garlic" in auckland.lookup("what did I plant on 5 March 2025?").hits[0].text
    assert str(datetime.now(ZoneInfo("Pacific/Auckland")).date()) in auckland.recall("garlic")


@pytest.mark.parametrize(
    "question",
    [
        "what did you recommend last week?",
        "which novel did you suggest?",
        "what was that book you told me about?",
        "Welches Buch hast du mir empfohlen?",
    ],
)
def test_what_the_assistant_said_is_recalled_as_its_own(session, question):
    tell(session, *LIFE[:4], *CHORES, days=40)
    tell(session, "recommend me a novel", reply="Try The Salt Orchard by Ines Varga.", days=7)
    assert "Assistant: Try The Salt Orchard" in shown(session, question)
    assert "Salt Orchard" not in session.profile() + shown(session, "how do I boil an egg?")


def test_the_last_chat_can_be_asked_for(session):
    tell(session, *LIFE[:3], days=40)
    tell(session, "how do I repot an orchid?", reply="Use bark, not soil.", days=2)
    assert "orchid" in shown(session, "what did we talk about last time?")


def test_nothing_in_the_prompt_is_repeated(session):
    tell(session, *LIFE, days=3)
    prompt = shown(session, LIFE[3], "what should I feed the cat?", thread_id="new")
    assert all(prompt.count(text) <= 1 for text in LIFE)


def test_a_long_memory_is_cut_around_what_was_asked(session):
    session.add("We talked about the weather. " * 150 + "The boiler code is E47. " + "Bye. " * 150)
    assert "boiler code is E47" in session.recall("boiler code", max_tokens=120)
