"""The ASGI application: the console at /, REST under /v1 and MCP at /mcp."""

import logging
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from langgraph_memory import checks, errors
from langgraph_memory.memory import Memory
from langgraph_memory.server import admin, conversations, documents, memories, metrics
from langgraph_memory.server.access import BEARER, chosen_session
from langgraph_memory.server.arguments import refuse_unknown_parameters
from langgraph_memory.server.guard import BODY_BYTES, Guard, refusal
from langgraph_memory.server.mcp_server import create_server

log = logging.getLogger(__name__)

_CONSOLE = Path(__file__).with_name("console")
_STATUSES = {
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.InvalidArgumentError: 422,
    errors.IdentityError: 422,
    errors.WaitTimeoutError: 504,
    errors.LangGraphMemoryError: 503,
}


def create_app(memory: Memory, *, allowed_hosts: Iterable[str] = ()) -> FastAPI:
    """Return the application that `langgraph-memory serve` runs.

    Args:
        memory: The store. Closing it is left to the caller.
        allowed_hosts: The names by which clients reach it, besides `localhost` and IP addresses.
    """
    mcp = _McpEndpoint()
    app: FastAPI = FastAPIOffline(
        title="langgraph-memory",
        summary="Long-term memory for agents.",
        version=version("langgraph-memory-cognee"),
        redoc_url=None,
        static_url="/docs/assets",
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        lifespan=lambda app: mcp.manager.run(),
        exception_handlers={
            errors.LangGraphMemoryError: _library_error,
            RequestValidationError: _invalid_request,
        },
    )
    app.state.memory = memory
    app.router.routes.append(Route("/mcp", mcp, name="mcp"))
    for part in (memories, conversations, documents, admin):
        checked = [BEARER, Depends(refuse_unknown_parameters)]
        app.include_router(part.router, prefix="/v1", dependencies=checked)
    app.include_router(metrics.router)
    app.add_api_route("/", _console, name="console", include_in_schema=False)
    app.mount("/console", StaticFiles(directory=_CONSOLE), "console_files")
    hosts = [allowed_hosts] if isinstance(allowed_hosts, str) else list(allowed_hosts)
    app.add_middleware(Guard, tokens=memory.tokens, allowed_hosts=hosts)
    app.add_middleware(metrics.TimeRequests)
    return app


class _McpEndpoint:
    """It keeps nothing between requests, so each reaches only the session of its own token."""

    def __init__(self) -> None:
        self.manager = StreamableHTTPSessionManager(
            create_server(lambda call: call.request.state.session),  # type: ignore[union-attr]
            stateless=True,
            json_response=True,
            max_request_body_size=BODY_BYTES,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        space: Any = request.query_params.get("space")
        if space == "shared":
            raise HTTPException(403, "no tool may change the shared knowledge; name a session")
        named = request.query_params.get("session")
        request.state.session = await chosen_session(request, named, space)
        await self.manager.handle_request(scope, receive, send)


async def _console() -> FileResponse:
    return FileResponse(_CONSOLE / "index.html")


async def _library_error(request: Request, error: Exception) -> Response:
    status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
    if status < 500:
        return refusal(status, str(error))
    log.error("%s failed: %s", request.scope["route"].name, error)
    # The cause may name the store's place, or quote another user's memory.
    token = getattr(request.state, "token", None)
    hidden = "memory is unavailable or busy; the server's log has the cause"
    return refusal(status, errors.without_secrets(str(error)) if token and token.admin else hidden)


async def _invalid_request(request: Request, error: Exception) -> Response:
    if isinstance(getattr(error, "body", None), bytes):  # FastAPI did not take it for JSON.
        return refusal(422, "send the body as JSON, with Content-Type: application/json")
    return refusal(422, checks.explain(error))
