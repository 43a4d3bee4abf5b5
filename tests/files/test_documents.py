"""Reading Word, Excel, PowerPoint, EPUB and PDF files."""

from datetime import date, datetime

import docx
import pytest
from openpyxl.styles import Font
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from reportlab.lib.pdfencrypt import StandardEncryption

from langgraph_memory.errors import InvalidArgumentError
from tests.files.documents import archive, epub, pdf, pdf_table, presentation, saved, workbook

GRID = ("GRID", (0, 0), (-1, -1), 1, "black")


def test_word_keeps_headings_lists_raised_text_and_footers(read):
    document = docx.Document()
    document.add_heading("Handbook", 0)
    document.add_heading("Leave", 1)
    paragraph = document.add_paragraph("Area 10")
    paragraph.add_run("6").font.superscript = True
    paragraph.add_run("old").font.strike = True
    for step in ("Ask", "Wait"):
        document.add_paragraph(step, style="List Number")
    document.sections[0].footer.paragraphs[0].text = "Valid until May"
    assert read("a.docx", saved(document)) == [
        "Handbook\n# Leave\n\nArea 10^6 ~~old~~\n\n1. Ask\n2. Wait",
        "Valid until May",
    ]


def test_text_that_word_hides_is_left_out(read):
    document = docx.Document()
    for paragraph in (document.add_paragraph(), document.sections[0].footer.paragraphs[0]):
        paragraph.add_run("The fee is $9.").font.hidden = False
        paragraph.add_run(" Our margin is 60%.").font.hidden = True
    assert read("a.docx", saved(document)) == ["The fee is $9."] * 2


def test_each_passage_of_a_long_word_table_has_its_first_row(read):
    document = docx.Document()
    table = document.add_table(0, 3)
    for row in [("Region", "City", "Staff"), *(("", f"Town {n}", str(n)) for n in range(90))]:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    table.cell(1, 0).merge(table.cell(2, 0)).text = "North"
    found = read("a.docx", saved(document))
    assert len(found) > 1
    assert all(passage.startswith("Region | City | Staff\n") for passage in found)
    assert "North | Town 0 | 0\nNorth | Town 1 | 1\n | Town 2 | 2" in found[0]


def test_excel_values_read_as_excel_shows_them(read):
    shown = [
        (date(2026, 3, 1), None, "2026-03-01"),
        (datetime(2026, 3, 1, 9, 30), None, "2026-03-01 09:30:00"),  # noqa: DTZ001
        (1.5, "[h]:mm", "36:00:00"),
        (0.07, "0%", "7%"),
        (0.1 + 0.2, None, "0.3"),
        (1250.5, "#,##0.00 [$€-407]", "1250.5 €"),
        (-40, '_("$"* #,##0_);_("$"* (#,##0)', "$-40"),
        (2_000_000, '0.0,,"M"', "2000000"),
        (501, "00000", "00501"),
        (0, None, "0"),
        (False, None, "FALSE"),
        ("=1+2", None, "=1+2"),
    ]
    book = workbook([["name", "value"], *(["x", value] for value, _, _ in shown)])
    for line, (_, pattern, _) in enumerate(shown, 2):
        if pattern:
            book.active.cell(line, 2).number_format = pattern
    assert read("a.xlsx", saved(book)) == [f"name: x; value: {text}" for _, _, text in shown]


def test_excel_rows_name_their_sheet_title_and_merged_cells(read):
    rows = [
        [None, "Staff in 2026"],
        [],
        [None, "Region", "City", "Desks", None],
        [None, None, None, "used", "free"],
        [None, "North", "Oslo", 12, 1],
        [None, None, "Bergen", 7, 2],
    ]
    book = workbook(rows, "Offices")
    for area in ("B1:E1", "B3:B4", "C3:C4", "D3:E3", "B5:B6"):
        book.active.merge_cells(area)
    book.create_sheet("Margins").append(["secret", 1])
    book["Margins"].sheet_state = "hidden"
    book.create_sheet("Empty")
    assert read("a.xlsx", saved(book)) == [
        "Offices\nStaff in 2026\nRegion: North; City: Oslo; Desks used: 12; Desks free: 1",
        "Offices\nStaff in 2026\nRegion: North; City: Bergen; Desks used: 7; Desks free: 2",
    ]


