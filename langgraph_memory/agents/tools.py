"""The tools with which a model stores, finds, corrects and forgets memories."""

import logging
from typing import Annotated

from langchain_core.tools import BaseTool
from pydantic import BaseModel, BeforeValidator, Field

from langgraph_memory import checks
from langgraph_memory.agents.identity import LEFT_OUT, Identity, Reads, SessionId
from langgraph_memory.agents.toolmaking import make_tool, told_to_model
from langgraph_memory.context.rendering import BYTES_PER_TOKEN, TAG, excerpt, render
from langgraph_memory.errors import GraphError, ModelError, NotFoundError
from langgraph_memory.fence import fence
from langgraph_memory.memories.rows import SHORT_ID
from langgraph_memory.memory import Memory
from langgraph_memory.session import Session
from langgraph_memory.twins import Steps, awaitable, blocking
from langgraph_memory.types import AskMode, Hit
from langgraph_memory.worker.asking import check_mode

NOTHING = "Nothing relevant is in memory."
NO_ROOM = "No match fits max_tokens."
ASK_SECONDS = 60

log = logging.getLogger(__name__)

# Providers refuse a property with no single type, so null and a lone label are let in unannounced.
NodeSet = Annotated[
    list[str], BeforeValidator(lambda v: [v] if v and isinstance(v, str) else v or [])
]


class AddArguments(BaseModel):
    """Save a fact to long-term memory, which lasts across conversations.

    Use it whenever you learn something that may matter later: a preference, a decision, a plan,
    or a fact about a person, company or project. Save one fact a call. Skip small talk, and what
    a search just returned.
    """

    data: str = Field(
        description="The fact, as a sentence that is clear without this conversation."
    )
    node_set: NodeSet = Field(default_factory=list, description="Optional topic labels.")


class SearchArguments(BaseModel):
    """Search long-term memory: earlier conversations with this user, and shared knowledge.

    Use it before you answer anything that may depend on what you were told before, and before you
    say that you do not know. Where dated memories conflict, the later one holds.
    """

    query_text: str = Field(description="A question or topic, with the names and dates you know.")
    node_set: NodeSet = Field(
        default_factory=list, description="Only memories with one of these labels. Usually empty."
    )


class ForgetArguments(BaseModel):
    """Delete a memory for good. Use it when the user asks you to forget something."""

    id: str = Field(description="The memory's id, as a search showed it.")


class UpdateArguments(ForgetArguments):
    """Correct a memory that is wrong or out of date. Search first, to find its id."""

    data: str = Field(description="The whole new text.")


def get_sessionized_tools(
    session_id: SessionId = LEFT_OUT,
    *,
    memory: Memory | None = None,
    reads: Reads = (),
    manage: bool = False,
    mode: AskMode | None = None,
    max_tokens: int = 1000,
) -> list[BaseTool]:
    """Return `[add_tool, search_tool]`, bound to one user's memory.

    Args:
        session_id: The user's id; or a function of the LangGraph runtime, such as `run_user`; or
            None for a new private session. Left out, it is the run's user or, in a program with
            one user, the default session.
        memory: The store; by default the one that `Memory()` opens.
        reads: Other sessions that the search may see, or a function of the runtime that names them.
        manage: Append `update_tool` and `forget_tool`.
        mode: Search with one of `Session.ask`'s retrievers, which wait for the graph.
        max_tokens: The most that one search puts in the prompt.
    """
    return tools_for(Identity(session_id, memory, reads), manage, mode, max_tokens)


get_sessionized_cognee_tools = get_sessionized_tools


def tools_for(
    who: Identity, manage: bool = False, mode: AskMode | None = None, max_tokens: int = 1000
) -> list[BaseTool]:
    """The tools of `get_sessionized_tools`, for a face that has an identity of its own."""
    checks.count(max_tokens, "max_tokens")
    if mode is not None:
        check_mode(mode)

    def add_tool(data: str, node_set: list[str] | None = None) -> str:
        session = who.session()
        with told_to_model():
            record = session.add(data, node_set=node_set, origin="tool")
        return f"Saved as id {record.id[:SHORT_ID]}." if manage else "Saved."

    def search_tool(
        query_text: str, node_set: list[str] | None = None
    ) -> Steps[tuple[str, list[Hit]]]:
        session = who.session()
        with told_to_model():
            if mode and not node_set:  # cognee's retrievers know nothing of labels.
                try:
                    return (yield from _ask(session, query_text, mode, max_tokens, manage))
                except (GraphError, ModelError) as error:
                    log.warning("searching without the graph: %s", error)
            hits = session.search(query_text, limit=max(10, max_tokens // 100), node_set=node_set)
        if not hits:
            return _nothing(session, bool(node_set), max_tokens), hits
        return render(hits, query_text, max_tokens, ids=manage) or NO_ROOM, hits

    def update_tool(id: str, data: str) -> str:
        session = who.session()
        with told_to_model():
            for each in _ids_of_hit(session, id):
                session.update(each, data, origin="tool")
        return "Updated."

    def forget_tool(id: str) -> str:
        session = who.session()
        with told_to_model():
            session.delete(*_ids_of_hit(session, id))
        return "Forgotten."

    metadata = {"session_id": who.session_id} if who.session_id else {}
    search = {"coroutine": awaitable(search_tool), "response_format": "content_and_artifact"}
    tools = [
        make_tool(add_tool, AddArguments, metadata=metadata),
        make_tool(blocking(search_tool), SearchArguments, metadata=metadata, **search),
    ]
    if manage:
        tools.append(make_tool(update_tool, UpdateArguments, metadata=metadata))
        tools.append(make_tool(forget_tool, ForgetArguments, metadata=metadata))
    return tools


def _ask(
    session: Session, question: str, mode: AskMode, max_tokens: int, ids: bool
) -> Steps[tuple[str, list[Hit]]]:
    settings = session._backend.settings
    only_context = not (settings.model or settings.cognee_url)
    answer = yield from session._ask(
        question, mode=mode, only_context=only_context, timeout=ASK_SECONDS
    )
    if not answer.text.strip():
        return NOTHING, []
    sources = render(answer.sources, question, max_tokens // 2, ids=True) if ids else ""
    room = max(max_tokens * BYTES_PER_TOKEN - len(sources.encode()) - 32, 32)
    text = fence(TAG, excerpt(answer.text, question, room))
    return f"{text}\n{sources}".strip(), list(answer.sources)


def _nothing(session: Session, narrowed: bool, max_tokens: int) -> str:
    if not narrowed:
        return NOTHING
    if not (labels := session.labels()):
        return "No memory has any label. Search again without node_set."
    known = excerpt(", ".join(labels), "", max(max_tokens * BYTES_PER_TOKEN - 150, 32))
    advice = "Nothing relevant has that label. Search again without node_set, or with one of:"
    return f"{advice}\n{fence('labels', known)}"


def _ids_of_hit(session: Session, shown: str) -> list[str]:
    prefix = checks.name(shown, "id").strip().removeprefix("id").strip()
    usable = len(prefix) >= SHORT_ID and prefix.isalnum()
    found = [each.id for each in session.with_repeats(prefix)] if usable else []
    if not found:
        raise NotFoundError(
            "this user has no single memory with that id; search, and use an id that it shows. "
            "Shared memories cannot be changed"
        )
    return found
