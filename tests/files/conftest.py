"""Reading bytes as a file of some type."""

from pathlib import PurePath

import pytest

from langgraph_memory.files.reading import passages


@pytest.fixture
def read():
    def read(name, content):
        data = content if isinstance(content, bytes) else content.encode()
        return list(passages(data, PurePath(name).suffix.lower(), name))

    return read
