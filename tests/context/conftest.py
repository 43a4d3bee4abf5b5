import pytest

from langgraph_memory import Memory
from tests.stores import new_location


@pytest.fixture(scope="package")
def store(tmp_path_factory):
    with (
        new_location(tmp_path_factory.mktemp("context")) as place,
        Memory(place, worker="external") as opened,
    ):
        yield opened


@pytest.fixture
def session(store, user):
    return store.session(user)
