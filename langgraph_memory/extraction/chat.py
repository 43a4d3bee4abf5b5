"""Calls a language model, and names the cause of a failure without quoting the provider."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any

from langgraph_memory.errors import ModelError
from langgraph_memory.graph.engine import RefusedError

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables import Runnable

TIMEOUT = 180
_REFUSALS = {
    401: "the provider rejected the key; check its key variable",
    402: "the provider wants payment; check the account",
    403: "the key may not use this model",
    404: "the provider has no such model or endpoint; check the name and the base URL",
    408: "the provider timed out",
    429: "the provider's rate limit or quota was reached",
    **dict.fromkeys((502, 503, 504, 529), "the provider is down or overloaded"),
}


def chat_model(spec: str) -> BaseChatModel:
    """Return the model that a spec such as "openai:gpt-4o-mini" names. It never retries.

    Raises:
        RefusedError: The provider is unknown, or its package or its key is missing.
    """
    from langchain.chat_models import init_chat_model

    try:
        model: BaseChatModel = init_chat_model(spec, timeout=TIMEOUT, max_retries=0)
    except ImportError as error:
        raise RefusedError(f"cannot use the model {spec}: {error}") from None
    except Exception as error:
        # A provider's validation error quotes its settings, and the key is among them.
        raise RefusedError(
            f"cannot set up the model {spec} ({type(error).__name__}); name it as provider:model, "
            "and set the provider's API key variable, such as OPENAI_API_KEY"
        ) from None
    return model


async def call_model(model: Runnable[Any, Any], spec: str, system: str, user: str) -> Any:
    """Make one request, and raise `RefusedError` or `ModelError` if it fails."""
    from langsmith import tracing_context

    try:
        # The app's tracing settings are inherited, and a trace would outlive a delete.
        with tracing_context(enabled=False):
            return await asyncio.wait_for(
                model.ainvoke([("system", system), ("user", user)]), TIMEOUT
            )
    except Exception as error:
        raise _failure(spec, error) from None


def _failure(spec: str, error: BaseException) -> RefusedError | ModelError:
    """Name the cause of a failed call. A provider's own message may quote the prompt or the key."""
    cause: BaseException | None = error
    while cause is not None:
        status = getattr(cause, "status_code", None) or getattr(cause, "code", None)
        kinds = " ".join(kind.__name__ for kind in type(cause).__mro__)
        if isinstance(status, int):
            # Gemini answers a wrong key with 400.
            if reason := _REFUSALS.get(401 if "API_KEY_INVALID" in str(cause) else status):
                return RefusedError(f"the model {spec} answered {status}: {reason}")
            return ModelError(f"the model {spec} answered with HTTP status {status}")
        if "Timeout" in kinds:
            return RefusedError(f"the model {spec} timed out")
        if "Connect" in kinds or "TransportError" in kinds:
            return RefusedError(f"cannot connect to the model {spec}; check its base URL")
        # Anthropic looks for its key only when it is called.
        if isinstance(cause, TypeError) and "authentication" in str(cause):
            return RefusedError(f"the model {spec} has no key; set the provider's API key variable")
        cause = cause.__cause__
    return ModelError(f"the model {spec} gave a malformed answer ({type(error).__name__})")
