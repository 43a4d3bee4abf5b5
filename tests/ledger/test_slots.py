"""Erasable columns on SQLite: they read like any other, and deleted values leave the files."""

import random
import re

import pytest
from sqlalchemy import (
    Column,
    ForeignKey,
    Integer,
    MetaData,
    Table,
    bindparam,
    delete,
    func,
    insert,
    select,
    text,
    update,
)

from langgraph_memory.ledger.database import Database
from langgraph_memory.ledger.dialects import AnyBytes, AnyText
from langgraph_memory.ledger.prepared import Prepared
from langgraph_memory.ledger.tables import partial_index

metadata = MetaData()
notes = Table(
    "notes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("body", AnyText),
    Column("author", AnyText),
    Column("vector", AnyBytes),
    partial_index("notes_unembedded", "id", where="vector IS NULL"),
)
remarks = Table(
    "remarks",
    metadata,
    Column("note", ForeignKey(notes.c.id, ondelete="CASCADE"), index=True),
    Column("body", AnyText),
)


@pytest.fixture
def db(tmp_path):
    db = Database(str(tmp_path))
    with db.connect() as holder, db.dialect.migrating(holder), db.write() as connection:
        db.dialect.create_tables(connection, metadata)
    yield db
    db.close()


def scrub(db):
    with db.write() as connection:
        while db.dialect.overwrite_deleted(connection):
            pass
    with db.between_writes() as connection:
        assert db.dialect.drop_old_pages(connection, [])


@pytest.mark.parametrize("body", ["", "1", "a\0b", "\0", "é茶🙂", "x" * 16, "y" * 70_001], ids=len)
def test_a_value_reads_back_in_every_kind_of_statement(db, body):
    row = (1, body, None, body.encode() + b"\xff\0")
    with db.write() as connection:
        run = connection.execute
        assert run(insert(notes).values(row).returning(notes)).one() == row
        assert run(select(notes).where(notes.c.body == body)).one() == row
        assert run(select(select(notes.alias()).subquery())).one() == row
        among = Prepared(select(notes).where(notes.c.body.in_(bindparam("all", expanding=True))))
        assert among(connection, {"all": ["other", body]}) == [row]
        assert run(select(func.length(notes.c.vector))).scalar() == len(row[3])
        row = (1, body, body, row[3])
        assert run(update(notes).values(author=notes.c.body).returning(notes)).one() == row
        run(insert(remarks).from_select(["note", "body"], select(notes.c.id, notes.c.author)))
        assert run(select(remarks.c.body)).scalar() == body
        again = db.dialect.insert(notes).values(id=1, body="new")
        swap = {"author": again.excluded.body, "body": notes.c.author}
        run(again.on_conflict_do_update(index_elements=["id"], set_=swap))
        run(insert(notes).values(id=2, body="second"))
        gone = run(delete(notes).returning(notes)).all()
        assert gone == [(1, body, "new", row[3]), (2, "second", None, None)]


def test_a_test_for_null_uses_its_partial_index(db):
    query = select(notes.c.id).where(notes.c.vector.is_(None)).compile(db.dialect.engine)
    assert "notes_unembedded" in str(db.rows(text(f"EXPLAIN QUERY PLAN {query}")))


def test_thousands_of_deleted_values_leave_the_files_and_the_rest_stay(db, tmp_path):
    dice, live, serial = random.Random(1), {}, iter(range(10**6))
    add, remark = Prepared(insert(notes)), Prepared(insert(remarks))
    this = notes.c.id == bindparam("which")
    change, remove = Prepared(update(notes).where(this)), Prepared(delete(notes).where(this))

    def value():
        return f"<{next(serial):06}>" * dice.choice([1, 2, 5, 20, 60, 60, 700])

    for _ in range(40):
        with db.write() as connection:
            for _ in range(500):
                key = dice.randrange(4_000)
                if key not in live:
                    live[key] = row = {"body": value(), "author": value(), "vector": None}
                    add(connection, {"id": key, **row})
                    row["remark"] = value()
                    remark(connection, {"note": key, "body": row["remark"]})
                elif dice.random() < 0.5:
                    remove(connection, {"which": key})
                    del live[key]
                else:
                    new = dice.choice([{"vector": value().encode()}, {"author": None}])
                    new |= dice.choice([{}, {"body": value()}])
                    change(connection, {"which": key, **new})
                    live[key] |= new
    scrub(db)
    stored = db.rows(select(notes, remarks.c.body.label("remark")).join(remarks))
    assert {row.id: row._asdict() for row in stored} == {k: {"id": k, **v} for k, v in live.items()}
    files = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    kept = set(re.findall(rb"<\d{6}>", str(live).encode()))
    assert next(serial) - len(kept) > 20_000
    assert set(re.findall(rb"<\d{6}>", files)) <= kept


def test_rewriting_values_reuses_their_space(db):
    dice, counts = random.Random(2), []
    for _ in range(2):
        with db.write() as connection:
            for _ in range(1_000):
                connection.execute(insert(notes).values(id=1, body="x" * dice.randrange(500)))
                connection.execute(update(notes).values(body="y" * dice.randrange(500)))
                connection.execute(delete(notes))
        counts.append(db.value(text("SELECT count(*) FROM slots")))
    assert max(counts) < 60  # Two for each size, of 4,000 values.
