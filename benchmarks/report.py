"""Writes tables into the page, between each section's markers."""

import operator
import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Literal, NamedTuple

import cpuinfo
import psutil

_HOLDS = {"≥": operator.ge, "≤": operator.le, ">": operator.gt}


def number(value: float) -> str:
    """Three significant digits, or all that a count or a large number has before the point."""
    if isinstance(value, int) or abs(value) >= 99.95:
        return f"{value:,.0f}"
    return (
        f"{value:.1f}" if abs(value) >= 9.995 else f"{value:.{2 if abs(value) >= 0.9995 else 3}f}"
    )


def table(head: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> str:
    """A Markdown table. None is a figure that was not taken."""

    def cell(value: str | float | None) -> str:
        text = "–" if value is None else value if isinstance(value, str) else number(value)
        return " ".join(text.split()).replace("|", "\\|")

    return "\n".join(
        f"| {' | '.join(map(cell, row))} |" for row in (head, ["---"] * len(head), *rows)
    )


class Target(NamedTuple):
    """A figure, and the bound that it should keep."""

    what: str
    figure: float
    relation: Literal["≥", "≤", ">"]
    bound: float
    unit: str = ""
    basis: str = ""
    """What a ratio was computed from."""

    def row(self) -> list[str]:
        unit = self.unit if self.unit in ("", "×") else f" {self.unit}"
        basis = f" ({self.basis})" if self.basis else ""
        return [self.what, f"{number(self.figure)}{unit}{basis}"]

    def verdict(self) -> str:
        met = "met" if _HOLDS[self.relation](self.figure, self.bound) else "MISSED"
        return f"{met}: {': '.join(self.row())}; the target is {self.relation} {self.bound:g}"


def ratio(
    what: str, top: float, bottom: float, relation: Literal["≥", "≤"], bound: float, of: str = ""
) -> Target:
    """A target for the ratio of two times in milliseconds. `of` names the first."""
    basis = f"{of} {number(top)} ms / {number(bottom)} ms".strip()
    return Target(what, top / bottom, relation, bound, "×", basis)


def targets(*each: Target) -> str:
    """Return a table of the figures for the page, and print whether each keeps its bound."""
    print(*(target.verdict() for target in each), sep="\n", flush=True)
    return table(["Measure", "Figure"], [target.row() for target in each])


def setting(section: str, packages: Iterable[str]) -> str:
    """A line that names the command, the hardware and the versions."""
    cpu = cpuinfo.get_cpu_info().get("brand_raw", platform.machine())
    ram = psutil.virtual_memory().total / 2**30
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    return (
        f"*Section `{section}`, on {os.cpu_count()} cores of {cpu} with {ram:.0f} GB, "
        f"{platform.system()}, Python {platform.python_version()}; {versions}.*"
    )


def write(page: Path, section: str, body: str) -> None:
    """Replace what stands between a section's markers, and nothing else."""
    start, end = f"<!-- {section} -->", f"<!-- /{section} -->"
    between = re.compile(f"{re.escape(start)}.*?{re.escape(end)}", re.DOTALL)
    text, found = between.subn(lambda _: f"{start}\n\n{body}\n\n{end}", page.read_text("utf-8"))
    if found != 1:
        raise ValueError(f"{page} must hold {start} and then {end}, once")
    page.write_text(text, "utf-8")
