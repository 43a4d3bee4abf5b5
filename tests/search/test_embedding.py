"""The embedder gives unit vectors for all of a text, fails clearly and leaves the host alone."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding, Embeddings

from langgraph_memory.errors import ModelError
from langgraph_memory.search.embedding import DIMENSIONS, Embedder
from tests.fastembed_model import fastembed_model

IMPORTS = """
from langgraph_memory.errors import ModelError
from langgraph_memory.search.embedding import Embedder, download
"""


def rows(vectors, width=DIMENSIONS):
    return np.frombuffer(vectors, np.float16).reshape(-1, width).astype(np.float32)


def run(script, **environment):
    command = [sys.executable, "-c", IMPORTS + script]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    return done.returncode, done.stdout, done.stderr


def test_a_vector_depends_on_its_text_alone():
    embedder, texts = Embedder(), ["tea", "A much longer text about the harbour. " * 9, "\x00"]
    with ThreadPoolExecutor(3) as threads:
        alone = [vectors for [vectors] in threads.map(lambda t: embedder.documents([t]), texts)]
    assert embedder.documents(texts) == alone
    assert rows(alone[0])[0] @ embedder.query("tea") == pytest.approx(1, abs=1e-3)


def test_fastembed_gives_cognee_the_same_vectors():
    [theirs] = fastembed_model().embed(["green tea"])
    assert theirs @ Embedder().query("green tea") == pytest.approx(1, abs=1e-3)


def test_the_end_of_a_long_text_is_embedded():
    embedder = Embedder()
    pieces = rows(
        embedder.documents(["The figures were reviewed. " * 500 + "Kangaroos hop. " * 30])[0]
    )
    assert np.linalg.norm(pieces, axis=1) == pytest.approx(1, abs=1e-3)
    assert (pieces @ embedder.query("kangaroo")).argmax() >= len(pieces) - 2 > 20


def test_a_provider_gets_all_of_a_text_within_its_limits():
    calls = []

    class Provider(DeterministicFakeEmbedding):
        def embed_documents(self, texts):
            calls.append(texts)
            return super().embed_documents(texts)

        def embed_query(self, text):
            return self.embed_documents([text])[0]

    embedder, words = Embedder(Provider(size=8)), [f"w{n}" for n in range(20_000)]
    short, long = embedder.documents(["tea", " ".join(words)])
    assert len(rows(short, 8)) == 1
    assert len(rows(long, 8)) == sum(map(len, calls)) - 1
    assert {word for call in calls for text in call for word in text.split()} == {"tea", *words}
    assert np.linalg.norm(embedder.query("x" * 100_000)) == pytest.approx(1)
    assert max(map(len, calls)) <= 96
    assert max(len(text) for call in calls for text in call) <= 1000


@pytest.mark.parametrize("answer", [OSError("down"), [], [float("nan"), 1.0], None, "text"])
def test_an_unusable_answer_is_a_model_error(answer):
    class Broken(Embeddings):
        def embed_documents(self, texts):
            return [self.embed_query(text) for text in texts]

        def embed_query(self, text):
            if isinstance(answer, Exception):
                raise answer
            return answer

    with pytest.raises(ModelError):
        Embedder(Broken()).query("tea")
    with pytest.raises(ModelError):
        Embedder(Broken()).documents(["tea"])


def test_the_model_is_lazy_silent_offline_and_survives_a_fork():
    Embedder().load()
    script = """
import os, sys
before, embedder = dict(os.environ), Embedder()
assert not embedder.loaded and not {"onnxruntime", "fastembed", "langchain"} & set(sys.modules)
vectors = embedder.documents(["tea " * 300])
assert embedder.loaded and "huggingface_hub" not in sys.modules and before == os.environ
assert os.system('test -z "$ORT_DISABLE_TELEMETRY"') == 0 or "ORT_DISABLE_TELEMETRY" in before
if os.fork() == 0:
    os._exit(embedder.documents(["tea " * 300]) != vectors)
assert os.wait()[1] == 0
"""
    assert run(script) == (0, "", "")


def test_a_model_that_cannot_be_fetched_is_a_model_error(tmp_path):
    script = "try: Embedder().query('tea')\nexcept ModelError as error: print(error)"
    folder = str(tmp_path)
    _, said, noise = run(script, HOME=folder, XDG_CACHE_HOME=folder, HF_HUB_OFFLINE="1")
    assert "langgraph-memory download" in said
    assert not noise
