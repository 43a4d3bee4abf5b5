"""The parts that several routes' arguments share."""

from typing import Annotated, Any

from fastapi import Depends, Query, Request
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from langgraph_memory import checks
from langgraph_memory.errors import InvalidArgumentError

PAGE = 1_000
Limit = Annotated[int, Query(ge=1, le=PAGE)]
After = Annotated[str | None, Query(description="The last id of the page before.")]
Names = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str | int) else v)]
Budget = Annotated[int, Field(ge=0, le=100_000)]


class Body(BaseModel):
    """An unknown field is refused: a mistyped filter must not widen a search or a delete."""

    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, use_attribute_docstrings=True
    )

    def given(self, *without: str) -> dict[str, Any]:
        """The fields as keyword arguments. Those that are null keep the library's defaults."""
        return {name: value for name, value in self if value is not None and name not in without}


async def refuse_unknown_parameters(request: Request) -> None:
    """The same for a URL, where FastAPI would pass over them."""
    if not request.query_params:
        return
    known = {
        parameter["name"]
        for operations in request.app.openapi()["paths"].values()
        for operation in operations.values()
        if operation["operationId"] == request.scope["route"].name
        for parameter in operation.get("parameters", ())
    }
    if unknown := request.query_params.keys() - known - {"session", "space"}:
        raise InvalidArgumentError(f"this route has no parameter {min(unknown)!r:.80}")


class Filters(Body):
    """A memory must pass all of these that are given."""

    node_set: Names | None = None
    """It has at least one of these labels."""
    since: str | None = None
    until: str | None = None
    """An ISO 8601 date or time."""
    author: Names | None = None
    thread_id: Names | None = None
    source: Names | None = None
    kind: Names | None = None
    metadata: dict[str, Any] | None = None
    """Such as `{"org.id": 7, "rank": {"$lt": 3}}`."""


Repeatable = Annotated[list[str] | None, Query()]


async def _query_filters(
    node_set: Repeatable = None,
    since: str | None = None,
    until: str | None = None,
    author: Repeatable = None,
    thread_id: Repeatable = None,
    source: Repeatable = None,
    kind: Repeatable = None,
    metadata: Annotated[str | None, Query(description="A filter, as JSON.")] = None,
) -> dict[str, Any]:
    return {
        "node_set": node_set,
        "since": since,
        "until": until,
        "author": author,
        "thread_id": thread_id,
        "source": source,
        "kind": kind,
        "metadata": checks.json_text(metadata, "metadata"),
    }


QueryFilters = Annotated[dict[str, Any], Depends(_query_filters)]
