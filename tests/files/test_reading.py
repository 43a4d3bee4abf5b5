"""Finding files, and reading each format as passages."""

import csv
import json
import os
from pathlib import Path

import pypdf
import pytest
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.files.reading import find, passages
from langgraph_memory.files.text import MAX_FILE_BYTES, read_text

ROWS = ["name: Acme; city: Köln; value: 1.2M", "name: Zoë, Ltd; city: Oslo; value: 5 €"]
SAMPLES = {
    "a.txt": ("Café “Zoë”\nIt’s 5 €.\n", ["Café “Zoë”\nIt’s 5 €."]),
    "a.md": ("# Café\n\nOpen.\n## Tea\n5 €\n", ["# Café\n\nOpen.", "# Café\n## Tea\n\n5 €"]),
    "a.csv": ('name,city,value\nAcme,Köln,1.2M\n"Zoë, Ltd",Oslo,5 €\n', ROWS),
    "a.tsv": ("name\tcity\tvalue\nAcme\tKöln\t1.2M\nZoë, Ltd\tOslo\t5 €\n", ROWS),
    "a.json": ('[{"a": "é"},\n{"a": "€"}]\n', ["a: é", "a: €"]),
    "a.jsonl": ('{"a": "é"}\n\n{"a": "€"}\n', ["a: é", "a: €"]),
    "a.HTML": ('<meta charset="utf-8">\n<h1>Café</h1>\n<p>5\n€</p>', ["# Café\n\n5 €"]),
}


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(passages(path))

    return read


def write_pdf(path, pages, **encryption):
    writer = pypdf.PdfWriter()
    names = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(name) for key, name in names.items()})
    for text in pages:
        page = writer.add_blank_page(300, 300)
        fonts = DictionaryObject({NameObject("/F1"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        stream = DecodedStreamObject()
        stream.set_data(f"BT /F1 12 Tf 20 200 Td ({text}) Tj ET".encode())
        page.replace_contents(stream)
    if encryption:
        writer.encrypt(algorithm="AES-128", **encryption)
    writer.write(path)
    return path


@pytest.mark.parametrize("name", SAMPLES)
def test_encodings_and_line_ends_give_the_same_passages(read, name):
    text, expected = SAMPLES[name]
    for end in ("\n", "\r\n", "\r"):
        saved = text.replace("\n", end)
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
            assert read(name, saved.encode(encoding)) == expected
        assert read(name, f"\ufeff{saved}".encode("utf-16-be")) == expected


@pytest.mark.parametrize("name", SAMPLES)
def test_an_empty_file_has_no_passages_and_logs_nothing(read, name, caplog):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert read(name, "".encode(encoding)) == read(name, " \n".encode(encoding)) == []
    assert not caplog.records


@pytest.mark.parametrize("text", ["Café", "€5", "It’s", "© 2024", "½ cup", "a\r\nÅsa\r", "“Hi”"])
def test_short_windows_texts_are_read_exactly(tmp_path, text):
    (tmp_path / "a").write_bytes(text.encode("cp1252"))
    assert read_text(tmp_path / "a") == text


def test_the_same_words_are_spelled_the_same_way(read):
    assert read("a.txt", "Cafe\u0301\xa0open  \n\x1b[32mnow\x1b[0m") == ["Café open\nnow"]
    assert read("a.json", r'{"a": "x\ud800y\u0000"}') == ["a: x\ufffdy"]


@pytest.mark.parametrize(
    "text",
    [
        "name;city;value\nAcme;Köln;1.2M\nZoë, Ltd;Oslo;5 €",
        "name|city|value\nAcme|Köln|1.2M\nZoë, Ltd|Oslo|5 €",
        "sep=;\nname;city;value\nAcme;Köln;1.2M\nZoë, Ltd;Oslo;5 €",
        "Deals, by city\n\nname;city;value\n;;\nAcme;Köln;1.2M\n\nZoë, Ltd;Oslo;5 €\n;;\n",
        "Deals;;\nMarch 2024;;\nname;city;value\nAcme;Köln;1.2M\nZoë, Ltd;Oslo;5 €",
        'Deals, 2024\n\nname,city,value\nAcme,Köln,1.2M\n"Zoë, Ltd",Oslo,5 €',
        'Deals, Q3 2024\nname,city,value\nAcme,Köln,1.2M\n"Zoë, Ltd",Oslo,5 €',
        'Deals, Q3, 2024\nname,city,value\nAcme,Köln,1.2M\n"Zoë, Ltd",Oslo,5 €',
        'Exported,2024-03-01,\nname,city,value\nAcme,Köln,1.2M\n"Zoë, Ltd",Oslo,5 €',
        'name, city, value\nAcme,Köln,1.2M\n"Zoë, Ltd",Oslo,5 €',
        'name, city, value,\nAcme, Köln, 1.2M,\nname, city, value,\n"Zoë, Ltd", Oslo, 5 €,',
        '```csv\nname,city,value\nAcme,Köln,1.2M\n"Zoë, Ltd",Oslo,5 €\n```\n',
    ],
)
def test_a_spreadsheets_habits_give_the_same_rows(read, text):
    assert read("a.csv", text) == ROWS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;b\n1,5;2,5\n3,5;4,5", ["a: 1,5; b: 2,5", "a: 3,5; b: 4,5"]),
        ("note\nlate, again\npaid\nsent", ["note: late, again", "note: paid", "note: sent"]),
        (",name\n0,Acme", ["column 1: 0; name: Acme"]),
        ('a,b\n"two\nlines",\nshort', ["a: two\nlines", "a: short"]),
        ("a,b,\n1,,\n2,,\n3,4,5", ["a: 1", "a: 2", "a: 3; b: 4; column 3: 5"]),
        ("Staff, 2024\na,b,c\nx,y,z", ["a: x; b: y; c: z"]),
        ("a, b\nx,y\nz,w", ["a: x; b: y", "a: z; b: w"]),
        ("a,b\nx,none\nz,5", ["a: x; b: none", "a: z; b: 5"]),
        ("Acme,Köln", ["Acme; Köln"]),
    ],
)
def test_unusual_tables_lose_no_cell(read, text, expected):
    assert read("a.csv", text) == expected


def test_each_part_of_a_long_row_says_whose_it_is(read):
    limit = csv.field_size_limit()
    parts = read("a.csv", "name,terms\nAcme," + "clause " * 30_000 + "end")
    assert all(part.startswith("name: Acme; ") and len(part) <= 1000 for part in parts)
    assert parts[-1].endswith("clause end")
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            '{"a": 1.10, "a": [1, true], "b": {"c": "d"}, "e": null}',
            ["a: 1.10; a: 1, true; b.c: d"],
        ),
        ('{"v": 2, "deals": [{"n": 1}, {"n": 2}]}', ["v: 2; deals.n: 1", "v: 2; deals.n: 2"]),
        ('{"acme": {"n": 1}, "zoe": {"n": 2}}', ["acme.n: 1", "zoe.n: 2"]),
        ('[{"n": 1, "to": [{"m": 2}, {"m": 3}]}]', ["n: 1; to.m: 2; to.m: 3"]),
        ('{"kept": 1, "a": [{}], "b": {}}', ["kept: 1"]),
        ('["one", "two"]', ["one", "two"]),
    ],
)
def test_a_json_record_is_one_passage(read, text, expected):
    assert read("a.json", text) == expected


