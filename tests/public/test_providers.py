"""Each provider's limits and errors, through its real SDK, against a server on loopback."""

import importlib.util
import threading
from pathlib import Path

import pytest
from langchain.chat_models import init_chat_model

from langgraph_memory import InvalidArgumentError, Memory, ModelError
from tests.extraction.answerer import Answerer
from tests.extraction.provider_server import KEY, ProviderServer, Refusal
from tests.model_server import blocks
from tests.stores import eventually, places_holding

PROVIDERS = ["openai", "azure", "anthropic", "bedrock", "ollama", "gemini"]
FORTY = [f"Mara Voss countersigned Client{n} Ltd after a long review" for n in range(40)]


def aws_error(status, kind, message):
    return Refusal(status, {"message": message}, {"x-amzn-ErrorType": kind})


def error(status, message, headers=None, /, **fields):
    return Refusal(status, {"error": {"message": message, **fields}}, headers or {})


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with ProviderServer() as running:
        yield running


@pytest.fixture
def open_with(server, location):
    """With this debounce only `improve` reads memories, so each test sees one attempt."""
    opened = []

    def open_(provider, debounce=3600, **options):
        arguments = server.arguments(provider, **options)
        opened.append(
            Memory(location, worker="external", debounce=debounce, max_delay=3600, **arguments)
        )
        return opened[-1]

    yield open_
    for memory in opened:
        memory.close()


def read_by_model(session, name):
    """The stand-in adds this relation, and patterns do not."""
    hit = session.search(name)[0]
    assert name in hit.text
    return any(fact.subject == "Mara Voss" and "after" in fact.predicate for fact in hit.facts)


def sizes(server):
    return [len(blocks(text, "memory")) for text in server.texts]


def after_meeting(names):
    return [f"Mara Voss after that met {name} Ltd" for name in names]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_provider_reads_memories_and_no_key_is_stored(server, open_with, location, provider):
    memory = open_with(provider)
    memory.default.add_many(after_meeting(["Borealis", "Quellwerk"]))
    memory.default.improve()
    assert read_by_model(memory.default, "Borealis")
    status = memory.status()
    assert (status.model_calls, status.input_tokens, status.output_tokens) == (1, 7, 3)
    assert places_holding(location, KEY) == []


@pytest.mark.parametrize("wrap", [lambda chat: chat, lambda chat: chat.with_retry()])
def test_a_model_object_reads_in_the_background(server, location, wrap):
    arguments = server.arguments("anthropic")
    chat = init_chat_model(arguments["model"], **arguments["model_options"])
    with Memory(location, model=wrap(chat), worker="external", debounce=0) as memory:
        memory.default.add_many(after_meeting(["Borealis"]))
        eventually(lambda: read_by_model(memory.default, "Borealis"))
    assert places_holding(location, KEY) == []


@pytest.mark.parametrize(
    ("provider", "refusal"),
    [
        (
            "azure",
            error(400, "The prompt triggered the content management policy", code="content_filter"),
        ),
        ("openai", error(400, "Invalid prompt: flagged", code="invalid_prompt")),
        *((name, "filtered") for name in ("openai", "anthropic", "bedrock", "gemini")),
    ],
)
def test_a_filtered_memory_is_read_locally_and_never_sent_again(
    server, open_with, provider, refusal
):
    server.fault = lambda text: refusal if "Gruesome" in text else None
    memory, names = open_with(provider), ["Alder", "Birch", "Gruesome", "Cedar", "Damson", "Elm"]
    memory.default.add_many(after_meeting(names))
    memory.default.improve()
    assert [name for name in names if not read_by_model(memory.default, name)] == ["Gruesome"]
    assert memory.default.search("Gruesome")[0].facts
    assert (memory.status().read_locally, memory.status().failed) == (1, 0)
    server.texts.clear()
    memory.default.add_many(after_meeting(["Fir"]))
    memory.default.improve()
    assert len(server.texts) == 1 and "Gruesome" not in server.texts[0]


RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "20s"}


@pytest.mark.parametrize(
    ("provider", "refusal"),
    [
        *((name, error(429, "slow down", {"Retry-After": "20"})) for name in PROVIDERS[:3]),
        (
            "gemini",
            error(429, "quota", code=429, status="RESOURCE_EXHAUSTED", details=[RETRY_INFO]),
        ),
    ],
)
def test_nothing_is_sent_while_a_rate_limit_lasts(server, open_with, provider, refusal):
    server.fault, memory = lambda text: refusal, open_with(provider)
    for user in ("kim", "lee", "kim"):
        memory.session(user).add_many(FORTY)
        with pytest.raises(ModelError, match="rate limit") as failure:
            memory.session(user).improve()
        assert 0 < failure.value.wait <= 20
    assert len(server.texts) == 1


def test_reading_goes_on_by_itself_after_the_wait(server, open_with):
    limit = error(429, "slow down", {"Retry-After": "1"})
    server.fault = lambda text: limit if len(server.texts) == 1 else None
    memory = open_with("openai", debounce=0)
    memory.default.add_many(after_meeting(["Borealis", "Quellwerk"]))
    eventually(lambda: read_by_model(memory.default, "Borealis"))
    assert sizes(server) == [2, 2]


