"""The health check, and metrics in Prometheus's format. No label holds a user's id or text."""

import time

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, Histogram
from prometheus_client.exposition import generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from langgraph_memory.memory import Memory
from langgraph_memory.server.access import BEARER, WholeStore

router = APIRouter(tags=["Monitoring"])

_requests = CollectorRegistry()
_duration = Histogram(
    "langgraph_memory_request_seconds",
    "The time that HTTP requests took.",
    ["route", "status"],
    registry=_requests,
)


class TimeRequests:
    """Counts and times each request, under the name of its route."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "name", None) or "other"
                _duration.labels(route, message["status"]).observe(time.perf_counter() - start)
            await send(message)

        await self._app(scope, receive, timed)


@router.get("/health")
def health(request: Request) -> dict[str, str]:
    """Whether the server can read its store. It needs no token."""
    memory: Memory = request.app.state.memory
    memory.tokens.verify("")
    if memory.closed:
        raise HTTPException(503, "the store was removed")
    return {"status": "ok"}


@router.get("/metrics", dependencies=[BEARER], response_class=Response)
def metrics(memory: WholeStore) -> Response:
    """The requests' times, and the numbers of `/v1/status`. It needs an admin token."""
    status, queue = memory.status(), CollectorRegistry()
    for name, value in (dict(status) | {"workers": len(status.workers)}).items():
        if isinstance(value, int | float):
            Gauge(f"langgraph_memory_{name}", f"Status.{name}", registry=queue).set(value)
    return Response(
        generate_latest(_requests) + generate_latest(queue), media_type=CONTENT_TYPE_LATEST
    )
