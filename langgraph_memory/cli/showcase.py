"""Fills the store of `demo --serve`, so that each screen of the console has something to show."""

import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from langgraph_memory.memory import Memory
from langgraph_memory.session import Session
from langgraph_memory.testing import ScriptedChatModel, tool_call


def fill(memory: Memory) -> None:
    """Add a few users with their threads, shared documents, and a skill with a proposal."""
    data = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    for name, text in data["documents"].items():
        memory.shared.ingest(text.encode(), name=name)
    for name, user in data["users"].items():
        session = memory.session(name)
        for days, text in user["memories"]:
            session.add(text, at=datetime.now(UTC) - timedelta(days=days))
        session.add_many({"text": text, "pinned": True} for text in user.get("pinned", ()))
        for thread, turns in user.get("threads", {}).items():
            _chat(session, thread, turns)
        session.improve()
    _propose(memory, data["skill"])


def _chat(session: Session, thread: str, turns: list[list[str]]) -> None:
    messages: list[BaseMessage] = []
    for number, (question, reply) in enumerate(turns):
        messages.append(HumanMessage(question, id=f"question-{number}"))
        context = session.context(messages, thread_id=thread)
        messages.append(AIMessage(reply, id=f"reply-{number}"))
        session.conversation(thread).record(messages, shown=context.profile_hits + context.hits)


def _propose(memory: Memory, skill: dict[str, Any]) -> None:
    name, feedback = skill["name"], skill["feedback"]
    memory.skills.add(skill["text"])
    memory.skills.record_run(name, task=skill["task"], score=0.4, feedback=feedback)
    text = skill["text"].replace(skill["old_line"], skill["new_line"])
    rewrite = tool_call("Rewrite", new_markdown=text, rationale=feedback, confidence=0.8)
    memory.skills.propose(name, model=ScriptedChatModel([rewrite]))