def test_json_lines_split_only_between_values(read):
    line = json.dumps({"a": "x\u2028y"}, ensure_ascii=False)
    assert read("a.jsonl", f'{line}\n[{{"a": 1}}, {{"a": 2}}]') == ["a: x\u2028y", "a: 1", "a: 2"]


def test_markdown_passages_keep_their_headings_and_their_code(read):
    code = "```py\n# no heading\nif a:\n\tb()\n```"
    found = read("a.md", f"Deal\n====\n\n## Bare\n## Code\n{code}\n## Terms\n" + "Net 30. " * 400)
    assert found[:2] == ["# Deal\n## Bare", f"# Deal\n## Code\n\n{code}"]
    assert len(found) > 5
    assert all(passage.startswith("# Deal\n## Terms\n\nNet") for passage in found[2:])


def test_html_gives_only_the_text_that_a_reader_sees(read):
    page = """<style>p {}</style><h1>A <i>deal</i></h1><script>let a = "<p>x</p>"</script>
    <p>Sig<b>ned</b> &amp; <a href="other.html">sealed</a><!-- draft --><ul><li>one<li>two</ul>
    <template><h2>no</h2></template><table><tr><td>a<td>b<tr><td>c<td>d</table><pre> x\n  y</pre>"""
    assert read("a.html", page) == [
        "# A deal\n\nSigned & sealed\n\none\ntwo\n\na | b\nc | d\n\n x\n  y"
    ]


