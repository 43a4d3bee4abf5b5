"""Reading the text formats as passages."""

import csv
import json
import os

import pytest

from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.files.text import MAX_FILE_BYTES, decode, read_text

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


def test_the_same_words_are_spelled_the_same_way(read):
    assert read("a.txt", "Cafe\u0301\xa0open  \n\x1b[32mnow\x1b[0m") == ["Café open\nnow"]
    assert read("a.json", r'{"a": "x\ud800y\u0000"}') == ["a: x\ufffdy"]


@pytest.mark.parametrize(
    "text",
    [
        "name;city;value\nAcme;Köln;1.2M\nZoë, Ltd;Oslo;5 €",
        "name|city|value\nAcme|Köln|1.2M\nZoë, Ltd|Oslo|5 €",
        "sep=;\nname;city;value\nAcme;Köln;1.2M\nZoë, Ltd;Oslo;5 €",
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
        ("Staff, 2024\na,b,c\nx,y,z", ["Staff, 2024\na: x; b: y; c: z"]),
        ("name, score\nAnn,absent\nBob,12", ["name: Ann; score: absent", "name: Bob; score: 12"]),
        (
            "2026-01-03,Tea,4.20\n2026-01-04,Bus,18",
            ["2026-01-03; Tea; 4.20", "2026-01-04; Bus; 18"],
        ),
        ("Ann,ann@a.example\nBob,bob@b.example", ["Ann; ann@a.example", "Bob; bob@b.example"]),
        ("Name:,Ann\nCity:,Oslo", ["Name:; Ann", "City:; Oslo"]),
        ("land,2023,2024\nPeru,1999,2010", ["land: Peru; 2023: 1999; 2024: 2010"]),
        ("land,2023\nPeru,5.4", ["land: Peru; 2023: 5.4"]),
        (",a,b\nx,1,2", ["column 1: x; a: 1; b: 2"]),
        (
            "Who,,Deal,\nname,city,value,day\nA,B,1,2",
            ["Who name: A; Who city: B; Deal value: 1; Deal day: 2"],
        ),
        (
            "name,pay\nMia,520\n\nsite,rent\nGraz,19",
            ["name: Mia; pay: 520", "site: Graz; rent: 19"],
        ),
        ("A,B\nMia,5\n\nC,D,E\nGraz,19,x", ["A: Mia; B: 5", "C: Graz; D: 19; E: x"]),
        ("a,b\nMia,Linz\n\nc,d\nOps,Teo", ["a: Mia; b: Linz", "c: Ops; d: Teo"]),
        ("Pay,\nA,B\nMia,5\n,\nRent,\nC,D\nGraz,19", ["Pay\nA: Mia; B: 5", "Rent\nC: Graz; D: 19"]),
        ("A,B\nMia,5\n\nTeo,absent\nUlf,7", ["A: Mia; B: 5", "A: Teo; B: absent", "A: Ulf; B: 7"]),
        ("A,B\nMia,5\n\nTeo,N/A\nUlf,7", ["A: Mia; B: 5", "A: Teo; B: N/A", "A: Ulf; B: 7"]),
        ("a, b\nx,y\nz,w", ["a: x; b: y", "a: z; b: w"]),
        ("a,b\nx,none\nz,5", ["a: x; b: none", "a: z; b: 5"]),
        ("Acme,Köln", ["Acme; Köln"]),
    ],
)
def test_unusual_tables_lose_no_cell(read, text, expected):
    assert read("a.csv", text) == expected


@pytest.mark.parametrize(
    ("above", "title"),
    [
        ("Deals in euros,,\n", "Deals in euros"),
        ("Deals,,\nMarch 2024,,\n", "Deals\nMarch 2024"),
        ("Deals, by city\n\n", "Deals, by city"),
        ("Deals, Q3 2024\n", "Deals, Q3 2024"),
        ("Deals, Q3, 2024\n", "Deals, Q3, 2024"),
        ("Exported,2024-03-01,\n", "Exported, 2024-03-01"),
    ],
)
def test_every_row_keeps_its_tables_title(read, above, title):
    assert read("a.csv", above + SAMPLES["a.csv"][0]) == [f"{title}\n{row}" for row in ROWS]


