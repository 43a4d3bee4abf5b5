"""Any chat model can write a proposal, and a bad answer leaves the skill whole."""

import json

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from langgraph_memory import ModelError, skill_loop
from langgraph_memory.skills.judging import Grade, Rewrite
from langgraph_memory.testing import ScriptedChatModel
from tests.model_server import ModelServer
from tests.skills.samples import NAME, NEW, OLD, TASK, rewrite, rewrite_fields, weak_run

JSON = json.dumps(rewrite_fields())


@pytest.fixture
def server(monkeypatch):
    with ModelServer() as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.mark.parametrize(
    "model",
    [
        ScriptedChatModel([JSON]),
        ScriptedChatModel([AIMessage([{"type": "text", "text": JSON}])]),
        ScriptedChatModel([rewrite(confidence="0.8")]),
        FakeListChatModel(responses=[JSON]),
        FakeListChatModel(responses=[JSON]).with_retry(),
        FakeListChatModel(responses=[f"Here it is:\n```json\n{JSON}\n```\nAnything {{else}}?"]),
        FakeListChatModel(responses=[f"<think>{{hm}}</think>{JSON}"]),
    ],
)
def test_a_model_may_answer_in_text(skills, model):
    weak_run(skills)
    proposal = skills.propose(NAME, model=model)
    assert (proposal.new_text, proposal.confidence) == (NEW, 0.8)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("I would rather not.", "not the JSON"),
        (JSON[:-30], "not the JSON"),
        ("{}", "new_markdown: Field required"),
        (rewrite(""), "blank"),
        (rewrite(OLD[: OLD.index("# Code")]), "empty"),
        (rewrite("Check ownership."), "no front matter"),
        (rewrite(NEW.replace("name: code-review", "name: other")), "renames"),
        (rewrite(OLD.strip()), "changes nothing"),
        (rewrite(NEW + "x" * 100_000), "100 kB"),
        (rewrite(NEW + "x\n" * 3_000), "3,000 lines"),
        (rewrite(confidence=1.5), "from 0 to 1"),
        (rewrite(confidence="nan"), "confidence"),
        (rewrite(confidence="7"), "confidence"),
        (rewrite().model_copy(update={"response_metadata": {"stop_reason": "max_tokens"}}), "cut"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_rewrite_is_a_clear_error_and_leaves_the_skill_whole(skills, reply, cause):
    weak_run(skills)
    with pytest.raises(ModelError, match=cause):
        skills.propose(NAME, model=ScriptedChatModel([reply]))
    assert skills.proposals() == []
    assert [each.markdown for each in skills.history(NAME)] == [OLD]


@pytest.mark.parametrize("schema", [Grade, Rewrite])
def test_the_schemas_suit_strict_providers(schema):
    text = json.dumps(convert_to_openai_tool(schema, strict=True))
    refused = ("anyOf", '"default"', "minLength", "maxLength", '"ge"', '"additionalProperties": t')
    assert [word for word in refused if word in text] == []


@pytest.mark.parametrize("plain", [False, True])
def test_the_loop_runs_on_an_openai_client(skills, memory, server, plain):
    def reply(text):
        if "<weak_run>" in text:
            return JSON
        return '{"score": 0.42, "scores": [], "feedback": "Bad"}' if "<answer>" in text else "Fine."

    server.reply = reply
    if plain:  # A server that has neither tools nor schemas.
        extras = {"tools", "response_format"}
        server.fault = lambda _: 400 if extras & server.requests[-1].keys() else None
    result = skill_loop("openai:gpt-4o-mini", memory=memory).invoke(TASK)
    assert (result["score"], result["__interrupt__"][0].value["new_text"]) == (0.42, NEW)
    assert len(server.requests) == (6 if plain else 3)


@pytest.mark.parametrize(("fault", "cause"), [(401, "status 401"), ("malformed", "JSON")])
def test_a_provider_failure_is_named_without_the_key(skills, server, fault, cause):
    weak_run(skills)
    server.fault = fault
    with pytest.raises(ModelError, match=cause) as raised:
        skills.propose(NAME, model="openai:gpt-4o-mini")
    assert server.key not in str(raised.value)
