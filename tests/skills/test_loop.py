"""The loop, and the tools with which agents use skills."""

import asyncio
import json
from pathlib import Path

import pytest
from blockbuster import blockbuster_ctx
from langchain_core.language_models import FakeListChatModel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from langgraph_memory import (
    ConflictError,
    IdentityError,
    InvalidArgumentError,
    Memory,
    ModelError,
    get_skill_tools,
    skill_loop,
)
from langgraph_memory.testing import ScriptedChatModel, tool_call
from tests.skills.samples import NAME, NEW, OLD, TASK, grade, rewrite, rewrite_fields, weak_run
from tests.stores import run_python

THREAD = {"configurable": {"thread_id": "1"}}
ROOT = Path(__file__).parents[2]


def start(memory, *later, **options):
    """A loop that has paused after a weak run, what it shows, and its model."""
    model = ScriptedChatModel(["Looks fine.", grade(), rewrite(), *later])
    loop = skill_loop(model, memory=memory, checkpointer=InMemorySaver(), **options)
    return loop, loop.invoke(TASK, THREAD)["__interrupt__"][0].value, model


def test_a_good_run_makes_no_proposal(skills, memory):
    result = skill_loop(ScriptedChatModel(["Good.", grade(0.9)]), memory=memory).invoke(TASK)
    assert (result["status"], result["answer"], result["proposal_id"]) == ("passed", "Good.", None)
    assert (skills.proposals(), skills.runs(NAME)[0].scores) == ([], {"completeness": 0.2})


@pytest.mark.parametrize(
    "yes", [True, "approve", " Yes", {"decision": "approve"}, {"approved": True}]
)
def test_an_approved_rewrite_is_used_by_the_next_run(skills, memory, yes):
    loop, shown, model = start(memory, "It lacks an ownership check.", grade(0.95))
    assert (shown["score"], shown["diff"]) == (0.42, skills.proposals()[0].diff)
    assert skills.get(NAME).markdown == OLD
    done = loop.invoke(Command(resume=yes), THREAD)
    assert (done["status"], done["version"]) == ("approved", 2)
    again = loop.invoke(TASK, THREAD)
    assert (again["status"], again["proposal_id"]) == ("passed", None)
    assert NEW in model.seen[3][0].text
    assert [(run.version, run.score) for run in skills.runs(NAME)] == [(2, 0.95), (1, 0.42)]


@pytest.mark.parametrize("no", [False, "no", "reject", {"approved": False, "markdown": NEW}])
def test_a_rejection_leaves_the_skill(skills, memory, no):
    done = start(memory)[0].invoke(Command(resume=no), THREAD)
    assert done["status"] == skills.proposals()[0].status == "rejected"
    assert skills.get(NAME).markdown == OLD


def test_an_unclear_answer_or_a_bad_edit_is_asked_again(skills, memory):
    loop = start(memory)[0]
    for unclear in [
        *("", "maybe", "do not approve", NEW, 1, [True], {"markdown": NEW}, {"approved": "false"}),
        {"decision": "approve", "approved": False},
        {"decision": "approve", "text": NEW + "An edit under the wrong key."},
        {"decision": "approve", "markdown": ""},
        {"decision": "approve", "markdown": NEW.replace(NAME, "other")},
    ]:
        assert loop.invoke(Command(resume=unclear), THREAD)["__interrupt__"][0].value["error"]
        assert skills.get(NAME).version == 1
    done = loop.invoke(Command(resume={"decision": "approve", "markdown": NEW + "Mine."}), THREAD)
    assert (done["status"], done["error"]) == ("approved", None)
    assert [each.new_text for each in skills.proposals()] == [skills.get(NAME).markdown]
    assert skills.get(NAME).markdown == NEW + "Mine."


def test_a_skill_that_changed_during_the_pause_is_a_conflict(skills, memory):
    loop = start(memory)[0]
    changed = skills.add(OLD + "2. Be kind.\n")
    done = loop.invoke(Command(resume=True), THREAD)
    assert (done["status"], skills.get(NAME)) == ("conflict", changed)
    assert "changed to version 2" in done["error"]