@pytest.mark.parametrize(
    ("provider", "refusal", "cause"),
    [
        ("bedrock", aws_error(429, "ThrottlingException", "Too many requests"), "throttled"),
        ("bedrock", aws_error(400, "ThrottlingException", "Rate exceeded"), "throttled"),
        ("bedrock", aws_error(403, "ExpiredTokenException", "The token is expired"), "expired"),
        ("anthropic", error(400, "Your credit balance is too low to access the API"), "credit"),
        ("anthropic", error(529, "Overloaded"), "overloaded"),
        ("openai", error(429, "You exceeded your quota", code="insufficient_quota"), "quota"),
        ("openai", error(401, f"Incorrect API key provided: {KEY}"), "rejected the key"),
        ("gemini", error(400, "API key not valid", details=[{"reason": "API_KEY_INVALID"}]), "key"),
        ("ollama", Refusal(404, {"error": "model 'llama3' not found"}), "no such model"),
    ],
)
def test_an_outage_is_named_and_the_batch_waits_whole(server, open_with, provider, refusal, cause):
    server.fault, memory = lambda text: refusal, open_with(provider)
    memory.default.add_many(FORTY)
    with pytest.raises(ModelError, match=cause) as failure:
        memory.default.improve()
    assert KEY not in str(failure.value) and "Client" not in str(failure.value)
    assert (len(server.texts), memory.status().read_locally) == (1, 0)
    assert len(memory.default.search("countersigned", limit=50)) == 40


def test_an_outage_that_begins_during_a_batch_is_blamed_on_no_memory(server, open_with):
    server.fault = lambda text: None if len(server.texts) == 3 else error(500, "broken")
    memory = open_with("openai")
    memory.default.add_many(after_meeting(["Borealis", "Quellwerk"]))
    with pytest.raises(ModelError, match="500"):
        memory.default.improve()
    server.fault = None
    memory.default.improve()
    assert read_by_model(memory.default, "Borealis") and read_by_model(memory.default, "Quellwerk")


def test_two_apps_with_one_model_read_each_memory_once(server, open_with):
    apps = [open_with("openai", debounce=0) for _ in range(2)]
    sessions = [apps[number % 2].session(f"user-{number}") for number in range(6)]
    for session in sessions:
        session.add_many(after_meeting(["Borealis"]))
    eventually(lambda: all(read_by_model(session, "Borealis") for session in sessions))
    assert sizes(server) == [1] * 6


def test_status_names_an_outage_and_the_next_app_reads_what_waited(server, open_with):
    server.fault = lambda text: error(400, "Your credit balance is too low")
    with open_with("anthropic", debounce=0) as first:
        first.default.add_many(after_meeting(["Borealis"]))
        assert "credit" in eventually(lambda: first.status().last_error)
    server.fault = None
    second = open_with("anthropic")
    eventually(lambda: read_by_model(second.default, "Borealis"))


def test_calls_fit_ollamas_context(server, open_with):
    memory = open_with("ollama")
    memory.default.add_many([*FORTY, "Ana Silva wrote a report. " * 1_000])
    memory.default.improve()
    assert max(len(text) for text in server.texts) < 3 * 3_000
    assert memory.status().read_locally == 0


def test_calls_fit_bedrocks_default_output(server, open_with):
    memory = open_with("bedrock")
    memory.default.add_many(FORTY)
    memory.default.improve()
    assert max(sizes(server)) <= 10 and sum(sizes(server)) == 40


@pytest.mark.parametrize("provider", PROVIDERS)
def test_calls_shrink_after_a_cut_answer(server, open_with, provider):
    server.fault = lambda text: "cut" if len(blocks(text, "memory")) > 4 else None
    memory = open_with(provider)
    memory.default.add_many(FORTY)
    memory.default.improve()
    assert sum(size for size in sizes(server) if size <= 4) == 40
    assert sum(size > 4 for size in sizes(server)) <= 4
    assert memory.status().read_locally == 0


def test_calls_shrink_after_a_timeout(server, open_with):
    done = threading.Event()
    server.fault = lambda text: (
        None if len(blocks(text, "memory")) <= 12 else done.wait(60) and None
    )
    memory = open_with("openai", timeout=1.5)
    memory.default.add_many(FORTY)
    memory.default.improve()
    done.set()
    assert sum(size > 12 for size in sizes(server)) == 1
    assert memory.status().read_locally == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "ollama:llama3"}, "pip install langchain-ollama"),
        ({"model": "nonsense"}, "provider:model"),
        ({"model": "openai:"}, "provider:model"),
        ({"model": 7}, "chat model"),
        ({"model": Answerer}, "chat model"),
        ({"model_options": {"temperature": 0}}, "model's name"),
        ({"model": "openai:x", "model_options": {"api_key": KEY, "n": "many"}}, r"\(n\)"),
        ({"model": "openai:x", "entity_types": "drug"}, "list of names"),
    ],
)
def test_a_model_that_cannot_work_is_refused_at_once(tmp_path, monkeypatch, arguments, message):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util,
        "find_spec",
        lambda name, *rest: None if name == "langchain_ollama" else find_spec(name, *rest),
    )
    with pytest.raises(InvalidArgumentError, match=message) as failure:
        Memory(tmp_path / "store", **arguments)
    assert KEY not in str(failure.value)
    assert not Path(tmp_path / "store").exists()
