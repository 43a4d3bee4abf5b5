"""Each command does its job, and fails in one line with the right exit code."""

import socket
import time
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.messages import AIMessage, HumanMessage
from sqlalchemy import select, update
from typer.main import get_command

from langgraph_memory import Memory, StoreError
from langgraph_memory.cli import output
from langgraph_memory.cli.app import app
from langgraph_memory.ledger.tables import sessions, store
from langgraph_memory.memories.tables import memories
from langgraph_memory.worker import queue, workers

READING = ["search x", "ask x", "list", "sessions", "status", "graph", "export x.jsonl", "profile"]


def texts(records):
    return [each["text"] for each in records]


def test_the_version_is_the_projects(cli):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert cli("--version").stdout == f"{project['version']}\n"


def test_what_one_command_adds_the_next_finds(cli, memory):
    options = "--key diet --at 2026-03-04 --author Kim --thread t --node-set food --ttl 600"
    added = cli(
        "add",
        "Shellfish gives me hives",
        "-s",
        "kim",
        *options.split(),
        "--metadata",
        '{"a": 1}',
        "--json",
    )
    assert added == memory.session("kim").list()[0].model_dump(mode="json")
    assert (added["key"], added["node_set"], added["metadata"]) == ("diet", ["food"], {"a": 1})
    cli("add", "-", "--shared", input="\ufeffThe canteen serves prawns\r\n")
    question = "What should I not order for dinner?"
    assert added["text"] in texts(cli("search", question, "-s", "kim", "--json"))
    assert texts(cli("search", "hives prawns", "-s", "lee", "--json")) == [
        "The canteen serves prawns"
    ]
    assert added["id"] in cli("search", "hives", "-s", "lee", "--reads", "kim").stdout
    assert cli("search", "hives", "-s", "kim", "--node-set", "work", "--json") == []
    assert cli("sessions", "--json") == ["kim"]


def test_shared_options_go_before_or_after_the_command(cli, location, monkeypatch):
    monkeypatch.delenv("LANGGRAPH_MEMORY_LOCATION")
    added = cli("--location", location, "--session=list", "--json", "add", "--", "--text")
    assert cli("list", "-l", location, "-s", "list", "--json") == [added]
    assert cli("-l", location, "skills", "--json", "list") == []
    monkeypatch.setenv("LANGGRAPH_MEMORY_SESSION", "list")
    assert cli("-l", location, "list", "--json") == [added]
    assert cli("-l", location, "list", "--default", "--json") == []
    cli("-l", location, "--session", "list", "rebuild", code=2)


def test_an_id_that_went_missing_reaches_no_session(cli, memory):
    assert "blank" in cli("add", "x", "--session", "", code=2).stderr
    assert "blank" in cli("add", "x", env={"LANGGRAPH_MEMORY_SESSION": ""}, code=2).stderr
    assert memory.default.list() == []


def test_list_pages(cli, memory):
    ids = [each.id for each in memory.default.add_many(["a", "b\nc", "d"])]
    first = cli("list", "-n", 2)
    assert [line.split("\t")[::2] for line in first.stdout.splitlines()] == [
        [ids[0], "a"],
        [ids[1], r"b\nc"],
    ]
    assert f"--after {ids[1]}" in first.stderr
    assert texts(cli("list", "--after", ids[1], "--json")) == ["d"]


def test_forget_deletes_only_the_sessions_own_and_reports_the_rest(cli, memory):
    kim = memory.session("kim")
    first, second = kim.add_many(["one", "two"])
    cli("forget", first.id, "-s", "lee", code=1)
    assert cli("forget", first.id, "-s", "kim", "--json") == {"deleted": 1}
    assert kim.list() == [second]