def test_a_note_below_an_indented_table_is_no_value_of_its_first_column(read):
    rows = [["SKU", "Name", "Price"], [42, "Tea", 3], [], ["Prices exclude VAT."]]
    book = workbook([[None, *row] for row in rows])
    assert read("a.xlsx", saved(book)) == ["SKU: 42; Name: Tea; Price: 3", "Prices exclude VAT."]


def test_bold_labels_down_the_side_make_a_form_unless_the_top_row_is_bold_too(read):
    book = workbook([["Company", "Acme"], ["Country", "Norway"], ["Seats", 40]])
    for cell in book.active["A"]:
        cell.font = Font(bold=True)
    assert read("a.xlsx", saved(book)) == ["Company; Acme", "Country; Norway", "Seats; 40"]
    book.active["B1"].font = Font(bold=True)
    assert read("a.xlsx", saved(book))[0] == "Company: Country; Acme: Norway"


def test_a_stray_cell_far_away_in_a_sheet_is_read(read):
    book = workbook([["a", "b"], ["x", 1]])
    book.active["XFD100000"] = "far"
    assert read("a.xlsx", saved(book)) == ["a: x; b: 1", "far"]


def test_a_slide_keeps_its_title_table_chart_and_notes(read):
    deck = presentation(("Plan", "Hire two\vFire none"), ("Sales", ""))
    first, second = deck.slides
    first.notes_slide.notes_text_frame.text = "Say it slowly"
    group = first.shapes.add_group_shape()
    group.shapes.add_textbox(0, 9_000_000, 10, 10).text = "Grouped"
    table = second.shapes.add_table(3, 3, 0, 0, 900, 900).table
    cells = ["Region", "City", "Staff", "North", "Oslo", "12", "", "Bergen", "7"]
    for cell, text in zip(table.iter_cells(), cells, strict=True):
        cell.text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    chart = CategoryChartData()
    chart.categories = ["Q1", "Q2"]
    chart.add_series("Units", (0, 7.5))
    second.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 1000, 900, 900, chart)
    assert read("a.pptx", saved(deck)) == [
        "# Plan\n\nHire two\nFire none\n\nGrouped\n\nNotes: Say it slowly",
        "# Sales\n\nRegion: North; City: Oslo; Staff: 12\nRegion: North; City: Bergen; Staff: 7"
        "\n\nQ1; Units: 0\nQ2; Units: 7.5",
    ]


def test_a_book_is_read_in_order_under_its_title(read):
    assert read("a.epub", epub("<h1>Ebb</h1><p>It fell.<br/>Café</p>", "<p>It rose.</p>")) == [
        "Tides\n\nauthor: Ida Berg",
        "Tides\n# Ebb\n\nIt fell.\nCafé",
        "Tides\n# part\n\nIt rose.",
    ]


def test_a_locked_book_is_named(read):
    lock = '<encryption><CipherReference URI="book/text/part%200.xhtml"/></encryption>'
    with pytest.raises(InvalidArgumentError, match="DRM"):
        read("a.epub", epub("noise", **{"META-INF/encryption.xml": lock}))


@pytest.fixture(scope="module")
def oversized():
    return archive({"a.xml": bytes(100_000_001)})


