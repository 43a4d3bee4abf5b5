"""Read a PowerPoint presentation, with each slide as a section."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import zip_longest
from typing import Any

from pptx import Presentation
from pptx.shapes.group import GroupShape

from langgraph_memory.files import grids, zipped
from langgraph_memory.files.splitting import Section, clip, split_sections


def passages(data: bytes) -> Iterator[str]:
    with zipped.opened(data, "PowerPoint presentation"):
        yield from split_sections(map(_section, Presentation(BytesIO(data)).slides))


def _section(slide: Any) -> Section:
    title = slide.shapes.title
    parts = list(_texts(shape for shape in slide.shapes if shape != title))
    if slide.has_notes_slide and (notes := _frame(slide.notes_slide.notes_text_frame)):
        parts.append(f"Notes: {notes}")
    heading = _frame(getattr(title, "text_frame", None))
    return Section(1, " ".join(heading.split()), "\n\n".join(filter(None, parts)))


def _texts(shapes: Iterable[Any]) -> Iterator[str]:
    """The text of each shape, from the top of the slide down."""
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        if isinstance(shape, GroupShape):
            yield from _texts(shape.shapes)
        elif shape.has_text_frame:
            yield _frame(shape.text_frame)
        elif getattr(shape, "has_table", False):
            yield _table(shape.table)
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart)


def _frame(frame: Any) -> str:
    """The text of a frame. Raised and struck-out words are marked as they are in a web page."""
    if frame is None:
        return ""
    for paragraph in frame.paragraphs:
        for run in paragraph.runs:
            style = run.font._element  # noqa: SLF001 - python-pptx has no property for these.
            if style.get("strike", "noStrike") != "noStrike":
                run.text = f" ~~{run.text}~~ "
            elif style.get("baseline", "0")[0] not in "0-" and not run.text.isalpha():
                run.text = f"^{run.text}"
    return str(frame.text).replace("\v", "\n").strip()


def _table(table: Any) -> str:
    cells = [list(row.cells) for row in table.rows]
    grid = [[_frame(cell.text_frame) for cell in row] for row in cells]
    for number, row in enumerate(cells):
        for column, cell in enumerate(row):
            if cell.is_merge_origin:
                for covered in grid[number : number + cell.span_height]:
                    for at in range(column, min(column + cell.span_width, len(covered))):
                        covered[at] = covered[at] or clip(grid[number][column])
    # PowerPoint styles the first row as a header by default, also in a list of names and values.
    return grids.as_text(grid, header_rows=int(table.first_row and len(grid[0]) > 2))


def _chart(chart: Any) -> Iterator[str]:
    title = _frame(chart.chart_title.text_frame) if chart.has_title else ""
    for plot in chart.plots:
        columns = [("", *plot.categories), *((each.name, *each.values) for each in plot.series)]
        rows = [
            [f"{value:.15g}" if isinstance(value, float) else str(value or "") for value in row]
            for row in zip_longest(*columns)
        ]
        yield grids.as_text(rows, header_rows=1, caption=title)
