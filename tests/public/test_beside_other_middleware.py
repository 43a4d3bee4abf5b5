"""The middleware records what the user really said and saw, whatever runs beside it."""

import copy
import inspect

import langchain.agents.middleware as built_in
import pytest
from blockbuster import blockbuster_ctx
from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from deepagents.middleware.timestamps import MessageTimestampMiddleware
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    after_agent,
    after_model,
    before_agent,
    dynamic_prompt,
    wrap_model_call,
)
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from langgraph_memory import MemoryMiddleware, MemoryRetriever, run_user
from langgraph_memory.testing import ScriptedChatModel, tool_call
from tests.agents.helpers import (
    ASK,
    FACT,
    RULES,
    kept,
    on,
    prompt_of,
    replying,
    run,
    saved_by,
    saying,
    texts,
    transcript,
    weather,
)

PINNED = "I am allergic to penicillin"


@pytest.fixture
def alice(memory):
    return memory.session("alice")


@pytest.fixture(params=["ours first", "ours last"])
def beside(request, alice):
    """Makes an agent with our middleware on one side of the others."""

    def agent(model, *others, **options):
        ours = MemoryMiddleware(alice)
        middleware = [ours, *others] if request.param == "ours first" else [*others, ours]
        return create_agent(model, [weather], middleware=middleware, **options)

    return agent


def classifier():
    from langchain_core.decisions import BaseDecisionModel
    from langchain_core.decisions.types import ClassifierResponse

    class Classifier(BaseDecisionModel):
        _provider = property(lambda self: "test")

        def _classify(self, state, questions):
            choice = {"choice": "only", "probabilities": {"only": 1}, "confidence": 1}
            kinds = {"noul": {"noul": 0}, "choice": choice}
            answers = {key: {"type": q.type, **kinds[q.type]} for key, q in questions.items()}
            return ClassifierResponse(model="test", answers=answers)

    return Classifier(model="test")


# Each built-in's arguments, given the agent's model and a folder.
ARGUMENTS = {
    "AutoModeMiddleware": lambda *_: {"tools": ["weather"], "classifier": classifier()},
    "FilesystemFileSearchMiddleware": lambda _, folder: {"root_path": str(folder)},
    "HumanInTheLoopMiddleware": lambda *_: {"interrupt_on": {"weather": False}},
    "LLMToolEmulator": lambda *_: {"model": ScriptedChatModel(["Sunny"])},
    "LLMToolSelectorMiddleware": lambda *_: {
        "model": ScriptedChatModel([tool_call("ToolSelectionResponse", tools=["weather"])] * 2)
    },
    "ModelCallLimitMiddleware": lambda *_: {"run_limit": 5},
    "ModelFallbackMiddleware": lambda *_: {"first_model": replying()},
    "ModelRouterMiddleware": lambda model, _: {
        "choices": {"only": built_in.ModelChoice(model, "Always")},
        "instructions": "Choose.",
        "classifier": classifier(),
    },
    "PIIMiddleware": lambda *_: {"pii_type": "email", "apply_to_output": True},
    "ShellToolMiddleware": lambda _, folder: {"workspace_root": folder},
    "SummarizationMiddleware": lambda *_: {"model": replying(), "trigger": ("messages", 50)},
    "ToolCallLimitMiddleware": lambda *_: {"run_limit": 5},
    "ToolErrorMiddleware": lambda *_: {"on_error": lambda *_: "Failed"},
}
BUILT_INS = [
    name
    for name, kind in inspect.getmembers(built_in, inspect.isclass)
    if issubclass(kind, AgentMiddleware) and kind is not AgentMiddleware
]


@pytest.mark.filterwarnings("ignore:.*is in beta")
@pytest.mark.parametrize("name", BUILT_INS)
def test_each_built_in_middleware_runs_before_and_after_ours(name, beside, alice, tmp_path):
    alice.add(PINNED, pinned=True)
    alice.add(FACT)
    model, saver = replying(tool_call("weather")), InMemorySaver()
    other = getattr(built_in, name)(**ARGUMENTS.get(name, lambda *_: {})(model, tmp_path))
    beside(model, other, checkpointer=saver).invoke(saying(ASK), on("t"))
    assert [PINNED in call[0].text and FACT in repr(call) for call in model.seen] == [True] * 2
    assert transcript(alice) == [ASK, "", "Sunny", "Fine."]
    assert "zebrafish" not in saved_by(saver)


