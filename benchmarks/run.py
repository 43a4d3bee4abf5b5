"""What every section is given: the run's options, scratch space and processes of its own."""

import os
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar
from urllib.parse import urlsplit

from langgraph_memory import Memory

T = TypeVar("T")


@dataclass(frozen=True)
class Run:
    """One `python -m benchmarks`."""

    scratch: Path
    docs: Path
    data: Path | None = None
    postgres: str | None = None
    quick: bool = False
    model: str | None = None
    """The user's own chat model, for the lives section."""

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """An empty folder. Its removal also ends the worker of a store in it."""
        with TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    @contextmanager
    def database(self) -> Iterator[str]:
        """The URL of a new database on the run's Postgres, which is dropped afterwards."""
        import psycopg

        assert self.postgres
        name = f"benchmark_{uuid.uuid4().hex}"
        with psycopg.connect(self.postgres, autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name}")
            try:
                yield urlsplit(self.postgres)._replace(path=f"/{name}").geturl()
            finally:
                admin.execute(f"DROP DATABASE {name} WITH (FORCE)")

    def places(self) -> list[str]:
        """The kinds of store that this run can measure."""
        return ["Folder", "Postgres"] if self.postgres else ["Folder"]

    @contextmanager
    def location(self, place: str) -> Iterator[str]:
        """Where an empty store of one of those kinds can go."""
        with self.database() if place == "Postgres" else self.folder() as made:
            yield str(made / "store") if isinstance(made, Path) else made

    @contextmanager
    def store(self, *, postgres: bool = False, **options: Any) -> Iterator[Memory]:
        """An empty store."""
        with (
            self.location("Postgres" if postgres else "Folder") as location,
            Memory(location, **options) as memory,
        ):
            yield memory


def isolated[T](call: Callable[..., T], *arguments: Any) -> T:
    """Call a function in a new process, so that it inherits no imports, threads or garbage."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(call, *arguments).result()


def keep_local(scratch: Path, *, keys: bool = False) -> None:
    """Keep the user's keys, settings and stores out of the run, and the peers' telemetry off.

    With `keys`, the provider's variables stay, for a model that the user named.
    """
    ours = ("LANGGRAPH_MEMORY_", "LANGSMITH_", "LANGCHAIN_", *(() if keys else ("OPENAI_",)))
    cognee = ("COGNEE_", "LLM_", "EMBEDDING_", "DB_", "GRAPH_DATABASE_", "VECTOR_DB_", "CACHE_")
    for name in [name for name in os.environ if name.startswith(ours + cognee)]:
        del os.environ[name]
    os.environ.update(
        MEM0_TELEMETRY="False",
        MEM0_DIR=str(scratch / "mem0"),
        TELEMETRY_DISABLED="1",
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        ORT_DISABLE_TELEMETRY="1",
        HF_HUB_DISABLE_TELEMETRY="1",
        PYTHON_DOTENV_DISABLED="1",
    )
