"""One long-lived engine on files, and one on Postgres, each in a cluttered environment."""

import time

import pytest

from langgraph_memory.search.embedding import cache_dir, local_model
from tests.graph.driver import Driver
from tests.model_server import ModelServer
from tests.stores import new_database


@pytest.fixture(scope="package")
def provider():
    with ModelServer() as server:
        yield server


@pytest.fixture
def server(provider):
    """The stand-in provider, as new."""
    provider.requests.clear()
    provider.fault = provider.reply = None
    provider.delay = 0
    return provider


@pytest.fixture(scope="package")
def outside(tmp_path_factory):
    """The engine's home and working folder, where stray settings point. Only .env belongs here."""
    folder = tmp_path_factory.mktemp("outside")
    (folder / ".env").write_text(f"ENABLE_BACKEND_ACCESS_CONTROL=false\nDB_PATH={folder}\n")
    return folder


@pytest.fixture(scope="package")
def stray(provider, outside):
    """What a user's own cognee might have left in the environment."""
    local_model(1)
    paths = ("HOME", "DB_PATH", "DATA_ROOT_DIRECTORY", "GRAPH_FILE_PATH", "VECTOR_DB_URL")
    return {
        **provider.env,
        **dict.fromkeys((*paths, "COGNEE_LOGS_DIR", "TMPDIR"), str(outside)),
        **dict.fromkeys(("LLM_ENDPOINT", "EMBEDDING_ENDPOINT", "COGNEE_SERVICE_URL"), provider.url),
        "XDG_CACHE_HOME": str(cache_dir().parent.parent),
        "LLM_API_KEY": provider.key,
        "EMBEDDING_PROVIDER": "openai",
        "ENABLE_BACKEND_ACCESS_CONTROL": "false",
        "COGNEE_LOG_FILE": "true",
        "LOG_LEVEL": "DEBUG",
        "CACHING": "true",
    }


@pytest.fixture(scope="package")
def on_files(tmp_path_factory, stray, outside):
    """Its folder is one where an earlier process was killed while it made cognee's tables."""
    folder = tmp_path_factory.mktemp("engine") / "cognee"
    with Driver(folder) as first:
        first.send("worn_out")
        while not any(file.stat().st_size > 50_000 for file in folder.rglob("cognee_db-wal")):
            assert first.process.poll() is None
            time.sleep(0.005)
    with Driver(folder, env=stray, cwd=outside) as driver:
        yield driver


@pytest.fixture(scope="package")
def two_on_postgres(tmp_path_factory, stray, outside):
    """They start at once, on a database where an app has a table with one of cognee's names."""
    import psycopg

    folder = tmp_path_factory.mktemp("engine") / "cognee"
    with (
        new_database() as url,
        Driver(folder, url, stray, outside) as one,
        Driver(folder, url, stray, outside) as two,
    ):
        with psycopg.connect(url) as connection:
            connection.execute("CREATE TABLE users (nickname text)")
        for driver in (one, two):
            driver.send("worn_out")
        assert [one.receive(), two.receive()] == [False, False]
        yield one, two


@pytest.fixture(
    scope="package", params=["files", pytest.param("postgres", marks=pytest.mark.servers)]
)
def engine(request):
    if request.param == "files":
        return request.getfixturevalue("on_files")
    return request.getfixturevalue("two_on_postgres")[0]
