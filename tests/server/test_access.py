"""Who gets an answer: tokens, hosts, origins and sizes."""

import re
import socket

import httpx
import pytest
from langchain_core.messages import AIMessage, HumanMessage

from langgraph_memory import InvalidArgumentError, Memory, NotFoundError
from langgraph_memory.server import create_app
from langgraph_memory.server.guard import BODY_BYTES, UPLOAD_BYTES
from tests.server.serving import bearer, ok, serving
from tests.skills import samples
from tests.stores import places_holding

SECRET = "Zorbulax"
OPEN = {"/health"}


@pytest.fixture(scope="module")
def owned(memory):
    """The ids of what the session `owner` and the store hold, by the path that takes each."""
    owner = memory.session("owner")
    record = owner.update(owner.add(f"I dislike {SECRET}").id, f"I am allergic to {SECRET}")
    turn = [HumanMessage(f"Where is {SECRET}?", id="q"), AIMessage(f"{SECRET} left.", id="a")]
    owner.conversation("t").record(turn, shown=[record])
    owner.ingest(f"{SECRET} owes 40 euros.".encode(), name="debts.txt")
    memory.skills.add(samples.OLD + SECRET)
    proposal = samples.propose(memory.skills)
    token = memory.tokens.verify(memory.tokens.create("owner", name=SECRET))
    return {"memories": record.id, "proposals": proposal.id, "tokens": token.id}


def every_call(client, owned, **naming):
    """Call each route of the OpenAPI document with valid arguments that aim at `owner`'s data."""
    bodies = {
        "add": {"text": "Planted"},
        "search": {"query": "What am I allergic to?"},
        "delete_many": {"ids": [owned["memories"]]},
        "update": {"text": "Planted"},
        "context": {"messages": "What am I allergic to?"},
        "append": {"thread_id": "t", "messages": [{"role": "user", "content": "Planted"}]},
        "create_token": {"admin": True},
    }
    values = {"thread_id": "t", "name": "debts.txt", "timeout": 0.01}
    calls = [
        (path, method, operation)
        for path, methods in ok(client.get("/openapi.json"))["paths"].items()
        for method, operation in methods.items()
        if path not in OPEN
    ]
    assert len(calls) > 30
    # Erasing goes last, because it revokes the caller's token.
    for path, method, operation in sorted(calls, key=lambda call: call[0] == "/v1/session"):
        names = {each["name"] for each in operation.get("parameters", ())}
        upload = (
            {"file": ("debts.txt", b"Planted")} if operation["operationId"] == "upload" else None
        )
        response = client.request(
            method,
            path.format(id=owned[path.split("/")[2]]) if "{id}" in path else path,
            params={name: values[name] for name in names & values.keys()} | naming,
            json=bodies.get(operation["operationId"]),
            files=upload,
        )
        yield f"{method} {path}", response


@pytest.fixture
def untouched(memory, owned, tmp_path):
    """Fails the test if the owner's data, a proposal or the owner's token changes."""

    def state():
        owner = memory.session("owner")
        tokens = [each for each in memory.tokens.list() if each.admin or each.session_id == "owner"]
        records = [(each.id, each.text, each.pinned) for each in owner.list()]
        return records, owner.conversation("t").messages(), memory.skills.proposals(), tokens

    before = state()
    yield
    assert state() == before


@pytest.mark.parametrize("kind", ["none", "made up", "revoked", "its id", "revoked admin"])
def test_no_route_answers_without_a_good_token(connect, memory, owned, untouched, kind):
    token = {"none": None, "made up": "lgm_" + "a" * 43, "its id": owned["tokens"]}.get(kind)
    if kind.startswith("revoked"):
        token = (
            memory.tokens.create(admin=True) if "admin" in kind else memory.tokens.create("owner")
        )
        ok(connect(token).get("/v1/me"))
        memory.tokens.revoke(token)
    client = connect(token)
    for call, response in every_call(client, owned, session="owner"):
        assert response.status_code == 401 and SECRET not in response.text, call
    for path in ("/mcp", "/mcp/", "/v1/", "/nothing", "/console/%2e%2e/v1/me", "//v1/me"):
        assert client.post(client.base_url.copy_with(raw_path=path.encode())).status_code in (
            401,
            405,
        )


@pytest.mark.parametrize(
    "naming", [{"session": "owner"}, {"space": "shared"}, {"space": "default"}]
)
def test_a_users_token_cannot_name_another_session(api, owned, untouched, naming):
    for call, response in every_call(api, owned, **naming):
        assert response.status_code == 403 or call == "get /v1/me", call
        assert SECRET not in response.text, call
    assert api.post("/mcp", params=naming, json={}).status_code == 403


def test_a_users_token_reaches_nothing_by_anothers_ids(api, owned, untouched):
    for call, response in every_call(api, owned):
        assert SECRET not in response.text, call
        assert response.status_code in (200, 204, 403, 404, 504), call
        assert "{id}" not in call or not response.is_success, call


