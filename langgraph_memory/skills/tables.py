"""The tables of skills, their runs and their proposals."""

from sqlalchemy import Column, Connection, Double, Index, Integer, Table, Text, event

from langgraph_memory.ledger.dialects import AnyText
from langgraph_memory.ledger.tables import metadata

skills = Table(
    "skills",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", Integer, nullable=False),  # The current one.
    Column("added", Integer, nullable=False),  # The one whose text the program last added.
)

versions = Table(
    "skill_versions",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
    Column("description", AnyText, nullable=False),
    Column("tools", Text, nullable=False),  # A JSON list.
    Column("markdown", AnyText, nullable=False),
)

# No foreign key leads to a skill, so that a session's export loads in a store that lacks it.
runs = Table(
    "skill_runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("session", Text),
    Column("at", Double, nullable=False),
    Column("score", Double, nullable=False),
    Column("scores", Text, nullable=False),  # A JSON object.
    Column("task", AnyText, nullable=False),
    Column("feedback", AnyText, nullable=False),
    Column("missing_instruction", AnyText, nullable=False),
    Index("skill_runs_name", "name", "at"),
    Index("skill_runs_session", "session"),
)

proposals = Table(
    "skill_proposals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("version", Integer, nullable=False),  # The one that it rewrites.
    Column("new_version", Integer),
    Column("status", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("confidence", Double, nullable=False),
    Column("rationale", AnyText, nullable=False),
    Column("new_text", AnyText, nullable=False),
    Index("skill_proposals_name", "name", "at"),
)

quotes = Table(
    "skill_quotes",  # Each session whose text a run or a proposal may quote.
    metadata,
    Column("id", Text, primary_key=True),
    Column("session", Text, primary_key=True),
    Index("skill_quotes_session", "session"),
)


@event.listens_for(quotes, "after_create")
def _create_trigger(_: Table, connection: Connection, **__: object) -> None:
    """Erasing any one of those sessions takes the run or the proposal with it.

    A foreign key cannot say this: it cascades from one parent, and here there are many.
    """
    deletes = (f"DELETE FROM {each.name} WHERE id = OLD.id;" for each in (runs, proposals, quotes))
    body = " ".join(deletes)
    action = f"BEGIN {body} END"
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(
            "CREATE FUNCTION skill_unquote() RETURNS trigger LANGUAGE plpgsql "
            "SET search_path FROM CURRENT "
            f"AS $$ BEGIN {body} RETURN NULL; END $$"
        )
        action = "EXECUTE FUNCTION skill_unquote()"
    connection.exec_driver_sql(
        f"CREATE TRIGGER skill_unquote AFTER DELETE ON {quotes.name} FOR EACH ROW {action}"
    )
