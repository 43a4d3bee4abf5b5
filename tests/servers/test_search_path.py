"""cognee's connections cannot make a table outside a dataset's schema."""

import psycopg
import pytest

from langgraph_memory.graph.cognee.environment import search_path
from tests.stores import new_database

pytestmark = pytest.mark.servers


def test_a_write_to_a_dropped_dataset_makes_no_table_that_all_sessions_would_share():
    create = 'CREATE TABLE "DocumentChunk_text" (vector vector(3))'
    with new_database() as url, psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE EXTENSION vector; CREATE SCHEMA ds_one")
        connection.execute(f"SET search_path = {search_path('ds_one, public', 'public')}")
        connection.execute(create)
        connection.execute("DROP SCHEMA ds_one CASCADE")
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute(create)
