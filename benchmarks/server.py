"""The server section: what HTTP and MCP add to a search, 64 clients, and the console's lists."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from itertools import islice
from statistics import median
from urllib.parse import urlsplit

import numpy as np

from benchmarks import loading, texts
from benchmarks.report import Target, number, ratio, targets
from benchmarks.run import Run
from benchmarks.texts import Texts
from benchmarks.timing import seconds
from langgraph_memory import Memory
from langgraph_memory.agents.toolkit import Toolkit
from langgraph_memory.ledger.sessions import changing, named
from langgraph_memory.memories import rows, writing
from tests.chromium import chromium

PACKAGES = ("fastapi", "uvicorn", "mcp")
CLIENTS = 64


@contextmanager
def _serving(location: str) -> Iterator[str]:
    """Run `serve` as its own process, and give the link that signs an admin in."""
    command = [sys.executable, "-m", "langgraph_memory", "serve", "--port", "0", "--json"]
    settings = {"LANGGRAPH_MEMORY_LOCATION": location, "LANGGRAPH_MEMORY_WORKER": "external"}
    with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())["sign_in"]
        finally:
            process.terminate()


class Client(HTTPConnection):
    """One connection. The standard library's client adds the least time of its own."""

    def __init__(self, link: str, token: str) -> None:
        super().__init__(urlsplit(link).netloc)
        self._headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }

    def _post(self, path: str, body: object) -> bytes:
        self.request("POST", path, json.dumps(body).encode(), self._headers)
        response = self.getresponse()
        answer = response.read()
        if response.status != 200:
            raise RuntimeError(f"{path} answered {response.status}: {answer!r}")
        return answer

    def rest(self, query: str) -> None:
        json.loads(self._post("/v1/search", {"query": query}))

    def mcp(self, query: str) -> None:
        tool = {"name": "search_tool", "arguments": {"query_text": query}}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": tool}
        if (result := json.loads(self._post("/mcp", call))["result"]).get("isError"):
            raise RuntimeError(result)


def _medians(calls: list[Callable[[str], object]], queries: list[str]) -> list[float]:
    """Each call's median in milliseconds. They take turns, so that noise meets them alike."""
    spans = [[seconds(partial(call, query)) for call in calls] for query in queries]
    return [1000 * median(column) for column in zip(*spans, strict=True)]


def _searches(run: Run) -> list[Target]:
    size, calls, each = run.size((1_000, 300, 15), (100, 20, 2))
    work, found = Texts(run.data, size), []
    with run.location("Folder") as location, Memory(location, worker="external") as memory:
        session, token = memory.session("kim"), memory.tokens.create("kim")
        loading.fill(session, work.stored)

        def crowd(method: Callable[[Client, str], None], queries: list[str]) -> list[float]:
            with closing(Client(link, token)) as client:
                return [seconds(partial(method, client, query)) for query in queries]

        with _serving(location) as link, ThreadPoolExecutor(CLIENTS) as pool:
            for name, method, in_library in (
                ("HTTP", Client.rest, session.search),
                ("MCP", Client.mcp, Toolkit(session, manage=True).search_tool),
            ):
                with closing(Client(link, token)) as client:
                    both = [partial(method, client), in_library]
                    served, direct = _medians(both, [*islice(work.queries, calls)])
                basis = f"{number(served)} ms − {number(direct)} ms"
                found.append(
                    Target(f"{name} adds to a search", served - direct, "≤", 3, "ms", basis)
                )
                shares = [[*islice(work.queries, each)] for _ in range(CLIENTS)]
                spans = np.array([*pool.map(partial(crowd, method), shares)]) * 1000
                p99, p50 = np.percentile(spans, [99, 50])
                found.append(ratio(f"{name}, {CLIENTS} clients: p99 over p50", p99, p50, "≤", 3))
    return found


def _store_unread(memory: Memory, session_id: str, stored: list[str]) -> None:
    """Store memories with no vectors or facts, which a list does not read."""
    drafts = [rows.draft(text) | {"vectors": b""} for text in stored]
    with changing(memory._backend.db, named(session_id), len(drafts)) as change:
        writing.add(change, drafts, None, graph=False)


def _lists(run: Run) -> list[Target]:

    users, size = run.size((10_000, 100_000), (100, 200))
    screens = {
        f"The console lists {users:,} users": "page=users",
        f"The console lists {size:,} memories": "session=large",
    }
    with run.location("Folder") as location, Memory(location, worker="external") as memory:
        loading.fill(memory.session("0"), ["I keep bees"])
        loading.clone(memory, "0", [str(n) for n in range(1, users)])
        _store_unread(memory, "large", Texts(run.data, size).stored)
        with _serving(location) as link, chromium() as browser:
            page = browser.new_page()
            page.goto(link)
            page.wait_for_selector(".rows > li")
            slowest = dict.fromkeys(screens, 0.0)
            for what, place in [*screens.items()][::-1] * 5:
                slowest[what] = max(slowest[what], page.evaluate(_OPEN, place))
    return [Target(what, taken, "≤", 300, "ms") for what, taken in slowest.items()]


_OPEN = """async (place) => {
    const start = performance.now();
    await new Promise((changed) => {
        addEventListener("hashchange", changed, { once: true });
        location.hash = place;
    });
    const has = (selector) => document.querySelector(selector);
    do await new Promise(requestAnimationFrame); while (!has(".rows > li") || has(".total:empty"));
    return performance.now() - start;
}"""


def section(run: Run) -> list[str]:
    return [
        targets(*_searches(run), *(_lists(run) if shutil.which("chromium") else ())),
        f"On {texts.source(run.data)}, with the server in a process of its own. A search's figure "
        "is the difference of two medians, and any error among the clients fails the section. A "
        "list's is the slowest of five openings in Chromium, if that is installed, up to its "
        "first page and its count.",
    ]
