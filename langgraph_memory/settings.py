"""How a store is set up: arguments first, then `LANGGRAPH_MEMORY_*` variables, then defaults."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from langgraph_memory.checks import explain
from langgraph_memory.errors import InvalidArgumentError

PREFIX = "LANGGRAPH_MEMORY_"
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_LIBPQ_KEYWORDS = re.compile(
    r"\s*(\w+\s*=.*[\s;])?(host|hostaddr|port|dbname|user|password|service|sslmode)\s*=",
    re.IGNORECASE | re.DOTALL,
)


def is_postgres(location: str) -> bool:
    """Whether a location is a Postgres URL, or libpq's form `host=db dbname=app`."""
    return location.startswith("postgresql://") or bool(_LIBPQ_KEYWORDS.match(location))


class Settings(BaseSettings):
    """Everything that `Memory` takes, but the embedder."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    location: str = Field(".langgraph_memory", repr=False)
    model: str | None = Field(None, min_length=1)
    debounce: Seconds = 2.0
    max_delay: Seconds = 30.0
    max_batch: int = Field(256, ge=1, le=10_000)
    timezone: str = "UTC"
    worker: Literal["auto", "external"] = "auto"
    cognee_url: str | None = Field(None, pattern=r"^https?://", repr=False)
    cognee_api_key: SecretStr | None = None
    cognee_datasets: tuple[str, ...] = ()

    @field_validator("location")
    @classmethod
    def _place(cls, location: str) -> str:
        scheme, is_url, rest = location.partition("://")
        if not location.strip() or "\0" in location:
            raise ValueError("is blank or no path; pass a folder or a postgresql:// URL")
        if is_postgres(location):
            return location
        if not is_url:
            return str(Path(location).expanduser().resolve())
        if scheme.partition("+")[0] not in ("postgresql", "postgres"):
            raise ValueError(f"must be a folder or a postgresql:// URL, not {scheme}://")
        return f"postgresql://{rest}"

    @field_validator("cognee_url")
    @classmethod
    def _server_root(cls, url: str | None) -> str | None:
        return url and url.rstrip("/").removesuffix("/api/v1").removesuffix("/api")

    @property
    def on_postgres(self) -> bool:
        return is_postgres(self.location)

    def environment(self) -> dict[str, str]:
        """The variables that lead a worker process to the same store and graph."""
        key = self.cognee_api_key.get_secret_value() if self.cognee_api_key else ""
        values = {"LOCATION": self.location, "COGNEE_URL": self.cognee_url, "COGNEE_API_KEY": key}
        return {PREFIX + name: value or "" for name, value in values.items()}


def load(**given: Any) -> Settings:
    """Settle the settings. An argument of None is left to the environment or the default."""
    try:
        settings = Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise InvalidArgumentError(explain(error)) from None
    if settings.cognee_datasets and not settings.cognee_url:
        raise InvalidArgumentError("cognee_datasets names datasets of a server; pass cognee_url")
    return settings
