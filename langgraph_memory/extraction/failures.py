"""Says why a call to a model failed. A provider's own message may quote the prompt or the key."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from langgraph_memory.errors import ModelError

LONGEST_WAIT = 3_600.0


class ModelUnavailableError(ModelError):
    """The model cannot be used now, whatever it is sent, so the batch waits whole.

    Attributes:
        wait: The seconds until a rate limit ends. None means that nobody knows when to try again.
    """

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class RateLimitError(ModelUnavailableError):
    """The provider wants fewer requests."""


class TooLargeError(ModelError):
    """The request did not fit the model's context, or its answer was cut off."""


class CutError(TooLargeError):
    """The answer reached the model's limit for output."""


class TooSlowError(TooLargeError):
    """The model did not answer in time. A smaller request may succeed."""


class FilteredError(ModelError):
    """A content filter, or the model itself, refused something in the request."""


class MalformedError(ModelError):
    """The model answered, but not with the JSON that was asked for."""


class NoSchemaError(ModelError):
    """The provider does not take a schema for the answer."""


_BAD_KEY = "the provider rejected the key; check its key variable"
_NO_CREDIT = "the account has no credit or quota left"
_BY_STATUS = {
    401: _BAD_KEY,
    402: _NO_CREDIT,
    403: "the key may not use this model; check the key and its permissions",
    404: "the provider has no such model or endpoint; check the name and the base URL",
    **dict.fromkeys((502, 503, 529), "the provider is down or overloaded"),
}
# Causes that the status hides: Anthropic sends 400 for no credit, and Gemini for a wrong key.
_BY_PHRASE = {
    "credit balance is too low|insufficient_quota|servicequotaexceeded|usage limits": _NO_CREDIT,
    "expiredtoken|token.{0,40} (is|has) expired": "the token has expired; renew the credentials",
    "api_key_invalid|unrecognizedclient|invalidsignature": _BAD_KEY,
    "resolve authentication|authentication failed|locate credentials": (
        "it has no key; set the provider's API key variable"
    ),
    "model identifier is invalid": _BY_STATUS[404],
}
_FILTERED = r"content.?(filter|policy|management)|responsibleai|invalid_prompt|guardrail"
_TOO_LARGE = r"context.(length|window|size)|(input|prompt) is too long|too many input tokens"
_NO_SCHEMA = r"response_format|json_schema|tool.?choice|support tool"


def explain(error: Exception, model: str, prompt: str) -> ModelError:
    """Turn an error of any provider's SDK into one of ours."""
    chain = list(_causes(error))
    classes = " ".join(kind.__name__ for cause in chain for kind in type(cause).__mro__)
    message = " ".join(map(str, chain)).lower()
    status = next(filter(None, map(_status, chain)), None)
    failed = f"the model {model} " + (f"answered {status}" if status else "failed")

    def says(pattern: str) -> bool:
        """Words that the provider only quotes from the prompt do not count."""
        return any(found[0] not in prompt.lower() for found in re.finditer(pattern, message))

    for phrase, reason in _BY_PHRASE.items():
        if says(phrase):
            return ModelUnavailableError(f"{failed}: {reason}")
    if status == 429 or "RateLimit" in classes or says("throttlingexception"):
        reason = "the provider's rate limit was reached, and requests are throttled"
        return RateLimitError(f"{failed}: {reason}", _retry_after(chain))
    if re.search("ContentFilter|Refusal", classes) or says(_FILTERED):
        return FilteredError(f"{failed}: its content filter refused the text")
    if status in _BY_STATUS:
        return ModelUnavailableError(f"{failed}: {_BY_STATUS[status]}", _retry_after(chain))
    if "LengthFinish" in classes:
        return CutError(f"the model {model} had no room to finish its answer")
    if status == 413 or "ContextOverflow" in classes or says(_TOO_LARGE):
        return TooLargeError(f"{failed}: the request is too long for it")
    if status in (408, 504) or ("Timeout" in classes and "ConnectTimeout" not in classes):
        return TooSlowError(f"the model {model} timed out")
    if re.search("Connect|TransportError", classes):
        return ModelUnavailableError(f"cannot connect to the model {model}; check its base URL")
    if status in (400, 422) and says(_NO_SCHEMA):
        return NoSchemaError(f"{failed}: it does not take a schema")
    return ModelError(failed if status else f"{failed} with {type(error).__name__}")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _botocore_metadata(error: BaseException) -> Mapping[str, Any]:
    response = getattr(error, "response", None)
    return response.get("ResponseMetadata", {}) if isinstance(response, dict) else {}


def _status(error: BaseException) -> int | None:
    """OpenAI, Anthropic and Ollama have `status_code`, Google `code`, and httpx a response."""
    places = (
        getattr(error, "status_code", None),
        getattr(error, "code", None),
        getattr(getattr(error, "response", None), "status_code", None),
        _botocore_metadata(error).get("HTTPStatusCode"),
    )
    return next((each for each in places if isinstance(each, int) and each >= 400), None)


def _retry_after(chain: list[BaseException]) -> float | None:
    """The wait that the provider asks for: in a header, or for Google in the body."""
    for error in chain:
        headers = getattr(getattr(error, "response", None), "headers", None)
        headers = headers or _botocore_metadata(error).get("HTTPHeaders", {})
        in_body = re.search(r"retryDelay\W+([\d.]+)s", str(error))
        if value := headers.get("retry-after") or (in_body and in_body[1]):
            with suppress(ValueError):
                is_date = ":" in value
                wait = parsedate_to_datetime(value).timestamp() - time.time() if is_date else value
                return min(max(1.0, float(wait)), LONGEST_WAIT)
    return None
