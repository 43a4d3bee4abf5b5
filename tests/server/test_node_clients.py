"""n8n's TypeScript SDK, and MCP's conformance suite. `.ci/mcp-clients` installs both."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from langgraph_memory.server import create_app
from tests.server.serving import serving

pytestmark = pytest.mark.servers

TOOLS = Path(__file__).parents[2] / ".ci" / "tools" / "mcp"
# The other scenarios call the suite's own sample tools and resources, or test features that this
# server does not offer: prompts, logging, completion, sampling, elicitation, subscriptions and
# streams of events.
SCENARIOS = [
    "server-initialize",
    "ping",
    "tools-list",
    "resources-list",
    "dns-rebinding-protection",
]


def node(*arguments, **options):
    assert TOOLS.is_dir(), "run .ci/mcp-clients first"
    command = ["node", *arguments]
    return subprocess.run(command, cwd=TOOLS, capture_output=True, text=True, **options)


def as_n8n(url, token):
    script = Path(__file__).with_name("n8n_client.mjs").read_text()
    variables = os.environ | {"MCP_URL": f"{url}/mcp", "MCP_TOKEN": token}
    return node("--input-type=module", input=script, env=variables)


def test_n8ns_sdk_uses_every_tool(url, token, memory, user):
    done = as_n8n(url, token)
    assert done.returncode == 0, done.stderr
    got = json.loads(done.stdout)
    assert len(got["tools"]) == 5 and got["errors"] == []
    assert "Miso" in got["found"].partition("<memories>")[2]
    assert "Tofu" in got["profile"].partition("<memories>")[2]
    assert memory.session(user).count() == 0


def test_n8ns_sdk_is_told_that_a_token_is_revoked(url, token, memory):
    memory.tokens.revoke(token)
    assert "unknown or revoked" in as_n8n(url, token).stderr


@pytest.fixture(scope="module")
def signed_url(memory):
    """The suite cannot send a token, so one is added to each request in front of the server."""
    app = create_app(memory)
    header = (b"authorization", f"Bearer {memory.tokens.create('conformance')}".encode())

    async def signing(scope, receive, send):
        await app(scope | {"headers": [*scope.get("headers", ()), header]}, receive, send)

    with serving(signing) as url:
        yield url


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_conformance(signed_url, scenario):
    arguments = ["server", "--url", f"{signed_url}/mcp", "--scenario", scenario]
    done = node("node_modules/.bin/conformance", *arguments)
    assert done.returncode == 0 and " 0 failed" in done.stdout, done.stdout + done.stderr
    assert "Passed: 0/" not in done.stdout, done.stdout
