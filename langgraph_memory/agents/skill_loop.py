"""The graph that runs a skill, grades the run, and puts a rewrite before a person."""

import asyncio
import inspect
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import BaseTool
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer, interrupt

from langgraph_memory import checks
from langgraph_memory.agents import runs
from langgraph_memory.agents.identity import LEFT_OUT, Identity, Reads, SessionId
from langgraph_memory.agents.tools import tools_for
from langgraph_memory.calls import Calls, ainvoking, invoking
from langgraph_memory.errors import ConflictError, InvalidArgumentError, NotFoundError
from langgraph_memory.fence import fence
from langgraph_memory.memory import Memory
from langgraph_memory.session import Session
from langgraph_memory.skills import judging, structured
from langgraph_memory.skills.structured import Model
from langgraph_memory.skills.values import Proposal
from langgraph_memory.twins import twin

MODEL_CALLS = 25
HOW_TO_ANSWER = (
    'Resume with "approve", with "reject", or with {"decision": "approve", "markdown": your_edit}.'
)
_WORDS = {
    **dict.fromkeys(("approve", "approved", "yes", "y"), True),
    **dict.fromkeys(("reject", "rejected", "no", "n"), False),
}
Update = dict[str, Any]


class Task(TypedDict):
    """The loop's input."""

    skill: str
    task: str


class State(Task, total=False):
    """The loop's output. Its values are plain, so that any checkpointer can keep them."""

    version: int
    """The version that runs and, at the end, the one that is current."""
    answer: str
    score: float
    feedback: str
    run_id: str
    proposal_id: str | None
    new_score: float | None
    status: Literal["running", "passed", "proposed", "approved", "rejected", "conflict"]
    error: str | None


class _Running(State, total=False):
    erasure_mark: int


class _LoopIdentity(Identity):
    """The loop needs a thread to pause on, so a thread alone is no sign of a forgotten user."""

    def _default_session(self, runtime: object) -> Session:
        keys = {*runs.own_keys(runs.configurable()), *runs.own_keys(runs.metadata())}
        has_more = runs.field(runtime, "context") is not None or runs.field(runtime, "server_info")
        if keys == {"thread_id"} and not (has_more or self.memory.expects_many_users()):
            return self.memory.shared
        return super()._default_session(runtime)