@pytest.mark.parametrize(
    "narrowing",
    [
        ["--node-set", "food"],
        ["--since", "2026-03-01", "--until", "2026-03-04"],
        ["--author", "Kim"],
        ["--thread", "t"],
        ["--metadata", '{"rank": {"$lt": 3}}'],
    ],
    ids=lambda narrowing: narrowing[0],
)
def test_every_command_that_narrows_takes_the_same_filters(cli, memory, narrowing):
    marks = {"author": "Kim", "thread_id": "t", "node_set": "food", "metadata": {"rank": 1}}
    wanted = memory.default.add("I like green tea", at="2026-03-04T18:00", **marks)
    other = memory.default.add("I drink tea in Porto", metadata={"rank": 5})
    assert texts(cli("list", *narrowing, "--json")) == [wanted.text]
    assert texts(cli("search", "tea", *narrowing, "--json")) == [wanted.text]
    assert cli("count", *narrowing).stdout == "1\n"
    profile = cli("profile", *narrowing).stdout
    assert wanted.text in profile and other.text not in profile
    assert "Delete 1 memory" in cli("forget", *narrowing, code=1).stderr
    assert cli("forget", *narrowing, "--yes", "--json") == {"deleted": 1}
    assert [each.id for each in memory.default.list()] == [other.id]


def test_update_keeps_a_history_that_restore_goes_back_in(cli, memory):
    first = memory.default.add("My desk is 4B", node_set="work")
    changed = cli("update", first.id, "My desk is 7C", "--pin", "--json")
    assert (changed["id"], changed["node_set"], changed["pinned"]) == (first.id, ["work"], True)
    changed = cli("update", first.id, "--metadata", '{"floor": 7}', "--unpin", "--json")
    assert (changed["metadata"], changed["pinned"]) == ({"floor": 7}, False)
    assert texts(cli("history", first.id, "--json")) == ["My desk is 4B", "My desk is 7C"]
    cli("update", first.id, "Mine now", "-s", "lee", code=1)
    cli("update", first.id, code=2)
    cli("update", first.id, "", code=2)
    assert cli("restore", first.id).stdout == "My desk is 4B\n"


def test_threads_prints_what_each_reply_was_shown(cli, memory):
    fact = memory.default.add("I keep bees")
    turn = [HumanMessage("What do I keep?", id="q"), AIMessage("Bees.", id="a")]
    memory.default.conversation("hobbies").record(turn, shown=[fact])
    assert cli("threads").stdout == "hobbies\n"
    assert cli("threads", "hobbies").stdout == f"human\tWhat do I keep?\t\nai\tBees.\t{fact.id}\n"
    assert cli("threads", "-s", "lee", "--json") == []


def test_a_document_goes_by_its_name_or_its_path(cli):
    for price in (40, 45):
        cli("ingest", "-", "--name", "prices.csv", input=f"item,price\nKayak,{price}\n")
    Path("ferry.md").write_text("The ferry leaves at nine.")
    cli("ingest", "ferry.md", "--node-set", "travel")
    assert {*cli("sources", "--json")} == {"prices.csv", str(Path("ferry.md").resolve())}
    [passage] = texts(cli("list", "--source", "prices.csv", "--kind", "passage", "--json"))
    assert "45" in passage
    assert cli("forget", "--source", "ferry.md", "--yes", "--json") == {"deleted": 1}
    assert cli("sources").stdout == "prices.csv\n"


def test_sessions_pages(cli, memory):
    for name in ("org/c", "org/a", "other", "org/b"):
        memory.session(name).add("one")
    assert cli("sessions", "--prefix", "org/", "-n", 2, "--json") == ["org/a", "org/b"]
    assert cli("sessions", "--prefix", "org/", "--after", "org/b").stdout == "org/c\n"


def test_download_prints_the_embedders_folder_and_creates_no_store(cli):
    assert [*Path(cli("download").stdout.strip()).rglob("*.onnx")]
    assert [*Path().iterdir()] == []


def test_a_token_is_printed_alone_and_only_once(cli, memory):
    secret = cli("token", "create", "--session", "kim", "--name", "n8n").stdout.removesuffix("\n")
    assert memory.tokens.verify(secret).session_id == "kim"
    [listed] = cli("token", "list", "--json")
    assert listed["name"] == "n8n" and secret not in cli("token", "list").output + str(listed)
    cli("token", "revoke", listed["id"])
    assert memory.tokens.verify(secret) is None


