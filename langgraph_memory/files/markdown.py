"""Read Markdown as sections. The text stays as it was typed, but for tables and front matter."""

import re
from collections.abc import Iterator
from itertools import pairwise

import yaml
from markdown_it import MarkdownIt

from langgraph_memory.files import grids
from langgraph_memory.files.plain import text_of
from langgraph_memory.files.splitting import Section, split_sections

_PARSER = MarkdownIt().enable("table").disable(["inline", "text_join", "html_block"])
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.{0,20000}?)\n(?:---|\.\.\.)[ \t]*$", re.S | re.M)
_CELL_BORDER = re.compile(r"(?<!\\)\|")


def passages(data: bytes) -> Iterator[str]:
    return split_sections(_sections(text_of(data)))


def _sections(text: str) -> Iterator[Section]:
    fields, text = _front_matter(text)
    level, heading = 0, fields.get("title", "")
    body = ["; ".join(f"{name}: {value}" for name, value in fields.items() if value), ""]
    lines, done = text.split("\n"), 0
    for token, following in pairwise(_PARSER.parse(text)):
        if token.type not in ("heading_open", "table_open") or not token.map:
            continue
        start, end = token.map
        body += lines[done:start]
        done = end
        if token.type == "table_open":
            header, _, *rows = map(_cells, lines[start:end])
            body += [grids.as_text([header, *rows], header_rows=1)]
        else:
            yield Section(level, heading, "\n".join(body))
            level, heading, body = int(token.tag[1]), " ".join(following.content.split()), []
    yield Section(level, heading, "\n".join(body + lines[done:]))


def _cells(line: str) -> list[str]:
    """Split a table's row. The parser's own tokens leave out cells beyond the header's width."""
    cells = _CELL_BORDER.split(line.lstrip("> \t").removeprefix("|"))
    return [cell.replace("\\|", "|") for cell in cells]


def _front_matter(text: str) -> tuple[dict[str, str], str]:
    """Return the fields of a leading YAML block as they were typed, and the text after it."""
    if not (block := _FRONT_MATTER.match(text)):
        return {}, text
    try:
        root = yaml.compose(block[1], yaml.BaseLoader)
    except yaml.YAMLError:
        return {}, text
    if not isinstance(root, yaml.MappingNode):
        return {}, text

    def typed(node: yaml.Node) -> str:
        source = block[1][node.start_mark.index : node.end_mark.index]
        return " ".join((node.value if isinstance(node, yaml.ScalarNode) else source).split())

    return {typed(name): typed(value) for name, value in root.value}, text[block.end() :].lstrip(
        "\n"
    )
