"""Find the sections of a web page's text. Nothing is run or fetched."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from lxml import etree

from langgraph_memory.files.splitting import Section
from langgraph_memory.files.text import UnreadableError

MAX_DEPTH = 2000
"""The parser searches its open elements for each stray end tag, so depth multiplies time."""

_HIDDEN = {"script", "style", "template", "noscript", "iframe", "noembed", "noframes"}
_LEVELS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = (
    "address article aside blockquote body caption details dialog div dl fieldset figcaption "
    "figure footer form header hr legend main nav ol p pre section summary table title ul"
)
_BREAKS = {
    **dict.fromkeys(_BLOCKS.split(), "\n\n"),
    **dict.fromkeys(["br", "dd", "dt", "li", "option", "tr", "text"], "\n"),
    **dict.fromkeys(["button", "label", "select", "textarea"], " "),
}
_SPACE = re.compile(r"[ \t\n\f]+")


class _Collector:
    """Takes the parser's events, so that no tree is built."""

    def __init__(self) -> None:
        self.sections: list[Section] = []
        self.parts: list[str] = []
        self.level, self.heading, self.gap = 0, "", ""
        self.depth = self.hidden = self.verbatim = self.cells = 0
        self.in_heading = False

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise UnreadableError(f"its elements are nested over {MAX_DEPTH:,} deep; close them")
        self.hidden += tag in _HIDDEN
        self.verbatim += tag == "pre"
        if self.hidden:
            return
        if tag in _LEVELS:
            self.close()
            self.level, self.in_heading = _LEVELS[tag], True
        elif tag == "tr":
            self.cells = 0
        elif tag in ("td", "th"):
            self.data(" | " if self.cells else "")
            self.cells += 1
        elif tag == "img":
            self.data(f" {attributes.get('alt', '')} ")
        self._separate(_BREAKS.get(tag, ""))

    def end(self, tag: str) -> None:
        self.depth -= 1
        self.hidden -= tag in _HIDDEN
        self.verbatim -= tag == "pre"
        if tag in _LEVELS and self.in_heading:
            self.heading, self.in_heading = " ".join("".join(self.parts).split()), False
            self.parts = []
        self._separate(_BREAKS.get(tag, ""))

    def data(self, text: str) -> None:
        if self.hidden:
            return
        words = text
        if not self.verbatim:
            text = _SPACE.sub(" ", text)
            words = text.strip(" ")
            self._separate(" " if text.startswith(" ") else "")
        if words:
            self.parts += (self.gap, words)
            self.gap = " " if not self.verbatim and text.endswith(" ") else ""

    def close(self) -> None:
        self.sections.append(Section(self.level, self.heading, "".join(self.parts)))
        self.heading, self.parts = "", []

    def _separate(self, gap: str) -> None:
        """Keep the widest gap that was asked for since the last word."""
        if gap and (len(gap) > len(self.gap) or self.gap == " "):
            self.gap = gap


def sections(text: str) -> Iterator[Section]:
    """Cut the page's text at each heading, leaving out its scripts and styles."""
    collector = _Collector()
    target: Any = collector  # The stubs ask for bytes and comments, which lxml does not.
    parser = etree.HTMLParser(target=target, encoding="utf-8", no_network=True, huge_tree=True)
    for start in range(0, len(text), 65_536):
        parser.feed(text[start : start + 65_536].encode())
        yield from collector.sections
        collector.sections.clear()
    if text:
        parser.close()
    yield from collector.sections