def test_a_skill_that_was_deleted_during_the_pause_is_a_conflict(skills, memory):
    loop = start(memory)[0]
    skills.delete(NAME)
    assert loop.invoke(Command(resume=True), THREAD)["status"] == "conflict"


@pytest.mark.parametrize("erased", ["kim", "team"])
def test_a_run_is_not_recorded_after_an_erase_that_it_overlapped(skills, memory, erased):
    model = ScriptedChatModel([lambda _: memory.session(erased).erase() or "Fine.", "Fine."])
    loop = skill_loop(model, memory=memory, session_id="kim", reads="team", evaluator=lambda *_: 1)
    with pytest.raises(ConflictError, match="erased"):
        loop.invoke(TASK)
    assert skills.runs(NAME) == []
    assert loop.invoke(TASK)["run_id"] == skills.runs(NAME)[0].id


def test_a_rerun_shows_both_scores(skills, memory):
    _, shown, model = start(memory, "Better.", grade(0.97), rerun=True)
    assert (shown["score"], shown["new_score"]) == (0.42, 0.97)
    assert NEW in model.seen[3][0].text
    assert (len(skills.runs(NAME)), skills.get(NAME).version) == (1, 1)


@pytest.mark.parametrize("reply", [grade(1.5), grade(-1), grade(True), "Great work!"])
def test_a_bad_grade_is_a_clear_error(skills, memory, reply):
    with pytest.raises(ModelError, match=r"from 0 to 1|not the JSON"):
        skill_loop(ScriptedChatModel(["Fine.", reply]), memory=memory).invoke(TASK)
    assert skills.runs(NAME) == skills.proposals() == []


async def slow_evaluator(task, answer):
    await asyncio.sleep(0)
    return {"score": 0.5, "summary": answer, "scores": {"depth": 1}}


@pytest.mark.parametrize("evaluator", [lambda task, answer: 0.5, slow_evaluator])
async def test_an_evaluator_grades_in_the_models_place(skills, memory, evaluator):
    model = ScriptedChatModel(["Fine."] * 2)
    loop = skill_loop(model, memory=memory, evaluator=evaluator, threshold=0.5)
    assert loop.invoke(TASK)["score"] == (await loop.ainvoke(TASK))["score"] == 0.5


def test_an_evaluators_bad_score_is_a_clear_error(skills, memory):
    loop = skill_loop(ScriptedChatModel(["Fine."]), memory=memory, evaluator=lambda *_: 42)
    with pytest.raises(InvalidArgumentError, match=r"evaluator's score.*from 0 to 1"):
        loop.invoke(TASK)


def test_the_loop_keeps_to_its_users_memories_and_runs(skills, memory):
    memory.session("kim").add("Invoices belong to tenant xylophone.")
    memory.session("lee").add("Invoices belong to tenant marimba.")
    weak_run(skills, task="marimba", session_id="lee")
    weak_run(skills, task="marimba", session_id=memory.session("kim", reads="lee"))
    search = tool_call("search_tool", query_text="invoices")
    model, saver = ScriptedChatModel([search, "Fine.", grade(), rewrite()]), InMemorySaver()
    loop = skill_loop(model, memory=memory, checkpointer=saver)
    loop.invoke(TASK, THREAD, context={"user_id": "kim"})
    assert "xylophone" in model.seen[1][-1].text
    assert "marimba" not in str(model.seen)
    assert "xylophone" not in str(list(saver.list(None)))
    assert skills.runs(NAME)[0].session_id == "kim"
    memory.session("kim").erase()
    assert [run.session_id for run in skills.runs(NAME)] == ["lee"]
    assert loop.invoke(Command(resume=True), THREAD)["status"] == "conflict"
    assert skills.get(NAME).version == 1


