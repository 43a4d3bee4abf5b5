"""The graph page: the file, and what Chromium makes of it."""

import stat
from itertools import combinations
from math import dist

import pytest

from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.graph.page import Cluster, render, write_page
from langgraph_memory.types import Edge, Graph, Node

HOSTILE = [
    "</script><script>window.ran=1</script>",
    "<img src=x onerror=window.ran=1>",
    "<!--<script>",
    "a\u2028b\u2029c\\\"'`",
    "$script ${data} {{7*7}} {% x %}",
    "__proto__",
]


def pair(first, second, relation="supplies", **properties):
    """Two entities, their relation and their chunk, under ids that every cluster repeats."""
    return Graph(
        nodes=(
            Node(id="1", label=first, type="Entity", properties=properties),
            Node(id="2", label=second, type="Entity"),
            Node(id="3", label="chunk", type="DocumentChunk"),
        ),
        edges=(
            Edge(source="1", target="2", label=relation, properties=properties),
            Edge(source="3", target="1", label="contains"),
            Edge(source="1", target="missing", label="dangles"),
        ),
    )


def test_the_page_is_private_even_in_place_of_a_public_file(tmp_path):
    path = tmp_path / "graph.html"
    path.touch()
    path.chmod(0o644)
    write_page(path, render([]))
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert list(tmp_path.iterdir()) == [path]


def test_a_path_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(InvalidArgumentError, match=r"cannot write .*folder"):
        write_page(tmp_path / "folder", render([]))
    assert list(tmp_path.iterdir()) == [tmp_path / "folder"]


def test_the_page_names_no_folder_of_the_store(tmp_path):
    graph = pair("Acme", "Kim", raw_data_location="file:///srv/store/a.txt")
    write_page(tmp_path / "a.html", render([Cluster("kim", False, graph)]))
    assert "/srv/store" not in (tmp_path / "a.html").read_text("utf-8")


def test_no_text_adds_markup_to_the_file(tmp_path):
    def markup(text):
        write_page(
            tmp_path / "a.html", render([Cluster(text, False, pair(text, text, text, note=text))])
        )
        return (tmp_path / "a.html").read_text("utf-8").count("<")

    assert {markup(text) for text in HOSTILE} == {markup("plain")}


@pytest.fixture
def show(browser, tmp_path):
    """Open clusters as a page. The test fails on any other request, and on any script error."""
    path = tmp_path / "graph.html"
    page = browser.new_page(offline=True)
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: line.type == "error" and errors.append(line.text))

    def show(*clusters):
        write_page(path, render(clusters))
        page.goto(path.as_uri())
        page.locator("#status", has_text="Laying out").wait_for(state="hidden")
        return page

    show.errors = errors
    yield show
    page.close()
    assert set(requests) == {path.as_uri()}
    assert errors == []


def hover(page, *numbers):
    """Point midway between the nodes at these positions, and read the tooltip."""
    points = page.evaluate("ids => ids.map(id => network.canvasToDOM(nodes[id]))", list(numbers))
    box = page.locator("#graph").bounding_box()
    page.mouse.move(*(box[axis] + sum(p[axis] for p in points) / len(points) for axis in "xy"))
    tip = page.locator("#tip")
    return tip.locator("h2, small, dt, dd").all_text_contents() if tip.is_visible() else None


@pytest.mark.servers
def test_hovering_shows_the_properties_of_a_node_or_an_edge(show):
    page = show(Cluster("kim", False, pair("Acme", "Borealis", since=2024, unset=None)))
    assert hover(page, 0) == ["Acme", "Entity · Session kim", "since", "2024", "memory", "chunk"]
    assert hover(page, 0, 1) == ["Acme → supplies → Borealis", "Session kim", "since", "2024"]
    assert hover(page, 2) is None
    page.check("#plumbing")
    assert hover(page, 2) == ["chunk", "DocumentChunk · Session kim"]


