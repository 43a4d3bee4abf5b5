"""Each route does its job, and answers bad input with a cause."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage

from tests.server.serving import ok
from tests.skills import samples


def texts(records):
    return [each["text"] for each in records]


def test_what_is_added_over_http_is_the_librarys_memory(api, memory, user):
    fields = {"key": "diet", "author": "Kim", "node_set": ["food"], "metadata": {"org": {"id": 7}}}
    added = ok(api.post("/v1/memories", json={"text": "Shellfish gives me hives", **fields}))
    session = memory.session(user)
    assert added.items() >= fields.items()
    assert [each.id for each in session.list()] == [added["id"]]
    session.add("My bicycle is green")
    hits = ok(api.post("/v1/search", json={"query": "hives from shellfish"}))
    assert [hit["id"] for hit in hits] == [h.id for h in session.search("hives from shellfish")]
    assert hits[0]["id"] == added["id"] and hits[0]["signals"]


def test_a_memory_is_corrected_pinned_restored_and_deleted(api):
    path = "/v1/memories/" + ok(api.post("/v1/memories", json={"text": "My desk is 4B"}))["id"]
    assert ok(api.patch(path, json={"text": "My desk is 7C"}))["version"] == 2
    assert texts(ok(api.get(f"{path}/history"))) == ["My desk is 4B", "My desk is 7C"]
    assert ok(api.put(f"{path}/pin"))["pinned"]
    assert "7C" in ok(api.get("/v1/profile"))["profile"]
    assert not ok(api.delete(f"{path}/pin"))["pinned"]
    assert ok(api.post(f"{path}/restore"))["text"] == "My desk is 4B"
    assert ok(api.delete(path)) == {"deleted": 1}
    assert [api.get(path).status_code, api.delete(path).status_code] == [404, 404]


def test_the_same_filters_narrow_a_list_a_count_a_search_and_a_delete(api, memory, user):
    memory.session(user).add_many({"text": f"Tea {n}", "metadata": {"rank": n}} for n in range(5))
    metadata = {"rank": {"$lt": 2}}
    query = {"metadata": json.dumps(metadata)}
    assert texts(ok(api.get("/v1/memories", params=query))) == ["Tea 0", "Tea 1"]
    assert ok(api.get("/v1/memories/count", params=query)) == {"count": 2}
    hits = ok(api.post("/v1/search", json={"query": "tea", "metadata": metadata}))
    assert sorted(texts(hits)) == ["Tea 0", "Tea 1"]
    assert ok(api.post("/v1/memories/delete", json={"metadata": metadata})) == {"deleted": 2}
    first = ok(api.get("/v1/memories", params={"limit": 2, "newest_first": True}))
    rest = ok(api.get("/v1/memories", params={"after": first[-1]["id"], "newest_first": True}))
    assert texts(first + rest) == ["Tea 4", "Tea 3", "Tea 2"]


@pytest.mark.parametrize(
    "body",
    [{}, {"nodeset": "a"}, {"node_set": []}, {"metadata": {}}, {"ids": [], "kind": "fact"}],
    ids=str,
)
def test_a_delete_that_names_nothing_deletes_nothing(api, memory, user, body):
    memory.session(user).add("Keep me")
    assert api.post("/v1/memories/delete", json=body).status_code == 422
    assert memory.session(user).count() == 1


def test_a_mistyped_parameter_is_refused_and_does_not_widen_the_call(api, memory, user):
    memory.session(user).add("Keep me")
    for method, path in [("GET", "/v1/memories"), ("DELETE", "/v1/session")]:
        refused = api.request(method, path, params={"user_id": "someone"})
        assert refused.status_code == 422 and "user_id" in refused.text
    assert memory.session(user).count() == 1


def test_context_is_what_the_library_would_show(api, memory, user):
    session = memory.session(user)
    session.add("I am allergic to penicillin", at="2026-03-04T23:30:00Z")
    messages = [{"role": "user", "content": "Which antibiotic can I take?"}]
    for zone, day in [(None, "2026-03-04"), ("Asia/Tokyo", "2026-03-05")]:
        shown = ok(api.post("/v1/context", json={"messages": messages, "timezone": zone}))
        expected = session.using(timezone=zone).context(messages)
        assert (shown["profile"], shown["recalled"]) == (expected.profile, expected.recalled)
        assert day in shown["profile"] and "penicillin" in shown["profile"]
    assert session.count() == 1


def test_messages_are_recorded_once_and_cleared_with_their_memories(api, memory, user):
    turn = [
        {"role": "user", "content": "I keep bees in Leeds", "id": "1"},
        {"role": "assistant", "content": "Noted.", "id": "2"},
    ]
    body, thread = {"thread_id": "a/b?c", "messages": turn}, {"thread_id": "a/b?c"}
    assert [ok(api.post("/v1/messages", json=body))["added"] for _ in range(2)] == [2, 0]
    assert ok(api.get("/v1/threads")) == [{"id": "a/b?c", "preview": "I keep bees in Leeds"}]
    last = ok(api.get("/v1/messages", params=thread | {"limit": 1}))
    first = ok(api.get("/v1/messages", params=thread | {"before": last["earlier"]}))
    assert [each["role"] for each in first["messages"] + last["messages"]] == ["user", "assistant"]
    assert "I keep bees in Leeds" in texts(ok(api.post("/v1/search", json={"query": "bees"})))
    ok(api.delete("/v1/messages", params=thread))
    assert memory.session(user).count() == 0


def test_a_transcript_has_the_memories_that_each_reply_was_shown(api, memory, user):
    session = memory.session(user)
    fact = session.add("I keep bees")
    turn = [HumanMessage("What do I keep?", id="q"), AIMessage("Insects.", id="a")]
    session.conversation("t").record(turn, shown=[fact])
    found = ok(api.get("/v1/messages", params={"thread_id": "t"}))
    assert [each["shown"] for each in found["messages"]] == [[], [fact.id]]
    assert found["memories"][fact.id]["text"] == "I keep bees"


def test_an_upload_replaces_the_document_of_its_name(api):
    for price in (40, 45):
        file = ("prices.csv", f"item,price\nKayak,{price}\n".encode())
        ok(api.post("/v1/documents", files={"file": file}, data={"node_set": ["shop"]}))
    assert ok(api.get("/v1/documents")) == [{"name": "prices.csv", "passages": 1}]
    [passage] = ok(api.get("/v1/memories", params={"node_set": "shop"}))
    assert "45" in passage["text"]
    broken = api.post("/v1/documents", files={"file": ("prices.json", b"{")})
    assert broken.status_code == 422 and "JSON" in broken.text
    assert ok(api.delete("/v1/documents", params={"name": "prices.csv"})) == {"deleted": 1}
    assert api.delete("/v1/documents", params={"name": "prices.csv"}).status_code == 404


def test_no_upload_reads_a_path_on_the_server(api, tmp_path):
    (private := tmp_path / "private.txt").write_text("The vault code is 4471")
    assert api.post("/v1/documents", data={"file": str(private)}).status_code == 422
    file = (str(private), str(private).encode())
    ok(api.post("/v1/documents", files={"file": file}, data={"name": str(private)}))
    assert "4471" not in api.get("/v1/export").text.replace(str(private), "")


def test_an_export_loads_again_and_holds_no_token(api, memory, user, tmp_path):
    memory.session(user).add("I keep bees")
    (path := tmp_path / "export.jsonl").write_bytes(api.get("/v1/export").content)
    assert memory.session(f"{user}-copy").import_(path) == 1
    memory.export(whole := tmp_path / "whole.jsonl")
    assert not any(each.id in whole.read_text() + path.read_text() for each in memory.tokens.list())


def test_an_admin_names_the_session(admin, memory, user):
    assert "?session=" in admin.post("/v1/memories", json={"text": "Whose?"}).text
    assert admin.post("/v1/memories?session=", json={"text": "Whose?"}).status_code == 422
    for name in (f"{user}/a b", f"{user}/é"):
        ok(admin.post("/v1/memories", params={"session": name}, json={"text": "Mine"}))
        assert memory.session(name).count() == 1
    page = {"prefix": user, "after": f"{user}/a b"}
    assert [each["id"] for each in ok(admin.get("/v1/sessions", params=page))] == [f"{user}/é"]
    shared = ok(admin.post("/v1/memories?space=shared", json={"text": "Ours"}))
    assert memory.shared.delete(shared["id"]) == 1
    assert memory.default.count() == 0


def test_an_admin_decides_on_proposals(admin, memory):
    memory.skills.add(samples.OLD)
    first, second = (samples.propose(memory.skills, samples.NEW + end) for end in ("", "More.\n"))
    assert "+2. Check" in ok(admin.get("/v1/proposals?status=proposed"))[0]["diff"]
    assert ok(admin.post(f"/v1/proposals/{second.id}/reject"))["status"] == "rejected"
    assert ok(admin.post(f"/v1/proposals/{first.id}/approve"))["version"] == 2
    assert admin.post(f"/v1/proposals/{second.id}/approve").status_code == 409
    assert ok(admin.get("/v1/skills"))[0]["markdown"] == samples.NEW


def test_metrics_count_requests_and_name_no_user(api, admin, connect, user):
    ok(api.post("/v1/memories", json={"text": "I keep bees"}))
    assert ok(connect().get("/health")) == {"status": "ok"}
    metrics = admin.get("/metrics").text
    assert 'request_seconds_count{route="add",status="200"}' in metrics
    assert f"langgraph_memory_pending {ok(admin.get('/v1/status'))['pending']}" in metrics
    assert user not in metrics and "bees" not in metrics


def test_a_wait_that_runs_out_is_a_gateway_timeout(api, memory, user):
    memory.session(user).add("Mara Voss works at Borealis")
    assert api.get("/v1/graph", params={"timeout": 0.01}).status_code == 504


ODD_TEXT = st.sampled_from(["", " ", "\0", "\ud800", "x" * 2_000, "user", "fact", "0001-01-01"])
ODD = st.recursive(
    ODD_TEXT | st.sampled_from([None, True, -1, 0, 1.5, 10**30, 1e308, float("nan")]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["role", "content", "type", "id", "$lt"]), inner)
    ),
    max_leaves=4,
)
GOOD = {
    "/v1/memories": ("NewMemory", {"text": "Tea"}),
    "/v1/search": ("Search", {"query": "tea"}),
    "/v1/memories/delete": ("Deletion", {}),
    "/v1/context": ("Turn", {"messages": "Tea?"}),
    "/v1/messages": ("NewMessages", {"thread_id": "t", "messages": []}),
}


@pytest.mark.parametrize("path", GOOD)
def test_an_odd_value_in_any_field_is_used_or_refused_with_a_cause(api, path):
    schema, good = GOOD[path]
    fields = list(ok(api.get("/openapi.json"))["components"]["schemas"][schema]["properties"])
    message = st.dictionaries(st.sampled_from(["role", "content", "id", "name", "tool_calls"]), ODD)
    messages = message.map(lambda odd: [{"role": "user", "content": "Tea", **odd}])

    @settings(max_examples=100)
    @given(st.sampled_from(fields), ODD | messages)
    def check(field, value):
        body = json.dumps(good | {field: value})
        response = api.post(path, content=body, headers={"Content-Type": "application/json"})
        assert response.status_code in (200, 422), response.text
        assert response.is_success or isinstance(response.json()["detail"], str)

    check()
    ok(api.get("/v1/memories"))
    ok(api.get("/v1/messages", params={"thread_id": "t"}))


@pytest.mark.parametrize("headers", [{}, {"Content-Type": "application/x-www-form-urlencoded"}])
def test_json_under_another_content_type_is_refused_with_the_cause(api, headers):
    refused = api.post("/v1/memories", content='{"text": "Tea"}', headers=headers)
    assert refused.status_code == 422 and "Content-Type: application/json" in refused.text