def test_erasing_needs_a_yes(cli, memory):
    kim = memory.session("kim")
    kim.add("one")
    for answer in ("", "\n", "n\n"):
        assert "--yes" in cli("forget", "--all", "-s", "kim", input=answer, code=1).stderr
    assert "holds nothing" in cli("forget", "--all", "-s", "kmi", "--yes", code=1).stderr
    assert kim.list()
    cli("forget", "--all", "-s", "kim", input="y\n")
    assert kim.list() == []


def test_ingest_names_an_unreadable_file_and_loads_the_rest(cli):
    Path("docs").mkdir()
    Path("docs/ferry.md").write_text("The ferry leaves at nine.")
    Path("docs/bad\x1b[2J.json").write_text("{")
    done = cli("ingest", "docs", "--shared", code=1)
    assert r"bad\x1b[2J.json" in done.stderr and "1 passage from 1 file" in done.stdout
    assert len(cli("ingest", "docs", "--shared", "--json", code=1)["unchanged"]) == 1
    assert "ferry.md" in cli("search", "ferry", "--words").stdout


def test_export_and_import_move_a_session(cli, memory):
    memory.session("kim").add("one")
    memory.shared.add("two")
    assert cli("export", "all.jsonl", "--json")["exported"] == 2
    assert cli("export", "all.jsonl", "-s", "kim", "--json")["exported"] == 1
    assert cli("import", "all.jsonl", "-l", "copy", "-s", "lee", "--json") == {"imported": 1}
    assert texts(cli("list", "-l", "copy", "-s", "lee", "--json")) == ["one"]
    cli("export", "all.jsonl", "-s", "kmi", code=1)
    Path("thesis.txt").write_text("years of work")
    cli("export", "thesis.txt", code=1)
    assert Path("thesis.txt").read_text() == "years of work"


def test_status_is_a_health_check(cli, memory):
    db = memory._backend.db
    memory.default.add("one")
    assert cli("status", "--json").items() >= {"pending": 1, "healthy": True}.items()
    assert "no worker" in cli("status", "--max-age", 0, code=1).stdout
    workers.beat(db, "a worker", None)
    assert cli("status", "--max-age", 0, "--json")["workers"]
    db.change(update(memories).values(attempts=queue.PARKED, retry_at=time.time() + 600))
    db.change(update(sessions).values(error="the provider said 401"))
    assert "the provider said 401" in cli("status", code=1).stdout
    assert cli("retry", "--json") == {"retried": 1}
    assert cli("status", "--json")["failed"] == 0


@pytest.mark.parametrize("line", [*READING, "forget --all -y", "retry", "rebuild", "flush"])
def test_a_mistyped_location_creates_no_store(cli, location, line):
    assert "there is no store" in cli(*line.split(), code=1).stderr
    assert "there is no store" in cli(*line.split(), "-l", "typo", code=1).stderr
    assert [*Path().iterdir()] == []


@pytest.mark.parametrize(
    "line, code, cause",
    [
        ("add x --at soon", 2, "ISO 8601"),
        ("add x --metadata {", 2, "not JSON"),
        ("add x --ttl 0", 2, "above zero"),
        ("add x -s a --shared", 2, "only one"),
        ("add x -l mysql://db", 2, "postgresql://"),
        ("add x --embeddings nonsense", 2, "hub name"),
        ("update x y", 1, "no memory"),
        ("history x", 1, "no memory"),
        ("threads x", 1, "no such thread"),
        ("count --kind wrong", 2, "instruction"),
        ("forget x --kind fact", 2, "one of"),
        ("ingest -", 2, "--name"),
        ("mcp", 2, "--session"),
        ("mcp --shared", 2, "--session"),
        ("token create", 2, "--admin"),
        ("token create --admin -s kim", 2, "either"),
        ("token revoke x", 1, "no such token"),
        ("demo --serve -l mine", 2, "its own"),
        ("add x -l file/store", 1, "cannot open the store"),
        ("ingest missing", 1, "no file"),
        ("import missing", 1, "nothing at"),
        ("import file", 2, "not an export"),
        ("import .", 2, "cognee_db"),
        ("import file --map a=b", 2, "cognee store"),
        ("export missing/x", 2, "cannot write"),
        ("search x -n 0", 2, "at least 1"),
        ("list --after x", 2, "memory's id"),
        ("forget", 2, "--all"),
        ("ask x", 1, "pass --model"),
        ("ask x --mode wrong", 2, "graph_completion"),
        ("graph missing/x.html", 2, "cannot write"),
        ("flush --timeout 0.1", 1, "not done within"),
        ("demo --model nonsense", 1, "chat model"),
    ],
)
def test_a_users_error_is_one_line(cli, memory, line, code, cause):
    Path("file").write_text("{}")
    memory.default.add("one")
    [message] = cli(*line.split(), code=code).stderr.splitlines()
    assert message.startswith("error: ") and cause in message


