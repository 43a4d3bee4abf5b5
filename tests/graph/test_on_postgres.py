"""What holds when several workers keep cognee's stores in one database."""

import pytest

from tests.graph.driver import memory, new_dataset

pytestmark = pytest.mark.servers
OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"


def query(engine, sql):
    import psycopg

    with psycopg.connect(engine.url) as connection:
        return [row[0] for row in connection.execute(sql)]


def test_a_worker_reads_drops_and_rebuilds_what_another_built(two_on_postgres):
    one, two = two_on_postgres
    dataset = new_dataset()
    one.add(dataset, [memory("Mara keeps bees", ("Mara", "keeps", "bees"))])
    assert "bees" in two.context([dataset], "Mara", "hybrid_completion").text
    schemas = set(query(one, "SELECT nspname FROM pg_namespace"))
    two.drop(dataset)
    assert len(schemas - set(query(one, "SELECT nspname FROM pg_namespace"))) == 1
    assert one.context([dataset], "Mara").sources == []
    one.add(dataset, [memory("Ivo keeps goats")])
    assert "bees" not in two.context([dataset], "Mara", "hybrid_completion").text
    assert two.texts(dataset) == ["Ivo keeps goats"]


def test_workers_build_at_once_with_few_connections_and_keep_no_file(two_on_postgres):
    for number in range(4):
        datasets = {engine: new_dataset() for engine in two_on_postgres}
        for engine, dataset in datasets.items():
            engine.send("add", dataset, [memory(f"Note {number}", ("A", "knows", "B"))])
        for engine, dataset in datasets.items():
            engine.receive()
            assert engine.texts(dataset) == [f"Note {number}"]
    assert query(engine, f"SELECT count(*) {OTHERS}")[0] <= 12
    assert [path for path in engine.folder.rglob("*") if path.is_file()] == []
    assert query(engine, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == ["users"]


def test_lost_connections_are_made_again(two_on_postgres):
    engine, dataset = two_on_postgres[0], new_dataset()
    engine.add(dataset, [memory("Before")])
    assert query(engine, f"SELECT pg_terminate_backend(pid, 5000) {OTHERS}")
    engine.add(dataset, [memory("After")])
    assert engine.texts(dataset) == ["After", "Before"]
