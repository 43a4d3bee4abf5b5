"""Calls to the server, whose failures name the cause but never the key or a memory."""

from typing import Any

import httpx
from pydantic import SecretStr

from langgraph_memory.errors import GraphError
from langgraph_memory.graph.engine import RefusedError

# `cognify` answers only when it is done, and the server retries its model for minutes.
_TIMEOUT = httpx.Timeout(1_800, connect=10)
_MOST_REDIRECTS = 3
_REFUSALS = {
    401: "rejected the key; check cognee_api_key",
    402: "has used up its budget",
    403: "denied access; check cognee_api_key and its permissions",
    404: "has no such route; check cognee_url",
    405: "has no such route; check cognee_url",
    429: "is over its rate limit",
    503: "is unavailable",
}
# The server's messages are only searched for these, because they may quote a memory or a key.
_OUTAGES = (
    *("AuthenticationError", "LLMAPIKeyNotSetError", "LLMQuotaExceededError", "RateLimitError"),
    *("APIConnectionError", "ServiceUnavailableError", "InternalServerError", "EmbeddingException"),
)
_CAUSES = (*_OUTAGES, "ContentPolicy", "ContextWindow", "BadRequestError", "ValidationError")


class Client:
    """One server, and one of its users."""

    def __init__(self, url: str, key: SecretStr | None) -> None:
        secret = key.get_secret_value().strip() if key else ""
        if not (secret.isascii() and secret.isprintable()):
            raise RefusedError("cognee_api_key has characters that no key has; copy it again")
        try:
            root = httpx.URL(url)
        except httpx.InvalidURL:
            raise RefusedError("cognee_url is not of the form https://host:port") from None
        bare = root.copy_with(userinfo=b"", query=None, fragment=None)
        self.name = f"the cognee server at {bare}"
        self._http = httpx.AsyncClient(
            base_url=f"{str(bare).rstrip('/')}/api/v1",
            auth=(root.username, root.password) if root.userinfo else None,
            headers={"X-Api-Key": secret} if secret else {},
            timeout=_TIMEOUT,
            limits=httpx.Limits(max_keepalive_connections=0),  # An idle one may close mid-call.
        )

    async def send(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Make a request, whatever its status. `RefusedError` means that it never left."""
        try:
            response = await self._http.request(method, path, **options)
            for _ in range(_MOST_REDIRECTS):
                if not (again := _same_origin_redirect(response)):
                    break
                response = await self._http.send(again)
            return response
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.UnsupportedProtocol) as error:
            why = str(error) or type(error).__name__
            raise RefusedError(f"cannot reach {self.name} ({why}); check cognee_url") from None
        except httpx.HTTPError as error:
            raise GraphError(f"{self.name} gave no answer: {type(error).__name__}") from None

    async def call(self, method: str, path: str, **options: Any) -> Any:
        """Make a request that must succeed, and return its JSON."""
        return self.read(await self.send(method, path, **options))

    def read(self, response: httpx.Response) -> Any:
        """Return a response's JSON, or raise its failure."""
        if not response.is_success:
            raise self.failure(response)
        try:
            return response.json()
        except ValueError:
            raise GraphError(f"{self.name} does not answer as cognee; check cognee_url") from None

    def failure(self, response: httpx.Response) -> GraphError:
        """The error for a response that failed."""
        status = response.status_code
        if response.is_redirect:  # Following it would hand the key to another host.
            return RefusedError(f"{self.name} redirects; set cognee_url to the final address")
        if status in _REFUSALS:
            return RefusedError(f"{self.name} {_REFUSALS[status]} (HTTP {status})")
        causes = ", ".join([f"HTTP {status}", *(c for c in _CAUSES if c in response.text)])
        return GraphError(f"{self.name} failed ({causes}); its log has the details")

    async def close(self) -> None:
        await self._http.aclose()


def _same_origin_redirect(response: httpx.Response) -> httpx.Request | None:
    """Cognee Cloud adds a slash to some routes. Any other redirect loses the body or the key."""
    again, sent = response.next_request, response.request.url
    if again is None or response.status_code not in (307, 308):
        return None
    return again if (again.url.scheme, again.url.netloc) == (sent.scheme, sent.netloc) else None


def is_outage(response: httpx.Response) -> bool:
    """Whether the server or its providers failed in a way that no memory can cause."""
    return response.status_code in _REFUSALS or any(name in response.text for name in _OUTAGES)