@pytest.mark.parametrize(
    "args", [("add", " "), ("import", "file"), ("import", "."), ("ingest", "x")]
)
def test_a_refused_write_creates_no_store(cli, args):
    Path("file").write_text("{}")
    cli(*args, "-l", "new", code=1 if args[0] == "ingest" else 2)
    assert not Path("new").exists()


def test_no_password_or_key_is_printed(cli, memory, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-hunter2")
    memory._backend.db.change(update(store).values(error="wrong key sk-hunter2"))
    outputs = [cli("status").output, str(cli("status", "--json"))]
    outputs.append(cli("status", "postgresql://kim:hunter2@db/x", code=2).output)
    with socket.socket() as closed:  # It is bound but does not listen.
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        for place in (
            f"postgresql://kim:hunter2@127.0.0.1:{port}/x",
            f"host=127.0.0.1 port={port} password=hunter2",
        ):
            outputs.append(cli("status", "-l", place, code=1).output)
            outputs.append(cli("add", "x", "-l", place, code=1).output)
    outputs.append(cli("status", "-l", "postgresql:/kim:hunter2@db/x", code=1).output)
    outputs.append(cli("add", "x", "-l", "postgresql:/kim:hunter2@db/x", code=2).output)
    assert "hunter2" not in str(outputs)


@given(st.text(st.characters(max_codepoint=0x2070)))
def test_printed_text_holds_nothing_that_a_terminal_obeys(text):
    shown = output.plain(text)
    assert not any(c < " " or "\x7f" <= c <= "\x9f" for c in shown if c not in "\n\t")
    assert shown == text or not text.isprintable()


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+A1", "@SUM(A1)", '"=1+1"', " =1+1"])
def test_a_piped_cell_is_no_formula(cli, memory, text):
    memory.default.add(text)
    assert cli("list").stdout.rstrip("\n").split("\t")[-1].replace(" ", "") == f"'{text.strip()}"


def test_a_store_with_its_own_embedder_is_searched_by_words_and_left_alone(
    cli, location, monkeypatch
):
    embedder = DeterministicFakeEmbedding(size=8)
    with Memory(location, embeddings=embedder) as memory:
        memory.default.add("I keep bees")
        memory.reembed()
        signature = memory._backend.db.value(select(store.c.embedder))
        cli("add", "I sell honey")
        done = cli("search", "bees honey")
        assert len(done.stdout.splitlines()) == 2 and "--embeddings" in done.stderr
        assert "--embeddings" in cli("rebuild", "--vectors", "--yes", code=2).stderr
        monkeypatch.setattr("langchain.embeddings.init_embeddings", lambda name: embedder)
        assert cli("search", "bees", "--embeddings", "openai:model").stderr == ""
        cli("rebuild", "--vectors", "--embeddings", "local", code=1)
        assert memory._backend.db.value(select(store.c.embedder)) == signature

        cli("rebuild", "--vectors", "--embeddings", "local", "--yes")
        assert "I keep bees" in texts(cli("search", "apiary", "--json"))
        assert "rebuild --vectors" in cli("search", "x", "--embeddings", "openai:b", code=1).stderr
        with pytest.raises(StoreError, match="another embedder"):
            memory.default.search("bees")


def test_every_command_and_option_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()
    for name, command in get_command(app).commands.items():
        assert f"`{name}" in page
        for flag in (each.opts[0] for each in command.params if each.opts[0].startswith("--")):
            assert f"`{flag}" in page, flag
