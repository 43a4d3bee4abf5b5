"""Open the formats that are ZIP archives, and read the two that hold HTML: Word and EPUB."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree

from langgraph_memory.files import html
from langgraph_memory.files.plain import text_of
from langgraph_memory.files.splitting import Section, split_sections
from langgraph_memory.files.text import UnreadableError, check_unpacked_size, converting

_OFFICE_CONTAINER = b"\xd0\xcf\x11\xe0"
_WORD_STYLES = f"p[style-name='Title'] => {html.TITLE}:fresh"
_WORD_BODY = re.compile(r"word/(?:document|footnotes|endnotes)\d*\.xml")
_WORD_MARGINS = re.compile(r"word/(?:header|footer)\d*\.xml")
_EMPTY_ELEMENT = re.compile(r"<(?!br\b)(\w+)(\s[^<>]*)?/>")


@contextmanager
def opened(data: bytes, kind: str) -> Iterator[ZipFile]:
    """Open an archive within the limit. A library's failure inside is the file's fault."""
    if data.startswith(_OFFICE_CONTAINER):
        raise UnreadableError("it has a password, or is in Office's old format; save a new copy")
    with converting(kind), ZipFile(BytesIO(data)) as archive:
        # `zipfile` never unpacks more than the size that a member declares.
        check_unpacked_size(sum(member.file_size for member in archive.infolist()))
        yield archive


def word_passages(data: bytes) -> Iterator[str]:
    import mammoth

    with opened(data, "Word document") as archive:
        page = mammoth.convert_to_html(
            _without_hidden_text(archive) or BytesIO(data),
            style_map=_WORD_STYLES,
            include_embedded_style_map=False,
            convert_image=mammoth.images.img_element(lambda image: {}),
        ).value
        margins = [  # mammoth leaves out the pages' headers and footers.
            "".join(run.text or " " for run in paragraph.iter("{*}t", "{*}tab")).strip()
            for name in sorted(filter(_WORD_MARGINS.fullmatch, archive.namelist()))
            for paragraph in _shown(archive, name).iter("{*}p")
        ]
    yield from split_sections(html.sections(page))
    worded = (line for line in dict.fromkeys(margins) if any(map(str.isalpha, line)))
    yield from split_sections([Section(0, "", "\n".join(worded))])


def _without_hidden_text(archive: ZipFile) -> BytesIO | None:
    """A copy without the text that Word does not show, if there is any. mammoth would read it."""
    parts = filter(_WORD_BODY.fullmatch, archive.namelist())
    if not (hiding := {name for name in parts if b"vanish" in archive.read(name)}):
        return None
    with ZipFile(copy := BytesIO(), "w") as visible:
        for name in dict.fromkeys(archive.namelist()):
            part = etree.tostring(_shown(archive, name)) if name in hiding else archive.read(name)
            visible.writestr(name, part)
    return copy


def _shown(archive: ZipFile, name: str) -> Any:
    """A part of a Word document, with its hidden runs emptied."""
    root = _xml(archive, name)
    for run in root.findall(".//{*}r/{*}rPr/{*}vanish/../.."):
        if {"0", "false", "off"}.isdisjoint(run.find("{*}rPr/{*}vanish").values()):
            # A field's marks stay, since its other marks may be in runs that are shown.
            run[:] = run.findall("{*}fldChar")
    return root


def epub_passages(data: bytes) -> Iterator[str]:
    with opened(data, "EPUB book") as archive:
        yield from split_sections(_book_sections(archive))


def _book_sections(archive: ZipFile) -> Iterator[Section]:
    """The chapters in reading order, under the book's title."""
    index = _xml(archive, "META-INF/container.xml").find(".//{*}rootfile").get("full-path")
    package = _xml(archive, index)
    items = {item.get("id"): item for item in package.iterfind("{*}manifest/{*}item")}
    locked = set()
    if "META-INF/encryption.xml" in archive.namelist():
        references = _xml(archive, "META-INF/encryption.xml").iter("{*}CipherReference")
        locked = {unquote(each.get("URI")) for each in references}
    yield Section(
        0,
        " ".join(package.findtext(".//{*}title", "").split()),
        "; ".join(f"author: {each.text}" for each in package.iter("{*}creator") if each.text),
    )
    for key in dict.fromkeys(each.get("idref") for each in package.iter("{*}itemref")):
        item = items[key]
        name = posixpath.normpath(posixpath.join(index, "..", unquote(item.get("href"))))
        if name in locked:
            raise UnreadableError("it is protected by DRM; use a copy that is not")
        if "html" in item.get("media-type", "html") and "nav" not in item.get("properties", ""):
            # To an HTML parser, XHTML's <script/> would hide the rest of the chapter.
            page = _EMPTY_ELEMENT.sub(r"<\1\2></\1>", text_of(archive.read(name)))
            for level, heading, body in html.sections(page):
                if level or body.strip():  # A chapter's own title must not displace the book's.
                    yield Section(level or 1, heading, body)


def _xml(archive: ZipFile, name: str) -> Any:
    return etree.fromstring(archive.read(name), etree.XMLParser(resolve_entities=False))
