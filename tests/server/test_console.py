"""Each job of the console, done in Chromium, with hostile text in every field."""

import json
from pathlib import Path
from urllib.parse import urlencode

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langgraph_memory.server import create_app
from langgraph_memory.testing import tool_call
from tests.server.serving import serving
from tests.skills import samples

pytestmark = pytest.mark.servers
expect = pytest.importorskip("playwright.sync_api").expect  # The wheel's own tests have none.

HOSTILE = (
    """<img src=x onerror=window.ran=1></pre><script>window.ran=1</script>"'`${a}&#x=%2F?/.."""
)
WIDE = "W" * 300
TABS = ["memories", "profile", "threads", "try", "graph", "documents"]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def memory(graph_memory):
    return graph_memory


@pytest.fixture(scope="module")
def url(memory):
    with serving(create_app(memory)) as address:
        yield address


@pytest.fixture
def session(memory, user):
    return memory.session(f"{user} {HOSTILE}")


@pytest.fixture
def page(browser, url, memory):
    """Signed in as an admin. A script error, new markup or a foreign request fails the test."""
    page = browser.new_page()
    page.set_default_timeout(60_000)
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
    page.goto(f"{url}/#token={memory.tokens.create(admin=True)}")
    expect(page.get_by_role("heading", name="Users")).to_be_visible()
    yield page
    assert page.evaluate("window.ran") is None
    assert page.locator("img[src=x], #app script").count() == 0
    page.close()
    assert [each for each in requests if not each.startswith((url, "blob:", "data:"))] == []
    assert errors == []