def test_the_owners_own_token_does_reach_it(connect, memory, owned):
    client = connect(memory.tokens.create("owner"))
    for path in ("export", "memories", "profile", "messages?thread_id=t"):
        assert SECRET in client.get(f"/v1/{path}").text
    assert SECRET in client.post("/v1/search", json={"query": "What am I allergic to?"}).text


def test_a_user_reads_the_shared_knowledge_and_cannot_change_it(api, memory):
    shared = memory.shared.add("The canteen closes at three")
    [hit] = ok(api.post("/v1/search", json={"query": "canteen"}))
    assert hit["shared"]
    assert api.delete(f"/v1/memories/{shared.id}").status_code == 404
    assert memory.shared.delete(shared.id) == 1


def test_what_needs_no_token_holds_no_data_and_loads_nothing_from_elsewhere(connect, owned):
    client = connect()
    for path in ("/", "/docs", "/openapi.json", "/health", "/console/main.js"):
        response = client.get(path)
        assert response.is_success and SECRET not in response.text
        assert "default-src 'self'" in response.headers["content-security-policy"]
        assert not re.search(r"""(src|href)=["'](https?:)?//""", response.text)
    assert client.get("/console/%2e%2e/app.py").status_code == 404


@pytest.mark.parametrize(
    "headers, status",
    [
        ({"Host": "evil.example"}, 421),
        ({"Host": "localhost.evil.example", "Origin": "http://localhost.evil.example"}, 421),
        ({"Host": "[", "Origin": "http://["}, 421),
        ({"Origin": "https://evil.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:80", "Origin": "http://localhost:80"}, 200),
        ({"Host": "memory.example", "Origin": "https://memory.example"}, 200),
    ],
    ids=str,
)
def test_another_sites_page_is_refused_even_with_a_token(api, headers, status):
    assert api.get("/v1/me", headers=headers).status_code == status
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    assert api.post("/mcp", json=ping, headers=headers).status_code == status


@pytest.mark.parametrize(
    "path, limit",
    [("/v1/memories", BODY_BYTES), ("/mcp", BODY_BYTES), ("/v1/documents", UPLOAD_BYTES)],
)
def test_an_oversized_body_is_refused_before_it_is_sent(url, token, path, limit):
    with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as connection:
        head = f"Host: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: {limit + 1}"
        connection.sendall(f"POST {path} HTTP/1.1\r\n{head}\r\n\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_body_of_no_stated_size_is_cut_off_at_the_limit(api):
    chunks = (b" " * 1_000_000 for _ in range(BODY_BYTES // 1_000_000 + 1))
    assert api.post("/v1/memories", content=chunks).status_code == 413


def test_the_largest_memory_fits_even_when_every_character_is_escaped(api):
    body = '{"text": "%s"}' % (r"\u0061\u0020" * 500_000)
    added = api.post("/v1/memories", content=body, headers={"Content-Type": "application/json"})
    ok(api.delete(f"/v1/memories/{ok(added)['id']}"))


def test_the_store_keeps_no_token_and_erasing_a_user_revokes_theirs(
    api, admin, token, memory, location, user
):
    ok(api.post("/v1/memories", json={"text": "I keep bees"}))
    assert places_holding(location, token) == []
    ok(api.delete("/v1/session"))
    assert api.post("/v1/memories", json={"text": "I am back"}).status_code == 401
    assert user not in admin.get("/v1/tokens").text
    memory.session(user).flush()
    assert places_holding(location, user) == []


def test_an_admin_makes_and_revokes_tokens(admin, connect, user):
    client = connect(ok(admin.post("/v1/tokens", json={"session_id": user}))["token"])
    me = ok(client.get("/v1/me"))
    assert (me["session_id"], me["admin"]) == (user, False)
    ok(admin.delete(f"/v1/tokens/{me['id']}"))
    assert client.get("/v1/me").status_code == 401


def test_a_missing_id_makes_no_admin_and_a_short_one_revokes_nothing(memory, token):
    for arguments in ({}, {"session_id": None}, {"session_id": "kim", "admin": True}):
        with pytest.raises(InvalidArgumentError):
            memory.tokens.create(**arguments)
    for id in ("%" * 12, "_" * 12, memory.tokens.verify(token).id[:4]):
        with pytest.raises(NotFoundError):
            memory.tokens.revoke(id)
    assert memory.tokens.verify(token)


def test_a_store_that_fails_is_unhealthy_and_is_not_named(tmp_path):
    memory = Memory(tmp_path / "private-place", worker="external")
    headers = bearer(memory.tokens.create("kim"))
    with serving(create_app(memory)) as url:
        memory.close()
        for path in ("/health", "/v1/memories"):
            response = httpx.get(url + path, headers=headers, trust_env=False)
            assert response.status_code == 503 and "private-place" not in response.text
