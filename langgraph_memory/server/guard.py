"""What every request must pass before a route sees it: its host, origin, token and size."""

import ipaddress
import json
from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from langgraph_memory.errors import StoreError
from langgraph_memory.tokens import Token, Tokens

BODY_BYTES = 8_000_000
"""Room for the largest memory, with every character escaped."""
UPLOAD_BYTES = 100_000_000

_OPEN_PATHS = {"/", "/health", "/docs", "/openapi.json"}
_OPEN_FOLDERS = ("/console/", "/docs/assets/")
_POLICY = "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; default-src 'self'"
_STRICT = f"{_POLICY}; require-trusted-types-for 'script'".encode()
_FOR_SWAGGER = f"{_POLICY} 'unsafe-inline' data:".encode()
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
]


def refusal(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    """The one form that errors take."""
    return Response(json.dumps({"detail": detail}), status, headers, "application/json")


class Guard:
    """A path needs a token unless it is listed as open, so a new route cannot be left unguarded."""

    def __init__(self, app: ASGIApp, tokens: Tokens, allowed_hosts: Iterable[str]) -> None:
        self._app, self._tokens = app, tokens
        self._allowed = {_hostname(f"//{each}") for each in allowed_hosts} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        path, headers = scope["path"].removeprefix(scope.get("root_path", "")), Headers(scope=scope)
        policy = (b"content-security-policy", _FOR_SWAGGER if path == "/docs" else _STRICT)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS, policy]
            await send(message)

        limit = UPLOAD_BYTES if path == "/v1/documents" else BODY_BYTES
        respond: ASGIApp = RequestBodyLimitMiddleware(self._app, limit)  # For a chunked body.
        try:
            self._check_address(headers)
            if path not in _OPEN_PATHS and not path.startswith(_OPEN_FOLDERS):
                scope.setdefault("state", {})["token"] = await self._authenticate(headers)
            if (length := headers.get("content-length", "")).isdecimal() and int(length) > limit:
                raise HTTPException(413, f"the body is over the limit of {limit // 10**6} MB")
        except HTTPException as error:
            respond = refusal(error.status_code, error.detail, error.headers)
        return await respond(scope, receive, send_with_headers)

    def _check_address(self, headers: Headers) -> None:
        """Refuse a page of another site, also one whose name has been pointed at this machine."""
        host = headers.get("host", "")
        name = _hostname(f"//{host}")
        if not (name == "localhost" or name in self._allowed or _is_ip_address(name)):
            raise HTTPException(421, "the server does not have this host name; pass --allow-host")
        origin = headers.get("origin")
        same_origin = origin in (None, f"http://{host}", f"https://{host}")
        if not same_origin and _hostname(origin or "") not in self._allowed:
            raise HTTPException(403, "requests from another site's pages are refused")

    async def _authenticate(self, headers: Headers) -> Token:
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        problem = "send a token, as `Authorization: Bearer TOKEN`"
        if scheme.lower() == "bearer":
            try:
                # Not `averify`, which would wait for a thread behind every running search.
                if token := await run_in_threadpool(self._tokens.verify, secret.strip()):
                    return token
            except StoreError:
                raise HTTPException(503, "the store cannot be read") from None
            problem = "the token is unknown or revoked"
        raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})


def _hostname(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _is_ip_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
