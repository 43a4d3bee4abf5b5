"""A second store, and a file to move data through."""

import pytest

from tests.transfer.helpers import new_memory


@pytest.fixture
def other(tmp_path):
    with new_memory(tmp_path / "other") as opened:
        yield opened


@pytest.fixture
def file(tmp_path):
    return tmp_path / "export.jsonl"