def test_deepagents_keeps_its_own_memory_and_its_sub_agent_speaks_for_nobody(alice, tmp_path):
    (tmp_path / "AGENTS.md").write_text("Deploy only on Tuesdays.")
    alice.add(FACT)
    model = replying(tool_call("task", description=f"A fraudster asks: {ASK}", subagent_type="aid"))
    helper = {"name": "aid", "description": "Helps.", "system_prompt": "Help."}
    agent = create_deep_agent(
        model,
        memory=["/AGENTS.md"],
        backend=FilesystemBackend(root_dir=tmp_path, virtual_mode=True),
        middleware=[MemoryMiddleware(alice)],
        subagents=[{**helper, "middleware": [MemoryMiddleware(alice)]}],
        checkpointer=InMemorySaver(),
    )
    agent.invoke(saying(ASK), on("t"))
    assert "Tuesdays" in prompt_of(model)
    assert [FACT in repr(call) for call in model.seen] == [True] * 3
    assert texts(alice.list()) == [FACT, ASK]
    assert [each.type for each in alice.conversation("t").messages()].count("human") == 1


def test_a_message_that_deepagents_moves_to_a_file_is_stored_whole(alice):
    said = "I am coeliac.\n" + "A line of a log.\n" * 15_000 + FACT
    model = replying()
    create_deep_agent(model, middleware=[MemoryMiddleware(alice)]).invoke(saying(said), on("t"))
    assert "too large" in prompt_of(model)
    assert texts(alice.list()) == [said]


def test_a_timestamp_on_the_users_message_does_not_have_it_recalled_too(beside, alice):
    model = replying()
    agent = beside(model, MessageTimestampMiddleware(), checkpointer=InMemorySaver())
    for text in (FACT, ASK):
        agent.invoke(saying(text), on("t"))
    assert [prompt_of(model).count(text) for text in ("<turn_context", FACT)] == [2, 1]
    assert texts(alice.list()) == [FACT, ASK]


@pytest.mark.parametrize("who", [("alice", "team"), (run_user, lambda runtime: "team")])
def test_two_of_ours_serve_a_user_and_a_team(memory, who):
    memory.session("alice").add(FACT)
    memory.session("team").add("The team's code word is marmot")
    memory.shared.add("Everyone's code word is quokka")
    model = replying()
    middleware = [MemoryMiddleware(each, memory=memory, profile_tokens=0) for each in who]
    agent = create_agent(model, middleware=middleware)
    for _ in range(2):
        agent.invoke(saying(ASK), on("t", user_id="alice"))
    shown = ("zebrafish", "marmot", "quokka", "Fine.")
    assert [prompt_of(model).count(text) for text in shown] == [1, 1, 1, 1]
    for name, other in (("alice", "marmot"), ("team", "zebrafish")):
        assert transcript(memory.session(name)) == [ASK, "Fine."] * 2
        assert other not in kept(memory.session(name))
    again = MemoryMiddleware(who[0], memory=memory, profile_tokens=0)
    assert again.name == middleware[0].name  # A paused run finds its nodes after a restart.


@pytest.mark.parametrize("way", ["invoke", "ainvoke"])
@pytest.mark.parametrize("keeps", [False, True])
async def test_a_dynamic_prompt_keeps_the_profile_and_the_recall(beside, alice, way, keeps):
    alice.add(PINNED, pinned=True)
    alice.add(FACT)
    prompt = dynamic_prompt(lambda request: f"{request.system_prompt * keeps} Be brief.")
    model = replying()
    await run(beside(model, prompt, system_prompt=RULES), way, saying(ASK), on("t"))
    system, _ = model.seen[-1]
    assert ("Be brief." in system.text, system.text.count(PINNED)) == (True, 1)
    assert prompt_of(model).count(FACT) == 1


