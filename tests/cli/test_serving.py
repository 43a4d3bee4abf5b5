"""`serve` and `demo --serve`, as real processes."""

import json
import os
import socket
import sys

import httpx


def admin_client(link):
    url, _, token = link.partition("#token=")
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=120)


def test_only_the_first_serve_prints_a_link_that_signs_an_admin_in(cli, start):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in cli("serve", "--port", taken.getsockname()[1], code=1).stderr
    first = start("serve", "--port", 0)
    link = next(line for line in first.stdout if "#token=" in line).strip()
    assert link.startswith("http://127.0.0.1:")
    with admin_client(link) as client:
        assert client.post("v1/memories?session=kim", json={"text": "I keep bees"}).is_success
    assert "I keep bees" in cli("list", "-s", "kim").stdout
    first.terminate()
    assert (first.wait(timeout=60), first.stderr.read()) == (0, "")

    second = start("serve", "--port", 0, "--json")
    assert json.loads(second.stdout.readline())["sign_in"] is None


def test_serve_names_the_extra_that_it_needs(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "[server]" in cli("serve", code=1).stderr


def test_the_demo_serves_a_filled_store_and_leaves_nothing(start, memory, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    process = start("demo", "--serve", "--json", env={**os.environ, "TMPDIR": str(scratch)})
    with admin_client(json.loads(process.stdout.readline())["sign_in"]) as client:
        assert len(client.get("v1/sessions").json()) == 3
        assert len(client.get("v1/documents?space=shared").json()) == 2
        assert "+2. Look up" in client.get("v1/proposals").json()[0]["diff"]
        thread = client.get("v1/messages?session=alice&thread_id=porto-trip").json()
        assert "shellfish" in str(thread["memories"])
    process.terminate()
    assert process.wait(timeout=60) == 0
    assert [*scratch.glob("langgraph*")] == []
    assert memory.sessions() == []  # LANGGRAPH_MEMORY_LOCATION names this store.
