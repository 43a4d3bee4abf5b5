"""A language model as this package uses it: one request at a time, counted, within its limits."""

from __future__ import annotations

import hashlib
import json
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from langgraph_memory.errors import ModelError
from langgraph_memory.extraction import providers, usage
from langgraph_memory.extraction.failures import (
    CutError,
    FilteredError,
    MalformedError,
    ModelUnavailableError,
    NoSchemaError,
    RateLimitError,
    explain,
)
from langgraph_memory.extraction.providers import BadModelError, Room
from langgraph_memory.ledger.database import Database

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.runnables import Runnable

IN_APP = "app:"
"""Begins the name of a model that only an app has. The worker cannot build such a model."""
REFUSED = "refused"
"""Stands in a memory's `model` column once a content filter has refused it."""

_SHRUNK_SECONDS = 3_600
_RATE_LIMIT_WAITS = (2, 4, 8, 15, 30, 60, 60, 60)
_CUT = {"length", "max_tokens", "model_context_window_exceeded"}
_FILTERED = {"content_filter", "content_filtered", "guardrail_intervened", "refusal", "safety"}
_FILTERED |= {"prohibited_content", "blocklist", "spii", "recitation"}


class Model:
    """One chat model, with the program's instructions for it. Any thread may use it.

    Attributes:
        name: What the ledger calls it. A memory is read only by the model that its row names.
        title: What messages call it.
    """

    def __init__(
        self,
        db: Database,
        title: str,
        chat: BaseChatModel | None = None,
        instructions: str | None = None,
        entity_types: Sequence[str] = (),
    ) -> None:
        self.db, self.name, self.title = db, title, title
        self.instructions, self.entity_types = instructions, tuple(entity_types)
        if chat is not None:
            self._chat = chat
        if chat is not None or instructions or entity_types:
            setup = [providers.endpoint(chat) if chat else None, instructions, self.entity_types]
            digest = hashlib.sha256(json.dumps(setup).encode()).hexdigest()[:12]
            self.name = f"{IN_APP}{title}#{digest}"
        self._takes_schema = True
        self._shrunk, self._shrunk_until = Room(0, 0), 0.0
        self._limited_until, self._limits_in_a_row, self._limit_message = 0.0, 0, ""

    @cached_property
    def _chat(self) -> BaseChatModel:
        return providers.build(self.title, {})

    @property
    def room(self) -> Room:
        """How large a call may be."""
        return self._shrunk if time.monotonic() < self._shrunk_until else providers.room(self._chat)

    def shrink(self, room: Room) -> None:
        """Make smaller calls for a while."""
        self._shrunk, self._shrunk_until = room, time.monotonic() + _SHRUNK_SECONDS

    def text(self, system: str, user: str, timeout: float | None = None) -> str:
        """Ask for an answer in words.

        Raises:
            ModelError: The call failed. Its subclasses in `failures` say why.
        """
        return str(self._call(self._chat, system, user, timeout).text)

    def json(self, system: str, user: str, schema: dict[str, Any]) -> Any:
        """Ask for JSON. A model may ignore the schema, so the caller checks what comes back."""
        from langchain_core.utils.json import parse_json_markdown

        try:
            answer = self._call(self._bound_to(schema), system, user)
        except NoSchemaError:
            self._takes_schema = False
            system += f"\n\nAnswer with JSON alone, in this schema:\n{json.dumps(schema)}"
            answer = self._call(self._chat, system, user)
        if _stop_reasons(answer) & _CUT:
            raise CutError(f"the model {self.title} had no room to finish its answer")
        if answer.tool_calls:
            return answer.tool_calls[0]["args"]
        try:
            # LangChain's own parser completes JSON that was cut off, and so hides the cut.
            return parse_json_markdown(answer.text, parser=partial(json.loads, strict=False))
        except ValueError, RecursionError:
            raise MalformedError(f"the model {self.title} gave a malformed answer") from None

    def _bound_to(self, schema: dict[str, Any]) -> Runnable[Any, Any]:
        chat = self._chat
        if not self._takes_schema:
            raise NoSchemaError
        strict = {"strict": True} if "OpenAI" in type(chat).__name__ else {}
        try:
            return chat.with_structured_output(schema, include_raw=True, **strict)
        except NotImplementedError, AttributeError, ValueError, TypeError:
            raise NoSchemaError from None

    def _call(
        self, chat: Runnable[Any, Any], system: str, user: str, timeout: float | None = None
    ) -> AIMessage:
        if (wait := self._limited_until - time.monotonic()) > 0:
            raise RateLimitError(self._limit_message, wait)
        if timeout is None and not providers.has_timeout(self._chat):
            timeout = providers.TIMEOUT
        try:
            answer = _invoke(chat, [("system", system), ("user", user)], timeout)
        except Exception as error:
            failure = explain(error, self.title, user)
        else:
            return self._accept(answer)
        usage.count(self.db, self.name, usage.Usage(calls=1))
        if isinstance(failure, ModelUnavailableError):
            self._respect(failure)
        raise failure  # Outside the handler, so that the provider's message is not attached.

    def _accept(self, answer: AIMessage) -> AIMessage:
        self._limits_in_a_row = 0
        tokens: Mapping[str, Any] = answer.usage_metadata or {}
        spent = usage.Usage(1, tokens.get("input_tokens", 0), tokens.get("output_tokens", 0))
        usage.count(self.db, self.name, spent)
        feedback = answer.response_metadata.get("prompt_feedback") or {}
        refused = answer.additional_kwargs.get("refusal") or feedback.get("block_reason")
        if refused or _stop_reasons(answer) & _FILTERED:
            raise FilteredError(f"the model {self.title} or its content filter refused the text")
        return answer

    def _respect(self, failure: ModelUnavailableError) -> None:
        """Hold back every session's calls for as long as a rate limit lasts."""
        if isinstance(failure, RateLimitError) and failure.wait is None:
            if self._limits_in_a_row < len(_RATE_LIMIT_WAITS):
                failure.wait = _RATE_LIMIT_WAITS[self._limits_in_a_row]
            self._limits_in_a_row += 1
        if failure.wait:
            self._limited_until, self._limit_message = time.monotonic() + failure.wait, str(failure)


