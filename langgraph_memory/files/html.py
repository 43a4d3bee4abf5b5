"""Read the text that a web page shows, as sections. Nothing is run or fetched."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from langgraph_memory.files import grids
from langgraph_memory.files.plain import text_of
from langgraph_memory.files.splitting import Section, clip, split_sections
from langgraph_memory.files.text import UnreadableError

TITLE = "h0"
"""A tag for the title of a document that was converted to HTML."""

_Element = Any
_HIDDEN = {"script", "style", "template", "noscript", "iframe", "noembed", "noframes"}
_LEVELS = {f"h{level}": level for level in range(7)}
_BLOCKS = (
    "address article aside blockquote body caption details dialog div dl fieldset figcaption "
    "figure footer form header hr legend main nav ol p pre section summary table td th title ul"
)
_BREAKS = {
    **dict.fromkeys([*_BLOCKS.split(), *_LEVELS], "\n\n"),
    **dict.fromkeys(["br", "dd", "dt", "li", "option", "tr", "text"], "\n"),
    **dict.fromkeys(["button", "label", "select", "textarea", "img"], " "),
}
_SPACE = re.compile(r"[ \t\n\f]+")
_PLAIN_WHEN_RAISED = re.compile(r"st|nd|rd|th|e|er|[®™*†°]*|\[.*")
_TWO_PRICES = re.compile(r"[\d$€£¥₹]\0[$€£¥₹]\d|\d[$€£¥₹]\0\d{2}")
_ROWS = etree.XPath("tr | thead/tr | tbody/tr | tfoot/tr | form/tr")
_LAYOUT = etree.XPath("boolean((tr | tbody/tr)/td[.//table or .//h1 or .//h2 or .//h3 or .//pre])")
_MAX_COLUMNS = 1000


def passages(data: bytes) -> Iterator[str]:
    return split_sections(sections(text_of(data)))


def sections(page: str) -> list[Section]:
    """Cut a page's text at each heading."""
    parser = etree.HTMLParser(
        encoding="utf-8", no_network=True, huge_tree=True, remove_comments=True, remove_pis=True
    )
    # The parser drops whatever follows these end tags, which browsers show.
    page = re.sub(r"</(?:body|html)\s*>", "", page, flags=re.IGNORECASE)
    root = etree.fromstring(page.encode(errors="replace"), parser) if page.strip() else None
    if any(error.level_name == "FATAL" for error in parser.error_log):
        raise UnreadableError("its elements are nested over 2,000 deep; close them")
    if root is None:
        return []
    writer = _Writer(top=True)
    writer.write_contents(root)
    writer.end_section(0, "")
    return writer.sections


def _text(element: _Element) -> str:
    """An element's text on one line."""
    if not len(element):
        return " ".join((element.text or "").split())
    writer = _Writer(top=False)
    writer.write_contents(element)
    return " ".join("".join(writer.parts).split())