@pytest.mark.servers
def test_clusters_stand_apart_and_a_common_entity_links_them(show):
    page = show(
        Cluster("kim", False, pair("Acme", "Kim")),
        Cluster("shared", True, pair("acme", "Borealis")),
        *(Cluster(f"user {number}", False, pair("Lee", "Oslo")) for number in range(12)),
    )
    legend = page.locator("#legend li").all_text_contents()
    assert legend[:2] == ["Session kim2 entities", "Shared knowledge2 entities"]
    discs = page.evaluate("clusters.map(c => [[c.x, c.y], c.radius, c.colour])")
    assert all(dist(a[0], b[0]) > a[1] + b[1] for a, b in combinations(discs, 2))
    assert [colour for _, _, colour in discs].count(discs[1][2]) == 1
    assert hover(page, 0, 3) == ["Acme → same entity → acme", "Session kim and Shared knowledge"]


@pytest.mark.servers
@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_text_stays_text(show, text):
    page = show(Cluster(text, False, pair(text, "Acme", text, **{text: text})))
    title = " ".join(text.split())
    assert hover(page, 0)[:4] == [title, f"Entity · Session {title}", text, text]
    assert hover(page, 0, 1) == [f"{title} → {title} → Acme", f"Session {title}", text, text]
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]


@pytest.mark.servers
def test_the_policy_blocks_any_other_script_or_load(show):
    page = show()
    blocked = page.evaluate("""() => new Promise(done => {
        const seen = [];
        document.onsecuritypolicyviolation = e => seen.push(e.effectiveDirective) > 1 && done(seen);
        document.body.append(element("script", "window.ran = 1"));
        fetch("data:,text").catch(() => {});
    })""")
    assert sorted(blocked) == ["connect-src", "script-src-elem"]
    assert page.evaluate("window.ran") is None
    show.errors.clear()


@pytest.mark.servers
def test_a_memory_with_no_entity_still_shows(show):
    graph = Graph(nodes=[Node(id="1", label="hives", type="DocumentChunk")])
    assert hover(show(Cluster("kim", False, graph)), 0) == ["hives", "DocumentChunk · Session kim"]


@pytest.mark.servers
def test_the_user_is_at_the_centre_and_no_label_covers_another(show):
    names = ["user", *(f"{'Long name ' * (n % 3)}{n}" for n in range(80))]
    old = {"superseded_by": "a later memory"}
    graph = Graph(
        nodes=[Node(id=name, label=name, type="Entity") for name in names],
        edges=[
            Edge(source="user", target=names[1], label="lives_in", properties=old),
            *(Edge(source="user", target=name, label="works_at") for name in names[2:40]),
            *(Edge(source="user", target=name, label="mentions") for name in names[30:]),
        ],
    )
    page = show(Cluster("kim", False, graph), Cluster("shared", True, Graph()))
    drawn = page.evaluate("nodes.map(({x, y, caption, box}) => ({x, y, caption, ...box}))")
    assert (drawn[0]["x"], drawn[0]["y"]) == (0, 0)
    assert [drawn[n]["caption"] for n in (1, 35, 50)] == ["lives in (earlier)", "works at", ""]
    for upper, lower in combinations(sorted(drawn, key=lambda node: node["y"]), 2):
        beside = abs(upper["x"] - lower["x"]) + 1 >= (upper["width"] + lower["width"]) / 2
        assert beside or upper["y"] + upper["below"] <= lower["y"] - lower["above"] + 1


@pytest.mark.servers
def test_an_empty_graph_says_so(show):
    for clusters in ([], [Cluster("kim", False, Graph()), Cluster("shared", True, Graph())]):
        assert "The graph is empty" in show(*clusters).inner_text("#status")


@pytest.mark.servers
def test_an_entity_can_be_found_among_thousands(show):
    graph = Graph(
        nodes=[Node(id=str(n), label=f"firm {n}.", type="Entity") for n in range(4000)],
        edges=[Edge(source=str(n), target=str(n // 5), label="owns") for n in range(4000)],
    )
    page = show(Cluster("shared", True, graph), Cluster("kim", False, Graph()))
    page.fill("#find", "Firm 3210.")
    assert hover(page, 3210) == ["firm 3210.", "Entity · Shared knowledge"]


def test_a_page_never_replaces_a_file_of_another_kind(tmp_path):
    (path := tmp_path / "ledger.sqlite").write_text("memories")
    with pytest.raises(InvalidArgumentError, match=r"is not an \.html file"):
        write_page(path, render([]))
    assert path.read_text() == "memories"