def test_each_part_of_a_long_row_says_whose_it_is(read):
    limit = csv.field_size_limit()
    parts = read("a.csv", "name,terms\nAcme," + "clause " * 30_000 + "end")
    assert all(part.startswith("name: Acme; terms: ") and len(part) <= 1000 for part in parts)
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


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.doc", b"PK", "not supported"),
        ("a.txt", bytes(range(256)), "binary"),
        ("a.txt", b"\xef\xbb\xbfcaf\xe9", "mixes encodings"),
        ("a.txt", "It’s a café in Köln. ".encode() + b"caf\xe9 x", "mixes encodings"),
        ("a.pdf", b"%PDF-1.7 cut off", "not a valid PDF"),
        ("a.jsonl", b'{"a": 1}\n{"a": }', "line 2"),
        ("a.json", b"[" * 100_000, "nested too deeply"),
        ("a.html", b"<div>" * 3000, "nested over 2,000"),
        ("a.csv", b'a,b\n1,2\n"open,3\n4,5', "quotes in the row on line 3"),
        ("a.csv", b"a,b\n1,2\n3,4,5,6\n7,8", "line 3 has 4 cells"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(read, name, content, cause):
    with pytest.raises(InvalidArgumentError, match=f"{name}: .*{cause}"):
        read(name, content)


def test_what_cannot_be_opened_is_refused_at_once(tmp_path):
    os.mkfifo(tmp_path / "pipe.txt")
    with (tmp_path / "big.txt").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    causes = {"gone": "No such file", "pipe": "regular file", "big": "100 MB", "\0": "valid path"}
    for name, cause in causes.items():
        with pytest.raises(InvalidArgumentError, match=f"{name}.txt: .*{cause}"):
            read_text(tmp_path / f"{name}.txt")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("name,city\nИван,Москва", "cp1251"),
        ("Привет, мир", "koi8-r"),
        ("Καλημέρα κόσμε", "cp1253"),
        ("שלום עולם", "cp1255"),
        ("Sklep w Łodzi, część druga", "cp1250"),
        ('<meta charset="windows-1250"><p>Łódź', "cp1250"),
        ('<meta charset="iso-8859-2"><p>Śląsk', "iso8859-2"),
        ('<meta charset="shift_jis"><p>東京の会議', "shift_jis"),
        ("name,sex\nZhao Min,女\nChen Bo,男\n", "gbk"),
        ("我們明天開會", "big5"),
        ("안녕하세요", "euc-kr"),
        ("no byte-order mark", "utf-16-le"),
        *((text, "cp1252") for text in ["Café", "€5", "It’s", "© 2024", "½ cup", "a\r\nÅsa\r"]),
        *((text, "cp1252") for text in ["Þýðing", "Größe", "«\xa0Été\xa0»", "AÇÃO", "“¡Él!”"]),
        ("item,price\ntea,£3\ncake,£4\n", "cp1252"),
        pytest.param("Bob,12\n" * 50_000 + "Søren,£3", "cp1252", id="late"),
        pytest.param("Bob,12\n" * 50_000 + "Søren,£3", "utf-8", id="late"),
    ],
)
def test_text_in_a_legacy_encoding_is_read_exactly(text, encoding):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("10<sup>6</sup> on the 1<sup>st</sup>, H<sub>2</sub>O", "10^6 on the 1st, H2O"),
        ("<del>$40</del><ins>$25</ins>.", "~~$40~~ $25."),
        ('<a href="https://a.example/f">form</a>', "form (https://a.example/f)"),
        ("<a href=/>Home</a><a href=/p>Pri</a><a href=/p>ces</a>.", "Home Prices."),
        ("<ol start=3><li>Pay<li><p>Go</ol>", "3. Pay\n\n4. Go"),
        ("<title>Fees</title><h2>Late</h2>$5</body></html>each", "Fees\n## Late\n\n$5each"),
        ("<title>Fees</title><h1>Fees</h1>$5", "# Fees\n\n$5"),
        (
            "<table><tr><th>Area<th>City<th>Staff"
            "<tr><td rowspan=2>North<td>Oslo<td>12<tr><td>Bergen<td>7</table>",
            "Area: North; City: Oslo; Staff: 12\nArea: North; City: Bergen; Staff: 7",
        ),
        (
            "<table><caption>Desks</caption><tr><th rowspan=2>City<th colspan=2>May"
            "<tr><th>used<th>free<tr><th>Oslo<td><td>1</table>",
            "Desks\nCity: Oslo; May free: 1",
        ),
        ("<table><tr><th>Name<td>Ann<tr><th>Age<td>31</table>", "Name | Ann\nAge | 31"),
        ("<table><tr><td><td><h1>Laid out</h1><p>Text</table>", "# Laid out\n\nText"),
    ],
)
def test_html_values_keep_their_meaning(read, page, text):
    assert read("a.html", page) == [text]