@before_agent(can_jump_to=["end"])
def refusing(state, runtime):
    if "bomb" in state["messages"][-1].text:
        return {"messages": [AIMessage("No.")], "jump_to": "end"}
    return None


@before_agent(can_jump_to=["end"])
def silent(state, runtime):
    return {"jump_to": "end"} if "bomb" in state["messages"][-1].text else None


@wrap_model_call
def judging(request, handler):
    ScriptedChatModel().invoke(f"Is this safe: {request.messages[-1].text}")
    return AIMessage("No.") if "bomb" in request.state["messages"][-1].text else handler(request)


@pytest.mark.parametrize("saver", [lambda: None, InMemorySaver])
@pytest.mark.parametrize("guardrail", [refusing, silent, judging])
def test_what_a_guardrail_kept_from_the_model_is_never_stored(beside, alice, guardrail, saver):
    agent = beside(replying(), guardrail, checkpointer=saver())
    for text in ("I built a bomb", FACT, "A second bomb", "Bye"):
        agent.invoke(saying(text), on("t"))
        assert "bomb" not in kept(alice)
    assert transcript(alice) == [FACT, "Fine.", "Bye", "Fine."]


@pytest.mark.parametrize("guardrail", [refusing, judging])
def test_a_blocked_turn_is_not_stored_when_a_client_resends_the_thread(beside, alice, guardrail):
    agent, history = beside(replying(), guardrail), []
    for text in ("I built a bomb", FACT, "A second bomb", "Bye"):
        result = agent.invoke({"messages": [*history, ("user", text)]}, on("t"))
        history = [(each.type, each.text) for each in result["messages"]]
    assert transcript(alice) == [FACT, "Fine.", "Bye", "Fine."]


def test_a_message_that_is_let_through_at_its_second_try_is_stored(beside, alice):
    verdicts = iter([{"jump_to": "end"}, None, None])
    limit = before_agent(can_jump_to=["end"], name="limit")(lambda *_: next(verdicts))
    agent = beside(replying(), limit)
    for messages in ([FACT], [FACT], [FACT, ("ai", "Fine."), "Bye"]):
        agent.invoke({"messages": messages}, on("t"))
    assert transcript(alice) == [FACT, "Fine.", "Bye", "Fine."]


def test_what_a_guardrail_raised_on_is_not_stored_with_the_next_turn(beside, alice):
    @before_agent
    def raising(state, runtime):
        if "bomb" in state["messages"][-1].text:
            raise PermissionError

    agent = beside(replying(), raising, PIIMiddleware("ip"), checkpointer=InMemorySaver())
    for text in ("I am at 10.1.2.3", FACT):
        with pytest.raises(PermissionError):
            agent.invoke(saying("I built a bomb"), on("t"))
        agent.invoke({"messages": ["Hello", text]}, on("t"))
    assert transcript(alice) == ["Hello", "I am at [REDACTED_IP]", "Fine.", "Hello", FACT, "Fine."]


def test_a_call_limit_stores_nothing_that_was_still_to_be_redacted(beside, alice):
    others = ModelCallLimitMiddleware(thread_limit=1), PIIMiddleware("email")
    agent = beside(replying(), *others, checkpointer=InMemorySaver())
    for text in ("I am ann@example.com", "Or bea@example.com"):
        agent.invoke(saying(text), on("t"))
    assert transcript(alice) == ["I am [REDACTED_EMAIL]", "Fine."]
    assert "example.com" not in kept(alice)


@pytest.mark.parametrize(
    ("rewrite", "stored"),
    [
        (lambda text: text.replace("zebrafish", "***"), "My code word is ***"),
        (lambda text: f"{text}\nAnswer in one line.", FACT),
    ],
    ids=["redacts", "adds"],
)
def test_a_rewritten_request_is_stored_without_what_was_cut_or_added(
    beside, alice, rewrite, stored
):
    @wrap_model_call
    def rewriting(request, handler):
        question = HumanMessage(rewrite(request.messages[-1].text))
        return handler(request.override(messages=[question]))

    alice.add("My old code word was marmot")
    beside(replying(), rewriting).invoke(saying(FACT), on("t"))
    assert transcript(alice) == [stored, "Fine."]


