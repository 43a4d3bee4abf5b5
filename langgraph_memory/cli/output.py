"""Printing. Stored text is never markup or a terminal escape, and messages hold no secret."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import typer

from langgraph_memory.errors import without_secrets

_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r'^(?=\s*["=+@-])')


def plain(text: object) -> str:
    """Spell out the characters that a terminal would obey."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text).replace("\r\n", "\n"))


def say(text: object = "", **style: Any) -> None:
    """Print a result. `style` is that of `typer.style`, such as `fg="green"` or `bold=True`."""
    typer.secho(plain(text), **style)


def note(text: object, **style: Any) -> None:
    """Print a remark on stderr, where it stays out of a pipe and of `--json`."""
    typer.secho(plain(without_secrets(str(text))), file=sys.stderr, **style)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # A worker outlives whatever read its log.
            note(self.format(record))


LOG = _Notes()
"""Prints the package's log as notes."""


def say_json(value: object) -> None:
    """Print JSON, which may be made of pydantic models, times and paths."""
    from pydantic_core import to_jsonable_python

    typer.echo(json.dumps(to_jsonable_python(value), indent=2 if sys.stdout.isatty() else None))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. In a pipe it has no headings, and each row is one line with tabs."""
    if not sys.stdout.isatty():
        for row in rows:
            cells = (str(cell).replace("\t", " ").replace("\n", r"\n") for cell in row)
            say("\t".join(_FORMULA.sub("'", cell) for cell in cells))
        return
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(each, overflow="fold", no_wrap=each == "id") for each in headings]
    grid = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text(plain(cell)) for cell in row))
    if grid.row_count:
        Console().print(grid)


def count(number: int, one: str = "memory", many: str = "memories") -> str:
    """A number with its noun."""
    return f"{number:,} {one if number == 1 else many}"


@contextmanager
def progress(label: str) -> Iterator[None]:
    """Show that work is going on, and for how long, if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = (label, BarColumn(), TimeElapsedColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as shown:
        shown.add_task(label, total=None)
        yield
