"""The LangChain tools with which a model stores, finds, corrects and forgets memories."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, get_args

from langchain_core.tools import BaseTool

from langgraph_memory import checks
from langgraph_memory.agents import runs, turns
from langgraph_memory.agents.automatic import register_thread
from langgraph_memory.agents.identity import LEFT_OUT, Identity, Reads, SessionId
from langgraph_memory.agents.messages import questions, spoken
from langgraph_memory.agents.options import Options, Redact
from langgraph_memory.agents.toolkit import ARGUMENTS, Reply, Toolkit
from langgraph_memory.agents.toolmaking import make_tool, told_to_model
from langgraph_memory.agents.unsaved import as_saved
from langgraph_memory.errors import GraphError, InvalidArgumentError, ModelError
from langgraph_memory.memory import Memory
from langgraph_memory.types import AskMode

ASK_SECONDS = 60

log = logging.getLogger(__name__)


def get_sessionized_tools(
    session_id: SessionId = LEFT_OUT,
    *,
    memory: Memory | None = None,
    reads: Reads = (),
    manage: bool = False,
    mode: AskMode | None = None,
    max_tokens: int = 1000,
    filters: Mapping[str, Any] | None = None,
    redact: Redact | None = None,
    mask_secrets: bool = True,
) -> list[BaseTool]:
    """Return `[add_tool, search_tool]`, bound to one user's memory.

    Args:
        session_id: The user's id or `Session`; or a function of the LangGraph runtime, such as
            `run_user`; or None for a new private session. Left out, it is the run's user or, for
            a run with no thread, context or config, the default session.
        memory: The store; by default the one that `Memory()` opens.
        reads: Other sessions that the search may see, or a function of the runtime that names them.
        manage: Append `update_tool` and `forget_tool`.
        mode: Search with one of `Session.ask`'s retrievers, which wait for the graph.
        max_tokens: The most that one search puts in the prompt.
        filters: Search only the memories that match these arguments of `Session.search`.
        redact: Cleans each of the model's arguments before it is stored or searched for.
        mask_secrets: Mask keys, tokens and card numbers in the same way.
    """
    if mode is not None and mode not in get_args(AskMode):
        raise InvalidArgumentError(
            f"mode must be one of {', '.join(get_args(AskMode))}, not {mode!r:.80}"
        )
    if mode and filters:
        raise InvalidArgumentError("the graph's retrievers take no filters; leave out mode")
    options = Options(
        max_tokens=checks.count(max_tokens, "max_tokens"),
        filters=filters,
        redact=redact,
        mask_secrets=mask_secrets,
    )
    return tools_for(Identity(session_id, memory, reads), options, manage=manage, mode=mode)


get_sessionized_cognee_tools = get_sessionized_tools


def tools_for(
    who: Identity,
    options: Options | None = None,
    *,
    manage: bool = False,
    mode: AskMode | None = None,
) -> list[BaseTool]:
    """The tools of `get_sessionized_tools`, for a caller that has an identity already."""
    chosen = options or Options()

    def toolkit() -> Toolkit:
        said = map(as_saved, questions(spoken(runs.state_messages())))
        asked = {str(each.text): (each.name or "").strip() or None for each in said}
        session = who.session()
        register_thread(session)
        return Toolkit(session, chosen, manage, asked, runs.given_thread_id())

    def asking(tools: Toolkit) -> dict[str, Any]:
        only_context = not tools.session.can_answer
        return {"mode": mode, "only_context": only_context, "timeout": ASK_SECONDS}

    def add_tool(data: str, node_set: list[str] | None = None) -> Reply:
        with told_to_model():
            return toolkit().add_tool(data, node_set)

    def search_tool(query_text: str, node_set: list[str] | None = None) -> Reply:
        tools = toolkit()
        with told_to_model():
            if mode and not node_set:  # cognee's retrievers know nothing of labels.
                with _falling_back():
                    question = tools.clean(query_text)
                    return tools.answered(question, tools.session.ask(question, **asking(tools)))
            return tools.search_tool(query_text, node_set)

    async def ask_tool(query_text: str, node_set: list[str] | None = None) -> Reply:
        """The async search with a `mode`, which holds no thread while it waits for the graph."""
        tools = await asyncio.to_thread(toolkit)
        with told_to_model():
            if not node_set:
                with _falling_back():
                    question = await asyncio.to_thread(tools.clean, query_text)
                    answer = await tools.session.aask(question, **asking(tools))
                    return tools.answered(question, answer)
            return await asyncio.to_thread(tools.search_tool, query_text, node_set)

    def update_tool(id: str, data: str) -> Reply:
        with told_to_model():
            return toolkit().update_tool(id, data)

    def forget_tool(id: str) -> tuple[str, list[str]]:
        with told_to_model():
            text, records = toolkit().forget_tool(id)
        # An artifact is checkpointed, so the forgotten text takes another way to the recording.
        turns.note_forgotten(records)
        return text, [record.id for record in records]

    metadata = {"session_id": who.session_id} if who.session_id else {}

    def tool(call: Callable[..., Any], **fields: Any) -> BaseTool:
        fields |= {"metadata": metadata, "response_format": "content_and_artifact"}
        return make_tool(call, ARGUMENTS[call.__name__], **fields)

    both = [tool(add_tool), tool(search_tool, coroutine=ask_tool) if mode else tool(search_tool)]
    return [*both, tool(update_tool), tool(forget_tool)] if manage else both


@contextmanager
def _falling_back() -> Iterator[None]:
    try:
        yield
    except (GraphError, ModelError) as error:
        log.warning("searching without the graph: %s", error)
