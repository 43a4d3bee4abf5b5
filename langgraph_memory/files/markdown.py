"""Find the sections of a Markdown text."""

import re
from collections.abc import Iterator

from langgraph_memory.files.splitting import Section

# langchain's MarkdownHeaderTextSplitter is not used: it deletes tabs, no-break spaces and the
# indentation of code, and takes quadratic time on a long section.
_MARK = re.compile(
    r"^[ ]{0,3}(?:(?P<fence>`{3,}+(?!.*`)|~{3,}+)(?P<info>.*)"
    r"|(?P<hashes>#{1,6})[ \t](?P<heading>.*))$"
    r"|(?:\A|^\n)(?P<underlined>\w.*+)\n(?P<rule>={2,}+|-{2,}+)[ \t]*+$",
    re.MULTILINE,
)


def sections(text: str) -> Iterator[Section]:
    """Cut the text at each heading that is outside a code block."""
    level, heading, start, fence = 0, "", 0, ""
    for mark in _MARK.finditer(text):
        if fence:
            if (mark["fence"] or "").startswith(fence) and not mark["info"].strip():
                fence = ""
        elif mark["fence"]:
            fence = mark["fence"]
        else:
            yield Section(level, heading, text[start : mark.start()])
            level = len(mark["hashes"]) if mark["hashes"] else 1 if "=" in mark["rule"] else 2
            heading, start = (mark["heading"] or mark["underlined"] or "").strip(), mark.end()
    yield Section(level, heading, text[start:])
