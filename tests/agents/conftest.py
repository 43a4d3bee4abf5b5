"""Runs a test on each way to add automatic memory."""

import pytest

from tests.agents.builders import middleware, nodes, react


@pytest.fixture(params=[middleware, react, nodes])
def build(request):
    return request.param
