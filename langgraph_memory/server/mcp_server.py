"""The four memory tools and the profile, as an MCP server."""

import asyncio
import inspect
import logging
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from langgraph_memory import checks
from langgraph_memory.agents.toolkit import ARGUMENTS, Toolkit
from langgraph_memory.errors import InvalidArgumentError, LangGraphMemoryError
from langgraph_memory.session import Session

Call = ServerRequestContext[Any, Any]

log = logging.getLogger(__name__)

INSTRUCTIONS = (
    "This is the user's long-term memory, which their other assistants share. Call profile_tool "
    "at the start of a conversation, search_tool before you answer anything that may depend on "
    "earlier ones, and add_tool when you learn something that will matter later."
)
_PROFILE_TOOL = types.Tool(
    name="profile_tool",
    description="Read what you should always know about this user: who they are, their standing "
    "wishes, and health and safety. Call it once, at the start of a conversation.",
    input_schema={"type": "object", "properties": {}},
    annotations=types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
)
_PROFILE = types.Resource(
    uri="memory://profile",
    name="profile",
    description="What an assistant should always know about this user.",
    mime_type="text/plain",
)


def _describe(name: str) -> types.Tool:
    schema = ARGUMENTS[name].model_json_schema()
    return types.Tool(
        name=name,
        description=inspect.getdoc(ARGUMENTS[name]),
        input_schema={key: schema[key] for key in ("type", "properties", "required")},
        annotations=types.ToolAnnotations(
            read_only_hint=name == "search_tool",
            destructive_hint=name in ("update_tool", "forget_tool"),
            open_world_hint=False,
        ),
    )


_TOOLS = {tool.name: tool for tool in (*map(_describe, ARGUMENTS), _PROFILE_TOOL)}


def _run_tool(session: Session, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
    """What to tell the model, and whether the call failed."""
    try:
        if name == _PROFILE_TOOL.name:
            return session.profile() or "Nothing is known about this user yet.", False
        checked = ARGUMENTS[name].model_validate(arguments)
        return getattr(Toolkit(session, manage=True), name)(**dict(checked)).text, False
    except ValidationError as error:
        return f"Error: {checks.explain(error)}", True
    except InvalidArgumentError as error:
        return f"Error: {error}", True
    except LangGraphMemoryError as error:  # It may name the store's place.
        log.error("%s failed: %s", name, error)
        return "Error: memory is unavailable. The server's log has the cause.", True


def create_server(session_of: Callable[[Call], Session]) -> Server[Any]:
    """An MCP server. `session_of` says whose memory a call is for; no argument of a tool can."""

    async def list_tools(call: Call, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(_TOOLS.values()))

    async def call_tool(call: Call, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name not in _TOOLS:
            raise MCPError(types.INVALID_PARAMS, f"the tools are {', '.join(_TOOLS)}")
        arguments = params.arguments or {}
        text, failed = await asyncio.to_thread(_run_tool, session_of(call), params.name, arguments)
        # No structured content: some clients would give the model that instead of the fenced text.
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    async def list_resources(call: Call, params: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=[_PROFILE])

    async def list_templates(call: Call, params: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def read_resource(
        call: Call, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if params.uri != _PROFILE.uri:
            raise MCPError(types.INVALID_PARAMS, f"the only resource is {_PROFILE.uri}")
        text, failed = await asyncio.to_thread(_run_tool, session_of(call), _PROFILE_TOOL.name, {})
        if failed:
            raise MCPError(types.INTERNAL_ERROR, text)
        content = types.TextResourceContents(uri=_PROFILE.uri, mime_type="text/plain", text=text)
        return types.ReadResourceResult(contents=[content])

    return Server(
        "langgraph-memory",
        version=version("langgraph-memory-cognee"),
        instructions=INSTRUCTIONS,
        get_tool_input_schema=lambda name: _TOOLS[name].input_schema if name in _TOOLS else None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
    )


async def serve_stdio(session: Session) -> None:
    """Serve one session until stdin closes. Meanwhile the SDK sends stray output to stderr."""
    server = create_server(lambda call: session)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