def test_a_pdf_is_read_page_by_page(tmp_path):
    path = write_pdf(tmp_path / "a.pdf", ["Net 30", "", "Signed"])
    assert list(passages(path)) == ["Net 30", "Signed"]
    write_pdf(path, ["Opens with no password"], user_password="", owner_password="owner")
    assert list(passages(path)) == ["Opens with no password"]


def test_a_locked_or_scanned_pdf_is_named(tmp_path):
    with pytest.raises(InvalidArgumentError, match=r"a\.pdf.*encrypted"):
        list(passages(write_pdf(tmp_path / "a.pdf", ["Secret"], user_password="word")))
    with pytest.raises(InvalidArgumentError, match=r"b\.pdf.*no text layer"):
        list(passages(write_pdf(tmp_path / "b.pdf", [""])))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.docx", b"PK", "not supported"),
        ("a.txt", bytes(range(256)), "binary"),
        ("a.txt", "text".encode("utf-16-le"), "unsupported encoding"),
        ("a.txt", b"\xef\xbb\xbfcaf\xe9", "byte-order mark"),
        ("a.pdf", b"%PDF-1.7 cut off", "not a valid PDF"),
        ("a.jsonl", b'{"a": 1}\n{"a": }', "line 2"),
        ("a.json", b"[" * 100_000, "nested too deeply"),
        ("a.html", b"<div>" * 3000, "nested over 2,000"),
        ("a.csv", b'a,b\n1,2\n"open,3\n4,5', "quotes in the row on line 3"),
        ("a.csv", b"a,b\n1,2\n3,4,5,6\n7,8", "line 3 has 4 cells"),
        ("a.csv", b"Who,,Deal,\nname,city,value,day\nA,B,1,2", "line 1 leaves columns unnamed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(read, name, content, cause):
    with pytest.raises(InvalidArgumentError, match=f"{name}: .*{cause}"):
        read(name, content)


@pytest.mark.parametrize("reader", [read_text, lambda path: list(passages(path))])
def test_what_cannot_be_opened_is_refused_at_once(tmp_path, reader):
    os.mkfifo(tmp_path / "pipe.txt")
    with (tmp_path / "big.txt").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    causes = {"gone": "No such file", "pipe": "regular file", "big": "100 MB", "\0": "valid path"}
    for name, cause in causes.items():
        with pytest.raises(InvalidArgumentError, match=f"{name}.txt: .*{cause}"):
            reader(tmp_path / f"{name}.txt")


def test_a_folder_gives_its_own_visible_supported_files_in_order(tmp_path):
    root = tmp_path / ".docs"
    for name in ["z.txt", "b/c.MD", "a.csv", "x.png", ".env.txt", ".git/d.txt", "../out/e.txt"]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("text")
    os.mkfifo(root / "pipe.txt")
    links = {"loop": ".", "out": "../out", "e.txt": "../out/e.txt", "self.txt": "self.txt"}
    links |= {"hidden.txt": ".env.txt", "broken.txt": "gone", "inside.txt": "z.txt"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    found = [path.relative_to(root).as_posix() for path in find([root])]
    assert found == ["a.csv", "b/c.MD", "inside.txt", "z.txt"]


def test_a_named_file_is_always_found_so_that_it_is_reported(tmp_path):
    given = [tmp_path / "gone.txt", tmp_path / "x.png", Path("x" * 5000), Path("\0")]
    assert list(find(given)) == given


@pytest.mark.parametrize(
    "data",
    [
        "name,city\nИван,Москва".encode("cp1251"),
        "Привет, мир".encode("koi8-r"),
        "Καλημέρα κόσμε".encode("cp1253"),
        "שלום עולם".encode("cp1255"),
        "東京の会議".encode("shift_jis"),
        "我们明天开会".encode("gbk"),
        "안녕하세요".encode("euc-kr"),
        "It’s a café in Köln, 5 €".encode()[:-1],
    ],
)
def test_another_encoding_is_refused_and_not_garbled(tmp_path, data):
    (tmp_path / "a").write_bytes(data)
    with pytest.raises(InvalidArgumentError, match=r"encoding.*save it as UTF-8"):
        read_text(tmp_path / "a")


@pytest.mark.parametrize(
    "text", ["Þýðing", "jäääär", "Größe", "«\xa0Été\xa0»", "————", "AÇÃO", "“¡Él!”", "Été……"]
)
def test_western_text_with_many_accents_is_not_taken_for_garbled(tmp_path, text):
    (tmp_path / "a").write_bytes(text.encode("cp1252"))
    assert read_text(tmp_path / "a") == text
