"""A validated answer from any chat model, with or without tools and structured output."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Union

from pydantic import BaseModel, ValidationError

from langgraph_memory import checks
from langgraph_memory.calls import Calls
from langgraph_memory.errors import InvalidArgumentError, LangGraphMemoryError, ModelError

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable

Model = Union["Runnable[Any, Any]", str]
"""A LangChain chat model, or a name such as "openai:gpt-4o-mini"."""


@contextmanager
def failing(what: str = "the model failed") -> Iterator[None]:
    """Raise a provider's error as ours. Its own message may quote the prompt or the key."""
    try:
        yield
    except LangGraphMemoryError:
        raise
    except ValidationError as error:
        raise ModelError(f"{what}: {checks.explain(error).removeprefix(': ')}") from None
    except Exception as error:
        status = getattr(error, "status_code", None)
        cause = type(error).__name__ + (f", HTTP status {status}" if status else "")
        raise ModelError(f"{what} ({cause})") from None


def resolve(model: Model) -> Any:
    """The chat model itself."""
    if isinstance(model, str):
        from langchain.chat_models import init_chat_model

        with failing(f"cannot set up {model!r:.80}; name it as provider:model, and set its key"):
            return init_chat_model(model)
    if not hasattr(model, "invoke"):
        raise InvalidArgumentError(
            "model must be a LangChain chat model or a name such as 'openai:gpt-4o-mini', "
            f"not {type(model).__name__}"
        )
    return model


def unsupported(error: Exception) -> bool:
    """Whether the model's class, or its server, may be refusing tools or a schema."""
    refused = getattr(error, "status_code", None) in (400, 422)
    return refused or isinstance(error, NotImplementedError)


def ask[S: BaseModel](model: Model, schema: type[S], instructions: str, data: str) -> Calls[S]:
    """Have a model fill in `schema`.

    Raises:
        ModelError: It failed, or its answer does not fit.
    """
    chat = resolve(model)
    form = json.dumps(schema.model_json_schema())
    system = f"{instructions}\n\nAnswer with one JSON object that fits this schema:\n{form}"
    with failing(f"the model gave no usable {schema.__name__.lower()}"):
        answer = yield from _call(chat, schema, [("system", system), ("user", data)])
        return schema.model_validate(_fields(answer))


def _call(chat: Any, schema: type[BaseModel], messages: list[tuple[str, str]]) -> Calls[Any]:
    try:
        if hasattr(chat, "with_structured_output"):
            return (yield chat.with_structured_output(schema, include_raw=True), messages)
    except Exception as error:
        if not unsupported(error):
            raise
    return (yield chat, messages)


def _fields(answer: Any) -> Any:
    """Find the answer in a parsed object, a tool call or a text."""
    parsed = None
    if isinstance(answer, Mapping) and "raw" in answer:
        answer, parsed = answer["raw"], answer.get("parsed")
    ending = getattr(answer, "response_metadata", {})
    reasons = (ending.get(key) for key in ("finish_reason", "stop_reason", "done_reason"))
    # LangChain's parsers complete JSON that was cut off, and half a skill would pass for a whole.
    if {str(reason).lower() for reason in reasons} & {"length", "max_tokens"}:
        raise ModelError("the model's answer was cut off; raise its limit of output tokens")
    if parsed is not None:
        return parsed
    if calls := getattr(answer, "tool_calls", None):
        return calls[0]["args"]
    if not isinstance(text := getattr(answer, "text", answer), str):
        return answer
    if text.lstrip().startswith("<think>"):
        text = text.partition("</think>")[2]
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))[0]
    except ValueError:
        raise ModelError("the model's answer is not the JSON that was asked for") from None
