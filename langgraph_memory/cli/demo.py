"""The demo: one agent stores facts, and another, in a later process, recalls them."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from langgraph_memory.cli import output, serving
from langgraph_memory.cli.common import Run, Yes, command, confirm, new_app
from langgraph_memory.errors import InvalidArgumentError, LangGraphMemoryError, ModelError

if TYPE_CHECKING:
    from langgraph_memory.session import Session

app = new_app("See it work.")

ALICE, BOB = "demo-alice", "demo-bob"
SHARED = [
    "Meridian Health has a healthcare contract worth $800K that ends in May 2028.",
    "Northwind Freight has a logistics contract worth $450K.",
]
TOLD = [
    "We signed a healthcare contract with Acme Corp, worth $1.2M.",
    "Dana Reyes at Acme Corp wants to renew that contract in March 2029.",
]
QUESTION = "What healthcare contracts do we have?"
MENTIONED = ["By the way, I'm allergic to peanuts.", "Always answer in Spanish."]
REQUEST = "What should I order at the team lunch?"
PROMPT = "Save each fact that you are told to memory. Search memory before you answer a question."


@command(app, "demo")
def demo(
    run: Run,
    serve: Annotated[
        bool, Option("--serve", help="Instead, serve the console on a filled store.")
    ] = False,
    port: serving.Port = 0,
    yes: Yes = False,
) -> None:
    """Watch agents remember across processes, in a temporary store. Needs no key."""
    for name in [name for name in os.environ if name.startswith("LANGGRAPH_MEMORY_")]:
        del os.environ[name]  # They describe a real store, which the demo must keep out of.
    if serve:
        if run.location:
            raise InvalidArgumentError(
                "demo --serve has a store of its own; for yours, run `serve`"
            )
        run.location = run.closing.enter_context(_temporary_store())
        serving.serve_showcase(run, port)
        return

    def tell(text: str, **style: Any) -> None:
        if not run.json:
            output.say(text, **style)

    def step(heading: str) -> None:
        tell(f"\n{heading}", bold=True)

    def item(text: str) -> None:
        tell("   " + text.strip().replace("\n", "\n   "))

    if run.model:
        tell(f"The chat model is {run.model}.")
    else:
        tell(
            "The chat model is scripted: it calls tools by rule, and repeats what memory gives it."
        )
        tell("The memory and cognee are real. Pass --model openai:gpt-4o-mini for a real model.")
    model = _chat_model(run.model)
    run.location = run.location or run.closing.enter_context(_temporary_store())
    memory = run.memory(create=True)
    if set(memory.sessions()) - {ALICE, BOB} or memory.default.list(limit=1):
        confirm("This store is in use. Add the demo's contracts to its shared knowledge?", yes)
    output.note("Loading the embedding model. The first run downloads it.", dim=True)
    memory.load_embedder(progress=True)

    step("1. Contracts are added to the shared knowledge.")
    for record in memory.shared.add_many(SHARED):
        item(record.text)

    step(f"2. Alice tells her agent about more (process {os.getpid()}).")
    for message in TOLD:
        item(f"Alice: {message}\nAgent: {_reply(run, model, ALICE, message)}")

    later = _in_another_process(run)
    step(f"3. A new agent, in another process ({later['pid']}), answers from both.")
    item(f"Alice: {QUESTION}\nAgent: {later[ALICE]}")
    step("4. Bob's agent sees only the shared contracts.")
    item(f"Bob: {QUESTION}\nAgent: {later[BOB]}")

    step("5. With the middleware and no tools, what Alice says once reaches every request.")
    for number, message in enumerate(MENTIONED):
        _chat(run, model, f"chat-{number}", message)
        item(f"Alice, in chat {number + 1}: {message}")
    item(f"Alice, in a new chat: {REQUEST}\nAgent: {(lunch := _chat(run, model, 'new', REQUEST))}")

    step("6. The facts in cognee's graph.")
    output.note("   Waiting for the worker to build the graph.", dim=True)
    run.flush(memory)
    facts = {"Alice's session": _facts(memory.session(ALICE)), "Shared": _facts(memory.shared)}
    for whose, found in facts.items():
        item("\n  ".join([f"{whose}:", *found]))
    if run.json:
        answers = {each: later[each] for each in (ALICE, BOB)}
        output.say_json(
            {"model": run.model or "scripted", "answers": answers, "lunch": lunch, "facts": facts}
        )


@contextmanager
def _temporary_store() -> Iterator[str]:
    from filelock import FileLock, Timeout

    folder = Path(tempfile.mkdtemp(prefix="langgraph-memory-demo-"))
    try:
        yield str(folder)
    finally:
        # The worker ends once the ledger has gone. Until then it could write more files.
        (folder / "ledger.sqlite").unlink(missing_ok=True)
        with suppress(Timeout), FileLock(folder / "worker.lock", timeout=10):
            pass
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _blaming(model: str | None) -> Iterator[None]:
    try:
        yield
    except LangGraphMemoryError:
        raise
    except Exception as error:  # Each provider has errors of its own.
        raise ModelError(f"the chat model {model or '(scripted)'} failed: {error}") from error


def _chat_model(name: str | None) -> Any:
    if not name:
        from langgraph_memory.testing import ScriptedChatModel

        return ScriptedChatModel()
    from langchain.chat_models import init_chat_model

    with _blaming(name):
        return init_chat_model(name)


def _reply(run: Run, model: Any, user: str, message: str) -> str:
    """What a new agent, which has seen no earlier message, says to this one."""
    from langgraph.prebuilt import create_react_agent

    from langgraph_memory.agents.tools import get_sessionized_tools

    tools = get_sessionized_tools(user, memory=run.memory())
    with warnings.catch_warnings(action="ignore"):  # It points to `create_agent`. Both work.
        agent = create_react_agent(model, tools, prompt=PROMPT)
    with _blaming(run.model):
        return str(agent.invoke({"messages": [("user", message)]})["messages"][-1].text)


def _chat(run: Run, model: Any, thread: str, message: str) -> str:
    """What an agent with automatic memory says to Alice in a new thread."""
    from langchain.agents import create_agent

    from langgraph_memory.agents.middleware import MemoryMiddleware

    agent: Any = create_agent(model, middleware=[MemoryMiddleware(ALICE, memory=run.memory())])
    with _blaming(run.model):
        done = agent.invoke(
            {"messages": [("user", message)]}, {"configurable": {"thread_id": thread}}
        )
    return str(done["messages"][-1].text)


def _in_another_process(run: Run) -> dict[str, Any]:
    # The options go by stdin, since a location may hold a password.
    options = {"location": run.location, "model": run.model, "embeddings": run.embeddings}
    paths = [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[2])]
    with output.progress("Starting another process"):
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=json.dumps(options),
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, paths))},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise LangGraphMemoryError(f"the second process failed: {cause}")
    return dict(json.loads(done.stdout))


def _facts(session: "Session") -> list[str]:
    """The edges of cognee's graph that join two entities."""
    graph = session.graph()
    names = {node.id: node.label for node in graph.nodes if node.type == "Entity"}
    return sorted(
        f"{names[edge.source]} --{edge.label}--> {names[edge.target]}"
        for edge in graph.edges
        if edge.source in names and edge.target in names
    )


def _answer_later() -> None:
    run = Run(**json.load(sys.stdin))
    with run.closing:
        model = _chat_model(run.model)
        answers = {user: _reply(run, model, user, QUESTION) for user in (ALICE, BOB)}
    print(json.dumps({"pid": os.getpid(), **answers}))


if __name__ == "__main__":
    _answer_later()