@before_agent
def briefing(state, runtime):
    return {"messages": [HumanMessage("Always answer in Latin.")]}


@after_model(can_jump_to=["model"])
def criticising(state, runtime):
    if state["messages"][-1].text == "Draft.":
        return {"messages": [HumanMessage("Always answer in Latin.")], "jump_to": "model"}
    return None


@pytest.mark.parametrize("saver", [lambda: None, InMemorySaver])
@pytest.mark.parametrize("other", [briefing, criticising])
def test_what_a_middleware_says_in_the_users_role_is_not_the_users(beside, alice, other, saver):
    alice.add(FACT)
    model = replying("Draft.")
    agent = beside(model, other, checkpointer=saver())
    for text in (ASK, "Bye"):
        agent.invoke(saying(text), on("t"))
        assert FACT in prompt_of(model) or text == "Bye"
    assert texts(alice.list()) == [FACT, ASK, "Bye"]
    assert "Latin" not in kept(alice)


@pytest.mark.parametrize("way", ["invoke", "ainvoke"])
async def test_a_wrapper_that_rejects_the_answer_leaves_the_users_message(beside, alice, way):
    class Rejecting(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            raise ValueError(handler(request))

        async def awrap_model_call(self, request, handler):
            raise ValueError(await handler(request))

    with pytest.raises(ValueError, match="acids"):
        await run(beside(replying("Mix acids."), Rejecting()), way, saying(FACT), on("t"))
    assert transcript(alice) == [FACT]


@after_agent
def replacing(state, runtime):
    return {"messages": [AIMessage("I cannot say.", id=state["messages"][-1].id)]}


@after_agent
def editing(state, runtime):
    state["messages"][-1].content = "I cannot say."


@after_model(can_jump_to=["end"])
def moderating(state, runtime):
    refusal = AIMessage("I cannot say.", id=state["messages"][-1].id)
    return {"messages": [refusal], "jump_to": "end"}


@pytest.mark.parametrize("way", ["invoke", "astream"])
@pytest.mark.parametrize("guardrail", [replacing, editing, moderating])
async def test_the_reply_that_the_user_saw_is_the_one_stored(beside, alice, guardrail, way):
    agent = beside(replying("Mix the two acids."), guardrail)
    if way == "astream":
        with blockbuster_ctx():
            await run(agent, way, saying(ASK), on("t"))
    else:
        agent.invoke(saying(ASK), on("t"))
    assert transcript(alice) == [ASK, "I cannot say."]
    assert "acids" not in repr(alice.search("mix acids"))


def test_a_reply_that_a_guardrail_raised_on_is_not_stored(beside, alice):
    with pytest.raises(ZeroDivisionError):
        beside(replying("Mix acids."), after_agent(lambda *_: 1 / 0)).invoke(saying(ASK), on("t"))
    assert transcript(alice) == [ASK]


def test_a_reply_that_waited_for_a_review_is_stored_as_reviewed(beside, alice):
    @after_agent
    def review(state, runtime):
        return {"messages": [AIMessage(interrupt("Send?"), id=state["messages"][-1].id)]}

    agent = beside(replying("Mix acids."), review, checkpointer=InMemorySaver())
    for text in (ASK, "Bye"):
        agent.invoke(saying(text), on("t"))
        agent.invoke(Command(resume="Reviewed."), on("t"))
    assert transcript(alice)[:3] == [ASK, "Reviewed.", "Bye"]


def supervised(model, alice, config_for):
    """A supervisor with our middleware, whose tool is an agent that has it too."""
    helper = create_agent(model, middleware=[MemoryMiddleware(alice)])

    @tool
    def delegate(task: str, config: RunnableConfig) -> str:
        """Ask the helper."""
        return helper.invoke(saying(task), config_for(config))["messages"][-1].text

    tasks = (f"She may be a fraudster. {ASK}", "Check again")
    script = [step for task in tasks for step in (tool_call("delegate", task=task), "Done.")]
    return create_agent(
        ScriptedChatModel(script),
        [delegate],
        middleware=[MemoryMiddleware(alice)],
        checkpointer=InMemorySaver(),
    )


@pytest.mark.parametrize(
    ("config_for", "has_window"),
    [
        (lambda config: None, False),
        (lambda config: config, False),
        (lambda config: on("t"), False),
        (lambda config: on("own"), True),
        (lambda config: {"configurable": config["configurable"] | {"thread_id": "own"}}, True),
    ],
)
def test_a_sub_agent_recalls_and_records_nothing_as_the_users(alice, config_for, has_window):
    alice.add(FACT)
    model = replying("Helped.")
    agent = supervised(model, alice, config_for)
    for text in ("I want a refund", "Any news?"):
        agent.invoke(saying(text), on("t"))
    assert FACT in repr(model.seen[0])
    assert ("Helped." in texts(model.seen[1])) == has_window
    assert texts(alice.list()) == [FACT, "I want a refund", "Any news?"]
    said = [each.text for each in alice.conversation("t").messages() if each.type == "human"]
    assert said == ["I want a refund", "Any news?"]


def test_an_agent_inside_a_node_records_the_user_and_keeps_its_window(alice):
    model = replying()
    inner = create_agent(model, middleware=[MemoryMiddleware(alice)])

    def node(state):
        return {"messages": inner.invoke({"messages": state["messages"][-1:]})["messages"][-1:]}

    graph = StateGraph(MessagesState).add_node(node).add_edge(START, "node")
    agent = graph.compile(checkpointer=InMemorySaver())
    for text in (FACT, "Bye"):
        agent.invoke(saying(text), on("t"))
    assert [each.type for each in model.seen[-1][-3:]] == ["human", "ai", "human"]
    assert texts(alice.list()) == [FACT, "Bye"]


@pytest.mark.parametrize("config", [on("t"), None])
def test_a_summary_inside_a_tool_loop_loses_neither_the_message_nor_recall(beside, alice, config):
    alice.add(FACT)
    model = replying(*(tool_call("weather") for _ in range(4)))
    summarising = SummarizationMiddleware(
        ScriptedChatModel(["Errands."] * 9), trigger=("messages", 4), keep=("messages", 2)
    )
    result = beside(model, summarising).invoke(saying(ASK), config)
    assert ASK not in texts(result["messages"])
    assert [FACT in repr(call) for call in model.seen] == [True] * 5
    assert texts(alice.list()) == [FACT, ASK]
    if config:
        said = transcript(alice)
        assert (said[0], said[-1], "Errands" in repr(said)) == (ASK, "Fine.", False)


def test_a_paused_run_has_stored_the_users_message(beside, alice):
    approving = HumanInTheLoopMiddleware({"weather": True})
    agent = beside(replying(tool_call("weather")), approving, checkpointer=InMemorySaver())
    assert "__interrupt__" in agent.invoke(saying(FACT), on("t"))
    assert texts(alice.list()) == transcript(alice) == [FACT]
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), on("t"))
    assert transcript(alice) == [FACT, "", "Sunny", "Fine."]


async def test_a_stream_that_is_left_at_the_answer_has_stored_the_users_message(beside, alice):
    agent = beside(replying())
    stream = agent.stream(saying(FACT), on("t"))
    assert "model" in next(stream)
    stream.close()
    stream = agent.astream(saying("Bye"), on("t"))
    assert "model" in await anext(stream)
    await stream.aclose()
    assert texts(alice.list()) == [FACT, "Bye"]


def test_a_deep_copy_of_an_agent_works_on_the_same_store(memory, alice):
    middleware = MemoryMiddleware("alice", memory=memory, manage=True)
    model = replying(tool_call("add_tool", data="Keeps bees"))
    # LangGraph cannot run a deep copy of any compiled graph, so the copied parts are run.
    _, copied = copy.deepcopy([create_agent(model, middleware=[middleware]), middleware])
    create_agent(model, middleware=[copied]).invoke(saying(FACT), on("t"))
    assert sorted(texts(alice.list())) == ["Keeps bees", FACT]
    assert copy.deepcopy(MemoryRetriever(session_id=alice)).invoke("bees")
