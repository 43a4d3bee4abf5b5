"""Making a LangChain tool of a function."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import BaseModel

from langgraph_memory import checks
from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.twins import twin


class _PlainTool(StructuredTool):
    """A tool with no injected arguments. Looking for them at each call costs more than an `add`."""

    def _filter_injected_args(self, tool_input: dict[str, Any]) -> dict[str, Any]:
        return tool_input

    def _parse_input(self, tool_input: str | dict[str, Any], tool_call_id: str | None) -> Any:
        schema: Any = self.args_schema
        if isinstance(tool_input, str):
            tool_input = {next(iter(schema.model_fields)): tool_input}
        return vars(schema.model_validate(tool_input))

    def _run(self, *_: Any, **arguments: Any) -> Any:
        return self.func and self.func(**arguments)

    async def _arun(self, *_: Any, **arguments: Any) -> Any:
        return self.coroutine and await self.coroutine(**arguments)


def make_tool(call: Callable[..., Any], arguments: type[BaseModel], **fields: Any) -> BaseTool:
    """A sync and async tool that its arguments' docstring describes."""
    return _PlainTool(
        name=call.__name__,
        description=" ".join((arguments.__doc__ or "").split()),
        args_schema=arguments,
        func=call,
        handle_tool_error=True,
        handle_validation_error=lambda error: f"Error: {checks.explain(error)}",
        **{"coroutine": twin(call), **fields},
    )


@contextmanager
def told_to_model() -> Iterator[None]:
    """Turn a bad argument into a reply that the model can act on."""
    try:
        yield
    except InvalidArgumentError as error:
        raise ToolException(f"Error: {error}") from error
