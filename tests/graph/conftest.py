"""The stand-in for a language model's provider."""

import pytest

from tests.model_server import ModelServer


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running