def test_a_run_with_only_a_thread_reads_nobodys_memories(skills, memory):
    memory.default.add("Invoices belong to tenant xylophone.")
    memory.shared.add("Invoices are due on Friday.")
    weak_run(skills, task="marimba", session_id="lee")
    search = tool_call("search_tool", query_text="invoices")
    model = ScriptedChatModel([search, "Fine.", grade(), rewrite()])
    loop = skill_loop(model, memory=memory, checkpointer=InMemorySaver())
    assert loop.invoke(TASK, THREAD)["status"] == "proposed"
    assert "Friday" in model.seen[1][-1].text
    assert "xylophone" not in str(model.seen)
    assert "marimba" not in str(model.seen)
    assert skills.runs(NAME)[0].session_id is None
    with pytest.raises(IdentityError):
        loop.invoke(TASK, {"configurable": {"thread_id": "2", "customer_id": 7}})


def test_a_model_without_tools_goes_through_the_loop(skills, memory):
    memory.default.add("Invoices belong to tenant xylophone.")
    prompts = []

    class Plain(FakeListChatModel):
        def _call(self, messages, *args, **kwargs):
            prompts.append(messages[0].text)
            return super()._call(messages, *args, **kwargs)

    model = Plain(responses=["Fine.", '{"score": 0.42}', json.dumps(rewrite_fields())])
    assert skill_loop(model, memory=memory).invoke(TASK)["status"] == "proposed"
    assert "xylophone" in prompts[0]


def test_a_model_that_only_searches_is_stopped_and_graded(skills, memory):
    model = ScriptedChatModel([tool_call("search_tool", query_text="x") for _ in range(25)])
    loop = skill_loop(model, memory=memory, evaluator=lambda *_: 0, threshold=0)
    assert "limit" in loop.invoke(TASK)["answer"]


async def test_nothing_blocks_the_event_loop(skills, memory):
    script = [
        tool_call("search_tool", query_text="x"),
        "Fine.",
        grade(),
        rewrite(),
        "OK.",
        grade(1),
    ]
    model = ScriptedChatModel(script)
    loop = skill_loop(model, memory=memory, rerun=True, checkpointer=InMemorySaver())
    find, load = get_skill_tools(memory=memory)
    with blockbuster_ctx():
        await loop.ainvoke(TASK, THREAD)
        assert (await loop.ainvoke(Command(resume=True), THREAD))["status"] == "approved"
        assert NAME in await find.ainvoke({"task": "review my patch"})
        assert NEW in await load.ainvoke({"name": NAME})


def test_the_loop_resumes_in_another_process_with_no_second_proposal(skills, location, tmp_path):
    from langgraph.checkpoint.sqlite import SqliteSaver

    script = """
        import sys
        from langgraph.checkpoint.sqlite import SqliteSaver
        from langgraph_memory import Memory, skill_loop
        from langgraph_memory.testing import ScriptedChatModel
        from tests.skills.samples import TASK, grade, rewrite

        with SqliteSaver.from_conn_string(sys.argv[2]) as saver:
            model = ScriptedChatModel(["Fine.", grade(), rewrite()])
            memory = Memory(sys.argv[1], worker="external")
            loop = skill_loop(model, memory=memory, checkpointer=saver)
            thread = {"configurable": {"thread_id": "1"}}
            assert loop.invoke(TASK, thread)["__interrupt__"]
    """
    run_python(script, location, tmp_path / "threads.db", cwd=ROOT)
    with (
        SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver,
        Memory(location, worker="external") as memory,
    ):
        loop = skill_loop(ScriptedChatModel([]), memory=memory, checkpointer=saver)
        assert loop.invoke(Command(resume="approve"), THREAD)["version"] == 2
    assert [each.status for each in skills.proposals()] == ["approved"]


def test_tools_find_and_load_a_skill_and_can_change_none(skills, memory):
    find, load = get_skill_tools(memory=memory)
    assert f"- {NAME}: Review a pull request" in find.invoke({"task": "review my patch"})
    assert load.invoke({"name": NAME}) == f"<skill_file>\n{OLD}\n</skill_file>"
    assert load.invoke({"name": "../x"}) == "Error: there is no skill '../x'"
    assert [list(tool.args) for tool in (find, load)] == [["task"], ["name", "file"]]
