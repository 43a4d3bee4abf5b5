"""The CPU time and peak memory of reading each format, at one size and at four times that size.

Run `python -m benchmarks.formats [suffix ...]`. A ratio near 4 means that a cost is linear.
"""

import json
import sys
import time
import tracemalloc
from collections import deque
from collections.abc import Callable

from langgraph_memory.files.reading import passages
from tests.files import documents


def _lines(count: int) -> list[str]:
    return [
        f"Order {n} of the garden tools was sent to depot {n * 7} on time." for n in range(count)
    ]


def _rows(count: int) -> list[list[object]]:
    return [["order", "item", "price"], *([n, f"rake {n}", n / 4] for n in range(count))]


def _paragraphs(count: int) -> str:
    return "".join(f"<p>{line}</p>" for line in _lines(count))


WRITERS: dict[str, Callable[[int], bytes | str]] = {
    ".txt": lambda n: "\n".join(_lines(20 * n)),
    ".md": lambda n: "\n\n# Part\n".join(_lines(2 * n)),
    ".html": lambda n: _paragraphs(5 * n),
    ".csv": lambda n: "\n".join(",".join(map(str, row)) for row in _rows(5 * n)),
    ".json": lambda n: json.dumps([{"text": line} for line in _lines(5 * n)]),
    ".docx": lambda n: documents.word(*_lines(n)),
    ".xlsx": lambda n: documents.saved(documents.workbook(_rows(n))),
    ".pptx": lambda n: documents.saved(
        documents.presentation(*(("Orders", line) for line in _lines(n // 10)))
    ),
    ".epub": lambda n: documents.epub(*[_paragraphs(20)] * (n // 5)),
    ".pdf": lambda n: documents.pdf(*["\n".join(_lines(40))] * (n // 50)),
}


def _cost(suffix: str, size: int) -> tuple[float, float]:
    """Milliseconds, and megabytes of Python's own allocations."""
    written = WRITERS[suffix](size)
    data = written.encode() if isinstance(written, str) else written
    began = time.process_time()
    deque(passages(data, suffix, "sample"), 0)
    seconds = time.process_time() - began
    tracemalloc.start()
    deque(passages(data, suffix, "sample"), 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds * 1e3, peak / 1e6


if __name__ == "__main__":
    for suffix in sys.argv[1:] or WRITERS:
        _cost(suffix, 50)  # Imports the format's library.
        (time_1, peak_1), (time_4, peak_4) = _cost(suffix, 500), _cost(suffix, 2_000)
        print(
            f"{suffix:<6} {time_1:7,.0f} ms, then {time_4 / time_1:.1f} times that; "
            f"{peak_1:5.1f} MB, then {peak_4 / peak_1:.1f} times that"
        )