def _invoke(chat: Runnable[Any, Any], messages: Any, timeout: float | None) -> AIMessage:
    """Call on a new thread, which can be given up on, and is outside the caller's LangChain run."""
    from langchain_core.messages import AIMessage
    from langsmith import tracing_context

    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            with tracing_context(enabled=False):  # A trace would outlive a delete.
                outcome.set_result(chat.invoke(messages))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="langgraph-memory-model", daemon=True).start()
    answer = outcome.result(timeout)
    if isinstance(answer, dict):  # A stand-in may return the parsed answer with no message.
        answer = answer.get("raw") or json.dumps(answer.get("parsed", answer))
    return answer if isinstance(answer, AIMessage) else AIMessage(str(answer))


def _stop_reasons(answer: AIMessage) -> set[str]:
    names = ("finish_reason", "stop_reason", "stopReason", "done_reason")
    return {str(answer.response_metadata.get(name)).lower() for name in names}


@lru_cache(maxsize=16)
def model_named(db: Database, name: str | None) -> Model | None:
    """The model that a memory's row names, or None if only an app could call it."""
    if name is None or name == REFUSED or name.startswith(IN_APP):
        return None
    return Model(db, name)


class Choice(NamedTuple):
    """The arguments of a `Memory` that concern its model, checked."""

    title: str
    chat: BaseChatModel | None
    instructions: str | None
    entity_types: tuple[str, ...]

    def open(self, db: Database) -> Model:
        return Model(db, *self)


def choose(
    model: str | BaseChatModel | None,
    options: Mapping[str, Any] | None,
    instructions: str | None,
    entity_types: Iterable[str] | None,
) -> Choice | None:
    """Check the arguments of a `Memory`, before it makes a store.

    Raises:
        BadModelError: They cannot work.
    """
    if not isinstance(options, Mapping | None) or (options and not isinstance(model, str)):
        raise BadModelError(
            "model_options is a dict that goes with a model's name, such as model='ollama:llama3'"
        )
    if not isinstance(instructions, str | None):
        raise BadModelError(f"instructions must be text, not {type(instructions).__name__}")
    extras = (instructions, _type_names(entity_types or ()))
    if model is None:
        if any(extras):
            raise BadModelError("instructions and entity_types are for a model; pass model= too")
        return None
    if not isinstance(model, str):
        if isinstance(model, type) or not hasattr(model, "invoke"):
            raise BadModelError(
                "model must be a name such as 'openai:gpt-4o-mini', or a LangChain chat model; "
                f"not {type(model).__name__}"
            )
        return Choice(providers.title(model), model, *extras)
    if not options:
        providers.check_name(model)
        return Choice(model, None, *extras)
    try:
        return Choice(model, providers.build(model, options), *extras)
    except ModelError as error:
        raise BadModelError(str(error)) from None


def _type_names(types: Iterable[str]) -> tuple[str, ...]:
    names = tuple(types) if isinstance(types, Iterable) and not isinstance(types, str) else (None,)
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise BadModelError("entity_types must be a list of names, such as ['drug', 'symptom']")
    return tuple(map(str, names))
