"""Builds a LangChain chat model from its name, and reads what a model says about its limits."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from langgraph_memory.errors import InvalidArgumentError, ModelError
from langgraph_memory.extraction.failures import ModelUnavailableError

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

TIMEOUT = 180
"""The seconds that a call may take, unless the model has a timeout of its own."""


class Room(NamedTuple):
    """The most tokens that one call may send, and the most that it may ask for."""

    input: int
    output: int


_LARGEST = Room(input=14_000, output=6_000)
_OLLAMA_CONTEXT = 4_096  # Ollama cuts a longer prompt without saying so.
_BEDROCK_OUTPUT = 1_024  # What langchain-aws asks for when `max_tokens` is not set.


class BadModelError(InvalidArgumentError, ModelError):
    """A model's name or options cannot work."""


def check_name(name: str, provider: str | None = None) -> str:
    """Return the provider that a name stands for, without importing its package.

    Raises:
        BadModelError: The provider is unknown, or its package is not installed.
    """
    from importlib.util import find_spec

    # LangChain has no public way to resolve a name without building the model, which needs a key.
    from langchain.chat_models.base import _BUILTIN_PROVIDERS, _parse_model

    try:
        model, provider = _parse_model(name, provider)
        package = _BUILTIN_PROVIDERS[provider][0].partition(".")[0]
    except ValueError, KeyError:
        model = ""
    if not model.strip() or provider is None:
        raise BadModelError(
            f"cannot tell which model {name!r:.80} is; write provider:model, such as "
            "'openai:gpt-4o-mini' (package langchain-openai) or 'ollama:llama3' (package "
            "langchain-ollama), or pass a LangChain chat model"
        )
    if find_spec(package) is None:
        package = package.replace("_", "-")
        raise BadModelError(f"the model {name} needs the {package} package: pip install {package}")
    return provider


def build(name: str, options: Mapping[str, Any]) -> BaseChatModel:
    """Build the model. By default it does not retry, since the queue does that.

    Raises:
        ModelUnavailableError: Its package or its key is missing, or an option is wrong.
    """
    from langchain.chat_models import init_chat_model
    from pydantic import ValidationError

    try:
        is_ollama = check_name(name, options.get("model_provider")) == "ollama"
        defaults = {} if is_ollama else {"timeout": TIMEOUT, "max_retries": 0}
        chat: BaseChatModel = init_chat_model(name, **{**defaults, **options})
    except BadModelError as error:
        raise ModelUnavailableError(str(error)) from None
    except Exception as error:
        # A validation error quotes the settings, and the key is among them.
        problems = error.errors() if isinstance(error, ValidationError) else []
        cause = ", ".join(str(each["loc"][0]) for each in problems if each["loc"])
        raise ModelUnavailableError(
            f"cannot set up the model {name} ({cause or type(error).__name__}); check "
            "model_options, and the provider's variables for its API key, endpoint and region"
        ) from None
    return chat


def _setting(chat: BaseChatModel, *names: str) -> Any:
    """Providers have different names for one setting."""
    extra = getattr(chat, "model_kwargs", None) or {}
    return next(
        filter(None, (getattr(chat, name, None) or extra.get(name) for name in names)), None
    )


def title(chat: BaseChatModel) -> str:
    """What to call a model object in messages."""
    model = _setting(chat, "deployment_name", "model_name", "model_id", "model")
    return f"{type(chat).__name__}({model})" if isinstance(model, str) else type(chat).__name__


def endpoint(chat: BaseChatModel) -> str:
    """Where a model object sends its requests, if it says."""
    names = ("azure_endpoint", "openai_api_base", "anthropic_api_url", "endpoint_url", "base_url")
    return str(_setting(chat, *names, "region_name"))


def has_timeout(chat: BaseChatModel) -> bool:
    client_options = _setting(chat, "client_kwargs") or {}
    own = _setting(chat, "timeout", "request_timeout", "default_request_timeout")
    return bool(own or client_options.get("timeout"))


def room(chat: BaseChatModel) -> Room:
    """How large a call the model can take, by its settings and its LangChain profile."""
    kind, profile = type(chat).__name__, getattr(chat, "profile", None) or {}
    output = _setting(chat, "max_tokens", "max_output_tokens", "num_predict")
    if not isinstance(output, int) or output < 0:
        output = _BEDROCK_OUTPUT if "Bedrock" in kind else profile.get("max_output_tokens")
    context = _setting(chat, "num_ctx", "n_ctx")
    context = context or (_OLLAMA_CONTEXT if "Ollama" in kind else profile.get("max_input_tokens"))
    context = context or sum(_LARGEST)
    output = min(output or _LARGEST.output, _LARGEST.output, context // 3)
    return Room(min(context - output, _LARGEST.input), output)