@pytest.mark.parametrize("name", ["a.docx", "a.xlsx", "a.pptx", "a.epub"])
def test_a_bad_archive_is_named_with_the_cause(read, name, oversized):
    for data, cause in [
        (oversized, "unpacks to over the limit of 100 MB"),
        (b"PK cut off", "not a valid"),
        (archive({"other.txt": "x"}), "not a valid"),
        (b"\xd0\xcf\x11\xe0", "password"),
    ]:
        with pytest.raises(InvalidArgumentError, match=f"{name}: .*{cause}"):
            read(name, data)


def test_a_pdf_is_read_page_by_page(read):
    assert read("a.pdf", pdf("Net 30", "", "Signed")) == ["Net 30", "Signed"]
    assert read("a.pdf", pdf("Open", encrypt=StandardEncryption("", "owner"))) == ["Open"]


def test_a_locked_or_scanned_pdf_is_named(read):
    with pytest.raises(InvalidArgumentError, match=r"a\.pdf.*encrypted"):
        read("a.pdf", pdf("Secret", encrypt="word"))
    with pytest.raises(InvalidArgumentError, match=r"a\.pdf.*no text layer"):
        read("a.pdf", pdf(""))


def test_a_pdf_that_unpacks_too_far_is_refused(read, monkeypatch):
    monkeypatch.setattr("langgraph_memory.files.text.MAX_FILE_BYTES", 1000)
    with pytest.raises(InvalidArgumentError, match="unpacks to over"):
        read("a.pdf", pdf("word " * 1000))


def test_a_word_that_a_line_end_cut_is_whole_again(read):
    text = "Ask for reim-\nbursement of long-\nterm costs to-\ngether in Baden-\nBaden, 3-\n4 days"
    assert read("a.pdf", pdf(text)) == [
        "Ask for reimbursement of long-term costs together in Baden-Baden, 3-\n4 days"
    ]


@pytest.mark.parametrize("style", [[], [GRID], [("ALIGN", (1, 0), (-1, -1), "RIGHT")]])
def test_a_pdf_table_keeps_its_columns_on_every_page(read, style):
    rows = [[f"Depot {n}", "" if n % 2 else str(n), str(n * 100)] for n in range(70)]
    found = read("a.pdf", pdf_table([["Site name", "Staff", "Pallets"], *rows], style))
    assert len(found) > 1
    assert all(passage.startswith("Site name | Staff | Pallets\n") for passage in found)
    assert {" | ".join(row) for row in rows} <= set("\n".join(found).split("\n"))


def test_a_ruled_pdf_table_keeps_wrapped_and_merged_cells(read):
    rows = [["Region", "City"], ["North", "Oslo and\nits suburbs"], ["", "Bergen"]]
    assert read("a.pdf", pdf_table(rows, [GRID, ("SPAN", (0, 1), (0, 2))])) == [
        "Region | City\nNorth | Oslo and its suburbs\nNorth | Bergen"
    ]


def test_two_columns_of_prose_stay_apart(read):
    def right_column(canvas):
        canvas.drawString(320, 780, "Rent is due")
        canvas.drawString(320, 764, "on Monday.")

    assert read("a.pdf", pdf("Pets are\nwelcome.", draw=right_column)) == [
        "Pets are\nwelcome.\nRent is due\non Monday."
    ]


def test_a_filled_pdf_form_keeps_its_values_beside_their_labels(read):
    def fields(canvas):
        form = canvas.acroForm
        form.textfield(name="Text1", value="Zoë Berg", x=200, y=776, height=14)
        form.textfield(name="policy", value="PX-19", x=200, y=760, height=14)
        form.textfield(name="unused", x=200, y=600)
        form.checkbox(name="smoker", checked=False, x=200, y=500)
        form.radio(name="plan", value="basic", selected=False, x=200, y=400)
        form.radio(name="plan", value="gold", selected=True, x=250, y=400)

    assert read("a.pdf", pdf("Claimant:\nPolicy", draw=fields)) == [
        "Claimant:\nPolicy\nClaimant, Text1: Zoë Berg\npolicy: PX-19\nsmoker: no\nplan: gold"
    ]
