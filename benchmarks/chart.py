"""Draws the median times of the speed section."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.peers import US
from benchmarks.report import number


def _duration(ms: float) -> str:
    return f"{number(ms)} ms" if ms < 1000 else f"{number(ms / 1000)} s"


def draw(panels: Mapping[str, Mapping[str, float]], path: Path) -> None:
    """One panel for each title, and in it a dot for each system's milliseconds."""
    systems = list(dict.fromkeys(name for times in panels.values() for name in times))
    every = [ms for times in panels.values() for ms in times.values()]
    figure = Figure(figsize=(2.4 + 2.4 * len(panels), 3.3), layout="constrained")
    all_axes = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (title, times) in zip(all_axes, panels.items(), strict=True):
        for name, ms in times.items():
            row, colour = systems.index(name), "#1d4ed8" if name == US else "#64748b"
            axes.plot(ms, row, "o", color=colour, markersize=8)
            axes.annotate(
                _duration(ms),
                (ms, row),
                (7, 0),
                textcoords="offset points",
                va="center",
                color=colour,
            )
        axes.set_xscale("log")
        axes.set_xticks([1, 100, 10_000], ["1 ms", "100 ms", "10 s"])
        axes.set_xlim(min(every) / 3, max(every) * 30)
        axes.set_title(title, loc="left", fontsize=10)
        axes.set_yticks(range(len(systems)), systems)
        axes.set_ylim(len(systems) - 0.5, -0.5)
        axes.minorticks_off()
        axes.grid(axis="x", color="#e2e8f0")
        axes.tick_params(length=0, labelsize=9)
        axes.spines[:].set_color("#cbd5e1")
    figure.supxlabel("Median time, on a log scale. Further left is faster.", fontsize=10)
    figure.savefig(path, dpi=130)
