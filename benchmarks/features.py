"""The features section: the figures of each feature's own benchmark, on each kind of store."""

import importlib
from typing import Any

from benchmarks.report import table
from benchmarks.run import Run, isolated

PACKAGES = ("langgraph", "langchain", "langchain-core")
NAMES = ("automatic", "store", "skills", "commands")
QUICK: dict[str, dict[str, Any]] = {"store": {"items": 100}, "skills": {"sizes": (110,)}}
"""The features that can be measured at a small size, and how."""


def _measure(name: str, location: str | None, quick: bool) -> dict[tuple[str, str], float]:
    measure = importlib.import_module(f"benchmarks.{name}").measure
    figures = measure(location, **(QUICK[name] if quick else {}))
    return {(what, unit): figure for what, figure, unit in figures}


def section(run: Run, name: str) -> list[str]:
    columns = {"SQLite": isolated(_measure, name, None, run.quick)}
    if run.postgres:
        with run.database() as url:
            columns["Postgres"] = isolated(_measure, name, url, run.quick)
    keys = dict.fromkeys(key for column in columns.values() for key in column)
    rows = [[key[0], *(column.get(key) for column in columns.values()), key[1]] for key in keys]
    return [table(["Measure", *columns, "Unit"], rows)]