class _Writer:
    """Collects text. Only the one for the whole page looks for headings."""

    def __init__(self, top: bool) -> None:
        self.sections: list[Section] = []
        self.parts: list[str] = []
        self._top = top
        self._level, self._heading, self._gap = 0, "", ""
        self._marker = ""  # The number of a list's item, which waits for its first word.
        self._verbatim = 0
        self._numbers: dict[_Element, int] = {}

    def write_contents(self, root: _Element) -> None:
        walk = etree.iterwalk(root, events=("start", "end"))
        for event, element in walk:
            if element is root:
                self._write(element.text if event == "start" else "")
            elif event == "end":
                self._close(element)
            elif self._write_whole(element):
                walk.skip_subtree()
            else:
                self._open(element)

    def end_section(self, next_level: int, next_heading: str) -> None:
        self.sections.append(Section(self._level, self._heading, "".join(self.parts)))
        self._level, self._heading, self.parts = next_level, next_heading, []

    def _write_whole(self, element: _Element) -> bool:
        """Write an element that is read as one piece, and say whether it was one."""
        tag = element.tag
        if tag == "title" and element.getparent().tag == "head":
            tag = TITLE
        if tag in _LEVELS and self._top:
            self.end_section(_LEVELS[tag], _text(element))
        elif tag == "table" and (table := _table(element)):
            self._separate("\n\n")
            self.parts += (self._gap, table)
        elif tag in ("del", "s", "strike"):
            self._write(f" ~~{struck}~~ " if (struck := _text(element)) else "")
        elif tag == "sup":
            raised = _text(element)
            self._write(raised if _PLAIN_WHEN_RAISED.fullmatch(raised) else f"^{raised}")
        else:
            return tag in _HIDDEN
        return True

    def _open(self, element: _Element) -> None:
        tag = element.tag
        self._verbatim += tag == "pre"
        self._separate(_BREAKS.get(tag, ""))
        if tag == "a" and (before := element.getprevious()) is not None and before.tag == "a":
            self._separate("" if before.tail or before.get("href") == element.get("href") else " ")
        elif tag == "img":
            self._write(element.get("alt"))
        elif tag == "sub" and self.parts and self.parts[-1][-1].isdigit():
            self._write("_")
        elif tag == "li" and (items := element.getparent()).tag == "ol":
            number = self._numbers.get(items, _number(items, "start"))
            self._numbers[items] = number + 1
            self._marker = f"{number}. "
        elif tag == "input" and element.get("type") in ("checkbox", "radio"):
            self._write(" [ ] " if element.get("checked") is None else " [x] ")
        elif tag == "input" and element.get("type") not in ("hidden", "password"):
            self._write(f" {element.get('value', '')} ")
        self._write(element.text)

    def _close(self, element: _Element) -> None:
        self._verbatim -= element.tag == "pre"
        self._marker = "" if element.tag == "li" else self._marker
        target = element.get("href", "") if element.tag == "a" else ""
        if target.startswith(("http", "mailto:", "tel:")):
            target, label = target.removeprefix("mailto:").removeprefix("tel:"), element.text or ""
            self._write("" if target.rstrip("/") in label else f" ({target})")
        self._separate(_BREAKS.get(element.tag, ""))
        self._write(element.tail)

    def _write(self, text: str | None) -> None:
        words = text = text or ""
        if not self._verbatim:
            text = _SPACE.sub(" ", text)
            words = text.strip(" ")
            self._separate(" " if text.startswith(" ") else "")
        if words:
            if self.parts and _TWO_PRICES.search(f"{self.parts[-1][-2:]}\0{words[:2]}"):
                self._separate(" ")  # Only a style sheet keeps them apart.
            self.parts += (self._gap, self._marker + words)
            self._marker = ""
            self._gap = " " if not self._verbatim and text.endswith(" ") else ""

    def _separate(self, gap: str) -> None:
        """Keep the widest gap that was asked for since the last word."""
        if gap and (len(gap) > len(self._gap) or self._gap == " "):
            self._gap = gap


def _number(element: _Element, attribute: str) -> int:
    value = element.get(attribute, "").strip()
    return int(value) if value.isdecimal() and len(value) < 10 else 1


def _table(table: _Element) -> str:
    """Write a table of data. One that only lays out a page gives ""."""
    rows: Any = _ROWS(table)
    cells = [[cell for cell in row if cell.tag in ("td", "th")] for row in rows]
    is_header = (
        row.getparent().tag == "thead"
        or all(cell.tag == "th" or not _text(cell) for cell in its_cells)
        for row, its_cells in zip(rows, cells, strict=True)
    )
    header_rows = next((at for at, each in enumerate(is_header) if not each), len(rows))
    has_strays = any(child.tag not in ("td", "th", *_HIDDEN) for row in rows for child in row)
    if has_strays or max(map(len, cells), default=0) < 2 or (not header_rows and _LAYOUT(table)):
        return ""
    caption = " ".join(map(_text, table.iterchildren("caption", "p", "div")))
    return grids.as_text(_grid(cells, header_rows), header_rows, caption)


def _grid(rows: list[list[_Element]], header_rows: int) -> list[list[str]]:
    """Lay cells out in columns, repeating one that spans rows, or columns of the header."""
    grid: list[list[str]] = []
    spanning: dict[int, tuple[int, str]] = {}  # By column: the last row covered, and the text.
    for number, row in enumerate(rows):
        line = {column: text for column, (last, text) in spanning.items() if last >= number}
        column = 0
        for cell in row:
            while column in line:
                column += 1
            text, last = _text(cell), number + (_number(cell, "rowspan") or len(rows)) - 1
            for offset in range(max(min(_number(cell, "colspan"), _MAX_COLUMNS - column), 1)):
                repeat = clip(text) if header_rows else ""
                line[column] = repeat if offset else text
                if last > number and column < _MAX_COLUMNS:
                    spanning[column] = (last, clip(line[column]))
                column += 1
        grid.append([line.get(column, "") for column in range(max(line, default=-1) + 1)])
    return grid