def go(page, /, **place):
    """Open a screen, and wait until it has loaded."""
    page.evaluate(
        """(hash) => new Promise((changed) => {
            addEventListener("hashchange", changed, { once: true });
            location.hash = hash;
        })""",
        urlencode(place),
    )
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def click(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def agree(page, name):
    click(page.get_by_role("dialog"), name)
    expect(page.get_by_role("dialog")).to_have_count(0)


def rows(page):
    return page.locator("main .rows > li")


def test_the_link_leaves_the_address_and_a_bad_token_is_explained(page, memory, user):
    assert "lgm_" not in page.url
    page.reload()
    click(page, "Sign out")
    assert page.evaluate("localStorage.length") == 0
    for token, outcome in [("lgm_wrong", "unknown or revoked"), (memory.tokens.create(user), user)]:
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text(outcome)


def test_users_are_found_and_paged(page, memory, session, user):
    session.add("I keep bees")
    for number in range(51):
        memory.session(f"{user}-{number:02}").conversation("t").register()
    page.get_by_role("searchbox").fill(f"{user}-")
    expect(rows(page).first).to_contain_text(f"{user}-00")
    click(page, "Show more")
    expect(rows(page)).to_have_count(51)
    page.get_by_role("searchbox").fill(session.id)
    expect(rows(page)).to_have_count(1)
    rows(page).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(session.id)
    expect(rows(page)).to_contain_text("I keep bees")


def test_a_memory_is_added_pinned_corrected_restored_and_deleted(page, session):
    go(page, session=session.id)
    expect(page.locator("main")).to_contain_text("No memories yet")
    click(page, "Add a memory")
    page.get_by_label("Text").fill(" ")
    click(page, "Add")
    expect(page.get_by_role("dialog")).to_contain_text("blank")
    page.get_by_label("Text").fill(HOSTILE)
    agree(page, "Add")
    click(page, "Pin")
    expect(rows(page)).to_contain_text("pinned")
    click(page, "Correct")
    page.get_by_label("Text").fill(f"New {HOSTILE}")
    agree(page, "Save")
    expect(rows(page).locator(".text")).to_have_text(f"New {HOSTILE}")
    assert [(each.text, each.pinned) for each in session.list()] == [(f"New {HOSTILE}", True)]
    click(page, "History")
    agree(page, "Restore the earlier text")
    expect(rows(page).locator(".text")).to_have_text(HOSTILE)
    click(page, "Delete")
    page.keyboard.press("Enter")  # The focus is on Cancel.
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert session.count() == 1
    click(page, "Delete")
    agree(page, "Delete")
    expect(page.locator("main")).to_contain_text("No memories yet")
    assert session.count() == 0


def test_memories_are_searched_and_filtered(page, session):
    marks = dict.fromkeys(["key", "author", "thread_id", "node_set"], HOSTILE)
    session.add("Shellfish gives me hives", metadata={HOSTILE: HOSTILE}, **marks)
    session.add("My bicycle is green")
    go(page, session=session.id)
    page.get_by_role("searchbox").fill("bicycle")
    expect(rows(page).filter(has_text="Shellfish")).to_have_count(0)
    page.get_by_role("searchbox").fill("")
    expect(rows(page)).to_have_count(2)
    click(page, "Filters")
    for label in ("Label", "Author", "Thread"):
        page.get_by_label(label, exact=True).fill(HOSTILE)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Filters (3)")).to_be_visible()
    expect(rows(page)).to_have_count(1)
    expect(rows(page)).to_contain_text(f"by {HOSTILE}")
    click(page, "History")
    expect(page.get_by_role("dialog")).to_contain_text(json.dumps(HOSTILE))


def test_the_profile_and_a_tried_message_are_what_the_model_gets(page, memory, session):
    session.add(f"I am allergic to penicillin {HOSTILE}", pinned=True)
    shared = memory.shared.add(f"The ferry to Skye leaves at nine. {HOSTILE}")
    memory.flush()
    go(page, session=session.id, tab="profile")
    assert page.locator(".prompt").text_content() == session.profile()
    expect(page.locator(".signals")).to_contain_text("pinned")
    go(page, session=session.id, tab="try")
    message = f"When does the ferry to Skye leave? {HOSTILE}"
    page.get_by_label("A message").fill(message)
    page.keyboard.press("Enter")
    expect(page.locator(".prompt")).to_have_count(2)
    context = session.context(message)
    assert page.locator(".prompt").all_text_contents() == [context.recalled, context.profile]
    expect(rows(page).filter(has_text="ferry").locator(".signals div").first).to_be_visible()
    assert session.count() == 1
    memory.shared.delete(shared.id)


def test_a_thread_says_what_each_reply_was_shown(page, session):
    fact, call = session.add(f"I keep bees {HOSTILE}"), tool_call("look", text=HOSTILE)
    turn = [
        HumanMessage(f"What do I keep? {HOSTILE}", id="q", name=HOSTILE),
        call,
        ToolMessage(HOSTILE, tool_call_id=call.tool_calls[0]["id"]),
        AIMessage(f"Insects {HOSTILE}", id="a"),
    ]
    session.conversation(HOSTILE).record(turn, shown=[fact])
    go(page, session=session.id, tab="threads")
    rows(page).filter(has_text="What do I keep?").click()
    expect(page.locator(".bubble")).to_have_count(4)
    page.get_by_text("Was shown 1 memory").last.click()
    expect(page.locator("details[open]")).to_contain_text(fact.text)
    click(page, "Delete thread")
    agree(page, "Delete")
    expect(page.locator("main")).to_contain_text("No threads yet")
    assert [each.id for each in session.list()] == [fact.id]


def test_the_graph_is_drawn_searched_and_downloaded(page, session):
    session.add_many(["Mara Voss works at Borealis Ltd.", "Ines Brandt lives in Porto."])
    session.add("I live in Leeds.", author=HOSTILE)
    go(page, session=session.id, tab="graph")
    expect(page.locator(".facts")).to_contain_text("onerror")
    page.locator(".sketch g", has_text="Mara Voss").locator("circle").click()
    expect(rows(page)).to_have_text(["Mara Voss works at Borealis Ltd"])
    with page.expect_download() as download:
        click(page, "Download the full graph")
    assert "Ines Brandt" in Path(download.value.path()).read_text()


def test_a_document_is_uploaded_read_and_removed(page, session):
    name = f"{HOSTILE.replace('/', '')}.txt"
    session.add("I keep bees")
    go(page, session=session.id, tab="documents")
    click(page, "Upload a document")
    file = {"name": "broken.json", "mimeType": "text/plain", "buffer": b"{"}
    page.get_by_label("File").set_input_files(file)
    click(page, "Upload")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("JSON")
    page.get_by_label("File").set_input_files(file | {"name": name, "buffer": HOSTILE.encode()})
    agree(page, "Upload")
    assert session.sources() == [name]
    page.get_by_role("link", name="1 passage").click()
    expect(rows(page).locator(".text")).to_have_text([HOSTILE])
    page.go_back()
    click(page, "Remove")
    agree(page, "Remove")
    expect(page.locator("main")).to_contain_text("No documents yet")
    assert session.sources() == []


def test_a_proposal_shows_its_diff_with_nothing_hidden_and_is_decided(page, memory):
    memory.skills.add(samples.OLD)
    samples.propose(memory.skills, f"{samples.OLD}{HOSTILE}\u202e\U000e0041\n", rationale=HOSTILE)
    samples.propose(memory.skills)
    go(page, page="skills")
    hostile = page.locator(".card", has_text="onerror")
    expect(hostile.locator(".added")).to_have_text(f"+{HOSTILE}\\u{{202e}}\\u{{e0041}}")
    click(hostile, "Reject")
    agree(page, "Reject")
    expect(hostile).to_have_count(0)
    click(page, "Approve")
    expect(page.locator("main")).to_contain_text("No proposal waits")
    assert memory.skills.get(samples.NAME).markdown == samples.NEW
    memory.skills.delete(samples.NAME)


def test_health_shows_the_queue_and_recovers_from_a_lost_server(page, memory):
    page.route("**/v1/status*", lambda route: route.abort())
    go(page, page="health")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.unroute("**/v1/status*")
    click(page, "Try again")
    expect(page.locator(".banner")).to_contain_text("Healthy")
    parked = memory.status().model_dump(mode="json") | {"failed": 2, "last_error": HOSTILE}
    page.route("**/v1/status*", lambda route: route.fulfill(json=parked))
    click(page, "Refresh")
    expect(page.locator("main pre")).to_have_text(HOSTILE)
    click(page, "Retry")
    expect(page.get_by_role("status")).to_contain_text("Queued 0 memories")


def test_a_token_is_made_and_revoked(page, memory, session, user):
    go(page, page="tokens")
    click(page, "New token")
    page.get_by_label("The id of").fill(session.id)
    page.get_by_label("What it is for").fill(HOSTILE)
    click(page, "Create")
    secret = page.get_by_label("Token", exact=True).input_value()
    assert memory.tokens.verify(secret).session_id == session.id
    agree(page, "Close")
    click(rows(page).filter(has_text=user), "Revoke")
    agree(page, "Revoke")
    assert memory.tokens.verify(secret) is None


def test_a_user_sees_exports_and_erases_only_their_own(page, url, memory, session, user):
    session.add("I keep bees")
    memory.session(user).add("My PIN is 4471")
    page.goto(f"{url}/#token={memory.tokens.create(session.id)}")
    expect(page.get_by_role("navigation", name="Main").get_by_role("link")).to_have_text(
        ["My memory"]
    )
    for place in ({"session": user}, {"page": "tokens"}, {"space": "shared"}):
        go(page, **place)
        expect(rows(page).locator(".text")).to_have_text(["I keep bees"])
    with page.expect_download() as download:
        click(page, "Export")
    assert "I keep bees" in Path(download.value.path()).read_text()
    click(page, "Erase")
    agree(page, "Erase everything")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert (session.count(), memory.session(user).count()) == (0, 1)


def test_the_keyboard_alone_reaches_and_pins_a_memory(page, session):
    session.add("I keep bees")
    go(page, session=session.id)
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.ariaLabel") == "Pin":
            break
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Unpin")).to_be_focused()


def test_no_screen_is_wider_than_a_phone(page, memory, user):
    session = memory.session(user + WIDE)
    session.add(f"I like {WIDE}", author=WIDE, node_set=WIDE, pinned=True)
    session.conversation(WIDE).append([("user", WIDE), ("assistant", WIDE)])
    session.ingest(WIDE.encode(), name=f"{WIDE}.txt")
    memory.tokens.create(session.id, name=WIDE)
    page.set_viewport_size({"width": 360, "height": 700})
    places = [{"page": name} for name in ("users", "skills", "health", "tokens")]
    places += [{"session": session.id, "tab": tab} for tab in TABS]
    for place in [*places, {"session": session.id, "tab": "threads", "thread": WIDE}]:
        go(page, **place)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, place


def test_the_openapi_page_lists_the_routes_with_no_network(page, url):
    page.goto(f"{url}/docs")
    expect(page.locator("body")).to_contain_text("/v1/search")
