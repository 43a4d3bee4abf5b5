"""Write Word, Excel, PowerPoint, EPUB and PDF files with the libraries that people use."""

import io
import zipfile

import docx
import openpyxl
import pptx
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import SimpleDocTemplate, Table


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def word(*paragraphs):
    document = docx.Document()
    for text in paragraphs:
        document.add_paragraph(text)
    return saved(document)


def workbook(rows, title="Sheet"):
    book = openpyxl.Workbook()
    book.active.title = title
    for row in rows:
        book.active.append(row)
    return book


def presentation(*slides):
    deck = pptx.Presentation()
    for title, body in slides:
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, body
    return deck


def archive(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, content in members.items():
            zipped.writestr(name, content)
    return file.getvalue()


def epub(*chapters, **more_members):
    numbers = range(len(chapters))
    items = "".join(
        f'<item id="c{n}" href="text/part%20{n}.xhtml" media-type="application/xhtml+xml"/>'
        for n in reversed(numbers)
    )
    spine = "".join(f'<itemref idref="c{n}"/>' for n in numbers)
    return archive(
        {
            "META-INF/container.xml": '<container><rootfile full-path="book/a.opf"/></container>',
            "book/a.opf": '<package xmlns="http://www.idpf.org/2007/opf" xmlns:dc="urn:dc">'
            "<metadata><dc:title>Tides</dc:title><dc:creator>Ida Berg</dc:creator></metadata>"
            f"<manifest>{items}</manifest><spine>{spine}</spine></package>",
            **{
                f"book/text/part {n}.xhtml": '<?xml version="1.0" encoding="utf-8"?><html><head>'
                f'<title>part</title><script src="a.js"/></head><body>{body}</body></html>'
                for n, body in enumerate(chapters)
            },
            **more_members,
        }
    )


def pdf(*pages, draw=None, **options):
    canvas = Canvas(file := io.BytesIO(), **options)
    for text in pages:
        for number, line in enumerate(text.split("\n")):
            canvas.drawString(50, 780 - 16 * number, line)
        if draw:
            draw(canvas)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def pdf_table(rows, style=()):
    SimpleDocTemplate(file := io.BytesIO()).build([Table(rows, style=list(style))])
    return file.getvalue()