def test_each_passage_of_a_markdown_table_names_its_columns(read):
    rows = "".join(f"| Depot {n} | {n} \\| {n + 1} |\n" for n in range(80))
    found = read("a.md", f"# Depots\n\n| Site | Bays |\n|---|--:|\n{rows}")
    assert len(found) > 1
    assert all(passage.startswith("# Depots\n\nSite: ") for passage in found)
    lines = "\n".join(found).split("\n")
    assert all(f"Site: Depot {n}; Bays: {n} | {n + 1}" in lines for n in range(80))


def test_front_matter_is_read_as_fields(read):
    text = "---\ntitle: 'Leave'\n# draft\ntags: [hr, no]\n---\n\n25 days.\n## Sick\nCall."
    assert read("a.md", text) == [
        "Leave\n\ntitle: Leave; tags: [hr, no]\n\n25 days.",
        "Leave\n## Sick\n\nCall.",
    ]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_a_long_record_is_split_between_its_inner_records(read, name):
    members = [{"name": f"Person {n}", "phone": f"555 01{n}"} for n in range(30)]
    assert read(name, json.dumps([{"team": "Sales", "members": members}])) == [
        f"team: Sales; members.name: Person {n}; members.phone: 555 01{n}" for n in range(30)
    ]


def test_a_row_of_units_and_a_note_are_not_read_as_data(read):
    sheet = "item,weight,price\n,kg,[$]\ntea,2,30\nrice,5,12\n,,\nPrices exclude tax,,\n"
    assert read("a.csv", sheet) == [
        "item: tea; weight (kg): 2; price ($): 30",
        "item: rice; weight (kg): 5; price ($): 12",
        "Prices exclude tax",
    ]


def test_two_prices_stay_apart_and_one_stays_whole(read):
    page = "<span>$40</span><span>$25</span> <b>40€</b><b>25€</b> <i>$</i><i>20</i><i>24</i>"
    assert read("a.html", page) == ["$40 $25 40€ 25€ $2024"]


def test_records_that_are_keyed_by_name_stay_whole(read):
    entries = {f"topic{n}": {"question": f"Why {n}? " * 9, "answer": f"So {n}."} for n in range(30)}
    found = read("a.json", json.dumps({"faq": entries}))
    assert len(found) == 30
    assert all(f"Why {n}?" in text and f"So {n}." in text for n, text in enumerate(found))


def test_a_second_row_of_names_needs_no_merged_cell_above_it(read):
    assert read("a.csv", "Who,Money\nname,amount\nAnn,3\nBob,4\n") == [
        "Who name: Ann; Money amount: 3",
        "Who name: Bob; Money amount: 4",
    ]


def test_colour_codes_in_a_logs_records_are_left_out(read):
    assert read("a.jsonl", json.dumps({"level": "\x1b[32minfo\x1b[0m"})) == ["level: info"]
