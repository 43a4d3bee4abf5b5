"""Drives the embedded engine in a child process, so that the tests never import cognee."""

import asyncio
import os
import pickle
import subprocess
import sys
import uuid
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

from langgraph_memory.types import Entity, Extraction, Fact, Record


def new_dataset():
    return f"s{uuid.uuid4().hex}"


def memory(text, *facts, at=None, id=None, author=None, entities=()):
    """A record and its extraction. Each fact is a (subject, predicate, object)."""
    record = Record(
        id=id or uuid.uuid4().hex,
        text=text,
        author=author,
        at=at or datetime(2024, 1, 5, tzinfo=UTC),
    )
    names = dict.fromkeys(name for fact in facts for name in fact[::2])
    return record, Extraction(
        entities=(*entities, *(Entity(name=n, type="name", description=text[:99]) for n in names)),
        facts=tuple(Fact(subject=s, predicate=p, object=o) for s, p, o in facts),
    )


class Driver:
    """Has the methods of the engine and of `Probes`, without `await`."""

    def __init__(self, folder, url=None, env=(), cwd=None):
        self.folder, self.url = folder, url
        self.log = folder.with_name(f"{folder.name}-{uuid.uuid4().hex}.log")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", __file__, str(folder), url or ""],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**os.environ, **dict(env)},
                cwd=cwd,
            )

    def send(self, name, *args):
        pickle.dump((name, args), self.process.stdin)
        self.process.stdin.flush()

    def receive(self):
        try:
            result = pickle.load(self.process.stdout)
        except EOFError:
            raise EOFError(self.log.read_text()) from None
        if isinstance(result, Exception):
            raise result
        return result

    def __getattr__(self, name):
        return lambda *args: self.send(name, *args) or self.receive()

    def context(self, datasets, question, mode="chunks"):
        return self.ask(datasets, question, mode, None, True)

    def texts(self, dataset):
        nodes = self.graph(dataset).nodes
        return sorted(node.properties["text"] for node in nodes if node.type == "DocumentChunk")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
        with suppress(BrokenPipeError):
            self.process.stdin.close()


class Probes:
    """What the tests look at inside the child."""

    def __init__(self):
        self.hosts = set()
        sys.addaudithook(self._audit)

    def _audit(self, event, args):
        if event == "socket.getaddrinfo":
            self.hosts.add(args[0])
        elif event == "socket.connect" and isinstance(args[1], tuple):
            self.hosts.add(args[1][0])

    async def contacted(self):
        hosts, self.hosts = self.hosts, set()
        return hosts

    async def imported(self, name):
        return name in sys.modules

    async def setenv(self, values):
        os.environ.update(values)

    async def together(self, *calls):
        return await asyncio.gather(*(getattr(self.engine, name)(*args) for name, *args in calls))

    async def watched_add(self, dataset, memories):
        """Return how often cognee was called, and each string embedded."""
        import cognee

        vectors = import_module("langgraph_memory.graph.cognee.vectors")
        with (
            patch.object(cognee, "add", wraps=cognee.add) as add,
            patch.object(cognee, "cognify", wraps=cognee.cognify) as cognify,
            patch.object(vectors, "_embed", wraps=vectors._embed) as embed,
        ):
            await self.engine.add(dataset, memories)
        embedded = Counter(text for call in embed.call_args_list for text in call.args[0])
        return add.call_count, cognify.call_count, embedded

    async def broken_add(self, dataset, memories, die):
        """Fail, or die, after the graph is written and before the vectors are."""

        def fail(texts):
            if die:
                os.kill(os.getpid(), 9)
            raise ValueError(f"cannot embed {texts}")

        with patch.object(import_module("langgraph_memory.graph.cognee.vectors"), "_embed", fail):
            await self.engine.add(dataset, memories)

    async def broken_drop(self, dataset):
        """Stop after the stores are deleted and before the rows are."""
        with patch("langgraph_memory.graph.cognee.datasets.delete_rows", side_effect=OSError):
            await self.engine.drop(dataset)

    async def cognee_search(self, dataset, question):
        """Search with cognee's public function."""
        import cognee

        [found] = await cognee.search(
            question, cognee.SearchType.CHUNKS, datasets=[dataset], node_name=[dataset]
        )
        return [chunk["text"] for chunk in found["search_result"]]


async def serve(folder, url):
    from langgraph_memory.graph.cognee import open_engine

    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    probes, engine = Probes(), None
    while True:
        try:
            name, args = await asyncio.to_thread(pickle.load, sys.stdin.buffer)
        except EOFError:
            return
        try:
            probes.engine = engine = engine or await open_engine(Path(folder), url or None)
            target = getattr(probes, name, None) or getattr(engine, name)
            result = await target(*args) if callable(target) else target
        except Exception as error:
            result = error
        pickle.dump(result, replies)
        replies.flush()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