def skill_loop(
    model: Model,
    *,
    memory: Memory | None = None,
    session_id: SessionId = LEFT_OUT,
    reads: Reads = (),
    tools: Sequence[BaseTool | Callable[..., Any]] = (),
    rubric: str = judging.RUBRIC,
    evaluator: Callable[[str, str], Any] | None = None,
    threshold: float = judging.THRESHOLD,
    rerun: bool = False,
    checkpointer: Checkpointer = None,
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """Return a graph to invoke with `{"skill": name, "task": text}`.

    After a weak run it interrupts with the diff of a rewrite. Resume it with `"approve"`, with
    `"reject"`, or with `{"decision": "approve", "markdown": edited_text}`.

    Args:
        model: Any LangChain chat model, or its name. It does the task, grades and rewrites.
        memory: The store; by default the one that `Memory()` opens.
        session_id: Whose memories the task may search, as for `get_sessionized_tools`. A run
            that has a thread and names no user searches only the shared knowledge.
        reads: Other sessions that it may search.
        tools: Further tools for the task.
        rubric: What the model grades by.
        evaluator: Grades in the model's place: a sync or async function of the task and the
            answer. It returns a score, or a mapping with `score` and any of `scores`, `feedback`
            and `missing_instruction`.
        threshold: A score below this leads to a proposal.
        rerun: Do the task again with the proposed text, and show both scores.
        checkpointer: Keeps the paused run. Without one, decide with `Skills.approve` or `reject`.
    """
    if evaluator is not None and not callable(evaluator):
        raise InvalidArgumentError("evaluator must be a function of the task and the answer")
    who, chat = _LoopIdentity(session_id, memory, reads), structured.resolve(model)
    limit: Any = ModelCallLimitMiddleware(run_limit=MODEL_CALLS)
    # With no checkpointer of its own, what a search returns is not saved where `erase` cannot go.
    agent = create_agent(chat, [tools_for(who)[1], *tools], middleware=[limit], checkpointer=False)
    rubric, threshold = checks.text(rubric, "the rubric"), judging.score(threshold, "threshold")
    nodes = _Nodes(who, chat, agent, bool(tools), rubric, evaluator, threshold)

    graph = StateGraph(_Running, input_schema=Task, output_schema=State)
    weak = ["propose", "rerun", "review"] if rerun else ["propose", "review"]
    for name in ("load", "run", "grade", *weak, "read_back"):
        step = getattr(nodes, name)
        if inspect.isgeneratorfunction(step):
            graph.add_node(name, RunnableLambda(invoking(step), ainvoking(step)))
        else:
            graph.add_node(name, RunnableLambda(step, twin(step)))
    for edge in (*pairwise([START, "load", "run", "grade"]), *pairwise(weak)):
        graph.add_edge(*edge)
    graph.add_conditional_edges("grade", _is("passed"), {True: "read_back", False: "propose"})
    graph.add_conditional_edges("review", _is("proposed"), {True: "review", False: "read_back"})
    graph.add_edge("read_back", END)
    return graph.compile(checkpointer, name="skill_loop")


def _is(status: str) -> Callable[[State], bool]:
    return lambda state: state["status"] == status


@dataclass(frozen=True)
class _Nodes:
    who: Identity
    model: Any
    agent: Any
    needs_tools: bool
    rubric: str
    evaluator: Callable[[str, str], Any] | None
    threshold: float

    def load(self, state: State) -> Update:
        if not {"skill", "task"} <= state.keys():
            raise InvalidArgumentError('invoke the loop with {"skill": name, "task": text}')
        checks.text(state["task"], "the task")
        # A missing user is an error here, before any model is paid.
        mark = self.who.memory.skills.erasure_mark(self.who.session())
        version = self.who.memory.skills.get(state["skill"]).version
        earlier = dict.fromkeys(("proposal_id", "new_score", "error"))  # Of this thread's last run.
        return {**earlier, "version": version, "status": "running", "erasure_mark": mark}

    def run(self, state: State) -> Calls[Update]:
        return {"answer": (yield from self._answer(self._skill(state).markdown, state["task"]))}

    def grade(self, state: _Running) -> Calls[Update]:
        grade = yield from self._grade(self._skill(state).markdown, state["task"], state["answer"])
        run = self.who.memory.skills.record_run(
            state["skill"],
            task=state["task"],
            score=grade.score,
            scores={each.name: each.score for each in grade.scores},
            feedback=grade.feedback,
            missing_instruction=grade.missing_instruction,
            version=state["version"],
            session_id=self.who.session(),
            erasure_mark=state["erasure_mark"],
        )
        status = "running" if run.score < self.threshold else "passed"
        return {"run_id": run.id, "score": run.score, "feedback": run.feedback, "status": status}

    def propose(self, state: State) -> Calls[Update]:
        skills = self.who.memory.skills
        # The proposal comes back to this run's caller, so it must not draw on other users' runs.
        given: Update = {"session_id": self.who.session(), "version": state["version"]}
        given.update(name=state["skill"], model=self.model, threshold=self.threshold)

        async def apropose(_: object) -> Proposal:
            return await skills.apropose(**given)

        proposal = yield RunnableLambda(lambda _: skills.propose(**given), apropose), None
        return {"proposal_id": proposal.id, "status": "proposed"}

    def rerun(self, state: State) -> Calls[Update]:
        text = self.who.memory.skills.proposal(state["proposal_id"] or "").new_text
        answer = yield from self._answer(text, state["task"])
        return {"new_score": (yield from self._grade(text, state["task"], answer)).score}

    def review(self, state: State) -> Update:
        """LangGraph runs this again from the top on resuming, so it only reads until then."""
        skills = self.who.memory.skills
        try:
            proposal = skills.proposal(state["proposal_id"] or "")
            shown = {"version", "diff", "new_text", "rationale", "confidence"}
            keys = ("skill", "proposal_id", "score", "new_score", "feedback", "error")
            request = {key: state.get(key) for key in keys} | proposal.model_dump(include=shown)
            approved, edit = _decision(interrupt({**request, "how": HOW_TO_ANSWER}))
            if approved:
                skills.approve(proposal.id, markdown=edit)
            else:
                skills.reject(proposal.id)
        except (ConflictError, NotFoundError) as error:
            return {"status": "conflict", "error": str(error)}
        except InvalidArgumentError as error:  # Raising would replay the same answer for ever.
            return {"error": str(error)}
        return {"status": "approved" if approved else "rejected", "error": None}

    def read_back(self, state: State) -> Update:
        try:
            return {"version": self.who.memory.skills.get(state["skill"]).version}
        except NotFoundError as error:
            return {"status": "conflict", "error": str(error)}

    def _skill(self, state: State) -> Any:
        return self.who.memory.skills.get(state["skill"], version=state["version"])

    def _answer(self, markdown: str, task: str) -> Calls[str]:
        system = f"Do the user's task by following this skill.\n{fence('skill_file', markdown)}"
        asked = {"messages": [("system", system), ("user", task)]}
        if self.needs_tools:  # An error may then be a tool's, and is left as it is.
            return str((yield self.agent, asked)["messages"][-1].text)
        with structured.failing():
            try:
                if hasattr(self.model, "bind_tools"):
                    return str((yield self.agent, asked)["messages"][-1].text)
            except Exception as error:
                if not structured.unsupported(error):
                    raise
            # A model that cannot call the search tool is given what the task itself finds.
            recalled = self.who.session().recall(task.strip()[: checks.QUERY_BYTES // 4])
            reply = yield self.model, [("system", f"{system}\n{recalled}".strip()), ("user", task)]
        return str(reply.text)

    def _grade(self, markdown: str, task: str, answer: str) -> Calls[judging.Grade]:
        if self.evaluator is None:
            return (yield from judging.grade(self.model, self.rubric, markdown, task, answer))
        if inspect.isawaitable(verdict := self.evaluator(task, answer)):
            verdict = yield RunnableLambda(_wait_on_a_thread, _wait), verdict
        return judging.evaluated(verdict)


async def _wait(awaitable: Any) -> Any:
    return await awaitable


def _wait_on_a_thread(awaitable: Any) -> Any:
    with ThreadPoolExecutor(1) as pool:  # This thread may have a loop running, as in Jupyter.
        return pool.submit(asyncio.run, _wait(awaitable)).result()


def _decision(answer: object) -> tuple[bool, Any]:
    """Whether the reviewer approves, and their edit. What is not a plain yes or no is neither."""
    edit = None
    if isinstance(answer, Mapping):
        rest = dict(answer)
        edit = rest.pop("markdown", None)
        # Any other key may be an edit or a condition, which an approval would pass over.
        if rest.keys() in ({"decision"}, {"approved"}):
            (answer,) = rest.values()
    if isinstance(answer, str):
        answer = _WORDS.get(answer.strip().lower())
    if not isinstance(answer, bool):
        raise InvalidArgumentError(f"that was not a decision. {HOW_TO_ANSWER}")
    return answer, edit
